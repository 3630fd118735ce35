"""How noisy each change is, when features, groups and levels of replication all differ in noise.

limma gives a feature one variance, and all features one prior and one correlation within blocks. Here

- each group's noise is a multiple of the feature's, estimated from all features (after Liu et al. 2015, Nucleic Acids
  Res. 43:e97);
- the prior follows intensity, as in limma-trend (Law et al. 2014, Genome Biol. 15:R29);
- with blocks, each feature has one variance within blocks and one between them, and a change is tested against those
  that it really depends on, with Satterthwaite's degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from phosflow.models.changes.design import Design
from phosflow.models.changes.linear_model import LinearFit, fit_linear_models, indicators
from phosflow.models.changes.moderation import Moderation, moderate_variances
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.batches import linked_sets
from phosflow.models.core.preprocessing import group_means

# Enough to know a group's noise to a few percent.
NOISE_FEATURES, NOISE_WORK, NOISE_ROUNDS = 2000, 2e8, 12
FEATURES_PER_KNOT, MOST_KNOTS = 100, 8


@dataclass(frozen=True)
class Variances:
    """Moderated variances and their degrees of freedom: (features, comparisons), or one column for all."""

    variances: Floats
    df: Floats
    moderation: Moderation


def well_observed(values: Floats, most: int) -> Floats:
    """Evenly spaced features, of the half that has the fewest gaps."""
    seen = (~np.isnan(values)).sum(axis=1)
    rows = np.flatnonzero(seen >= np.median(seen))
    return values[rows[:: len(rows) // most + 1]]


def _shrunk(logs: Floats, df: Floats, parents: Ints) -> Floats:
    """Shrink log variances with `df` degrees of freedom towards their parent's mean, as far as chance explains the
    gap.
    """
    known = df > 0
    means = (np.bincount(parents, df * logs) / np.maximum(np.bincount(parents, df), 1e-9))[parents]
    n_free, chance = known.sum() - len(np.unique(parents[known])), 2 / np.maximum(df, 1e-9)
    spread = ((logs - means)[known] ** 2).sum() / max(n_free, 1) - np.median(chance[known])
    return np.asarray(means + (logs - means) * max(spread, 0) / (max(spread, 0) + chance))


def noise_factors(values: Floats, design: Design, correlation: float) -> Floats:
    """(samples,) each one's variance, relative to the typical sample's.

    The groups that blocks link share a factor, and a group with no replicates takes its cell line's. Injections are
    averaged first, since it is the noise between biological samples that a change is tested against.
    """
    classes = np.unique(linked_sets(design.groups, design.blocks), return_inverse=True)[1]
    if not classes.max():
        return np.ones(len(classes))
    own = design.blocks if correlation else np.arange(len(classes))
    _, firsts, units = np.unique(np.column_stack([own, design.groups]), axis=0, return_index=True, return_inverse=True)
    averaging, members, blocks = indicators(units), classes[firsts], own[firsts]
    matrix = (averaging / np.bincount(units)).T @ design.matrix
    most = int(np.clip(NOISE_WORK / (len(firsts) * matrix.shape[1] ** 2), 200, NOISE_FEATURES))
    means = group_means(well_observed(values, most), units)
    lines = design.lines[np.unique(classes, return_index=True)[1]]

    logs: Floats = np.zeros(len(lines))
    for _ in range(NOISE_ROUNDS):
        scale = np.exp(-logs / 2)[members]
        weighted = csr_array(matrix * scale[:, None])
        fit = fit_linear_models(means * scale, weighted, weighted.T, blocks, correlation)
        # At the right factors, a squared residual over its feature's variance has the mean 1 - leverage.
        squares = (means * scale - fit.estimates) ** 2 / np.where(fit.variances > 0, fit.variances, np.nan)[:, None]
        slack = np.where(np.isnan(squares), 0, 1 - fit.unscaled_errors**2)
        found, df = (np.bincount(members, np.nansum(each, axis=0)) for each in (squares, slack))
        if not (known := (df > 1e-6) & (found > 0)).any():
            return np.ones(len(classes))
        step = np.log(found, out=np.zeros_like(df), where=known) - np.log(df, out=np.zeros_like(df), where=known)
        logs += step
        if np.abs(step).max() < 0.01:
            break
    df = df * known
    by_line = np.bincount(lines, df).astype(float)
    line_logs = np.bincount(lines, df * logs) / np.maximum(by_line, 1e-9)
    logs = (
        _shrunk(logs, df.astype(float), lines)
        + (_shrunk(line_logs, by_line, np.zeros(len(by_line), int)) - line_logs)[lines]
    )
    return np.asarray(np.exp(logs - np.median(logs[classes]))[classes])


def _trend(levels: Floats) -> Floats:
    """(features, knots): the basis of a broken line in `levels`."""
    levels = np.nan_to_num(levels, nan=float(np.nanmedian(levels)))
    n_knots = min(len(levels) // FEATURES_PER_KNOT + 1, MOST_KNOTS)
    knots = np.unique(np.quantile(levels, np.linspace(0.01, 0.99, n_knots)))
    return np.column_stack([np.interp(levels, knots, peak) for peak in np.eye(len(knots))])


def _between_shares(matrix: csr_array, design: Design, correlation: float) -> Floats:
    """(comparisons,) the share of each one's variance that comes from differences between blocks.

    An estimate is linear in the values, so a feature that is 1 in one block gives that block's weight in it.
    """
    sizes = np.bincount(design.blocks)
    in_block = design.blocks == np.arange(len(sizes))[:, None]
    fit = fit_linear_models(in_block, matrix, design.contrasts, design.blocks, correlation)
    between = ((1 - correlation) / sizes + correlation) @ fit.estimates**2
    return np.asarray(np.clip(between / fit.unscaled_errors[0] ** 2, 0, 1).round(9))


def adaptive_variances(
    values: Floats, matrix: csr_array, design: Design, fit: LinearFit, levels: Floats, correlation: float | None
) -> Variances:
    """Moderate the variances of `fit`, which was made to `values` and `matrix`.

    Args:
        levels: (features,) their mean log intensities.
        correlation: within blocks, or None if the samples are taken as independent.
    """
    trend = _trend(levels)
    if correlation is None:
        found = moderate_variances(fit.variances, fit.residual_df, trend)
        return Variances(found.variances[:, None], found.df[:, None], found)
    own = fit_linear_models(values, matrix, None, design.blocks, 1.0)
    within = moderate_variances(own.variances / (1 - correlation), own.residual_df, trend)
    df = fit.residual_df - own.residual_df
    squares = fit.variances * fit.residual_df - own.residual_squares / (1 - correlation)
    # Where a feature's two variances go together, the well-known one within blocks sharpens the other's prior.
    if np.isfinite(within.variances).all() and len(values) >= FEATURES_PER_KNOT:
        trend = np.column_stack([trend, np.log(within.variances)])
    between = moderate_variances(np.maximum(squares, 0) / np.where(df > 0, df, np.nan), df, trend)

    shares = _between_shares(matrix, design, correlation)
    parts = [
        (np.where(share > 0, share * each.variances[:, None], 0), np.nan_to_num(each.df, nan=1)[:, None])
        for share, each in ((shares, between), (1 - shares, within))
    ]
    total = parts[0][0] + parts[1][0]
    return Variances(total, total**2 / sum(part**2 / df for part, df in parts), between)
