import numpy as np
import pytest
from scipy.special import digamma

from phosflow.models.dynamics.information import JITTER, mutual_information


@pytest.mark.parametrize(("n", "k"), [(4, 3), (300, 1), (300, 7)])
@pytest.mark.parametrize("shape", [np.log, lambda x: np.log(x).round(), np.sin])
def test_both_estimators_equal_their_definitions_over_all_pairs(shape, n, k):
    x = np.geomspace(1, 1e5, n)
    points = np.column_stack([x, shape(x)])
    points = (points - points.mean(axis=0)) / points.std(axis=0) + np.random.default_rng(0).normal(0, JITTER, (n, 2))
    gaps = np.abs(points[:, None] - points)
    reaches = np.take_along_axis(gaps, gaps.max(axis=2).argsort(axis=1)[:, : k + 1, None], axis=1).max(axis=1)
    expected = {
        "ksg1": -digamma((gaps < reaches.max(axis=1)[:, None, None]).sum(axis=1)).sum() / n,
        "ksg2": -digamma((gaps <= reaches[:, None]).sum(axis=1) - 1).sum() / n - 1 / k,
    }
    for estimator, value in expected.items():
        found = mutual_information(x, shape(x), np.random.default_rng(0), neighbours=k, estimator=estimator)
        assert found == pytest.approx(value + digamma(k) + digamma(n))
