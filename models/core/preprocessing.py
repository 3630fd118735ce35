"""From intensities to one value per feature and observation. All matrices are (features, columns)."""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints

LOG2_PER_UNIT = {"log2": 1.0, "log10": float(np.log2(10)), "ln": float(np.log2(np.e))}


def to_log2(values: Floats, scale: str) -> Floats:
    """Values on `scale` as log2. A linear value of 0 has no log, and becomes missing."""
    if scale != "linear":
        return values * LOG2_PER_UNIT[scale]
    return np.log2(values, out=np.full_like(values, np.nan), where=values > 0)


def to_linear(values: Floats, scale: str) -> Floats:
    return values if scale == "linear" else np.exp2(to_log2(values, scale))


def divided(values: Floats, divisor: Floats, scale: str) -> Floats:
    """Values on `scale` over a linear `divisor`, still on `scale`. Missing where the divisor is 0 or missing."""
    divisor = np.where(divisor > 0, divisor, np.nan)
    return values / divisor if scale == "linear" else values - np.log2(divisor) / LOG2_PER_UNIT[scale]


def group_means(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """The mean of the values that are present in each group of columns: (features, groups), NaN for none."""
    sums, counts = np.zeros((2, n_groups, len(values)))
    for column, group in zip(np.ascontiguousarray(values.T), groups, strict=True):
        is_present = ~np.isnan(column)
        sums[group] += np.where(is_present, column, 0)
        counts[group] += is_present
    return np.ascontiguousarray((sums / np.where(counts > 0, counts, np.nan)).T)
