"""Nested stepwise PLS-VIP beside the same procedure on scikit-learn, the melanoma analysis, and `explore` at scale.

Arguments choose among the functions in `PARTS`.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from harness import SHARED, one_core, show, time_call, time_study
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import enet_path

import phosflow
from phosflow.models.dynamics.simulated_screen import KINASES, MEDIATOR
from phosflow.models.response.cross_validation import INNER_FOLDS, fit_response, on_all_rows, unnested_q2
from phosflow.models.response.folds import Structure
from phosflow.models.response.regressions import Penalised
from phosflow.models.response.stepwise import Stepwise
from phosflow.tasks.analyses.response.response import L1_RATIOS
from phosflow.tasks.commands.demo.files import write_demo

COMPONENTS = (1, 2, 3, 4, 5)


def peer_candidates(x, y, is_test):
    """Each candidate's predictions of the test rows, smallest model first. `x` is (rows, predictors)."""
    predictions = np.empty((x.shape[1], len(COMPONENTS), is_test.sum()))
    for place, components in enumerate(COMPONENTS):
        columns = list(range(x.shape[1]))
        while columns:
            model = PLSRegression(min(components, len(columns))).fit(x[~is_test][:, columns], y[~is_test])
            predictions[len(columns) - 1, place] = model.predict(x[is_test][:, columns])
            explained = model.y_loadings_[0] ** 2 * (model.x_scores_**2).sum(axis=0)
            del columns[(model.x_weights_**2 @ explained).argmin()]
    return predictions.reshape(-1, is_test.sum())


def peer_nested(x, y):
    predicted = np.empty(len(y))
    for is_test in Structure.plain(len(y)).folds(10, 0) == np.arange(10)[:, None]:
        inner_x, inner_y = x[~is_test], y[~is_test]
        errors = sum(
            ((peer_candidates(inner_x, inner_y, is_out) - inner_y[is_out]) ** 2).sum(axis=1)
            for is_out in Structure.plain(len(inner_y)).folds(INNER_FOLDS, 0) == np.arange(INNER_FOLDS)[:, None]
        )
        predicted[is_test] = peer_candidates(x, y, is_test)[errors.argmin()]
    return predicted


def stepwise(_):
    values = np.loadtxt(SHARED / "data/skmel133/expr.csv", delimiter=",")
    x, y = values[:, :82], values[:, 86]
    ours, fit = time_call(lambda: fit_response(x.T, y, Stepwise(COMPONENTS)))
    theirs, predicted = time_call(lambda: peer_nested(x, y), repeats=1)
    if not np.allclose(fit.predicted, predicted, atol=1e-8):
        sys.exit("The nested predictions differ from scikit-learn's.")
    show("Nested stepwise PLS-VIP, 89 x 82: scikit-learn", theirs)
    show("  phosflow", ours)
    show("  times as fast (at least 50)", f"{theirs.cpu / ours.cpu:.0f}")
    show("  nested Q2 (over 0.6)", f"{fit.q2:.3f}")


def elastic_net(_):
    """`response` takes 61 such paths for each method. scikit-learn's default tolerance is the first."""
    generator = np.random.default_rng(0)
    programmes = generator.normal(size=(6, 57))
    x = generator.normal(size=(2000, 6)) @ programmes + generator.normal(size=(2000, 57))
    z, y, _ = on_all_rows(x, programmes[0], Structure.plain(57), 500)
    unit = np.sqrt(57 / 56)
    for name, l1_ratio in L1_RATIOS.items():
        method = Penalised(l1_ratio)
        ours, path = time_call(partial(method.path, z, y))
        show(f"A path of `{name}`, 57 x 500: phosflow", ours)
        for tolerance in (1e-4, 1e-6):
            settings = {"alphas": method.settings(500)["penalty"], "tol": tolerance, "max_iter": 10**6}
            theirs, found = time_call(partial(enet_path, z.T * unit, y * unit, l1_ratio=l1_ratio, **settings), 1)
            gap = np.abs(found[1].T - path).max() / np.abs(path).max()
            show(
                f"  scikit-learn at {tolerance:g}",
                f"{theirs.cpu / ours.cpu:.1f} times as long, and off by {gap:.1e} of the largest coefficient",
            )


def on_noise(_):
    generator = np.random.default_rng(0)
    draws = [(generator.normal(size=(180, 30)), generator.normal(size=30)) for _ in range(20)]
    nested = np.median([fit_response(x, y, Stepwise()).q2 for x, y in draws])
    unnested = np.median([unnested_q2(x, y, Stepwise()) for x, y in draws])
    show("Noise, 30 x 180: median nested Q2 (below 0.1), and un-nested", f"{nested:.2f}, {unnested:.2f}")


def whole_studies(folder):
    study = SHARED / "studies/skmel133/targets.yaml"
    time_study(study, folder / "warm.duckdb")
    show("The melanoma study, whole", time_study(study, folder / "melanoma.duckdb"))
    seconds = phosflow.sql("SELECT seconds FROM runs WHERE kind = 'response'", warehouse=folder / "melanoma.duckdb")
    show("  its response analysis (under 20 s)", f"{seconds.item():.1f} s wall")

    generator = np.random.default_rng(0)
    values = generator.normal(size=(50_000, 4)) @ generator.normal(size=(4, 60)) + generator.normal(size=(50_000, 60))
    wide = pl.DataFrame(values, orient="row").with_columns(feature=pl.format("P{}_S1", pl.int_range(pl.len())))
    wide.select("feature", pl.exclude("feature")).write_parquet(folder / "wide.parquet")
    content = {
        "name": "wide",
        "datasets": {"data": {"measurements": {"path": "wide.parquet", "scale": "log2"}}},
        "analyses": {"overview": {"kind": "explore", "dataset": "data"}},
    }
    (folder / "wide.yaml").write_text(yaml.safe_dump(content))
    show(
        "explore on 50,000 features x 60 samples, with ingest", time_study(folder / "wide.yaml", folder / "wide.duckdb")
    )


def demo_targets(folder):
    """The demo's screen under 20 seeds. Only the mediator and the kinases above it move viability."""
    counts, causes = [], {MEDIATOR, *KINASES, *(each.site for each in KINASES.values())}
    for seed in range(20):
        warehouse = folder / f"demo{seed}.duckdb"
        path = write_demo(folder / f"seed{seed}", seed)
        study = yaml.safe_load(path.read_text())
        study["analyses"] = {name: study["analyses"][name] for name in ("signalling", "survival", "candidates")}
        study["analyses"]["survival"] |= {"methods": "pls_vip", "permutations": 19}
        path.write_text(yaml.safe_dump(study))
        phosflow.run(path, warehouse=warehouse, direct=True)
        sites, others, kinases = (
            phosflow.sql(f"SELECT {name} AS name, rank, action FROM latest.{table}_targets", warehouse=warehouse)
            for name, table in (("feature", "drug"), ("feature", "general"), ("kinase", "kinase"))
        )
        actions = pl.concat([sites, others, kinases]).drop_nulls("action")
        n_right = actions.filter(pl.col("name").is_in(causes), action="inhibit").height
        is_first = (MEDIATOR in sites.filter(rank=1)["name"], "MAPK1" in kinases.filter(rank=1)["name"])
        counts.append((*is_first, n_right, actions.height - n_right))
    text = "mediator first {}, its kinase first {}; actions right {}, wrong {}"
    show("targets in 20 screens", text.format(*np.sum(counts, axis=0)))


PARTS = {part.__name__: part for part in (stepwise, elastic_net, on_noise, whole_studies, demo_targets)}

if __name__ == "__main__":
    with one_core(), tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch))
