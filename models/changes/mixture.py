"""Gaussian mixtures of each feature's values over conditions, chosen by BIC."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.changes.mixture_em import MEAN, SMALLEST_TOTAL, SMALLEST_VARIANCE, VARIANCE, WEIGHT, run_em
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices


@dataclass(frozen=True)
class Mixtures:
    """The best mixture of each feature. One that could not be fitted has 0 components and NaN elsewhere.

    Attributes:
        n_components, has_equal_variances, log_likelihood, bic: (features,).
        means, variances, weights: (features, max_components), padded with NaN.
    """

    n_components: Ints
    has_equal_variances: Bools
    log_likelihood: Floats
    bic: Floats
    means: Floats
    variances: Floats
    weights: Floats


def fit_mixtures(values: Floats, *, max_components: int = 9, min_values: int = 2) -> Mixtures:
    """Fit 1 to `max_components` normals, with equal and with free variances, and keep the largest BIC.

    BIC = 2 L - m ln n, for m parameters and n values; a tie goes to the simpler model. EM starts from equal
    quantile classes, and a candidate is discarded when a component collapses. The start, the stopping rule
    and so the choice are those of mclust (Scrucca et al., R Journal 8:289, 2016). The stopping rule depends
    on the values' scale.

    Args:
        values: (features, conditions), NaN for missing.
        min_values: features with fewer values, or with constant ones, are not fitted.
    """
    parts = map_blocks(
        lambda rows: _best_mixtures(values[rows], max_components, max(min_values, 2)),
        slices(len(values), int(np.clip(300_000 // values.shape[1], 128, 3000))),
        "Mixtures",
    )
    components, is_pooled, likelihood, bic, best = (np.concatenate(part) for part in zip(*parts, strict=True))
    return Mixtures(components, is_pooled, likelihood, bic, best[:, MEAN], best[:, VARIANCE], best[:, WEIGHT])


def _best_mixtures(values: Floats, max_components: int, min_values: int) -> tuple[Ints, Bools, Floats, Floats, Floats]:
    ordered = np.sort(values, axis=1)
    sizes = (~np.isnan(ordered)).sum(axis=1)
    distinct = 1 + (np.diff(ordered, axis=1) > 0).sum(axis=1)
    ordered = np.nan_to_num(ordered)

    n_components, has_equal = np.zeros(len(values), dtype=np.int64), np.zeros(len(values), dtype=bool)
    best_likelihood, best_bic = np.full(len(values), np.nan), np.full(len(values), np.nan)
    best = np.full((len(values), 3, max_components), np.nan)
    for components in range(1, max_components + 1):
        # With no more distinct values than components, a class is empty or every variance is zero.
        rows = np.flatnonzero((sizes >= min_values) & (distinct > components))
        free = _class_moments(ordered[rows], sizes[rows], components)
        for is_pooled in (True, False) if components > 1 else (True,):
            start = free.copy()
            if is_pooled:
                start[:, VARIANCE] = (free[:, VARIANCE] * free[:, WEIGHT]).sum(axis=1, keepdims=True)
            is_sound = (start[:, VARIANCE] > SMALLEST_VARIANCE).all(axis=1)
            tried, fitted = rows[is_sound], start[is_sound]
            likelihood, updated = np.empty(len(tried)), np.empty_like(fitted)
            run_em(ordered[tried], sizes[tried], is_pooled, fitted, likelihood, updated)

            bic = 2 * likelihood - (2 * components if is_pooled else 3 * components - 1) * np.log(sizes[tried])
            wins = bic > np.nan_to_num(best_bic[tried], nan=-np.inf)
            winners, fitted, updated = tried[wins], fitted[wins], updated[wins]
            n_components[winners], has_equal[winners] = components, is_pooled
            best_likelihood[winners], best_bic[winners] = likelihood[wins], bic[wins]
            # mclust takes one more M step where the weights still lag behind the responsibilities.
            lags = ((fitted[:, WEIGHT] - updated[:, WEIGHT]) ** 2).sum(axis=1) > SMALLEST_TOTAL
            lags &= (updated[:, VARIANCE] > SMALLEST_VARIANCE).all(axis=1)
            best[winners, :, :components] = np.where(lags[:, None, None], updated, fitted)
    return n_components, has_equal, best_likelihood, best_bic, best


def _class_moments(ordered: Floats, sizes: Ints, components: int) -> Floats:
    """(features, 3, components): the mean, variance and weight of each quantile class; NaN if it is empty."""
    features, points = ordered.shape
    labels = np.zeros(ordered.shape, dtype=np.int64)
    for cut in _class_cuts(ordered, sizes, components).T:
        labels += ordered >= cut[:, None]
    is_present = np.arange(points) < sizes[:, None]
    classes = (labels + components * np.arange(features)[:, None])[is_present]
    values, length = ordered[is_present], features * components
    counts = np.bincount(classes, minlength=length)
    with np.errstate(invalid="ignore"):
        means = np.bincount(classes, values, length) / counts
        variances = np.bincount(classes, (values - means[classes]) ** 2, length) / counts
    moments = (means, variances, counts / np.repeat(sizes, components))
    return np.stack([moment.reshape(features, components) for moment in moments], axis=1)


def _class_cuts(ordered: Floats, sizes: Ints, components: int) -> Floats:
    """(features, components - 1) inner cuts. Where ties make cuts coincide, finer quantiles are thinned."""
    cuts = np.empty((len(ordered), components - 1))
    waiting, intervals = np.arange(len(ordered)), components
    while len(waiting):
        quantiles = _quantiles(ordered[waiting], sizes[waiting], intervals)
        is_new = np.diff(quantiles, axis=1, prepend=-np.inf) > 0
        counts = is_new.sum(axis=1)
        for count in np.unique(counts[counts > components]):
            rows = counts == count
            edges = quantiles[rows][is_new[rows]].reshape(-1, count)
            if count > components + 1:
                widest = np.argsort(np.diff(edges, axis=1), axis=1, kind="stable")[:, -components:]
                edges = np.take_along_axis(edges, np.sort(widest, axis=1), axis=1)
            cuts[waiting[rows]] = edges[:, 1:components]
        waiting, intervals = waiting[counts <= components], intervals + 1
    return cuts


def _quantiles(ordered: Floats, sizes: Ints, intervals: int) -> Floats:
    """Type 7 quantiles in R's order of operations: cuts fall on data points, so rounding decides classes."""
    probabilities = np.append(np.arange(intervals) * (1 / intervals), 1.0)
    position = 1 + (sizes[:, None] - 1) * probabilities
    fraction = position - np.floor(position)
    below = np.take_along_axis(ordered, np.floor(position).astype(np.int64) - 1, axis=1)
    above = np.take_along_axis(ordered, np.ceil(position).astype(np.int64) - 1, axis=1)
    return np.where(below == above, below, (1 - fraction) * below + fraction * above)
