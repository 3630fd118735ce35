"""Partial least squares with one response (PLS1), and the variable importance in projection (VIP).

For components a = 1..A, with r the part of y that earlier components leave unexplained:

    w = X'r / |X'r|,   t = Xw made orthogonal to the earlier t,   q = r't / t't,   r <- r - q t

This gives the same model as NIPALS without deflating X. With SS_a = q_a^2 t_a't_a and p predictors,

    VIP_j = sqrt(p sum_a SS_a w_ja^2 / sum_a SS_a),

so that the mean of VIP^2 is 1 (Wold et al. 2001, Chemometr. Intell. Lab. Syst. 58:109). Results equal R's
`pls` and scikit-learn's `PLSRegression`.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.vectors import add, add_squares, assign, clear, dot, light, padded, weigh_and_add, zeros

# A component is left out once |X'r|^2 has fallen to this share of its first value.
VANISHED = 1e-22

# A fit in progress is two matrices. One has a column for each observation, and these rows:
RESIDUAL, SCORES = range(2)
# The other has a column for each predictor, and zeros after them. Scores and directions have a row for each component.
WEIGHTS, IMPORTANCE, COEFFICIENTS, DIRECTIONS = range(4)


@light
def add_component(
    by_observation: Floats, n: int, by_predictor: Floats, p: int, a: int, first: float, is_gram: bool
) -> float:
    """Finish component `a`, given X'r in WEIGHTS and X X'r as its score. IMPORTANCE is proportional to VIP^2.

    With `is_gram`, every vector over the observations is held as its product with X'.

    Returns:
        |X'r|^2, which is `first` to later components; or 0 if the component has vanished.
    """
    score, direction = SCORES + a, DIRECTIONS + a
    if a == 0:
        clear(by_predictor, IMPORTANCE, p)
        clear(by_predictor, COEFFICIENTS, p)
    norm = dot(by_predictor, WEIGHTS, by_predictor, WEIGHTS, p)
    if norm <= VANISHED * first:
        return 0.0
    duals, offset = (by_predictor, DIRECTIONS) if is_gram else (by_observation, SCORES)
    assign(by_predictor, direction, 1.0, by_predictor, WEIGHTS, p)
    for earlier in range(a):
        overlap = dot(duals, offset + earlier, by_observation, score, n)
        add(by_observation, score, -overlap, by_observation, SCORES + earlier, n)
        add(by_predictor, direction, -overlap, by_predictor, DIRECTIONS + earlier, p)
    length = dot(duals, offset + a, by_observation, score, n)
    if length <= 0:
        return 0.0
    scale = 1 / np.sqrt(length)
    q = scale * dot(duals, offset + a, by_observation, RESIDUAL, n)
    assign(by_observation, score, scale, by_observation, score, n)
    assign(by_predictor, direction, scale, by_predictor, direction, p)
    add(by_observation, RESIDUAL, -q, by_observation, score, n)
    add(by_predictor, COEFFICIENTS, q, by_predictor, direction, p)
    add_squares(by_predictor, IMPORTANCE, q * q / norm, by_predictor, WEIGHTS, p)
    return norm


def fit_rows(variables: Floats, rows: Ints, y: Floats, components: int) -> tuple[Floats, Floats]:
    """VIP and coefficient of each predictor `variables[rows]`, for the centred response `y`.

    `variables` is (variables, observations) and centred.
    """
    p, n = len(rows), len(y)
    by_observation, by_predictor = zeros(SCORES + components, n), zeros(DIRECTIONS + components, p)
    by_observation[RESIDUAL, :n] = y
    _fit(padded(variables[rows]), np.arange(p), by_observation, by_predictor)
    importance = by_predictor[IMPORTANCE, :p]
    return np.sqrt(importance / (importance.mean() or 1)), by_predictor[COEFFICIENTS, :p]


@light
def _fit(x: Floats, rows: Ints, by_observation: Floats, by_predictor: Floats) -> None:
    first = 0.0
    for a in range(len(by_observation) - SCORES):
        weigh_and_add(by_observation, SCORES + a, RESIDUAL, by_predictor, WEIGHTS, x, rows, 0, len(rows))
        norm = add_component(by_observation, x.shape[1], by_predictor, len(rows), a, first, False)
        if norm == 0:
            break
        first = first or norm


@dataclass(frozen=True)
class KernelFit:
    """PLS1 for many targets, each on all other variables, held in the space of the observations.

    For target k and predictor x: VIP^2 = p sum_a (x . importance[a, k])^2, and the coefficient is x . dual[k].
    """

    importance: Floats
    """(components, targets, observations)"""
    dual: Floats
    """(targets, observations)"""


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ki,ki->k", first, second))[:, None]


def kernel_factors(variables: Floats) -> tuple[Floats, ...]:
    """Factors of the observations' Gram matrix: itself, or two thin ones where that is cheaper to apply."""
    p, n = variables.shape
    return (variables.T @ variables,) if n <= 2 * p else (variables.T, variables)


def fit_each_on_others(factors: tuple[Floats, ...], targets: Floats, components: int) -> KernelFit:
    """Fit each row of `targets` on the variables behind `factors`, among which it is, less itself.

    The predictors of target y have the Gram matrix K - yy', so one K serves every target, and the cost per
    target does not grow with the number of predictors.
    """
    residual = targets.copy()
    importance = np.zeros((components, *targets.shape))
    dual = np.zeros_like(targets)
    earlier: list[tuple[Floats, Floats]] = []
    explained = np.zeros((len(targets), 1))
    # Subtracting yy' cancels digits, so a component counts only while it stands clear of that rounding.
    rounding = 1e-13 * _dot(targets, targets) ** 2
    for a in range(components):
        t = np.linalg.multi_dot([residual, *factors]) - _dot(targets, residual) * targets
        norm = _dot(t, residual)
        is_live = norm > rounding
        direction = residual.copy()
        for score, earlier_direction in earlier:
            overlap = _dot(score, t)
            t -= overlap * score
            direction -= overlap * earlier_direction
        scale = is_live / np.sqrt(np.where(is_live, _dot(t, t), 1))
        t *= scale
        direction *= scale
        q = _dot(t, residual)
        importance[a] = q / np.sqrt(np.where(is_live, norm, 1)) * residual
        residual -= q * t
        dual += q * direction
        explained += q * q
        earlier.append((t, direction))
    return KernelFit(importance / np.sqrt(np.where(explained > 0, explained, 1)), dual)
