"""Whether replicates agree, which samples look swapped, and the samples' principal components.

`values` is (features, samples), with NaN where missing. Two samples are compared on the features that both have.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse.linalg import eigsh

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import counted, map_blocks, slices
from phosflow.models.core.preprocessing import group_sums

FAR = 1.5
"""An outlier is this many times as far from its closest replicate as samples usually are."""
ROBUST_DEVIATIONS = 4
MIN_SHARED = 3
SAMPLES_PER_BLOCK = 400
# Past this many features and samples, only the first eigenvectors are sought.
ALL_EIGENVECTORS_UP_TO = 500


@dataclass(frozen=True)
class Agreement:
    """One value for each sample; NaN where there is nothing to compare it with."""

    shift: Floats
    replicate_r: Floats
    replicate_distance: Floats
    closest_other: Ints
    other_distance: Floats
    is_outlier: Bools
    is_likely_swap: Bools


def _centred(values: Floats) -> Floats:
    seen = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    return np.asarray(values - np.nansum(values, axis=1, keepdims=True) / seen)


def _distances(centred: Floats, seen: Floats) -> Floats:
    """Between all rows of (samples, features), which have 0 for a gap. Infinite where too few features are shared."""

    def between(pair: tuple[slice, slice]) -> Floats:
        (a, b), (in_a, in_b) = (centred[each] for each in pair), (seen[each] for each in pair)
        shared = in_a @ in_b.T
        shared[shared < MIN_SHARED] = np.nan
        mean, square = (a @ in_b.T - in_a @ b.T) / shared, (a**2 @ in_b.T + in_a @ (b**2).T - 2 * a @ b.T) / shared
        return np.asarray(np.nan_to_num(np.sqrt(np.maximum(square - mean**2, 0)), nan=np.inf))

    pairs = list(combinations_with_replacement(slices(len(centred), SAMPLES_PER_BLOCK), 2))
    distances = np.empty((len(centred), len(centred)))
    for (rows, columns), block in zip(pairs, map_blocks(between, pairs, "Comparing samples"), strict=True):
        distances[rows, columns], distances[columns, rows] = block, block.T
    np.fill_diagonal(distances, np.inf)
    return distances


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or np.nan))


def replicate_agreement(values: Floats, groups: Ints) -> Agreement:
    """Samples with the same entry in `groups` are replicates.

    Distance is the standard deviation of two samples' differences, so unequal loading on a log scale does not count.
    A likely swap is an outlier that lies within the usual distance of a sample of another group, and clearly
    nearer to it than to its own. Of duplicates, both members are marked: the data cannot tell which is right.
    """
    centred = np.ascontiguousarray(_centred(values).T)
    is_seen = ~np.isnan(centred)
    shift = np.array([np.median(row[has]) if has.any() else np.nan for row, has in zip(centred, is_seen, strict=True)])
    centred = np.nan_to_num(centred, copy=False)
    distances = _distances(centred, is_seen.astype(float))

    is_replicate, each = groups[:, None] == groups, np.arange(len(groups))
    to_own, to_others = np.where(is_replicate, distances, np.inf), np.where(is_replicate, np.inf, distances)
    twin, closest = to_own.argmin(axis=1), to_others.argmin(axis=1)
    own, other = (np.where(np.isinf(d), np.nan, d) for d in (to_own[each, twin], to_others[each, closest]))
    r = np.full(len(groups), np.nan)
    for sample in np.flatnonzero(~np.isnan(own)):
        is_shared = is_seen[sample] & is_seen[twin[sample]]
        r[sample] = _correlation(centred[sample, is_shared], centred[twin[sample], is_shared])
    limit = np.inf
    if len(known := own[~np.isnan(own)]):
        usual = np.median(known)
        deviation = 1.4826 * np.median(np.abs(known - usual))
        limit = max(FAR * usual, usual + ROBUST_DEVIATIONS * deviation, 1e-6 * centred.std())
    is_swap = (own > limit) & (other <= limit) & (own > FAR * other)
    return Agreement(shift, np.clip(r, -1, 1), own, closest, other, own > limit, is_swap)


def principal_components(values: Floats, n_components: int = 5) -> tuple[Floats, Floats]:
    """Scores (components, samples) and shares of the variance. A gap takes its feature's mean.

    Each component's largest score is positive. Components without variance are left out.
    """
    centred = np.nan_to_num(_centred(values), copy=False)
    is_wide = centred.shape[1] > len(centred)
    tall = centred.T if is_wide else centred
    gram = np.zeros((tall.shape[1], tall.shape[1]))
    for rows in counted(slices(len(tall), 2000), "Principal components"):
        gram += tall[rows].T @ tall[rows]
    if len(gram) > ALL_EIGENVECTORS_UP_TO and gram.any():
        variances, vectors = eigsh(gram, n_components, v0=np.random.default_rng(0).normal(size=len(gram)))
    else:
        variances, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:n_components]
    scores = (tall @ vectors[:, kept] if is_wide else vectors[:, kept] * np.sqrt(variances[kept])).T
    signs = np.sign(np.take_along_axis(scores, np.abs(scores).argmax(axis=1)[:, None], axis=1))
    return scores * signs, variances[kept] / np.trace(gram)


def variance_share(values: Floats, column: Floats | Ints) -> tuple[float, float]:
    """The share of all features' variance that follows a column of labels or of numbers, and what chance would give."""
    centred, seen = np.nan_to_num(_centred(values), copy=False), (~np.isnan(values)).astype(float)
    totals, n = (centred**2).sum(axis=1), seen.sum(axis=1)
    if column.dtype.kind == "f":
        x = column - column.mean()
        spread = seen @ x**2 - (seen @ x) ** 2 / np.maximum(n, 1)
        explained, df = (centred @ x) ** 2 / np.where(spread > 1e-9, spread, np.inf), 1.0 * (spread > 1e-9)
    else:
        labels = column.astype(np.int64)
        counts = group_sums(seen, labels)
        explained = (group_sums(centred, labels) ** 2 / np.maximum(counts, 1)).sum(axis=1)
        df = np.maximum((counts > 0).sum(axis=1) - 1, 0)
    whole = max(totals.sum(), 1e-300)
    return float(explained.sum() / whole), float(totals @ (df / np.maximum(n - 1, 1)) / whole)
