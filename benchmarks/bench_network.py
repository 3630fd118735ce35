"""DIONESUS beside a loop over ikpls, the fastest PLS library, and the cost of the commands around it.

Arguments choose among `edges`, `command` and `large`.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import PHOSFLOW, one_core, show, time_call, time_command, time_study
from ikpls.numpy import PLS

from phosflow.models.core.scaling import z_scores
from phosflow.models.dionesus import infer_edges

N_SAMPLES = 90
# Every target costs the loops the same, so they are timed on this many and scaled up.
N_TIMED = 1000
STUDY = """name: bench
datasets: {panel: {measurements: {path: panel.csv, scale: log2}}}
analyses: {network: {kind: network, dataset: panel, method: dionesus}}
"""


def panel(n_features):
    generator = np.random.default_rng(n_features)
    programmes = generator.normal(size=(n_features, 8)) @ generator.normal(size=(8, N_SAMPLES))
    return (0.4 * programmes + generator.normal(size=(n_features, N_SAMPLES))).round(4)


def ikpls_vip(x, y, **options):
    fit = PLS(algorithm=1, **options)
    fit.fit(x, y, 3)
    explained = (fit.T**2).sum(axis=0) * fit.Q[0] ** 2
    return np.sqrt(x.shape[1] * (fit.W**2 @ explained) / explained.sum())


def plain_loop(variables):
    """The best confidence of each target, with ikpls at its defaults."""
    x, best = np.ascontiguousarray(variables.T), []
    for target in range(N_TIMED):
        others, y = np.delete(x, target, axis=1), x[:, [target]]
        best.append(ikpls_vip(others[:, ikpls_vip(others, y) >= 1], y).max())
    return best


def tuned_loop(variables):
    """The same, scaled once, with the target swapped to the end so that the first fit copies nothing."""
    z, best = z_scores(variables), []
    bare = dict.fromkeys(("center_X", "center_Y", "scale_X", "scale_Y", "copy"), False)
    for target in range(N_TIMED):
        z[[target, -1]] = z[[-1, target]]
        others, y = z[:-1], z[-1][:, None]
        best.append(ikpls_vip(others[ikpls_vip(others.T, y, **bare) >= 1].T, y, **bare).max())
        z[[target, -1]] = z[[-1, target]]
    return best


def beside_ikpls(variables, costs, expected=None):
    for name, loop in (("plain", plain_loop), ("tuned", tuned_loop)):
        peer, best = time_call(partial(loop, variables), 1)
        if expected is not None:
            np.testing.assert_allclose(expected[:N_TIMED], best, atol=1e-8)
        seconds = peer.cpu * len(variables) / N_TIMED
        ratios = " and ".join(f"{seconds / ours.cpu:.1f}" for ours in costs)
        show(f"  {name} ikpls loop, scaled from {N_TIMED:,} targets", f"{seconds:.1f} s CPU; {ratios} times")


def write_study(folder, variables):
    columns = {f"s{index}": column for index, column in enumerate(variables.T)}
    pl.DataFrame({"feature": [f"f{index}" for index in range(len(variables))]} | columns).write_csv(
        folder / "panel.csv"
    )
    (folder / "study.yaml").write_text(STUDY)
    return folder / "study.yaml"


@one_core()
def edges(_):
    variables = panel(5000)
    ours, found = time_call(lambda: infer_edges(variables, max_parents=50))
    show("5,000 x 90, one core: edges", ours)
    beside_ikpls(variables, [ours], found.confidence.reshape(5000, 50).max(axis=1))


@one_core()
def command(folder):
    variables, warehouse = panel(10_000), folder / "10000.duckdb"
    infer_edges(variables[:10])
    first = time_study(study := write_study(folder, variables), warehouse)
    show("10,000 x 90, one core: run --direct, from CSV, with Q2", first)
    study.write_text(STUDY.replace("dionesus", "dionesus, seed: 1"))
    again = time_study(study, warehouse)
    show("  with the input already stored", again)
    beside_ikpls(variables, [first, again])


def large(folder):
    study, warehouse = write_study(folder, panel(20_000)), folder / "20000.duckdb"
    show("20,000 x 90, all cores: run --direct", time_study(study, warehouse))
    query = "SELECT source, target, confidence FROM latest.edge_confidences WHERE source = 'f7' ORDER BY 3 DESC LIMIT 5"
    show("  the same run again", time_command(PHOSFLOW, "run", study, "--warehouse", warehouse)[0])
    show("  sql", time_command(PHOSFLOW, "sql", query, "--warehouse", warehouse)[0])
    show("--help", time_command(PHOSFLOW, "--help")[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("edges", "command", "large"):
            {"edges": edges, "command": command, "large": large}[part](Path(scratch))
