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
from phosflow.models.core.parallel import kernel

# A component is left out once |X'r|^2 has fallen to this share of its first value.
VANISHED = 1e-22


@kernel(fastmath={"reassoc", "contract"})
def _weigh_and_score(variables: Floats, rows: Ints, residual: Floats, weights: Floats, t: Floats) -> None:
    """weights = X'r and t += X weights, in one pass. Four predictors at a time share the loads of r and t."""
    p, n = len(rows), len(residual)
    for j in range(0, p - p % 4, 4):
        x0, x1, x2, x3 = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        w0 = w1 = w2 = w3 = 0.0
        for i in range(n):
            w0 += variables[x0, i] * residual[i]
            w1 += variables[x1, i] * residual[i]
            w2 += variables[x2, i] * residual[i]
            w3 += variables[x3, i] * residual[i]
        for i in range(n):
            t[i] += w0 * variables[x0, i] + w1 * variables[x1, i] + w2 * variables[x2, i] + w3 * variables[x3, i]
        weights[j], weights[j + 1], weights[j + 2], weights[j + 3] = w0, w1, w2, w3
    for j in range(p - p % 4, p):
        weight = 0.0
        for i in range(n):
            weight += variables[rows[j], i] * residual[i]
        for i in range(n):
            t[i] += weight * variables[rows[j], i]
        weights[j] = weight


def padded(variables: Floats) -> Floats:
    """With zero observations added up to a multiple of 16: no fit changes, and vector loops leave no remainder."""
    p, n = variables.shape
    longer = np.zeros((p, n + -n % 16))
    longer[:, :n] = variables
    return longer


@kernel(fastmath={"reassoc", "contract"})
def fit_rows(variables: Floats, rows: Ints, y: Floats, components: int) -> tuple[Floats, Floats]:
    """VIP and coefficient of each predictor `variables[rows]`, for the centred response `y`.

    `variables` is (variables, observations) and centred. Each component reads every predictor once.
    """
    p, n = len(rows), len(y)
    residual = y.copy()
    scores = np.zeros((components, n))
    directions = np.zeros((components, p))
    vip, coefficients, weights = np.zeros(p), np.zeros(p), np.zeros(p)
    explained, first_norm = 0.0, 0.0
    for a in range(components):
        t, direction = scores[a], directions[a]
        _weigh_and_score(variables, rows, residual, weights, t)
        norm = 0.0
        for j in range(p):
            direction[j] = weights[j]
            norm += weights[j] * weights[j]
        if a == 0:
            first_norm = norm
        if norm <= VANISHED * first_norm:
            break
        for earlier in range(a):
            overlap = 0.0
            for i in range(n):
                overlap += scores[earlier, i] * t[i]
            for i in range(n):
                t[i] -= overlap * scores[earlier, i]
            for j in range(p):
                direction[j] -= overlap * directions[earlier, j]
        length = 0.0
        for i in range(n):
            length += t[i] * t[i]
        scale = 1 / np.sqrt(length)
        q = 0.0
        for i in range(n):
            t[i] *= scale
            q += t[i] * residual[i]
        for i in range(n):
            residual[i] -= q * t[i]
        for j in range(p):
            direction[j] *= scale
            coefficients[j] += q * direction[j]
            vip[j] += q * q / norm * weights[j] * weights[j]
        explained += q * q
    if explained > 0:
        for j in range(p):
            vip[j] = np.sqrt(p / explained * vip[j])
    return vip, coefficients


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
