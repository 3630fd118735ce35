"""The correlation between technical replicates of one biological sample, pooled over features."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import betainc

from phosflow.models.changes.elimination import Elimination
from phosflow.models.changes.linear_model import LinearFit, Matrix, fit_linear_models, indicators
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices

HIGHEST = 0.99
TRIM = 0.15
MAX_STEPS = 21
BISECTIONS = 10
TOLERANCE = 1e-6
# A feature costs about blocks^3. Past this budget the consensus is taken from evenly spaced features.
BUDGET = 5e10
FEWEST_FEATURES = 500
# Past this many blocks and columns, the likelihood that limma's steps climb is maximised without its eigenvalues.
MOST_FOR_SPECTRA = 300
SPECTRA_BYTES = 8_000_000


@dataclass(frozen=True)
class BlockCorrelation:
    """Two estimates, both NaN where no feature has replication within blocks and between them.

    Attributes:
        consensus: limma's.
        unbiased: ours.
        variance_ratio: a full block's variance, relative to that within it, under ours over under limma's.
        by_feature: (features,) REML estimates behind the consensus; NaN for a feature that had no say.
    """

    consensus: float
    unbiased: float
    variance_ratio: float
    by_feature: Floats


def estimate_block_correlation(values: Floats, design: Matrix, blocks: Ints) -> BlockCorrelation:
    """Estimate the one within-block correlation that all features are taken to share.

    With the design projected out, the block indicators have squared singular values d_k, and a feature has
    coordinates u_k along them, with E[u_k^2] = a + b d_k. The correlation is b / (a + b).

    The consensus is that of limma's `duplicateCorrelation` (Smyth, Michaud and Scott, Bioinformatics
    21:2067, 2005): a and b from a gamma regression for each feature, which is REML, then a trimmed mean on
    the atanh scale. It has two biases. It is low where few blocks are left over. And it is high where the
    design absorbs all of many features' observed blocks: they say nothing about b, but count as 0.99.

    The unbiased estimate has neither. At the true correlation, the mean of u_k^2 / (a + b d_k) between
    blocks over that within them follows an F distribution. We find where the features' F percentiles
    average one half.

    Args:
        values: (features, samples), NaN for missing.
        design: (samples, columns).
        blocks: (samples,) labels.
    """
    members, observed = indicators(blocks), ~np.isnan(values)
    sizes, blocks_seen = observed.sum(axis=1), (observed @ members.astype(bool)).sum(axis=1)
    chosen = np.flatnonzero((sizes > design.shape[1] + 2) & (blocks_seen > 1) & (blocks_seen < sizes - 1))
    if not len(chosen):  # A design too small for limma's rule still has a correlation to allow for.
        chosen = np.flatnonzero((blocks_seen > 1) & (blocks_seen < sizes))
    affordable = max(FEWEST_FEATURES, int(BUDGET / members.shape[1] ** 3))
    chosen = chosen[:: len(chosen) // affordable + 1]

    by_feature = np.full(len(values), np.nan)
    if not len(chosen):
        return BlockCorrelation(np.nan, np.nan, np.nan, by_feature)

    some, largest = values[chosen], members.sum(axis=0).max()
    lowest, within = 1 / (1 - largest) + 0.01, fit_linear_models(some, design, None, blocks, 1.0)
    between_df = fit_linear_models(some, design).residual_df - within.residual_df
    if design.shape[1] + members.shape[1] <= MOST_FOR_SPECTRA:
        estimates = _as_limma(some, hstack([csr_array(design), members], format="csr"), design.shape[1], within)
    else:
        estimates = _most_likely(some, design, blocks, lowest)
        estimates[(between_df == 0) | (within.residual_df == 0)] = np.nan
    if np.isnan(estimates).all():
        return BlockCorrelation(np.nan, np.nan, np.nan, by_feature)
    estimates[between_df == 0] = HIGHEST
    by_feature[chosen] = np.clip(estimates, lowest, HIGHEST)
    ordered = np.sort(np.arctanh(by_feature[~np.isnan(by_feature)]))
    cut = int(len(ordered) * TRIM)
    consensus = float(np.tanh(ordered[cut : len(ordered) - cut].mean()))
    unbiased = _balance_f_ratios(some, design, blocks, within, between_df)
    ours, theirs = (1 + largest * r / (1 - r) for r in (unbiased, max(consensus, 0)))
    return BlockCorrelation(consensus, unbiased, float(ours / theirs), by_feature)


def _as_limma(values: Floats, joint: csr_array, columns: int, within: LinearFit) -> Floats:
    """Each feature's correlation. `joint` has the design's `columns`, and then one for each block."""
    elimination, inside = Elimination(joint), np.column_stack([within.residual_squares, within.residual_df])

    def estimate(rows: slice) -> Floats:
        spectrum, squares, counts = _spectra(values[rows], elimination, columns)
        squares[:, 0], counts[:, 0] = inside[rows].T
        with np.errstate(divide="ignore", invalid="ignore"):
            residual, block = _variance_components(spectrum, squares, counts).T
            return np.asarray(block / (residual + block))

    size = max(32, SPECTRA_BYTES // (8 * joint.shape[1] ** 2))
    return np.concatenate(map_blocks(estimate, slices(len(values), size), "Block correlation"))


def _spectra(values: Floats, elimination: Elimination, columns: int) -> tuple[Floats, Floats, Floats]:
    """d, the sum of u^2 and the number of directions in each slot, as (features, slots) arrays.

    Slot 0 is left for the directions within blocks, where d = 0. Each later one is empty, or holds one direction
    between blocks.
    """
    factors, (starts, places) = elimination.factorize(values), elimination.rows
    scales, first = np.sqrt(np.abs(factors.inverse_pivots[columns:].T)), starts[columns]
    n_blocks, ranks = scales.shape[1], np.count_nonzero(scales, axis=1)
    rows = np.zeros((len(values), n_blocks, n_blocks + 1))
    rows[:, np.repeat(np.arange(n_blocks), np.diff(starts[columns:])), places[first:] - columns] = factors.entries[
        first:
    ].T
    rows[:, :, -1] = factors.responses[columns:].T
    rows *= scales[:, :, None]
    spectrum, squares, counts = np.zeros((3, len(values), ranks.max() + 1))
    for rank in np.unique(ranks[ranks > 0]):
        members = np.flatnonzero(ranks == rank)
        projected = rows[members[:, None], np.nonzero(scales[members])[1].reshape(-1, rank)]
        loadings, response = projected[:, :, :-1], projected[:, :, -1]
        eigenvalues, vectors = np.linalg.eigh(loadings @ loadings.mT)
        slots = (members, slice(1, rank + 1))
        spectrum[slots], counts[slots] = eigenvalues, 1
        squares[slots] = np.einsum("fk,fkd->fd", response, vectors) ** 2
    return spectrum, squares, counts


def _most_likely(values: Floats, design: Matrix, blocks: Ints, lowest: float) -> Floats:
    """Each feature's REML correlation, by bisection on the slope of its deviance."""
    low, high = np.full(len(values), lowest), np.full(len(values), HIGHEST)
    for _ in range(2 * BISECTIONS):
        middle = (low + high) / 2
        below, above = (
            fit_linear_models(values, design, None, blocks, middle + step).deviance for step in (-1e-4, 1e-4)
        )
        low, high = np.where(above < below, middle, low), np.where(above < below, high, middle)
    return np.where(np.isfinite(below), middle, np.nan)


def _balance_f_ratios(values: Floats, design: Matrix, blocks: Ints, within: LinearFit, between_df: Ints) -> float:
    """At a correlation r, the residual squares times 1 - r are the sum of u^2 / (1 + d r / (1 - r))."""
    low, high = 0.0, HIGHEST
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        total = fit_linear_models(values, design, None, blocks, middle).residual_squares * (1 - middle)
        usable = (between_df > 0) & (within.residual_df > 0) & (total > 0)
        share = np.maximum(1 - within.residual_squares[usable] / total[usable], 0)
        percentiles = betainc(between_df[usable] / 2, within.residual_df[usable] / 2, share)
        low, high = (middle, high) if (percentiles - 0.5).sum() > 0 else (low, middle)
    return low


def _variance_components(spectrum: Floats, squares: Floats, counts: Floats) -> Floats:
    """(a, b) for each feature, by Fisher scoring with Levenberg damping from the least-squares line."""
    df = counts.sum(axis=1)
    mean_d, mean_square = (counts * spectrum).sum(axis=1) / df, squares.sum(axis=1) / df
    centered = spectrum - mean_d[:, None]
    spread = (counts * centered**2).sum(axis=1)
    slope = np.where(spread > 1e-12, (centered * squares).sum(axis=1) / spread, np.nan)
    fitted = np.column_stack([mean_square - slope * mean_d, slope])
    # Empty slots repeat a real eigenvalue, so that they cannot decide a minimum or maximum.
    spectrum = np.where(counts > 0, spectrum, spectrum.max(axis=1, keepdims=True))
    active = np.flatnonzero((df > 2) & ((spectrum * counts > 0).sum(axis=1) > 1) & (mean_square > 0))
    active = active[~np.isnan(slope[active])]
    negative = active[(_expected(fitted[active], spectrum[active]) < 0).any(axis=1)]
    fitted[negative, 0], fitted[negative, 1] = mean_square[negative], 0

    damping, steps = np.full(len(df), np.nan), np.zeros(len(df))
    is_retry = np.zeros(len(df), dtype=bool)
    while len(active):
        d, u, n, current = spectrum[active], squares[active], counts[active], fitted[active]
        expected = _expected(current, d)
        # limma caps the ratio of weights at 1,000, which shifts the estimate where the correlation is high.
        weights = 1 / np.maximum(expected**2, (expected**2).max(axis=1, keepdims=True) / 1000)
        aa, ab, bb = ((n * weights * d**power).sum(axis=1) for power in range(3))
        score_a, score_b = (((u - n * expected) * weights * d**power).sum(axis=1) for power in range(2))
        ridge = np.where(np.isnan(damping[active]), (aa + bb) / 4, damping[active])
        determinant = (aa + ridge) * (bb + ridge) - ab**2
        step_a = ((bb + ridge) * score_a - ab * score_b) / determinant
        step_b = ((aa + ridge) * score_b - ab * score_a) / determinant
        trial = current + np.column_stack([step_a, step_b])
        improves: Bools = _loss(_expected(trial, d), u, n) <= _loss(expected, u, n)

        fitted[active[improves]] = trial[improves]
        damping[active] = ridge * np.where(improves, np.where(is_retry[active], 1, 0.1), 2)
        is_retry[active] = ~improves
        steps[active] += improves
        is_moving = (score_a * step_a + score_b * step_b >= TOLERANCE) & (steps[active] < MAX_STEPS)
        active = active[np.where(improves, is_moving, ridge <= 1e15 * np.maximum(aa, bb))]
    return fitted


def _expected(components: Floats, spectrum: Floats) -> Floats:
    return components[:, :1] + components[:, 1:] * spectrum


def _loss(expected: Floats, squares: Floats, counts: Floats) -> Floats:
    """Minus twice the restricted log likelihood; NaN where a variance is not positive."""
    loss: Floats = (squares / expected + counts * np.log(expected)).sum(axis=1)
    return loss
