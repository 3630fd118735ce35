"""Scales, and sums and means over groups of samples. All matrices are (features, columns)."""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints

LOG2_PER_UNIT = {"log2": 1.0, "log10": float(np.log2(10)), "ln": float(np.log2(np.e))}


def to_log2(values: Floats, scale: str) -> Floats:
    """Values on `scale` as log2. A linear value of 0 has no log, and becomes missing."""
    if scale != "linear":
        return values * LOG2_PER_UNIT[scale]
    return np.log2(values, out=np.full_like(values, np.nan), where=values > 0)


def group_sums(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    """The sum of each group of columns: (features, groups). Groups are numbered from 0."""
    sums = np.zeros((max(n_groups, groups.max(initial=-1) + 1), len(values)))
    for column, group in zip(np.ascontiguousarray(values.T), groups, strict=True):
        sums[group] += column
    return np.ascontiguousarray(sums.T)


def group_means(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    """The mean of the values that are present in each group of columns: (features, groups), NaN for none."""
    is_present = ~np.isnan(values)
    counts = group_sums(is_present.astype(float), groups, n_groups)
    return group_sums(np.where(is_present, values, 0), groups, n_groups) / np.where(counts > 0, counts, np.nan)
