"""The elastic net, by Newton's method on its dual (after Li, Sun and Toh 2018, SIAM J. Optim. 28:433).

    minimise |y - x'b|^2 / 2 + l1 |b|_1 + l2 / 2 |b|^2

With r the residuals, b = soft(x r, l1) / l2, and r minimises |r|^2 / 2 - y r + l2 / 2 |b|^2. That is quadratic while
no sign of b changes, so a few Newton steps solve it exactly, however alike the predictors are; coordinate descent
takes thousands of sweeps on those. Where l2 is too small, as in the LASSO, the problem is solved repeatedly with a
pull towards the last solution, pull / 2 |b - last|^2, until that pull has no force.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError

CURVATURES = (1e-3, 1e-5, *[1e-7] * 100)
"""The least l2 + pull in each round."""
TOLERANCE = 1e-10
MAX_STEPS = 2000


def _newton_step(x: Floats, gram: Floats | None, active: Ints, gradient: Floats, curvature: float) -> Floats:
    """Solve (I + A'A / curvature) step = -gradient for A = x[active], as the smaller of two equivalent systems."""
    if not len(active):
        return -gradient
    rows, is_wide = x[active], len(active) >= len(gradient)
    system = rows.T @ rows if is_wide else rows @ rows.T if gram is None else gram[active].take(active, axis=1)
    system.flat[:: len(system) + 1] += curvature
    solved: Floats = dposv(system.T, gradient if is_wide else rows @ gradient, overwrite_a=True)[1]
    return -curvature * solved if is_wide else solved @ rows - gradient


def _soft(values: Floats, threshold: float) -> Floats:
    return np.asarray(values - np.minimum(np.maximum(values, -threshold), threshold))


def _solve(
    x: Floats, gram: Floats | None, y: Floats, residuals: Floats, l1: float, curvature: float, bias: Floats
) -> tuple[Floats, Floats]:
    """Coefficients and residuals, starting from `residuals`. `bias` is pull * last."""
    scores = x @ residuals + bias
    excess = _soft(scores, l1)
    for _ in range(MAX_STEPS):
        gradient = residuals - y + excess @ x / curvature
        step = _newton_step(x, gram, excess.nonzero()[0], gradient, curvature)
        change = x @ step
        moved = _soft(scores + change, l1)
        if step @ step < 1e-26 or (np.sign(moved) == np.sign(excess)).all():
            return moved / curvature, residuals + step
        # The slope along the step is piecewise linear and rising, so Newton's method finds its zero too.
        length, start, square = 1.0, (residuals - y) @ step, step @ step
        low, high, enough = 0.0, 1.0, -0.1 * (gradient @ step)
        for _ in range(50):
            slope = start + length * square + moved @ change / curvature
            if slope <= 0 and (length == 1 or -slope <= enough):
                break
            low, high = (low, length) if slope > 0 else (length, high)
            turning = change[moved != 0]
            guess = length - (slope + enough / 2) / (square + turning @ turning / curvature)
            length = guess if low < guess < high else (low + high) / 2
            moved = _soft(scores + length * change, l1)
        else:
            length, moved = low, _soft(scores + low * change, l1)
        residuals, scores, excess = residuals + length * step, scores + length * change, moved
    raise ModelError("A penalised fit did not converge. Give larger `penalties`, or leave out that method.")


def elastic_net_path(x: Floats, y: Floats, penalties: Floats, l1_ratio: float) -> Floats:
    """Coefficients (penalties, predictors), each starting from the one before, so `penalties` should fall.

    The rows of `x` (predictors, observations) and `y` have a length of 1 or 0. l1 = penalty * l1_ratio, and l2 is the
    rest of the penalty.
    """
    path, coefficients, residuals = np.empty((len(penalties), len(x))), np.zeros(len(x)), y
    gram = x @ x.T if len(x) < len(y) else None
    for index, penalty in enumerate(penalties.tolist()):
        l1, l2 = penalty * l1_ratio, penalty * (1 - l1_ratio)
        for curvature in CURVATURES:
            pull, last = max(curvature - l2, 0), coefficients
            coefficients, residuals = _solve(x, gram, y, residuals, l1, l2 + pull, pull * last)
            if pull * np.abs(coefficients - last).max() <= TOLERANCE:
                break
        path[index] = coefficients
    return path
