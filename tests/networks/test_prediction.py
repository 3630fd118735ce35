import numpy as np
import pytest
from numpy.testing import assert_allclose

from phosflow.models.networks import prediction
from phosflow.models.networks.prediction import LARGEST_GAIN, fit_feedback, under_cues, with_held
from support.time_series import time_series


@pytest.mark.parametrize("dense_up_to", [1000, 10])
def test_fixed_points_solve_the_networks_equations(monkeypatch, dense_up_to):
    monkeypatch.setattr(prediction, "DENSE_UP_TO", dense_up_to)
    generator, n = np.random.default_rng(0), 150
    cues = generator.integers(2, size=(3, 40, 1))
    values = generator.normal(size=(n, 40, 1)) + 3 * generator.normal(size=(40, 1)) + cues[0]
    experiment = time_series(values, np.zeros(1), cues)
    source, target = np.nonzero((generator.random((n + 3, n)) < 0.04) & ~np.eye(n + 3, n, dtype=bool))
    feedback, free = fit_feedback(experiment, source, target), under_cues(experiment, np.eye(3))
    assert np.linalg.eigvals(feedback.toarray()).real.max() == pytest.approx(LARGEST_GAIN)

    is_held = np.zeros((n, 3), bool)
    is_held[[4, 4, 9], [1, 2, 2]] = True
    held = with_held(free, feedback, is_held, np.full(n, -5.0))
    assert_allclose(held, np.where(is_held, -5, free + feedback @ (held - free)), atol=1e-7)
    assert np.abs(held - free)[~is_held].max() > 0.5
