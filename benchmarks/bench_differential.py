"""`differential` beside limma, on simulated data of the size and design of the PHONEMeS screen.

With the argument `scipy`, only what our own adjustment and ranks save beside SciPy's is measured.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import one_core, show, time_call, time_command
from r_peer import run_r, show_costs
from scipy import stats

import phosflow
from phosflow.models.changes.comparisons import Group, label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.changes.differential import assess_significance, estimate_changes
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.normalization import normalize_quantiles
from phosflow.models.core.scaling import ranks

FEATURES = 12_266
STUDY = """
name: bench
datasets:
  screen: {measurements: {path: values.csv, scale: linear}, samples: samples.csv, control: control}
analyses:
  changes: {kind: differential, dataset: screen, normalize: quantile}
"""
LIMMA = """
y <- as.matrix(read.csv("values.csv", row.names = 1))
sheet <- read.csv("samples.csv", stringsAsFactors = TRUE)
cost <- system.time({
  y <- normalizeQuantiles(log2(y))
  design <- model.matrix(~ condition + batch, sheet)
  rho <- duplicateCorrelation(y, design, block = sheet$block)$consensus.correlation
  fit <- eBayes(lmFit(y, design, block = sheet$block, correlation = rho))[, 2:23]
  adjusted <- apply(fit$p.value, 2, p.adjust, "BH")
})
write.csv(data.frame(feature = rownames(y), condition = rep(levels(sheet$condition)[-1], each = nrow(y)),
  log2_fc = c(fit$coefficients), t = c(fit$t), p = c(fit$p.value), adj_p = c(adjusted)),
  "limma.csv", row.names = FALSE, na = "")
cat("\\n", cost[[1]] + cost[[2]])
"""


def simulate():
    """22 drugs and a control: 48 samples in four batches, injected three times, with a fifth missing."""
    rng = np.random.default_rng(0)
    drugs = [f"drug{index:02}" for index in range(22)]
    batches = {"a": drugs[:12], "b": drugs[:12], "c": drugs[12:], "d": drugs[12:]}
    rows = [(condition, batch) for batch, members in batches.items() for condition in ["control", *members]]
    sheet = pl.DataFrame(
        [(f"s{block:02}_{run}", *row, block) for block, row in enumerate(rows) for run in range(3)],
        schema=["sample", "condition", "batch", "block"],
        orient="row",
    )
    conditions, batch, blocks = (sheet[name].rank("dense").to_numpy() - 1 for name in sheet.columns[1:])
    noise = 0.8 * rng.normal(size=(FEATURES, 48))[:, blocks] + rng.normal(size=(FEATURES, 144))
    effects = rng.normal(0, 1.5, (FEATURES, 23)) * (rng.random((FEATURES, 23)) < 0.05)
    logs = rng.normal(20, 2, (FEATURES, 1)) + rng.normal(0, 0.3, (FEATURES, 4))[:, batch]
    logs += effects[:, conditions] + noise * 0.35 * np.sqrt(5 / rng.chisquare(5, (FEATURES, 1)))
    logs[logs + rng.normal(0, 3, logs.shape) < 16.9] = np.nan
    return np.exp2(logs).round(), sheet


def analyse(values, sheet):
    groups = [Group(condition) for condition in sheet["condition"]]
    covariates = {"batch": sheet["batch"].to_numpy()}
    design = build_design(
        groups, plan_comparisons(label_groups(groups), "control"), covariates, sheet["block"].to_numpy()
    )
    return assess_significance(estimate_changes(normalize_quantiles(np.log2(values)), design))


def beside_scipy():
    loaded = "import numba, scipy.sparse, scipy.special"

    def seconds(code):
        return min(time_command(sys.executable, "-c", code)[0].cpu for _ in range(3))

    without, with_stats = seconds(loaded), seconds(f"{loaded}, scipy.stats")
    show("importing scipy.stats, beside what an analysis loads anyway", f"{with_stats - without:.2f} s CPU")
    p = np.random.default_rng(0).random((FEATURES, 22))
    for name, ours, theirs in (
        ("Benjamini-Hochberg", lambda: benjamini_hochberg(p), lambda: stats.false_discovery_control(p)),
        ("ranks", lambda: ranks(p) + 1, lambda: stats.rankdata(p, axis=1)),
    ):
        (own, found), (peer, expected) = time_call(ours), time_call(theirs)
        np.testing.assert_allclose(found, expected)
        show(f"  {name}, {FEATURES:,} x 22", f"{own.cpu:.3f} s CPU; SciPy {peer.cpu:.3f}")


def main(folder):
    values, sheet = simulate()
    table = pl.DataFrame(values, schema=sheet["sample"].to_list(), nan_to_null=True)
    features = pl.Series("feature", [f"P{index}_S1" for index in range(FEATURES)])
    table.insert_column(0, features).write_csv(folder / "values.csv")
    sheet.write_csv(folder / "samples.csv")
    (folder / "study.yaml").write_text(STUDY)

    show("differential", f"{FEATURES:,} features x {sheet.height} samples, {np.isnan(values).mean():.0%} missing")
    with one_core():
        kernel, _ = time_call(lambda: analyse(values, sheet))
    peer = run_r(["limma", "statmod"], LIMMA, folder)
    show_costs("limma", peer, kernel, folder / "study.yaml")
    if peer:
        (folder / "study.yaml").write_text(STUDY.replace("quantile", "quantile, variance: limma"))
        phosflow.run(folder / "study.yaml", warehouse=folder / "one.duckdb", direct=True)
        query = "SELECT feature, condition, t FROM latest.differential_sites WHERE t IS NOT NULL"
        both = phosflow.sql(query, warehouse=folder / "one.duckdb").join(
            pl.read_csv(folder / "limma.csv"), ["feature", "condition"]
        )
        gap = ((both["t"] - both["t_right"]).abs() / (1 + both["t"].abs())).max()
        show(f"largest difference in t over (1 + |t|), of {both.height:,}", f"{gap:.1e}")
        if gap > 2e-3:
            sys.exit("phosflow and limma disagree")


if __name__ == "__main__":
    beside_scipy()
    if sys.argv[1:] != ["scipy"]:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
