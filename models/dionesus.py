"""DIONESUS (Ciaccio et al. 2015, Integr. Biol. 7:776): a network from PLS-VIP.

Each feature is regressed on all other features and cues by PLS1. Predictors with a VIP below 1 are removed and
the model is fitted once more. An edge's confidence is its new VIP, and its sign that of its coefficient.

Beyond the paper, each target gets a cross-validated Q2. VIP is relative within a target, so pure noise has
parents with a VIP above 1 too, and only Q2 tells the two apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.pls import (
    COEFFICIENTS,
    DIRECTIONS,
    IMPORTANCE,
    RESIDUAL,
    SCORES,
    WEIGHTS,
    add_component,
    fit_each_on_others,
    kernel_factors,
)
from phosflow.models.core.scaling import is_constant, z_scores
from phosflow.models.core.vectors import dot, light, padded, weigh_and_add, zeros

Singles = NDArray[np.float32]

TARGETS_PER_BLOCK = 64
FOLDS = 5
# Predictors of this size stay in the processor's cache while every target of a block reads them.
TILE_BYTES = 300_000
# VIPs that are 1 on paper, as those of a lone or a duplicated predictor are, must not fall to rounding.
KEEP_FROM_VIP = 1 - 1e-10


@dataclass(frozen=True)
class Edges:
    """One entry for each edge, ordered by target. Nodes are rows of `variables`."""

    source: Ints
    target: Ints
    confidence: Floats
    """0 for a predictor that was removed before the refit."""
    coefficient: Floats
    vip_first: Floats
    n_past_cap: int
    """Edges that `max_parents` left out."""


def _standardised(variables: Floats, components: int) -> tuple[Floats, int]:
    variables = np.asarray(variables, dtype=np.float64)
    if variables.ndim != 2 or variables.shape[0] < 2 or variables.shape[1] < 3:
        raise ModelError(f"A network needs at least 2 variables and 3 observations, not {variables.shape}.")
    if not np.isfinite(variables).all():
        raise ModelError("Some values are missing or infinite. Fill or drop them first.")
    if is_constant(variables).any():
        raise ModelError("Some variables are constant. Drop them first.")
    if components < 1:
        raise ModelError("PLS needs at least one component.")
    return z_scores(variables), min(components, variables.shape[0] - 1, variables.shape[1] - 1)


@light
def _first_vip(z: Floats, importance: Floats, components: int, row: int, source: int) -> float:
    total = 0.0
    for a in range(row * components, (row + 1) * components):
        total += dot(importance, a, z, source, z.shape[1]) ** 2
    return float(np.sqrt(total))


@light
def _first_vips(z: Floats, importance: Floats, components: int, rows: Ints, sources: Ints, vips: Floats) -> None:
    for edge in range(len(vips)):
        vips[edge] = _first_vip(z, importance, components, rows[edge], sources[edge])


@kernel()
def _add_survivors(
    rough: Singles,
    z: Floats,
    importance: Floats,
    start: int,
    first_target: int,
    cut: float,
    survivors: Ints,
    counts: Ints,
) -> None:
    """Of the predictors from `start` on, those whose first VIP reaches `cut` join each target's survivors.

    `rough` is importance @ z' in single precision, as (targets, components, some predictors). Wherever its rounding
    could decide, the VIP is worked out again in full.
    """
    (_, components, size), n = rough.shape, z.shape[1]
    squares = np.empty(size, np.float32)
    for row in range(len(rough)):
        length, n_doubtful = 0.0, 0
        squares[:] = 0
        for a in range(components):
            length += dot(importance, row * components + a, importance, row * components + a, n)
            for j in range(size):
                squares[j] += rough[row, a, j] * rough[row, a, j]
        error = 2.0**-24 * (n + 4 * components) * np.sqrt(length * dot(z, 0, z, 0, n))
        low, high = np.float32(max(cut - error, 0.0) ** 2), np.float32((cut + error) ** 2)
        for j in range(size):
            n_doubtful += (squares[j] >= low) & (squares[j] < high)
        for j in range(size if n_doubtful else 0):
            if (squares[j] >= low) & (squares[j] < high):
                squares[j] = high if _first_vip(z, importance, components, row, start + j) >= cut else -1
        if 0 <= first_target + row - start < size:
            squares[first_target + row - start] = -1
        count = np.uint64(counts[row])
        for j in range(size):
            survivors[row, count] = start + j
            count += np.uint64(squares[j] >= low)
        counts[row] = count


@light
def _refit(z: Floats, survivors: Ints, ends: Ints, by_observation: Floats, by_predictor: Floats, first: Floats) -> None:
    """Fit each target on its survivors, tile by tile. `ends` (tiles + 1, targets) counts those before each tile."""
    for a in range(by_observation.shape[1] - SCORES):
        for tile in range(len(ends) - 1):
            for row in range(len(survivors)):
                start, stop = ends[tile, row], ends[tile + 1, row]
                weigh_and_add(
                    by_observation[row],
                    SCORES + a,
                    RESIDUAL,
                    by_predictor[row],
                    WEIGHTS,
                    z,
                    survivors[row],
                    start,
                    stop,
                )
        for row in range(len(survivors)):
            norm = add_component(
                by_observation[row], z.shape[1], by_predictor[row], ends[-1, row], a, first[row], False
            )
            # Once a component has vanished, so have all later ones.
            first[row] = (first[row] or norm) if norm else np.inf


def _second_pass(
    z: Floats, singles: Singles, importance: Floats, block: slice, cut: float
) -> tuple[Ints, Ints, Floats]:
    """Each target's survivors, their number, and the `by_predictor` of its fit on them."""
    (p, n), (size, components) = z.shape, importance.shape[:2]
    tiles, flat = slices(p, max(TILE_BYTES // (8 * n), 16)), importance.reshape(-1, n)
    survivors, ends, rounded = (
        np.empty((size, p), np.int32),
        np.zeros((len(tiles) + 1, size), np.int64),
        flat.astype(np.float32),
    )
    for index, tile in enumerate(tiles, 1):
        rough, ends[index] = (rounded @ singles[tile].T).reshape(size, components, -1), ends[index - 1]
        _add_survivors(rough, z, flat, tile.start, block.start, cut, survivors, ends[index])
    by_observation, by_predictor = zeros(size, SCORES + components, n), zeros(size, DIRECTIONS + components, ends.max())
    by_observation[:, RESIDUAL] = z[block]
    _refit(z, survivors, ends, by_observation, by_predictor, np.zeros(size))
    return survivors, ends[-1], by_predictor


def infer_edges(
    variables: Floats,
    n_targets: int | None = None,
    *,
    components: int = 3,
    refit: bool = True,
    max_parents: int | None = None,
) -> Edges:
    """The edges into the first `n_targets` rows of `variables` (variables, observations), from all others.

    Put cues last: they are predictors and never targets. With `max_parents`, only that many best edges are
    returned for each target; without it every pair is, the removed ones with confidence 0.

    >>> x = np.random.default_rng(0).normal(size=(6, 40))
    >>> x[1] = 0.3 * x[1] - x[0]
    >>> edges = infer_edges(x, max_parents=1)
    >>> int(edges.source[1]), bool(edges.coefficient[1] < 0)
    (0, True)
    """
    z, components = _standardised(variables, components)
    p, n = z.shape
    if n > p:
        # Only inner products matter, and the triangular factor has the same ones in fewer columns.
        z = np.transpose(np.linalg.qr(z.T, mode="r"))
    z = padded(z)
    factors, singles = kernel_factors(z), z.astype(np.float32)

    def infer_block(block: slice) -> tuple[list[np.ndarray], int]:
        importance = padded(
            fit_each_on_others(factors, z[block], components).importance.swapaxes(0, 1) * np.sqrt(p - 1)
        )
        survivors, counts, fits = _second_pass(z, singles, importance, block, KEEP_FROM_VIP if refit else 0.0)
        squares, is_real = fits[:, IMPORTANCE], np.arange(fits.shape[2]) < counts[:, None]
        if max_parents is not None and max_parents < counts.max():
            lowest = np.partition(squares, -max_parents, axis=1)[:, -max_parents, None]
            is_real &= squares >= lowest
            for row in np.flatnonzero(is_real.sum(axis=1) > max_parents):
                tied = np.flatnonzero(is_real[row] & (squares[row] == lowest[row]))
                is_real[row, tied[max_parents - is_real[row].sum() :]] = False
        rows, places = np.divmod(np.flatnonzero(is_real), is_real.shape[1])
        vip = np.sqrt(squares[rows, places] * counts[rows] / np.maximum(squares.sum(axis=1), 1e-300)[rows])
        sources, coefficients, n_past_cap = (
            survivors[rows, places],
            fits[rows, COEFFICIENTS, places],
            counts.sum() - len(rows),
        )
        if max_parents is None:
            everyone = np.zeros((2, len(counts), p))
            everyone[:, rows, sources] = vip, coefficients
            rows, sources = np.nonzero(np.arange(p) != np.arange(p)[block, None])
            vip, coefficients = everyone[:, rows, sources]
        first = np.empty(len(rows))
        _first_vips(z, importance.reshape(-1, z.shape[1]), components, rows, sources.astype(np.int64), first)
        return [sources, block.start + rows, vip, coefficients, first], int(n_past_cap)

    blocks = map_blocks(infer_block, slices(p if n_targets is None else n_targets, TARGETS_PER_BLOCK), "edges")
    source, target, confidence, coefficient, vip_first = map(
        np.concatenate, zip(*(columns for columns, _ in blocks), strict=True)
    )
    return Edges(source.astype(np.int64), target, confidence, coefficient, vip_first, sum(count for _, count in blocks))


def condition_folds(conditions: Ints, seed: int, n_folds: int = FOLDS) -> Ints:
    """A fold for each observation. A condition's observations stay together, or they would predict each other."""
    _, index = np.unique(conditions, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(index.max() + 1)[index] % n_folds)


def cross_validated_q2(variables: Floats, folds: Ints, is_observed: Bools, *, components: int = 3) -> Floats:
    """Q2 = 1 - PRESS/TSS of each target's first-pass model, with scaling redone inside each fold.

    `is_observed` is (targets, observations); values that were filled in are not scored. Q2 is NaN if there
    are not two folds, or if one leaves fewer than three observations to fit on.
    """
    z, components = _standardised(variables, components)
    n_targets = len(is_observed)
    held_out = [folds == fold for fold in np.unique(folds)]
    if min((~test).sum() for test in held_out) < 3:
        return np.full(n_targets, np.nan)

    def squared_errors(test: Bools) -> Floats:
        scaled = z_scores(z, ~test)
        train, left_out = np.ascontiguousarray(scaled[:, ~test]), scaled[:, test]
        factors = kernel_factors(train)
        between = (train.T @ left_out,) if len(factors) == 1 else (train.T, left_out)
        errors = np.empty(n_targets)
        for block in slices(n_targets, 4 * TARGETS_PER_BLOCK):
            dual = fit_each_on_others(factors, train[block], min(components, train.shape[1] - 1)).dual
            own = np.einsum("ki,ki->k", dual, train[block])[:, None] * left_out[block]
            fitted = z[block][:, ~test]
            predicted = (np.linalg.multi_dot([dual, *between]) - own) * fitted.std(axis=1, ddof=1, keepdims=True)
            missed = z[block][:, test] - fitted.mean(axis=1, keepdims=True) - predicted
            errors[block] = (missed**2 * is_observed[block][:, test]).sum(axis=1)
        return errors

    observed = np.where(is_observed, z[:n_targets], np.nan)
    total = np.nansum((observed - np.nanmean(observed, axis=1, keepdims=True)) ** 2, axis=1)
    return np.asarray(1 - np.sum(map_blocks(squared_errors, held_out, "cross-validation"), axis=0) / total)
