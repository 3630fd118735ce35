"""Mutual information by the two estimators of Kraskov, Stögbauer and Grassberger (2004), in nats."""

from typing import Literal

import numpy as np
from scipy.special import digamma

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel
from phosflow.models.core.scaling import z_scores

JITTER = 1e-10


@kernel()
def _radii(lines: Floats, places: Ints, neighbours: int, radii: Floats) -> None:
    """Fill (points, 2) with how far each one's nearest neighbours, by the larger distance, reach along each axis.

    `lines[axis]` holds that coordinate and the other, sorted by the first, and `places[axis]` each point's place there.
    The search goes outwards along the axis on which the point is less crowded, until no nearer one can come.
    """
    n, nearest = len(radii), np.empty((neighbours, 3))
    for point in range(n):
        axis, widest = 0, 0.0
        for each in range(2):
            place = places[each, point]
            width = lines[each, 0, min(place + neighbours, n - 1)] - lines[each, 0, max(place - neighbours, 0)]
            if width > widest:
                axis, widest = each, width
        place, furthest = places[axis, point], np.inf
        nearest[:] = np.inf
        for offset in range(1, n):
            is_open = False
            for other in (place - offset, place + offset):
                along = abs(lines[axis, 0, other] - lines[axis, 0, place]) if 0 <= other < n else np.inf
                if along >= furthest:
                    continue
                is_open, across = True, abs(lines[axis, 1, other] - lines[axis, 1, place])
                if across < furthest:
                    rank, distance = neighbours - 1, max(along, across)
                    while rank > 0 and nearest[rank - 1, 2] > distance:
                        for column in range(3):
                            nearest[rank, column] = nearest[rank - 1, column]
                        rank -= 1
                    nearest[rank, axis], nearest[rank, 1 - axis], nearest[rank, 2] = along, across, distance
                    furthest = nearest[-1, 2]
            if not is_open:
                break
        for rank in range(neighbours):
            for each in range(2):
                radii[point, each] = max(radii[point, each], nearest[rank, each])


@kernel()
def _count_within(line: Floats, places: Ints, radii: Floats, counts: Ints) -> None:
    """Count the others on a sorted line that are no further from each point than its radius."""
    for point, place in enumerate(places):
        for side in (-1, 1):
            reached, stride = 0, 1
            while (
                0 <= place + side * stride < len(line)
                and abs(line[place + side * stride] - line[place]) <= radii[point]
            ):
                reached, stride = stride, 2 * stride
            stride = reached // 2
            while stride:
                other = place + side * (reached + stride)
                if 0 <= other < len(line):
                    reached += stride * (abs(line[other] - line[place]) <= radii[point])
                stride >>= 1
            counts[point] += reached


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
    points = np.array([x, y])
    if (np.ptp(points, axis=1) <= 1e-12 * np.abs(points).max(axis=1)).any():
        return 0.0
    points = z_scores(points) * np.sqrt(len(x) / (len(x) - 1)) + random.normal(0, JITTER, (len(x), 2)).T
    orders, places, radii = points.argsort(axis=1), np.empty(points.shape, np.int64), np.zeros((len(x), 2))
    np.put_along_axis(places, orders, np.arange(len(x)), axis=1)
    lines = np.array([points.take(orders[0], axis=1), points[::-1].take(orders[1], axis=1)])
    _radii(lines, places, neighbours, radii)
    is_first = estimator == "ksg1"
    reaches = [np.nextafter(np.maximum(*radii.T), 0)] * 2 if is_first else radii.T.copy()
    counts = np.full(points.shape, int(is_first))
    for axis in range(2):
        _count_within(lines[axis, 0], places[axis], reaches[axis], counts[axis])
    information = digamma(neighbours) + digamma(len(x)) - (0 if is_first else 1 / neighbours)
    return float(information - digamma(counts).sum(axis=0).mean())


def measured(values: Floats, noise: float, random: np.random.Generator) -> Floats:
    """A feature as measured with a relative error: log(value) + N(0, noise), or on its own scale if not positive."""
    errors = random.normal(0, noise, len(values))
    return np.log(values) + errors if (values > 0).all() else values * np.exp(errors)
