"""Cell lines, batches and the doses of one drug must not pass for a signal."""

import numpy as np
import polars as pl
import pytest

from phosflow.models.response.folds import Structure
from support.small_study import wide


def run_response(lab, values, sheet, viability, **more):
    sheet = pl.DataFrame({"sample": [f"s{i:03}" for i in range(values.shape[1])]} | sheet)
    wells = sheet.drop("sample", "batch", strict=False).with_columns(viability=viability)
    entry = {
        "measurements": {"frame": wide(values), "scale": "log2"},
        "samples": sheet,
        "viability": {"frame": wells, "scale": "fraction"},
    }
    analysis = {"kind": "response", "dataset": "d", "methods": ["pls_vip"], "permutations": 19, "components": [2]}
    lab.run_frames({"name": "s", "datasets": {"d": entry | more}, "analyses": {"r": analysis}})
    return lab.result("response_fits").row(0, named=True)


GROUP = np.repeat(range(6), 6)
SHEETS = {
    "cell lines": {"condition": [f"c{i % 6}" for i in range(36)], "cell_line": [f"L{each}" for each in GROUP]},
    "batches": {"condition": [f"c{i}" for i in range(36)], "batch": GROUP},
    "doses": {"condition": [f"drug{each} {10 ** (i % 6)} nM" for i, each in enumerate(GROUP)]},
}


@pytest.mark.parametrize("sheet", SHEETS)
def test_offsets_alone_predict_nothing_and_do_not_hide_a_real_predictor(lab, sheet):
    n_predictive = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = rng.normal(20, 0.3, (30, 36)) + rng.normal(0, 0.6, (30, 6))[:, GROUP]
        viability = 0.7 + rng.normal(0, 0.04, 36) + rng.normal(0, 0.15, 6)[GROUP]
        n_predictive += run_response(lab, values, SHEETS[sheet], viability)["is_predictive"]
    assert n_predictive <= 1
    if sheet != "doses":
        assert lab.count("latest.single_predictors WHERE adj_p < 0.05") == 0
    values[0] = 20 + 5 * viability + rng.normal(0, 0.03, 36)
    assert run_response(lab, values, SHEETS[sheet], viability)["q2"] > 0.7


def test_a_drugs_doses_share_a_fold(lab):
    rng, conditions = np.random.default_rng(0), [f"c{i}" for i in range(36)]
    treatments = pl.DataFrame(
        {"condition": conditions, "agent": [f"drug{i % 9}" for i in range(36)], "dose": range(1, 37)}
    )
    run_response(lab, rng.normal(20, 1, (10, 36)), {"condition": conditions}, rng.random(36), treatments=treatments)
    folds = lab.result("response_predictions").join(treatments, "condition")
    assert folds.n_unique(["agent", "fold"]) == folds["fold"].n_unique() == 9


def test_permutations_stay_within_strata_and_move_clusters_whole():
    structure = Structure(np.tile([0, 0, 1], 5)[:-1], np.repeat(range(5), 3)[:-1])
    orders = structure.permutations(50, np.random.default_rng(0))
    assert (np.sort(orders, axis=1) == np.arange(14)).all()
    assert (structure.strata[orders] == structure.strata).all()
    assert (np.ptp(structure.clusters[orders[:, :12]].reshape(50, 4, 3), axis=2) == 0).all()
    assert len(np.unique(orders, axis=0)) > 40
