"""The elastic net, by Newton's method on its dual (after Li, Sun and Toh 2018, SIAM J. Optim. 28:433).

    minimise |y - x'b|^2 / 2 + l1 |b|_1 + l2 / 2 |b|^2

With r the residuals, b = soft(x r, l1) / l2, and r minimises |r|^2 / 2 - y r + l2 / 2 |b|^2. That is quadratic while
no sign of b changes, so a few Newton steps solve it exactly, however alike the predictors are; coordinate descent
takes thousands of sweeps on those. Where l2 is too small, as in the LASSO, the problem is solved repeatedly with a
pull towards the last solution, pull / 2 |b - last|^2, until that pull has no force.
"""

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel

CURVATURES = (1e-3, 1e-5, *[1e-7] * 100)
"""The least l2 + pull in each round."""
TOLERANCE = 1e-10
MAX_STEPS = 2000


# Numba compiles plain loops several times as fast as expressions of arrays.
_loop = kernel(fastmath={"reassoc", "contract"})


@_loop
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@_loop
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@_loop
def _solved(system: Floats, shift: float, right: Floats) -> Floats:
    """The solution of (system + shift I) solution = right."""
    for i in range(len(right)):
        system[i, i] += shift
    solution: Floats = np.linalg.solve(system, right)  # type: ignore[assignment,unused-ignore]
    return solution


@_loop
def _newton_step(x: Floats, gram: Floats, excess: Floats, gradient: Floats, curvature: float) -> Floats:
    """Solve (I + A'A / curvature) step = -gradient for the rows A of x that have an excess.

    It is solved as the smaller of two equivalent systems. `gram` is x x', or empty if that is too large to help.
    """
    active, rows, size = np.empty(len(x), np.int64), np.empty(x.shape), 0
    for j in range(len(x)):
        if excess[j] != 0:
            active[size] = j
            for i in range(x.shape[1]):
                rows[size, i] = x[j, i]
            size += 1
    rows, step = rows[:size], np.zeros(len(gradient))
    if size >= len(gradient):
        _add(step, -curvature, _solved(rows.T @ rows, curvature, gradient))
        return step
    _add(step, -1.0, gradient)
    if size:
        system = np.empty((size, size)) if len(gram) else rows @ rows.T
        for i in range(size if len(gram) else 0):
            for j in range(size):
                system[i, j] = gram[active[i], active[j]]
        _add(step, 1.0, _solved(system, curvature, rows @ gradient) @ rows)
    return step


@_loop
def _soft(scores: Floats, length: float, change: Floats, threshold: float) -> Floats:
    """By how much scores + length * change lie beyond the threshold, on either side."""
    excess = np.empty(len(scores))
    for j in range(len(scores)):
        score = scores[j] + length * change[j]
        excess[j] = score - min(max(score, -threshold), threshold)
    return excess


@_loop
def _solve(x: Floats, gram: Floats, y: Floats, residuals: Floats, l1: float, curvature: float, bias: Floats) -> Floats:
    """Improve `residuals` in place, and return curvature * coefficients: empty if they do not converge.

    `bias` is pull * last.
    """
    scores = x @ residuals
    _add(scores, 1.0, bias)
    excess = _soft(scores, 0.0, scores, l1)
    for _ in range(MAX_STEPS):
        gradient = residuals.copy()
        _add(gradient, -1.0, y)
        _add(gradient, 1 / curvature, excess @ x)
        step = _newton_step(x, gram, excess, gradient, curvature)
        change, square, n_turned = x @ step, _dot(step, step), 0
        moved = _soft(scores, 1.0, change, l1)
        for j in range(len(x)):
            n_turned += np.sign(moved[j]) != np.sign(excess[j])
        if square < 1e-26 or not n_turned:
            _add(residuals, 1.0, step)
            return moved
        # The slope along the step is piecewise linear and rising, so Newton's method finds its zero too.
        length, start = 1.0, _dot(residuals, step) - _dot(y, step)
        low, high, enough = 0.0, 1.0, -0.1 * _dot(gradient, step)
        for _ in range(50):
            slope, turning = start + length * square + _dot(moved, change) / curvature, 0.0
            if slope <= 0 and (length == 1 or -slope <= enough):
                break
            low, high = (low, length) if slope > 0 else (length, high)
            for j in range(len(x)):
                turning += change[j] ** 2 * (moved[j] != 0)
            guess = length - (slope + enough / 2) / (square + turning / curvature)
            length = guess if low < guess < high else (low + high) / 2
            moved = _soft(scores, length, change, l1)
        else:
            length, moved = low, _soft(scores, low, change, l1)
        _add(residuals, length, step)
        _add(scores, length, change)
        excess = moved
    return np.empty(0)


def elastic_net_path(x: Floats, y: Floats, penalties: Floats, l1_ratio: float) -> Floats:
    """Coefficients (penalties, predictors), each starting from the one before, so `penalties` should fall.

    The rows of `x` (predictors, observations) and `y` have a length of 1 or 0. l1 = penalty * l1_ratio, and l2 is the
    rest of the penalty.
    """
    x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)
    path, coefficients, residuals = np.empty((len(penalties), len(x))), np.zeros(len(x)), y.copy()
    gram = x @ x.T if len(x) < len(y) else np.empty((0, 0))
    for index, penalty in enumerate(penalties.tolist()):
        l1, l2 = penalty * l1_ratio, penalty * (1 - l1_ratio)
        for curvature in CURVATURES:
            pull, last = max(curvature - l2, 0), coefficients
            coefficients = _solve(x, gram, y, residuals, l1, l2 + pull, pull * last) / (l2 + pull)
            if not len(coefficients):
                raise ModelError("A penalised fit did not converge. Give larger `penalties`, or leave out that method.")
            if pull * np.abs(coefficients - last).max() <= TOLERANCE:
                break
        path[index] = coefficients
    return path
