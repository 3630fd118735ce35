"""Features seen on one side of a comparison only: how large the change is at least, and how sure it is."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phosflow.models.changes.design import Design
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import counted, map_blocks, slices
from phosflow.models.core.preprocessing import group_means

MISS_RISK = 0.05
LOWEST_LIMIT_QUANTILE = 0.05
GRID_POINTS = 201
MAX_BINS = 10
FEATURES_PER_BIN = 30


@dataclass(frozen=True)
class Presence:
    """The arrays are (features, comparisons), and NaN where `direction` is 0.

    Attributes:
        direction: +1 where the feature was seen only in the subject, -1 only in the reference.
        bounds: the change is at least this far from zero, on the same side; 0 where nothing can be said.
        p: the chance that an unchanged feature at the level seen is missed throughout the other side.
        fdr: the share of the comparison's findings this strong that such misses would explain.
        feature_fdr: (features,) the same for each feature's strongest finding, among those of all comparisons.
    """

    direction: Ints
    bounds: Floats
    p: Floats
    fdr: Floats
    feature_fdr: Floats


def assess_presence(values: Floats, design: Design, replicates: Ints) -> Presence:
    """Bound the changes of features that appear or disappear, for each comparison of two groups.

    Every replicate gets a dropout curve: how often it misses a feature that the rest of its group sees at a
    given level. The product of a group's curves is the chance that all of it misses a feature. Its
    detection limit is the level from which that chance is at most 5%, and no lower than the fifth
    percentile of what it did see. The bound is the distance from the level seen down to that limit.

    The level seen is the lower median over the replicates, with those that missed the feature counted as
    lowest. So it takes a majority to give a bound, and a stray observation gives 0. Only replicates in a
    batch that also holds the other side count: a feature that a whole batch lacks has not disappeared.

    Args:
        values: (features, samples), normalised logs with NaN for missing.
        replicates: (samples,) labels. Samples of one group with the same label are averaged and count once.
    """
    shape = (len(values), design.contrasts.shape[1])
    direction = np.zeros(shape, dtype=np.int64)
    bounds, p, fdr = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, np.nan)
    feature_fdr = np.full(len(values), np.nan)
    everywhere: dict[int, Floats] = {}
    if not np.isnan(values).any():
        return Presence(direction, bounds, p, fdr, feature_fdr)

    _, firsts, units = np.unique(
        np.column_stack([design.groups, replicates]), axis=0, return_index=True, return_inverse=True
    )
    groups, batches = design.groups[firsts], design.batches[firsts]
    levels = values.T[firsts] if len(firsts) == len(units) else group_means(values, units).T
    levels = np.ascontiguousarray(levels)
    grid = np.linspace(np.nanmin(levels), np.nanmax(levels), GRID_POINTS)
    overall = group_means(levels.T, np.zeros(len(levels), np.int64))[:, 0]
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])

    def miss_curves(block: slice) -> list[Floats]:
        return [_miss_curve(levels[rows], overall, grid) for rows in members[block]]

    curves = np.vstack(map_blocks(miss_curves, slices(len(members), len(members) // 32 + 1), "Detection limits"))
    is_missed = [np.isnan(levels[rows]).all(axis=0) for rows in members]

    for column, (start, end) in enumerate(counted(list(pairwise(design.contrasts.indptr)), "Appearances")):
        if end - start != 2:
            continue
        weights, places = design.contrasts.data[start:end], design.contrasts.indices[start:end]
        subject, reference = int(places[weights.argmax()]), int(places[weights.argmin()])
        exposed = []
        for sign, seen, absent in ((1, subject, reference), (-1, reference, subject)):
            beside = members[seen][np.isin(batches[members[seen]], batches[members[absent]])]
            level = _lower_median(levels[beside if len(beside) else members[seen]])
            limit = grid[curves[absent] <= MISS_RISK].min(initial=np.inf)
            chance = np.interp(level, grid, curves[absent], left=1.0)
            exposed.append(chance[level > -np.inf])
            # A control that misses a feature does so once, however many conditions are compared with it.
            everywhere[absent] = max(everywhere.get(absent, grid[:0]), exposed[-1][exposed[-1] <= MISS_RISK], key=len)

            found = np.flatnonzero(is_missed[absent] & ~is_missed[seen])
            direction[found, column], p[found, column] = sign, chance[found]
            bounds[found, column] = sign * weights.max() * np.maximum(level[found] - limit, 0) + 0.0
        found = direction[:, column] != 0
        fdr[found, column] = _false_discovery_rates(p[found, column], np.concatenate(exposed))
    strongest = np.fmin.reduce(p, axis=1)
    feature_fdr[~np.isnan(strongest)] = 1
    if (found := strongest <= MISS_RISK).any():
        feature_fdr[found] = _false_discovery_rates(strongest[found], np.hstack([*everywhere.values()]))
    return Presence(direction, bounds, p, fdr, feature_fdr)


def _lower_median(rows: Floats) -> Floats:
    median: Floats = np.sort(np.where(np.isnan(rows), -np.inf, rows), axis=0)[(len(rows) - 1) // 2]
    return median


def _miss_curve(replicates: Floats, overall: Floats, grid: Floats) -> Floats:
    """At each level of the grid, the chance that every one of (replicates, features) misses a feature.

    A lone replicate is judged against all samples, so that real changes count as misses, on the safe side.
    """
    curve = np.ones(len(grid))
    observed = replicates[~np.isnan(replicates)]
    if not len(observed):
        return curve
    totals, counts = np.nansum(replicates, axis=0), (~np.isnan(replicates)).sum(axis=0)
    for replicate in replicates:
        others = counts - ~np.isnan(replicate)
        rest = (totals - np.nan_to_num(replicate)) / np.where(others > 0, others, np.nan)
        witness = rest if len(replicates) > 1 else overall
        order = np.argsort(witness)[: np.count_nonzero(~np.isnan(witness))]
        if not len(order):
            continue
        bins = np.array_split(order, np.clip(len(order) // FEATURES_PER_BIN, 1, MAX_BINS))
        rates = np.array([(np.isnan(replicate[part]).sum() + 0.5) / (len(part) + 1) for part in bins])
        centers = [witness[part[len(part) // 2]] for part in bins]
        curve *= np.interp(grid, centers, np.maximum.accumulate(rates[::-1])[::-1])
    curve[grid < np.quantile(observed, LOWEST_LIMIT_QUANTILE)] = 1.0
    return curve


def _false_discovery_rates(found: Floats, exposed: Floats) -> Floats:
    """At each finding's chance t: the misses expected among features with a chance <= t, over those found.

    Benjamini-Hochberg would count every feature at t, though most could never have been missed that rarely.
    """
    thresholds, ranks, counts = np.unique(found, return_inverse=True, return_counts=True)
    exposed = np.sort(exposed)
    expected = np.append(0, np.cumsum(exposed))[np.searchsorted(exposed, thresholds, side="right")]
    rates = np.minimum.accumulate((expected / np.cumsum(counts))[::-1])[::-1]
    return np.clip(rates[ranks], found, 1)
