"""Mutual information by the two estimators of Kraskov, Stögbauer and Grassberger (2004), in nats."""

from typing import Literal

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError

JITTER = 1e-10


def _others_within(values: Floats, radii: Floats) -> Ints:
    points = values[:, None]
    return np.asarray(KDTree(points).query_ball_point(points, radii, p=np.inf, return_length=True)) - 1


def mutual_information(
    x: Floats,
    y: Floats,
    random: np.random.Generator,
    *,
    neighbours: int = 5,
    estimator: Literal["ksg1", "ksg2"] = "ksg1",
) -> float:
    """Both are z-scored, and jittered to break ties. A constant carries no information."""
    if len(x) <= neighbours:
        raise ModelError(f"Mutual information from {neighbours} neighbours needs more than {len(x)} levels. Add some.")
    points = np.column_stack([x, y])
    if (np.ptp(points, axis=0) <= 1e-12 * np.abs(points).max(axis=0)).any():
        return 0.0
    points = (points - points.mean(axis=0)) / points.std(axis=0) + random.normal(0, JITTER, points.shape)
    nearest = np.asarray(KDTree(points).query(points, neighbours + 1, p=np.inf)[1])
    radii = np.abs(points[nearest] - points[:, None]).max(axis=1)
    information = digamma(neighbours) + digamma(len(points))
    if estimator == "ksg2":
        counts = [_others_within(points[:, axis], radii[:, axis]) for axis in range(2)]
        return float(information - 1 / neighbours - digamma(counts).sum(axis=0).mean())
    counts = [_others_within(points[:, axis], np.nextafter(radii.max(axis=1), 0)) + 1 for axis in range(2)]
    return float(information - digamma(counts).sum(axis=0).mean())


def measured(values: Floats, noise: float, random: np.random.Generator) -> Floats:
    """A feature as measured with a relative error: log(value) + N(0, noise), or on its own scale if not positive."""
    errors = random.normal(0, noise, len(values))
    return np.log(values) + errors if (values > 0).all() else values * np.exp(errors)
