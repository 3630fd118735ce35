import numpy as np
import pytest
from scipy import stats
from scipy.optimize import curve_fit

from phosflow.models.core.errors import ModelError
from phosflow.models.drugs.dose_response import fit_curves, hill_curve, rank_trend

DOSES = np.repeat([0, *np.geomspace(0.01, 10, 9)], 3)


def fit(curves, doses=DOSES):
    curves = np.atleast_2d(curves)
    return fit_curves(np.tile(doses, len(curves)), curves.ravel(), np.arange(len(curves) + 1) * len(doses))


def noisy(truth, n, sd=0.04):
    return hill_curve(DOSES, *truth) + np.random.default_rng(0).normal(0, sd, (n, len(DOSES)))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e4])
@pytest.mark.parametrize("truth", [(1, 0.1, 0.3, 1.3), (1, 2.5, 1.0, 2), (0.9, 0, 0.05, 0.6), (1, 0.2, 30, 1)])
def test_exact_curves_are_recovered_in_any_dose_range(truth, unit):
    found = fit(hill_curve(DOSES, *truth), DOSES * unit)
    assert np.ravel([found.e0, found.e_inf, found.ec50 / unit, found.hill]) == pytest.approx(truth, rel=1e-4, abs=1e-5)
    grid = np.geomspace(0.01, 10, 20001)
    assert found.auc[0] == pytest.approx(hill_curve(grid, *truth).mean(), abs=1e-4)


def test_ic50_exists_only_where_the_curve_crosses_one_half():
    found = fit(
        [hill_curve(DOSES, *truth) for truth in [(1, 0.3, 0.2, 1), (1, 0.6, 0.2, 1), (1, 0, 20, 1), (0.2, 1, 1, 1)]]
    )
    assert found.ic50[0] == pytest.approx(0.5)
    assert np.isnan(found.ic50[1:]).all()


def test_fits_and_intervals_equal_scipy():
    truth = (1, 0.3, 0.3, 1.2)
    y = noisy(truth, 1)[0]
    best, covariance = curve_fit(
        lambda d, a, b, c, h: hill_curve(d, a, b, np.exp(c), np.exp(h)), DOSES, y, (1, 0, 0, 0)
    )
    ends = best[:, None] + np.sqrt(np.diag(covariance))[:, None] * stats.t.ppf([0.025, 0.975], 26)
    found = fit(y)
    np.testing.assert_allclose(
        [found.e_inf_interval[0], *np.log([found.ec50_interval[0], found.hill_interval[0]])], ends[1:], atol=1e-4
    )
    assert found.p[0] == pytest.approx(stats.f.sf((y.var() * 30 - found.rss[0]) / 3 / (found.rss[0] / 26), 3, 26))


def test_intervals_cover_the_truth():
    found = fit(noisy((1, 0.3, 0.3, 1.2), 2500))
    for ends, truth in ((found.e_inf_interval, 0.3), (found.ec50_interval, 0.3), (found.hill_interval, 1.2)):
        assert 0.93 < ((ends[:, 0] < truth) & (truth < ends[:, 1])).mean() < 0.97


def test_noise_and_tiny_effects_are_not_responsive():
    flat = fit(noisy((1, 1, 1, 1), 2000, sd=0.15))
    assert (flat.p <= 0.05).mean() < 0.06
    assert flat.is_responsive(0.05, 0.2).mean() < 0.03
    tiny = fit(noisy((1, 0.95, 0.3, 1), 20, sd=0.002))
    assert tiny.p.max() < 1e-6
    assert not tiny.is_responsive(0.05, 0.2).any()
    constant = fit([np.full(30, level) for level in (0, 0.1, 1)])
    assert constant.p.tolist() == [1, 1, 1]
    assert constant.auc == pytest.approx([0, 0.1, 1])


@pytest.mark.parametrize(
    "doses", [[0, 1, 2, 3], [0, 1, 1, 2, 2], [0, 2, 1, 3, 4], [-1, 1, 2, 3, 4], [0, 1, 2, 3, np.nan]]
)
def test_unusable_doses_are_refused(doses):
    with pytest.raises(ModelError, match=r"dose|points"):
        fit(np.ones(len(doses)), np.array(doses))


def test_rank_trend():
    assert rank_trend(np.arange(4.0), np.array([-np.inf, 0, 5, 6])) == pytest.approx((1, 2 / 24))
    first, second = np.random.default_rng(0).integers(0, 6, (2, 40)).astype(float)
    assert rank_trend(first, second) == pytest.approx(tuple(stats.spearmanr(first, second)))
    assert np.isnan(rank_trend(first, np.ones(40))).all()
