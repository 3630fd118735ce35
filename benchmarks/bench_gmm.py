"""`gmm` beside mclust, on simulated fold changes of the size of the PHONEMeS screen."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import one_core, show, time_call
from r_peer import run_r, show_costs

import phosflow
from phosflow.models.changes.evidence import score_by_mixture

FEATURES, CONDITIONS = 11_654, 20
STUDY = """
name: bench
datasets:
  screen: {contrasts: contrasts.csv}
analyses:
  states: {kind: gmm, contrasts: screen}
"""
MCLUST = """
rows <- read.csv("contrasts.csv")
changes <- split(rows$log2_fc / log2(10), rows$feature)
cost <- system.time(counts <- sapply(changes, function(x)
  Mclust(c(0, x), G = 1:9, modelNames = c("E", "V"), verbose = FALSE)$G))
write.csv(data.frame(feature = names(changes), G = counts), "mclust.csv", row.names = FALSE)
cat("\\n", cost[[1]] + cost[[2]])
"""


def simulate():
    """A third of the features respond to a few of the drugs."""
    rng = np.random.default_rng(0)
    responds = (rng.random((FEATURES, 1)) < 1 / 3) & (rng.random((FEATURES, CONDITIONS)) < 0.2)
    noise = rng.normal(size=(FEATURES, CONDITIONS + 1)) * rng.uniform(0.2, 0.8, (FEATURES, 1))
    return noise[:, 1:] - noise[:, :1] + responds * rng.normal(0, 3, (FEATURES, 1))


def main(folder):
    changes = simulate()
    rows = {
        "feature": np.repeat([f"P{index}_S1" for index in range(FEATURES)], CONDITIONS),
        "condition": np.tile([f"drug{index:02}" for index in range(CONDITIONS)], FEATURES),
        "log2_fc": changes.ravel(),
    }
    pl.DataFrame(rows).write_csv(folder / "contrasts.csv")
    (folder / "study.yaml").write_text(STUDY)

    show("gmm", f"{FEATURES:,} features x {CONDITIONS + 1} values")
    with one_core():
        kernel, _ = time_call(lambda: score_by_mixture(changes, np.full(changes.shape, np.nan)))
    peer = run_r(["mclust"], MCLUST, folder)
    show_costs("mclust", peer, kernel, folder / "study.yaml")
    if peer:
        ours = phosflow.sql("SELECT feature, n_components FROM latest.gmm_fits", warehouse=folder / "one.duckdb")
        both = ours.join(pl.read_csv(folder / "mclust.csv"), "feature")
        equal = (both["n_components"] == both["G"]).sum()
        show("features with mclust's number of components", f"{equal:,} of {FEATURES:,}")
        if equal < 0.995 * FEATURES:
            sys.exit("phosflow and mclust disagree")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
