"""Generalised least squares for each feature, on the samples in which it was observed."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.preprocessing import group_sums

# A column depends on earlier ones when they leave less than this share of its sum of squares.
DEPENDENT = 1e-10
# A residual sum of squares under this share of the values' own is rounding error.
ROUNDING = 1e-14
BLOCK_BYTES = 4_000_000


@dataclass(frozen=True)
class Factors:
    """For each feature, the Cholesky factor R of X' V^-1 X, carried through the response and contrasts.

    Attributes:
        rows: (features, columns, columns + 1 + contrasts), holding [R, R^-T X' V^-1 y, R^-T C].
            The row of a column that depends on earlier ones is zero.
        is_independent: (features, columns).
        is_estimable: (features, contrasts), whether the contrast lies in the row space of the observed X.
        residual_squares: (features,).
    """

    rows: Floats
    is_independent: Bools
    is_estimable: Bools
    residual_squares: Floats


@dataclass(frozen=True)
class LinearFit:
    """Contrasts and residual variances.

    Attributes:
        estimates, unscaled_errors: (features, contrasts); NaN where the observed samples cannot estimate it.
        variances: (features,); NaN without residual degrees of freedom.
        residual_df: (features,).
    """

    estimates: Floats
    unscaled_errors: Floats
    variances: Floats
    residual_df: Ints


def fit_linear_models(
    values: Floats, design: Floats, contrasts: Floats, blocks: Ints | None = None, correlation: float = 0.0
) -> LinearFit:
    """Fit y = X b + e to each feature, where errors in one block have the given correlation.

    A contrast c is estimated as c' b, with unscaled error sqrt(c' (X' V^-1 X)^- c) from that feature's own
    observed rows. limma (Smyth, Stat. Appl. Genet. Mol. Biol. 3:3, 2004) differs twice where values are
    missing: its `contrasts.fit` borrows the complete design's correlations, and it reports a number for a
    contrast that the missing values have confounded with a covariate.

    Args:
        values: (features, samples), NaN for missing.
        design: (samples, columns); need not have full rank.
        contrasts: (columns, contrasts).
        blocks: (samples,) labels; by default every sample is its own block.
        correlation: with 1, each block has a mean of its own, and only differences within blocks are fitted.
    """
    columns = design.shape[1]

    def fit(rows: slice) -> tuple[Floats, Floats, Floats, Ints]:
        factors = factorize(values[rows], design, contrasts, blocks, correlation)
        weights = factors.rows[:, :, columns + 1 :]
        estimates = np.einsum("fk,fkc->fc", factors.rows[:, :, columns], weights)
        errors = np.sqrt(np.einsum("fkc,fkc->fc", weights, weights))
        estimates[~factors.is_estimable] = errors[~factors.is_estimable] = np.nan
        df = (~np.isnan(values[rows])).sum(axis=1) - factors.is_independent.sum(axis=1)
        if correlation == 1 and blocks is not None:
            df -= np.count_nonzero(group_sums(np.isfinite(values[rows]).astype(float), blocks), axis=1)
        return estimates, errors, factors.residual_squares / np.where(df > 0, df, np.nan), df

    parts = map_blocks(fit, feature_slices(len(values), columns, contrasts.shape[1]), "Linear models")
    return LinearFit(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def feature_slices(features: int, columns: int, contrasts: int = 0) -> list[slice]:
    """Runs of features whose `Factors` stay small enough for the processor's cache."""
    return slices(features, max(1, min(2048, BLOCK_BYTES // (8 * columns * (columns + 1 + contrasts)))))


def factorize(
    values: Floats,
    design: Floats,
    contrasts: Floats | None = None,
    blocks: Ints | None = None,
    correlation: float = 0.0,
) -> Factors:
    """Factor each feature's normal equations, skipping columns that depend on those to their left."""
    features, (samples, columns) = len(values), design.shape
    if contrasts is None:
        contrasts = np.empty((columns, 0))
    if blocks is None:
        blocks = np.arange(samples)
    order = np.argsort(blocks, kind="stable")
    edges = np.append(np.unique(blocks[order], return_index=True)[1], samples)
    rows = np.zeros((features, columns + 1, columns + 1 + contrasts.shape[1]))
    rows[:, :columns, columns + 1 :] = contrasts
    sorted_design = design[order]
    owners, positions = np.nonzero(sorted_design)
    _add_normal_equations(
        np.ascontiguousarray(values[:, order], dtype=np.float64),
        np.searchsorted(owners, np.arange(samples + 1)),
        positions.copy(),
        sorted_design[owners, positions].astype(np.float64),
        edges,
        float(correlation),
        rows,
    )
    diagonal = np.einsum("fkk->fk", rows[:, :, : columns + 1])
    squares = diagonal.copy()
    unreached = np.zeros((features, contrasts.shape[1]))
    _eliminate(rows, np.maximum(squares, 1) * DEPENDENT, unreached)
    return Factors(
        rows=rows[:, :columns],
        is_independent=diagonal[:, :columns] > 0,
        is_estimable=unreached <= 1e-7 * np.abs(contrasts).max(axis=0),
        residual_squares=np.where(diagonal[:, -1] > ROUNDING * squares[:, -1], diagonal[:, -1], 0.0),
    )


# The kernels index with unsigned integers in their inner loops: Numba's check for negative indices would
# otherwise keep those loops from being vectorised.
@kernel()
def _add_normal_equations(
    values: Floats,
    starts: Ints,
    positions: Ints,
    entries: Floats,
    edges: Ints,
    correlation: float,
    rows: Floats,
) -> None:
    """Add the upper triangle of [X y]' V^-1 [X y], with X given as compressed sparse rows.

    Block j holds the samples from edges[j] up to edges[j + 1]. For its m observed samples
    V^-1 = (I - J r / (1 + (m - 1) r)) / (1 - r), with J all ones. At r = 1, I - J / m stands in for it.
    """
    response, width = rows.shape[1] - 1, np.uint64(rows.shape[1])
    weight = 1 / (1 - correlation) if correlation < 1 else 1.0
    total = np.zeros(rows.shape[1])
    for feature in range(len(values)):
        for block in range(len(edges) - 1):
            size = 0
            for sample in range(edges[block], edges[block + 1]):
                value = values[feature, sample]
                if np.isnan(value):
                    continue
                size += 1
                total[response] += value
                rows[feature, response, response] += weight * value * value
                end = np.uint64(starts[sample + 1])
                for one in range(np.uint64(starts[sample]), end):
                    column, factor = np.uint64(positions[one]), weight * entries[one]
                    total[column] += entries[one]
                    rows[feature, column, response] += factor * value
                    for other in range(one, end):
                        rows[feature, column, np.uint64(positions[other])] += factor * entries[other]
            if correlation != 0 and size:
                shared = weight * correlation / (1 + (size - 1) * correlation)
                for i in range(width):
                    if total[i] != 0:
                        factor = shared * total[i]
                        for j in range(i, width):
                            rows[feature, i, j] -= factor * total[j]
                        total[i] = 0.0


@kernel()
def _eliminate(rows: Floats, floors: Floats, unreached: Floats) -> None:
    """Cholesky in place. What a contrast still asks of a dependent column is added to `unreached`."""
    columns, width = rows.shape[1] - 1, np.uint64(rows.shape[2])
    pivot_row = np.zeros(rows.shape[2])
    for feature in range(len(rows)):
        for k in range(columns):
            scale = 0.0
            if rows[feature, k, k] > floors[feature, k]:
                scale = 1 / np.sqrt(rows[feature, k, k])
            else:
                for contrast in range(unreached.shape[1]):
                    unreached[feature, contrast] += abs(rows[feature, k, columns + 1 + contrast])
            for j in range(np.uint64(k), width):
                pivot_row[j] = rows[feature, k, j] * scale
                rows[feature, k, j] = pivot_row[j]
            for i in range(k + 1, columns + 1):
                factor = pivot_row[i]
                if factor != 0:
                    for j in range(np.uint64(i), width):
                        rows[feature, i, j] -= factor * pivot_row[j]
