"""Least-squares Hill curves, many at a time.

    E(D) = Einf + (E0 - Einf) / (1 + (D / EC50)^H)

Equation 9 of Ciaccio et al. 2015 (Integr. Biol. 7:776) has both signs wrong, and gives -E0 at dose 0. The curve is
linear in its plateaus, so they are solved exactly for any EC50 and H. A grid over those two gives one start for each
slope, and Levenberg-Marquardt steps refine every start within the bounds.
"""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel

HILL_BOUNDS = (0.1, 10.0)
MARGIN = float(np.log(100))
"""How far past the tested doses ln EC50 may lie."""
START_SLOPES = (0.1, 0.5, 1.5, 4.0, 10.0)
GRID_STEP = 0.35
MAX_GRID = 60
MAX_STEPS = 200


@kernel()
def _residual_sum(x: Floats, y: Floats, at: Floats, low: Floats, high: Floats, share: Floats) -> float:
    """For `at` = (E0, Einf, ln EC50, ln H): set the best plateaus within the bounds, and E0's `share` at each dose."""
    hill = np.exp(at[3])
    ff = fg = gg = fy = gy = yy = 0.0
    for i in range(len(x)):
        f = share[i] = 1 / (1 + np.exp(hill * (x[i] - at[2])))
        g = 1 - f
        ff, fg, gg, fy, gy, yy = ff + f * f, fg + f * g, gg + g * g, fy + f * y[i], gy + g * y[i], yy + y[i] * y[i]
    determinant = ff * gg - fg * fg
    at[0], at[1] = (fy * gg - gy * fg) / determinant, (gy * ff - fy * fg) / determinant
    if not (determinant > 1e-13 * ff * gg and low[0] <= at[0] <= high[0] and low[1] <= at[1] <= high[1]):
        least = np.inf
        for edge in range(4):
            e0 = e_inf = high[0] if edge % 2 else low[0]
            if edge < 2:
                e_inf = min(max((gy - e0 * fg) / (gg + 1e-300), low[1]), high[1])
            else:
                e0 = min(max((fy - e_inf * fg) / (ff + 1e-300), low[0]), high[0])
            total = yy + e0 * (e0 * ff + 2 * e_inf * fg - 2 * fy) + e_inf * (e_inf * gg - 2 * gy)
            if total < least:
                least, at[0], at[1] = total, e0, e_inf
    total = 0.0
    for i in range(len(x)):
        total += (y[i] - at[1] - (at[0] - at[1]) * share[i]) ** 2
    return float(total)


@kernel()
def _normal_equations(x: Floats, y: Floats, at: Floats, share: Floats, normal: Floats) -> None:
    """`normal` (4, 5) becomes J'J beside J'r."""
    hill = np.exp(at[3])
    for j in range(4):
        for k in range(5):
            normal[j, k] = 0.0
    for i in range(len(x)):
        f = share[i]
        bend = (at[0] - at[1]) * f * (1 - f) * hill
        row = (f, 1 - f, bend, bend * (at[2] - x[i]) if f < 1 else 0.0, y[i] - at[1] - (at[0] - at[1]) * f)
        for j in range(4):
            for k in range(5):
                normal[j, k] += row[j] * row[k]


@kernel()
def _step(normal: Floats, at: Floats, low: Floats, high: Floats, damping: float, work: Floats, to: Floats) -> None:
    """One damped step. A parameter that presses against its bound is held there."""
    for j in range(4):
        is_held = (at[j] <= low[j] and normal[j, 4] <= 0) or (at[j] >= high[j] and normal[j, 4] >= 0)
        for k in range(5):
            work[j, k] = 0.0 if is_held else normal[j, k]
        work[j, j] += 1.0 if is_held else 1e-12 * normal[j, j] + 1e-300 + (damping if j > 1 else 0.0)
    for j in range(4):
        for other in range(4):
            if other != j:
                factor = work[other, j] / work[j, j]
                for k in range(j, 5):
                    work[other, k] -= factor * work[j, k]
    for j in range(4):
        to[j] = min(max(at[j] + work[j, 4] / work[j, j], low[j]), high[j])


@kernel()
def _refine(x: Floats, y: Floats, at: Floats, low: Floats, high: Floats, share: Floats) -> float:
    normal, work, trial = np.empty((4, 5)), np.empty((4, 5)), np.empty(4)
    total = _residual_sum(x, y, at, low, high, share)
    _normal_equations(x, y, at, share, normal)
    damping = 0.1 * total
    for _ in range(MAX_STEPS):
        _step(normal, at, low, high, damping, work, trial)
        if not abs(trial[2] - at[2]) + abs(trial[3] - at[3]) > 1e-8:
            break
        gain = total - _residual_sum(x, y, trial, low, high, share)
        if gain > 0:
            total, damping = total - gain, damping / 4
            for j in range(4):
                at[j] = trial[j]
            if gain < 1e-9 * total:
                break
            _normal_equations(x, y, at, share, normal)
        else:
            damping = max(damping * 8, 1e-6 * total)
    return total


@kernel()
def fit_hill(x: Floats, y: Floats, offsets: Ints, low: Floats, high: Floats, best: Floats, normal: Floats) -> None:
    """Fit curve c to the ln doses `x[offsets[c]:offsets[c + 1]]`, in which dose 0 is -inf.

    `low`, `high` and the result `best` are (curves, 4): E0, Einf, ln EC50, ln H. `normal` (curves, 4, 5) receives
    the normal equations at the optimum.
    """
    at = np.empty(4)
    for c in range(len(best)):
        doses, values = x[offsets[c] : offsets[c + 1]], y[offsets[c] : offsets[c + 1]]
        share, least = np.empty(len(doses)), np.inf
        for slope in START_SLOPES:
            # A shallow curve is seen from far outside the tested doses, a steep one only from nearby.
            inset = 0.0 if slope == START_SLOPES[0] else MARGIN - 1
            first, last = low[c, 2] + inset, high[c, 2] - inset
            n_grid = min(int((last - first) / max(GRID_STEP, 1.2 / slope)) + 2, MAX_GRID)
            start, lowest = first, np.inf
            at[3] = np.log(slope)
            for place in range(n_grid):
                at[2] = first + (last - first) * place / (n_grid - 1)
                total = _residual_sum(doses, values, at, low[c], high[c], share)
                if total < lowest:
                    start, lowest = at[2], total
            at[2] = start
            total = _refine(doses, values, at, low[c], high[c], share)
            if total < least:
                least = total
                for j in range(4):
                    best[c, j] = at[j]
        _residual_sum(doses, values, best[c], low[c], high[c], share)
        _normal_equations(doses, values, best[c], share, normal[c])
