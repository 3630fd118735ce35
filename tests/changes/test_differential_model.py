import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from phosflow.models.changes.comparisons import Group, label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.changes.differential import assess_significance, correct_for_proteins, estimate_changes


def design_of(conditions, blocks=None, **covariates):
    groups = [Group(condition) for condition in conditions]
    return build_design(groups, plan_comparisons(label_groups(groups), "c"), covariates, blocks)


def noise(rng, features, samples, deviation=0.3):
    return deviation * np.sqrt(8 / rng.chisquare(8, (features, 1))) * rng.normal(size=(features, samples))


def detected(rng, values, at_random=0.03):
    """Faint values are missed gradually around 18, and a few others at random."""
    chance = (1 - at_random) / (1 + np.exp(-2 * (values - 18)))
    return np.where(rng.random(values.shape) < chance, values, np.nan)


def blocked_experiment(seed, effects, batches=16):
    """Two conditions in each batch; a sample is injected three times, and a quarter of values are lost."""
    rng = np.random.default_rng(seed)
    blocks = np.repeat(np.arange(2 * batches), 3)
    draws = noise(rng, len(effects), 8 * batches)
    values = 20 + draws[:, blocks] + draws[:, 2 * batches :] + effects[:, None] * (blocks % 2)
    values += rng.normal(size=(len(effects), batches))[:, blocks // 2]
    values[rng.random(values.shape) < 0.25] = np.nan
    return values, design_of(np.array(["c", "t"])[blocks % 2], blocks, batch=blocks // 2)


@pytest.mark.parametrize(("rule", "batches"), [(["auto"], 16), (["auto"], 3), (["limma", "unbiased"], 6)])
def test_null_p_values_are_uniform_with_blocks_batches_and_missing_values(rule, batches):
    changes = estimate_changes(*blocked_experiment(0, np.zeros(5000), batches), *rule)
    p = assess_significance(changes).p[:, 0]
    assert changes.variance_source == "biological"
    assert stats.kstest(p, "uniform", nan_policy="omit").statistic < 0.025
    assert (p < 0.05).mean() == pytest.approx(0.05, abs=0.01)


def test_the_false_discovery_rate_holds_with_planted_effects():
    effects = np.where(np.arange(10_000) < 2000, 0.7, 0)
    called = assess_significance(estimate_changes(*blocked_experiment(1, effects))).adjusted_p[:, 0] < 0.05
    assert called[:2000].mean() > 0.8
    assert called[2000:].sum() / called.sum() < 0.06


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    experiment, errors = blocked_experiment(2, np.zeros(2500)), []
    for threads in "13":
        monkeypatch.setenv("PHOSFLOW_THREADS", threads)
        errors.append(estimate_changes(*experiment).errors)
    assert_array_equal(*errors)


def test_one_block_for_each_condition_gives_technical_variance_only():
    values = 20 + noise(np.random.default_rng(3), 200, 6)
    technical = estimate_changes(values, design_of("cccttt", np.repeat([0, 1], 3)))
    assert technical.variance_source == "technical"
    assert_allclose(technical.errors, estimate_changes(values, design_of("cccttt")).errors)


def test_a_single_repeated_injection_is_not_taken_for_another_sample():
    rng = np.random.default_rng(4)
    blocks = np.array([0, 0, 1, 2, 3, 4, 5])
    values = 20 + rng.normal(size=(500, 6))[:, blocks] + rng.normal(0, 0.3, (500, 7))
    changes = estimate_changes(values, design_of("ccccttt", blocks))
    assert changes.variance_source == "biological"
    assert changes.correlation > 0.8


def test_without_replicates_there_are_changes_but_no_tests():
    changes = estimate_changes(np.array([[1.0, 3.0], [2.0, 1.0]]), design_of("ct"))
    assert changes.variance_source == "none"
    assert_allclose(changes.estimates, [[2], [-1]])
    assert np.isnan(assess_significance(changes).p).all()


def test_a_numeric_covariate_is_adjusted_for():
    rng = np.random.default_rng(5)
    age = np.array([30, 41, 35, 52, 48, 66, 59, 70.0])
    values = 0.1 * age + np.repeat([0, 1], 4) + noise(rng, 2000, 8)
    assert estimate_changes(values, design_of("cccctttt", age=age)).estimates.mean() == pytest.approx(1, abs=0.03)


def test_presence_bounds_are_conservative_and_their_false_discovery_rate_holds():
    rng = np.random.default_rng(6)
    truth = np.where(np.arange(20_000) < 2000, rng.uniform(2, 10, 20_000), 0)
    high = rng.normal(21, 2, 20_000)
    values = np.column_stack([high - truth] * 3 + [high] * 3) + noise(rng, 20_000, 6)
    changes = estimate_changes(detected(rng, values), design_of("cccttt"))
    direction, bounds, fdr = (getattr(changes.presence, name)[:, 0] for name in ("direction", "bounds", "fdr"))

    assert np.isnan(changes.estimates[direction != 0]).all()
    assert np.isnan(bounds[direction == 0]).all()
    bounded = np.abs(bounds) > 0
    assert bounded.sum() > 800
    assert (np.abs(bounds) <= truth)[bounded].mean() > 0.95
    assert (truth[fdr <= 0.05] == 0).mean() < 0.05
    assert (fdr <= 0.05).sum() > 800


def with_rows(rows, samples, seed=7):
    rng = np.random.default_rng(seed)
    return np.vstack([rows, detected(rng, rng.normal(21, 2, (2000, 1)) + noise(rng, 2000, samples))])


def test_a_stray_observation_is_reported_but_bounds_nothing():
    gap = np.nan
    rows = [[gap] * 3 + [26] * 3, [26] * 3 + [gap] * 3, [gap] * 5 + [30], [gap] * 3 + [15] * 3, [gap] * 6]
    presence = estimate_changes(with_rows(rows, 6), design_of("cccttt")).presence
    assert list(presence.direction[:5, 0]) == [1, -1, 1, 1, 0]
    assert 6 < presence.bounds[0, 0] < 9 and -9 < presence.bounds[1, 0] < -6
    assert list(presence.bounds[2:4, 0]) == [0, 0]
    assert presence.p[0, 0] < 1e-3 and presence.p[2, 0] == 1


def test_a_feature_that_a_whole_batch_lacks_has_not_disappeared():
    design = design_of("ccccctt", batch=np.array(list("aaabbbb")))
    presence = estimate_changes(with_rows([[26] * 3 + [np.nan] * 4], 7), design).presence
    assert (presence.direction[0, 0], presence.bounds[0, 0]) == (-1, 0)


def test_repeated_injections_of_one_sample_count_as_one_observation():
    design = design_of("c" * 9 + "t" * 9, np.repeat(np.arange(6), 3))
    assert estimate_changes(with_rows([[np.nan] * 15 + [26] * 3], 18), design).presence.bounds[0, 0] == 0


def test_protein_correction_keeps_null_p_values_uniform():
    rng = np.random.default_rng(8)
    design = design_of("cccttt")
    abundance = 20 + rng.normal(size=(5000, 1)) * np.repeat([0, 1], 3)
    sites = estimate_changes(abundance + noise(rng, 5000, 6, 0.2), design)
    proteins = estimate_changes(abundance + noise(rng, 5000, 6, 0.4), design)
    corrected, is_corrected = correct_for_proteins(sites, proteins, np.append(np.arange(4999), -1))

    assert (assess_significance(sites).p < 0.05).mean() > 0.5
    assert stats.kstest(assess_significance(corrected).p[:-1, 0], "uniform").statistic < 0.03
    assert is_corrected[:-1].all() and not is_corrected[-1]
    assert corrected.errors[-1] == sites.errors[-1]


def test_a_site_that_appears_with_its_protein_loses_its_bound():
    design = design_of("cccttt")
    sites = estimate_changes(with_rows([[np.nan] * 3 + [24] * 3] * 2, 6), design)
    proteins = estimate_changes(with_rows([[20] * 3 + [28] * 3, [20] * 3 + [21] * 3], 6), design)
    bounds = correct_for_proteins(sites, proteins, np.arange(2002))[0].presence.bounds[:, 0]
    assert bounds[0] == 0
    assert 0 < bounds[1] < sites.presence.bounds[1, 0] - 1
