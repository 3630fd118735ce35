"""Make samples comparable. Every function takes log values, (features, samples), with NaN for missing."""

import numpy as np

from phosflow.models.core.arrays import Floats

POLISH_ROUNDS = 3


def normalize_quantiles(values: Floats) -> Floats:
    """Give every sample the same distribution (Bolstad et al., Bioinformatics 19:185, 2003).

    Each sample's n sorted values are stretched over [0, 1]; the reference is their mean at as many points
    as there are features. A value of average rank r becomes the reference at (r - 1) / (n - 1), as in
    limma's `normalizeQuantiles`. A sample with one value has no distribution, and is left as it is.
    """
    samples = np.array(values.T, order="C")
    orders = [np.flatnonzero(~np.isnan(sample)) for sample in samples]
    ranked = [
        (sample, seen[np.argsort(sample[seen])]) for sample, seen in zip(samples, orders, strict=True) if len(seen) > 1
    ]
    grid = np.linspace(0, 1, len(values))
    reference = np.zeros(len(values))
    for sample, order in ranked:
        reference += np.interp(grid, np.linspace(0, 1, len(order)), sample[order]) / len(ranked)
    for sample, order in ranked:
        starts = np.flatnonzero(np.diff(sample[order], prepend=-np.inf))
        ties = np.diff(starts, append=len(order))
        positions = (starts + (ties - 1) / 2) / (len(order) - 1)
        sample[order] = np.repeat(np.interp(positions, grid, reference), ties)
    return np.ascontiguousarray(samples.T)


def normalize_medians(values: Floats) -> Floats:
    """Shift each sample so that its median is the mean of the samples' medians."""
    return values - _centered(_column_medians(values))


def normalize_median_ratios(values: Floats) -> Floats:
    """Shift each sample so that its median log ratio to the features' own means is zero.

    A shallow run misses the faint features, which raises its plain median. Ratios compare like with like,
    so depth does not pass for loading. Means and shifts depend on each other where values are missing,
    and are refined in turn.
    """
    shared = values[(~np.isnan(values)).sum(axis=1) > 1]
    shifts = np.zeros(values.shape[1])
    for _ in range(POLISH_ROUNDS if len(shared) else 0):
        shifts = _centered(_column_medians(shared - np.nanmean(shared - shifts, axis=1, keepdims=True)))
    return values - shifts


def _column_medians(values: Floats) -> Floats:
    columns = (column[~np.isnan(column)] for column in values.T)
    return np.array([np.median(column) if len(column) else np.nan for column in columns])


def _centered(shifts: Floats) -> Floats:
    known = ~np.isnan(shifts)
    return np.where(known, shifts - shifts[known].sum() / max(known.sum(), 1), 0.0)
