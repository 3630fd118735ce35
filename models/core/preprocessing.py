"""Scales, and sums and means over groups of samples. All matrices are (features, columns)."""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import slices

LOG2_PER_UNIT = {"log2": 1.0, "log10": float(np.log2(10)), "ln": float(np.log2(np.e))}
CELLS_AT_ONCE = 65_536


def to_log2(values: Floats, scale: str) -> Floats:
    """Values on `scale` as log2. A linear value of 0 has no log, and becomes missing."""
    if scale != "linear":
        return values * LOG2_PER_UNIT[scale]
    return np.log2(values, out=np.full_like(values, np.nan), where=values > 0)


def row_blocks(values: Floats) -> list[slice]:
    """Runs of rows that fit in the processor's cache. Work on one needs no copy of the whole matrix."""
    return slices(len(values), max(1, CELLS_AT_ONCE // max(values.shape[1], 1)))


def group_sums(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    """The sum of each group of columns: (features, groups). Groups are numbered from 0."""
    sums, blocks = np.zeros((len(values), max(n_groups, groups.max(initial=-1) + 1))), row_blocks(values)
    places = (np.arange(blocks[0].stop if blocks else 0)[:, None] * sums.shape[1] + groups).ravel()
    for rows in blocks:
        cells = values[rows].ravel()
        sums[rows] = np.bincount(places[: len(cells)], cells, sums[rows].size).reshape(sums[rows].shape)
    return sums


def group_means(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    """The mean of the values that are present in each group of columns: (features, groups), NaN for none."""
    means = np.empty((len(values), max(n_groups, groups.max(initial=-1) + 1)))
    for rows in row_blocks(values):
        is_present = ~np.isnan(values[rows])
        sums, counts = (
            group_sums(each, groups, n_groups) for each in (np.where(is_present, values[rows], 0), is_present * 1.0)
        )
        means[rows] = sums / np.where(counts > 0, counts, np.nan)
    return means
