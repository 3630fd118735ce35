"""The correlation between technical replicates of one biological sample, pooled over features."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from phosflow.models.changes.linear_model import factorize, feature_slices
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


def estimate_block_correlation(values: Floats, design: Floats, blocks: Ints) -> BlockCorrelation:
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
    indicators = (blocks[:, None] == np.unique(blocks)).astype(np.float64)
    observed = ~np.isnan(values)
    sizes, blocks_seen = observed.sum(axis=1), (observed @ indicators > 0).sum(axis=1)
    chosen = np.flatnonzero((sizes > design.shape[1] + 2) & (blocks_seen > 1) & (blocks_seen < sizes - 1))
    if not len(chosen):  # A design too small for limma's rule still has a correlation to allow for.
        chosen = np.flatnonzero((blocks_seen > 1) & (blocks_seen < sizes))
    affordable = max(FEWEST_FEATURES, int(BUDGET / indicators.shape[1] ** 3))
    chosen = chosen[:: len(chosen) // affordable + 1]

    by_feature = np.full(len(values), np.nan)
    if not len(chosen):
        return BlockCorrelation(np.nan, np.nan, np.nan, by_feature)

    def estimate(rows: slice) -> tuple[Floats, Floats, Floats, Floats]:
        spectra = _spectra(values[chosen[rows]], design, indicators)
        with np.errstate(divide="ignore", invalid="ignore"):
            residual, block = _variance_components(*_trimmed(*spectra)).T
            return block / (residual + block), *spectra

    parts = map_blocks(estimate, slices(len(chosen), 1024), "Block correlation")
    estimates, spectrum, squares, counts = (np.concatenate(part) for part in zip(*parts, strict=True))
    if np.isnan(estimates).all():
        return BlockCorrelation(np.nan, np.nan, np.nan, by_feature)
    estimates[~counts[:, 1:].any(axis=1)] = HIGHEST
    largest = indicators.sum(axis=0).max()
    by_feature[chosen] = np.clip(estimates, 1 / (1 - largest) + 0.01, HIGHEST)
    ordered = np.sort(np.arctanh(by_feature[~np.isnan(by_feature)]))
    cut = int(len(ordered) * TRIM)
    consensus = float(np.tanh(ordered[cut : len(ordered) - cut].mean()))
    unbiased = _balance_f_ratios(*_trimmed(spectrum, squares, counts))
    ours, theirs = (1 + largest * r / (1 - r) for r in (unbiased, max(consensus, 0)))
    return BlockCorrelation(consensus, unbiased, float(ours / theirs), by_feature)


def _spectra(values: Floats, design: Floats, indicators: Floats) -> tuple[Floats, Floats, Floats]:
    """d, the sum of u^2 and the number of directions in each slot, as (features, 1 + blocks) arrays.

    Slot 0 pools the directions within blocks, where d = 0. Each later one is empty, or holds one direction
    between blocks.
    """
    shape = (len(values), indicators.shape[1] + 1)
    spectrum, squares, counts = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    columns, joint = design.shape[1], np.hstack([design, indicators])
    for rows in feature_slices(len(values), joint.shape[1]):
        factors = factorize(values[rows], joint)
        squares[rows, 0] = factors.residual_squares
        counts[rows, 0] = (~np.isnan(values[rows])).sum(axis=1) - factors.is_independent.sum(axis=1)
        between = factors.is_independent[:, columns:]
        ranks = between.sum(axis=1)
        for rank in np.unique(ranks[ranks > 0]):
            members = np.flatnonzero(ranks == rank)
            kept = columns + np.nonzero(between[members])[1].reshape(-1, rank)
            projected = factors.rows[members[:, None], kept, columns:]
            loadings, response = projected[:, :, :-1], projected[:, :, -1]
            eigenvalues, vectors = np.linalg.eigh(loadings @ loadings.mT)
            slots = (rows.start + members, slice(1, rank + 1))
            spectrum[slots], counts[slots] = eigenvalues, 1
            squares[slots] = np.einsum("fk,fkd->fd", response, vectors) ** 2
    return spectrum, squares, counts


def _trimmed(spectrum: Floats, squares: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
    used = np.count_nonzero(counts[:, 1:].any(axis=0)) + 1
    return spectrum[:, :used], squares[:, :used], counts[:, :used]


def _balance_f_ratios(spectrum: Floats, squares: Floats, counts: Floats) -> float:
    between_df = counts[:, 1:].sum(axis=1)
    usable = (between_df > 0) & (counts[:, 0] > 0) & squares.any(axis=1)
    d, between, within = spectrum[usable, 1:], squares[usable, 1:], squares[usable, 0]
    low, high = 0.0, HIGHEST
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        scaled = (between / (1 + d * (middle / (1 - middle)))).sum(axis=1)
        percentiles = betainc(between_df[usable] / 2, counts[usable, 0] / 2, scaled / (scaled + within))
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
