"""Make samples comparable. Every function takes log values, (features, samples), with NaN for missing."""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import counted
from phosflow.models.core.preprocessing import row_blocks

POLISH_ROUNDS = 3
FEWEST_RATIOS = 12
LEAST_SPREAD = 0.01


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
    return values - _centered(_medians(values.T, np.zeros(len(values))))


def normalize_median_ratios(values: Floats) -> Floats:
    return values - median_ratio_shifts(values)


def median_ratio_shifts(values: Floats) -> Floats:
    """What to subtract from each sample so that its median log ratio to the features' own means is zero.

    A shallow run misses the faint features, which raises its plain median. Ratios compare like with like,
    so depth does not pass for loading. Means and shifts depend on each other where values are missing,
    and are refined in turn.
    """
    samples = np.ascontiguousarray(values.T)
    is_seen, shifts = ~np.isnan(samples), np.zeros(len(samples))
    counts, totals = is_seen.sum(axis=0), sum(np.nansum(samples[rows], axis=0) for rows in row_blocks(samples))
    for _ in range(POLISH_ROUNDS):
        means = (totals - np.einsum("s,sf->f", shifts, is_seen)) / np.where(counts > 1, counts, np.nan)
        shifts = _centered(_medians(samples, means))
    return shifts


def _medians(samples: Floats, origins: Floats) -> Floats:
    """Of each row of `samples - origins`, without its NaN."""
    medians = np.full(len(samples), np.nan)
    for rows in row_blocks(samples) if len(origins) else ():
        ordered = np.sort(samples[rows] - origins, axis=1)
        each, counts = np.arange(len(ordered)), (~np.isnan(ordered)).sum(axis=1)
        medians[rows] = (ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2
    return medians


def _centered(shifts: Floats) -> Floats:
    known = ~np.isnan(shifts)
    return np.where(known, shifts - shifts[known].sum() / max(known.sum(), 1), 0.0)


def _peak(ratios: Floats, start: float | None = None, width: float | None = None) -> tuple[float, float]:
    """The centre of the tallest peak, or of the one nearest `start`, and the share of the ratios that it holds.

    It is the mode of their density, found by mean shift with a normal kernel of this `width`. By default that follows
    the shortest stretch that holds a third of the ratios, so that a second peak cannot widen it.
    """
    ratios = np.sort(ratios[~np.isnan(ratios)])
    if len(ratios) < FEWEST_RATIOS:
        return (float(np.median(ratios)) if len(ratios) and start is None else 0.0), 1.0
    size = len(ratios) // 3
    first = np.argmin(ratios[size:] - ratios[:-size])
    centre = ratios[first + size // 2] if start is None else start
    # Few ratios need a wider kernel, or chance would place the mode.
    usual = (ratios[first + size] - ratios[first]) * max(0.7, 3 * len(ratios) ** -0.2)
    width = max(width or usual, LEAST_SPREAD)
    for _ in range(200):
        squares = ((ratios - centre) / width) ** 2
        weights = np.exp((squares.min() - squares) / 2)
        before, centre = centre, weights @ ratios / weights.sum()
        if abs(centre - before) < 1e-4 * width:
            break
    narrowing = 1 - min(weights @ squares / weights.sum(), 0.9)
    return float(centre), min(1.0, float(weights.mean() / np.sqrt(narrowing)))


def replicate_shifts(values: Floats, groups: Ints) -> Floats:
    """(samples,) what evens out the replicates of each group. A group's shifts add up to 0."""
    shifts = np.zeros(len(groups))
    for group in counted(np.flatnonzero(np.bincount(groups) > 1).tolist(), "Evening out replicates"):
        shifts[groups == group] = median_ratio_shifts(values.take(np.flatnonzero(groups == group), axis=1))
    return shifts


def mode_shifts(means: Floats, reference: int) -> tuple[Floats, Floats]:
    """Centre (features, groups) means on the features that do not change. Returns the shifts, and each group's share
    of such features.

    The mode of the ratios to the reference finds them even where nearly half of the features move one way. It is then
    refined on the half of the features that is steadiest over all groups.
    """
    shifts, shares = np.array([_peak(group - means[:, reference]) for group in counted(list(means.T), "Normalising")]).T
    seen = (~np.isnan(means)).sum(axis=1)
    common = np.flatnonzero(seen >= max(2, np.median(seen)))
    if means.shape[1] > 3 and len(common) >= 2 * FEWEST_RATIOS:
        parts = (means[rows] - shifts for rows in np.array_split(common, min(len(common), len(row_blocks(means)))))
        centres, spread = np.hstack([(np.nanmean(part, axis=1), np.nanvar(part, axis=1)) for part in parts])
        is_steady = spread <= np.median(spread)
        steady, centres = common[is_steady], centres[is_steady]
        groups = counted(list(zip(means.T, shifts, strict=True)), "Refining")
        shifts += [_peak(group[steady] - shift - centres)[0] for group, shift in groups]
    return _centered(shifts), shares


def loading_shifts(means: Floats, reference: int, noise: Floats, bounds: Floats | None) -> Floats:
    """The shifts between (features, groups) means that are due to loading, where most features may really change.

    Unchanged features form a peak of ratios near 0, as wide as their `noise`. Without `bounds`, each group is centred
    on that peak. With them, the whole signal is known to move, so a group is centred only on a peak that lies within
    its bound and stands apart from the bulk of the features.
    """
    shifts = np.zeros(means.shape[1])
    for group, ratios in enumerate((means - means[:, [reference]]).T):
        if len(ratios := ratios[~np.isnan(ratios)]):
            peak = _peak(ratios, 0.0, noise[group])[0]
            if bounds is None or (abs(peak) <= bounds[group] and abs(peak - np.median(ratios)) > 3 * noise[group]):
                shifts[group] = peak
    return _centered(shifts)
