"""DIONESUS (Ciaccio et al. 2015, Integr. Biol. 7:776): a network from PLS-VIP.

Each feature is regressed on all other features and cues by PLS1. Predictors with a VIP below 1 are removed and
the model is fitted once more. An edge's confidence is its new VIP, and its sign that of its coefficient.

Beyond the paper, each target gets a cross-validated Q2. VIP is relative within a target, so pure noise has
parents with a VIP above 1 too, and only Q2 tells the two apart.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.pls import fit_each_on_others, fit_rows, kernel_factors, padded
from phosflow.models.core.scaling import is_constant, z_scores

TARGETS_PER_BLOCK = 64
FOLDS = 5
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


@kernel()
def _refit_target(
    z: Floats, target: int, projections: Floats, row: int, components: int, cut: float
) -> tuple[Floats, Ints, Floats, Floats]:
    """The first-pass VIP^2 of every variable; the survivors, with their new VIPs and coefficients."""
    p = len(z)
    first = np.zeros(p)
    for a in range(components):
        for j in range(p):
            first[j] += (p - 1) * projections[a, row, j] ** 2
    first[target] = -1.0
    survivors = np.empty(p, np.int64)
    count = 0
    for j in range(p):
        survivors[count] = j
        count += first[j] >= cut * cut
    vip, coefficients = fit_rows(z, survivors[:count], z[target], components)
    return first, survivors[:count], vip, coefficients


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
    factors = kernel_factors(z)

    def infer_block(block: slice) -> tuple[list[np.ndarray], int]:
        importance = fit_each_on_others(factors, z[block], components).importance
        projections = (importance.reshape(-1, z.shape[1]) @ z.T).reshape(components, -1, p)
        parts, n_past_cap = [], 0
        for row, target in enumerate(range(block.start, block.stop)):
            first, sources, vip, coefficients = _refit_target(
                z, target, projections, row, components, KEEP_FROM_VIP if refit else 0.0
            )
            if max_parents is None:
                everyone = np.zeros((2, p))
                everyone[:, sources] = vip, coefficients
                sources = np.delete(np.arange(p), target)
                vip, coefficients = everyone[:, sources]
            elif len(sources) > max_parents:
                n_past_cap += len(sources) - max_parents
                best = np.sort(np.argpartition(vip, -max_parents)[-max_parents:])
                sources, vip, coefficients = sources[best], vip[best], coefficients[best]
            parts.append((sources, np.full(len(sources), target), vip, coefficients, np.sqrt(first[sources])))
        return [np.concatenate(column) for column in zip(*parts, strict=True)], n_past_cap

    blocks = map_blocks(infer_block, slices(p if n_targets is None else n_targets, TARGETS_PER_BLOCK), "edges")
    source, target, confidence, coefficient, vip_first = map(
        np.concatenate, zip(*(columns for columns, _ in blocks), strict=True)
    )
    return Edges(source, target, confidence, coefficient, vip_first, sum(count for _, count in blocks))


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
