"""Whether replicates agree, which samples look swapped, and the samples' principal components.

`values` is (features, samples), with NaN where missing. Two samples are compared on the features that both have.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.preprocessing import group_sums

FAR = 1.5
"""An outlier is this many times as far from its closest replicate as samples usually are."""
ROBUST_DEVIATIONS = 4
MIN_SHARED = 3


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


def replicate_agreement(values: Floats, groups: Ints) -> Agreement:
    """Samples with the same entry in `groups` are replicates.

    Distance is the standard deviation of two samples' differences, so unequal loading on a log scale does not count.
    A likely swap is an outlier that lies within the usual distance of a sample of another group, and clearly
    nearer to it than to its own. Of duplicates, both members are marked: the data cannot tell which is right.
    """
    centred = _centred(values)
    seen = (~np.isnan(centred)).astype(float)
    shift = np.array([np.nanmedian(column) if np.isfinite(column).any() else np.nan for column in centred.T])
    centred = np.nan_to_num(centred, copy=False)
    shared = seen.T @ seen
    shared[shared < MIN_SHARED] = np.nan
    means = centred.T @ seen / shared
    variances = np.maximum((centred**2).T @ seen / shared - means**2, 0)
    covariances = centred.T @ centred / shared - means * means.T
    distances = np.sqrt(np.maximum(variances + variances.T - 2 * covariances, 0))
    distances[np.isnan(distances) | np.eye(len(groups), dtype=bool)] = np.inf

    is_replicate, each = groups[:, None] == groups, np.arange(len(groups))
    to_own, to_others = np.where(is_replicate, distances, np.inf), np.where(is_replicate, np.inf, distances)
    twin, closest = to_own.argmin(axis=1), to_others.argmin(axis=1)
    own, other = (np.where(np.isinf(d), np.nan, d) for d in (to_own[each, twin], to_others[each, closest]))
    spread = np.sqrt(variances[each, twin] * variances[twin, each])
    r = covariances[each, twin] / np.where((spread > 0) & ~np.isnan(own), spread, np.nan)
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
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:n_components]
    scores = (vectors[:, kept] * np.sqrt(variances[kept])).T
    signs = np.sign(np.take_along_axis(scores, np.abs(scores).argmax(axis=1)[:, None], axis=1))
    return scores * signs, variances[kept] / variances.sum()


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
