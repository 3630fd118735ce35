import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from phosflow.models.kinases.activity import score_kinases


def test_missing_substrates_are_left_out_and_too_few_give_no_score():
    background = np.array([[1, 1, 0], [2, np.nan, 0], [3, 3, 0], [-2, -1, 0.0]])
    result = score_kinases(background, np.array([0, 0, 0, 1]), np.ones(4, int), background, min_substrates=2)
    expected = [6 / np.sqrt(14 / 3 * 3), 4 / (2 * np.sqrt(2)), np.nan]
    assert_allclose(result.scores, [expected, [np.nan] * 3])
    assert_allclose(result.p[0], 2 * stats.norm.sf(expected))
    assert result.n_substrates.tolist() == [[3, 2, 3], [1, 1, 1]]


def test_centring_keeps_p_values_uniform_when_every_site_shifts():
    background = np.random.default_rng(0).normal(1, 1, (10_000, 1))
    kinases, signs = np.arange(10_000) // 10, np.ones(10_000, int)
    assert np.median(score_kinases(background, kinases, signs, background).p) < 0.01
    assert (
        stats.kstest(score_kinases(background, kinases, signs, background, center=True).p[:, 0], "uniform").pvalue
        > 0.05
    )
