"""What is stored in `prepared_measurements`, and why."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from phosflow.models.core.batches import batch_effects
from support.small_study import statuses, wide


def study(values, sheet=None, features=None, scale="log2", **settings):
    entry = {"measurements": {"frame": wide(values, features), "scale": scale}} | settings
    if sheet:
        entry["samples"] = pl.DataFrame({"sample": [f"s{i:03}" for i in range(values.shape[1])]} | sheet)
    return {"name": "s", "datasets": {"d": entry}}


def prepared(lab):
    return lab.result("prepared_measurements").pivot("sample", index="feature", values="log2_value")[:, 1:].to_numpy()


ANTIBODIES = [f"A{i:03}" + "_pS473" * (i % 3 == 0) for i in range(300)]


@pytest.mark.parametrize(
    ("n", "level", "features", "reason"),
    [(40, 20, None, "panel"), (150, 10, None, "panel"), (300, 12, ANTIBODIES, "panel"), (900, 0, None, "ratios")],
)
def test_a_panel_or_a_table_of_ratios_is_not_rescaled_unasked(lab, n, level, features, reason):
    values = np.random.default_rng(0).normal(level, 0.3, (n, 6)) - [0, 0, 0, 2, 2, 2]
    lab.run_frames(study(values, features=features))
    assert_allclose(prepared(lab), values)
    assert reason in lab.result("preparations")["reason"].item()
    assert statuses(lab.run_frames(study(values, features=features, normalize="median"))) == {"d": "prepared"}
    assert np.ptp(np.median(prepared(lab), axis=0)) < 1e-9


def test_intensities_lose_their_loading_and_a_zero_stays_a_zero(lab):
    generator, loading = np.random.default_rng(0), np.array([-1, 0.5, 0, 0.5])
    values = 2 ** (generator.normal(22, 2, (500, 1)) + generator.normal(0, 0.1, (500, 4)) + loading)
    values[0, :2] = 0, np.nan
    lab.run_frames(study(values, scale="linear"))
    assert_allclose(lab.result("prepared_samples")["log2_shift"], loading, atol=0.03)
    first = lab.result("prepared_measurements").filter(feature="f000")
    assert first.select("sample", pl.col("log2_value").is_null()).rows() == [
        ("s000", True),
        ("s002", False),
        ("s003", False),
    ]


def test_batch_effects_equal_least_squares_on_the_observed_samples():
    generator = np.random.default_rng(0)
    groups, batches = generator.integers(0, 4, 60), generator.integers(0, 5, 60)
    values = generator.normal(20, 1, (30, 60)) + generator.normal(0, 2, (30, 5))[:, batches]
    values[generator.random(values.shape) < 0.2] = np.nan
    design = np.hstack([np.eye(5)[batches], np.eye(4)[groups]])
    for row, found in zip(values, batch_effects(values, groups, batches), strict=True):
        seen = ~np.isnan(row)
        expected = np.linalg.lstsq(design[seen], row[seen])[0][batches[seen]]
        assert_allclose(found[seen], expected - expected.mean(), atol=1e-8)


def test_a_control_in_each_batch_links_them(lab):
    truth = np.tile([20.0, 21, 22, 20, 25, 26], (5, 1))
    sheet = {"condition": ["ctl", "a", "b", "ctl", "c", "d"], "batch": list("111222")}
    lab.run_frames(study(truth + np.outer(range(5), [1, 1, 1, -1, -1, -1]), sheet))
    assert_allclose(prepared(lab), truth)


@pytest.mark.parametrize("factor", ["cell_line", "time_min"])
def test_a_batch_that_is_a_factor_of_the_design_is_left_in(lab, factor):
    values = np.random.default_rng(0).normal(20, 1, (5, 6))
    summary = lab.run_frames(
        study(values, {"condition": list("abcabc"), "batch": list("111222"), factor: list("555999")})
    )
    assert_allclose(prepared(lab), values)
    assert any(f"cannot be told from `{factor}`" in note for note in summary.notes)


def test_batches_that_share_no_condition_make_no_edges(lab):
    generator, batches = np.random.default_rng(0), np.repeat(range(4), 10)
    values = generator.normal(20, 0.3, (40, 40)) + generator.normal(0, 1, (40, 4))[:, batches]
    for conditions in ([f"c{i}" for i in range(40)], [f"c{i}" if i % 10 else "ctl" for i in range(40)]):
        definition = study(values, {"condition": conditions, "batch": batches})
        lab.run_frames(definition | {"analyses": {"n": {"kind": "network", "dataset": "d"}}})
        assert lab.count("latest.edge_confidences WHERE is_selected") <= 3
