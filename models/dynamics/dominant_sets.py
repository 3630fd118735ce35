"""Groups of similar profiles as dominant sets (Pavan and Pelillo 2007), after Kosmidis et al. 2014

Profiles are scaled to [0, 1], and A_ij = exp(-d_ij / mean d) with A_ii = 0. A set is the support of a local maximum
of F(m) = m'Am on the simplex, found by m_i <- m_i (Am)_i / F(m) from uniform weights. It is removed, and the search
repeats. Unlike the paper's, the start is not random, and chance shuffles the entries of A, not its rows and columns.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import kernel

MAX_ITERATIONS = 200_000
CHANCE_PERCENTILE = 99.5


@dataclass(frozen=True)
class Setting:
    power: int
    """Of the Euclidean distance."""
    stop_on: Literal["gain", "weights"]
    """Stop when F gains at most `stop_at` of its first value, or when the weights move by at most that in all."""
    stop_at: float
    threshold: float
    """The least weight of a member."""
    stop_early: bool
    """End after the first group that is no more cohesive than the whole graph."""


SETTINGS = {
    "coarse": Setting(2, "gain", 1e-5, 2.0**-52, True),
    "text": Setting(1, "gain", 1e-8, 2.0**-52, True),
    "converged": Setting(1, "weights", 1e-9, 1e-5, False),
}


@dataclass(frozen=True)
class Grouping:
    labels: Ints
    """(items,): from 1 by falling cohesiveness; 0 for items in no group."""
    membership: Floats
    cohesiveness: Floats
    """(groups,): the mean of A over the group."""
    weighted_cohesiveness: Floats
    """(groups,): F(m)."""
    whole_graph: float


def scaled_profiles(values: Floats, tolerance: float, absolute_error: float = 0) -> tuple[Floats, Bools]:
    """Scale each column of (times, items) to [0, 1]. One that moves no more than its error is flat, and becomes 0."""
    low, high = values.min(axis=0), values.max(axis=0)
    is_flat = high - low <= absolute_error + tolerance * np.maximum(high, -low)
    return (values - low) / np.where(is_flat, np.inf, high - low), is_flat


def similarity(profiles: Floats, power: int) -> Floats:
    """(times, items) to (items, items)."""
    products = profiles.T @ profiles
    lengths = np.diag(products)
    distances = np.maximum(lengths[:, None] + lengths - 2 * products, 0)
    # Equal profiles must not differ by round-off, which a square root would magnify.
    distances[distances <= 1e-14 * (lengths[:, None] + lengths)] = 0
    distances **= power / 2
    mean = distances.sum() / max(distances.size - len(distances), 1)
    matrix: Floats = np.exp(-distances / (mean or 1))
    np.fill_diagonal(matrix, 0)
    return matrix


@kernel(fastmath={"reassoc", "contract"})
def _replicate(matrix: Floats, weights: Floats, on_weights: bool, stop_at: float, threshold: float) -> float:
    """Move `weights` to a local maximum and return F there. `matrix` is overwritten."""
    size = len(weights)
    active, payoffs, nodes = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for node in range(size):
        active[node], nodes[node], weights[node] = 1 / size, node, 0
    first = previous = value = 0.0
    moved = np.inf
    for iteration in range(MAX_ITERATIONS + 1):
        value = 0.0
        for row in range(size):
            total = 0.0
            for column in range(size):
                total += matrix[row, column] * active[column]
            payoffs[row] = total
            value += total * active[row]
        if iteration == 0:
            first = value
        elif (moved if on_weights else (value - previous) / first) <= stop_at:
            break
        if value == 0:
            break
        previous, moved, row, per_value = value, 0.0, 0, 1 / value
        for node in range(size):
            change = active[node] * (payoffs[node] * per_value - 1)
            moved += abs(change)
            active[node] *= payoffs[node] * per_value
        # A node whose weight has died out gives its place to the last one, so the work shrinks with the set.
        while row < size:
            if active[row] < threshold:
                size -= 1
                active[row], nodes[row] = active[size], nodes[size]
                for other in range(size + 1):
                    matrix[row, other] = matrix[size, other]
                for other in range(size):
                    matrix[other, row] = matrix[other, size]
            else:
                row += 1
    for node in range(size):
        weights[nodes[node]] = active[node]
    return value


def _linked(has_edge: Bools, is_member: Bools, heaviest: int) -> Bools:
    """The members that are connected to the heaviest one. Unrelated groups of equal size tie, and would never
    separate.
    """
    reached = np.arange(len(is_member)) == heaviest
    while (more := has_edge[reached].any(axis=0) & is_member & ~reached).any():
        reached |= more
    return np.asarray(reached)


def dominant_sets(matrix: Floats, setting: Setting) -> Grouping:
    """Group the items of a symmetric similarity matrix.

    A search that stops on its gain can stop before any weight has decayed. If it parts nothing, it is run to the end.
    """
    grouping, end = _peeled(matrix, setting), SETTINGS["converged"]
    if setting.stop_on == "gain" and (grouping.labels == 1).all():
        return _peeled(matrix, replace(setting, stop_on=end.stop_on, stop_at=end.stop_at, threshold=end.threshold))
    return grouping


def _peeled(matrix: Floats, setting: Setting, negligible: float = 1e-200) -> Grouping:
    """Remove one dominant set after another. A weight that falls below `negligible` stays 0."""
    whole = float(matrix.mean())
    remaining, found, membership = np.arange(len(matrix)), [], np.zeros(len(matrix))
    while len(remaining):
        weights = np.empty(len(remaining))
        part = np.ascontiguousarray(matrix[remaining][:, remaining])
        weighted = _replicate(part, weights, setting.stop_on == "weights", setting.stop_at, negligible)
        is_member = weights >= min(setting.threshold, weights.max())
        is_member = (
            _linked(matrix[remaining][:, remaining] > 0, is_member, int(weights.argmax())) if weighted else is_member
        )
        members, remaining = remaining[is_member], remaining[~is_member]
        membership[members] = weights[is_member]
        found.append((float(matrix[members][:, members].mean()), weighted, members))
        if setting.stop_early and found[-1][0] <= whole:
            break
    found.sort(key=lambda group: -group[0])
    labels = np.zeros(len(matrix), np.int64)
    for label, (_, _, members) in enumerate(found, 1):
        labels[members] = label
    return Grouping(labels, membership, np.array([one[0] for one in found]), np.array([one[1] for one in found]), whole)


def shuffled_cohesiveness(matrix: Floats, setting: Setting, shuffles: int, random: np.random.Generator) -> Floats:
    """The cohesiveness of every group in `shuffles` matrices that have the same entries in random places."""
    upper = np.triu(np.ones(matrix.shape, bool), 1)
    entries, shuffled, pooled = matrix[upper], np.zeros(matrix.shape), []
    for _ in range(shuffles):
        shuffled[upper] = random.permutation(entries)
        pooled.append(_peeled(shuffled + shuffled.T, setting, setting.threshold * 1e-14).cohesiveness)
    return np.concatenate(pooled)


def chance_level(pooled: Floats) -> float:
    return float(np.percentile(pooled, CHANCE_PERCENTILE))
