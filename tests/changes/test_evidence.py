import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from phosflow.models.changes.evidence import (
    State,
    Status,
    normal_overlap,
    scale_scores,
    score_by_mixture,
    score_by_p_value,
    score_by_spread,
)


def test_overlap_equals_the_integral():
    means = np.array([[0, 1], [0, 3], [2, -1], [0, 0], [0, 0], [0, 1.0]])
    deviations = np.array([[1, 1], [1, 0.2], [0.5, 2], [1, 3], [1, 1], [1, 1 + 1e-12]])
    grid = np.linspace(-20, 20, 80_001)[:, None, None]
    expected = stats.norm.pdf(grid, means, deviations).min(axis=2).sum(axis=0) * 0.0005
    assert_allclose(normal_overlap(means, deviations), expected, atol=1e-6)


@pytest.mark.parametrize("shift", [-4, 4])
def test_a_planted_switch_gets_finite_scores_states_and_statuses(shift):
    wobble = stats.norm.ppf(np.linspace(0.03, 0.97, 15)) * 0.01
    changes = np.append(wobble, shift + wobble[::3])[None]
    adjusted_p = np.array([[0.01] + [0.9] * 15 + [0.01] * 3 + [np.nan]])
    result = score_by_mixture(changes, adjusted_p)
    assert result.is_boolean[0]
    assert np.isfinite(result.evidence.scores).all() and np.abs(result.evidence.scores).min() > 1000
    assert list(result.evidence.states[0]) == [State.CONTROL] * 15 + [State.PERTURBED] * 5
    statuses = [Status.FALSE_NEGATIVE] + [Status.OK] * 14 + [Status.FALSE_POSITIVE] + [Status.OK] * 4
    assert list(result.evidence.statuses[0]) == statuses


def test_a_feature_with_one_state_is_not_scored():
    changes = stats.norm.ppf(np.linspace(0.03, 0.97, 20))[None]
    result = score_by_mixture(changes, np.ones_like(changes))
    assert not result.is_boolean[0] and np.isnan(result.evidence.scores).all()


def test_scores_are_clipped_before_they_are_scaled():
    scores = np.array([[6e6, 2], [30, 4], [-8, np.nan], [-2, 0]])
    assert_allclose(scale_scores(scores), [[1, 0.5], [0.1, 1], [-1, np.nan], [-0.25, 0]])


def test_the_p_value_score_needs_both_significance_and_size():
    changes, adjusted_p = np.array([[2, 0.1, 2, 2, np.nan]]), np.array([[0.0125, 0.0125, 0.4, 0, 0.01]])
    evidence = score_by_p_value(changes, adjusted_p, min_log2_change=1)
    assert_allclose(evidence.scores[0, [0, 1, 2, 4]], [-2, 2, 3, np.nan])
    assert -np.inf < evidence.scores[0, 3] < -1000
    assert list(evidence.states[0, :4]) == [State.PERTURBED, State.CONTROL, State.CONTROL, State.PERTURBED]


def test_the_few_condition_score_finds_outliers_and_skips_conditions_without_spread():
    changes = np.column_stack([np.append(np.linspace(-1, 1, 50), [6, -6]), np.zeros(52)])
    evidence = score_by_spread(changes)
    p = stats.norm.sf(np.abs(stats.zscore(changes[:, 0], ddof=1)))
    assert_allclose(evidence.scores[:, 0], np.log10(p / (1 - p)))
    assert_array_equal(np.flatnonzero(evidence.states[:, 0] == State.PERTURBED), [50, 51])
    assert np.isnan(evidence.scores[:, 1]).all()


@pytest.mark.parametrize("drug", ["rapa", "tor"])
def test_the_few_condition_score_equals_the_published_one(shared, drug):
    runs = pl.read_parquet(shared / "data/hsu_mtor/z_scores.parquet")
    evidence = score_by_spread(runs.select(f"^{drug}_.*$").to_numpy().mean(axis=1, keepdims=True))
    ours = runs.select("peptide", score=evidence.scores[:, 0], code=evidence.states[:, 0])
    both = pl.read_parquet(shared / "data/hsu_mtor/responses.parquet").filter(condition=drug).join(ours, "peptide")
    assert both.height == 1483
    assert_allclose(both["score"], both["s"], atol=1e-10)
    assert_array_equal(both["code"] == State.PERTURBED, both["state"] == "P")
