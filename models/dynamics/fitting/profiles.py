"""Profile-likelihood intervals (Raue et al. 2009): hold one parameter at a series of values, and refit the others."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.parallel import map_blocks
from phosflow.models.dynamics.fitting.engines import Accuracy, IntegrationError
from phosflow.models.dynamics.fitting.multistart import CONVERGED, THRESHOLD, Descent, polish
from phosflow.models.dynamics.fitting.objective import Objective
from phosflow.models.dynamics.fitting.optimizer import Effort, descend

REFITTING = Effort(Accuracy(1e-7, 100_000), 100, 2e-3)
MAX_POINTS, MAX_RESTARTS = 80, 3
# A step aims at this rise in the square root of the objective, which is a straight line if the profile is a parabola.
RISE = 0.4
FIRST_STEP, SHORTEST_STEP, LONGEST_STEP = 0.05, 1e-9, 1.0


@dataclass(frozen=True)
class Side:
    """One half of a parameter's profile."""

    parameter: int
    points: list[Descent]
    end: float | None
    """On the parameter's scale. None if the profile stayed under the threshold as far as it could be followed."""


def _refit(objective: Objective, index: int, value: float, guesses: list[Floats], enough: float) -> Descent | None:
    low, high = objective.low.copy(), objective.high.copy()
    low[index] = high[index] = value
    best = None
    for guess in guesses:
        try:
            point, n_evaluations = descend(objective, guess, REFITTING, (low, high))
        except IntegrationError:
            continue
        if best is None or point.objective < best.objective:
            best = Descent(point.x, point.objective, n_evaluations)
        if best.objective < enough:
            break
    return best


def _follow(objective: Objective, good: list[Descent], side: tuple[int, int]) -> Side:
    """Start from the outermost good fit, so that the interval also holds optima that lie apart from the best."""
    index, sign = side
    best, unit = min(each.objective for each in good), objective.units[index]
    bound = (objective.high if sign > 0 else objective.low)[index]
    last, points = max(good, key=lambda each: sign * each.x[index]), []
    step, travelled, trend = FIRST_STEP, 0.0, np.zeros(len(objective.low))

    def height(point: Descent) -> float:
        return math.sqrt(max(point.objective - best, 0))

    for _ in range(MAX_POINTS):
        if (room := abs(bound - last.x[index]) / unit) == 0 or step < SHORTEST_STEP:
            break
        step = min(step, room)
        value = bound if step == room else last.x[index] + sign * step * unit
        guesses = [last.x + step * trend, last.x] if trend.any() else [last.x]
        found = _refit(objective, index, value, guesses, best + THRESHOLD)
        rise = height(found) - height(last) if found else math.inf
        if found is None or (rise > 2 * RISE and step > max(10 * SHORTEST_STEP, travelled / 50)):
            step *= max(RISE / rise, 0.1)
            continue
        points.append(found)
        if found.objective > best + THRESHOLD:
            share = (math.sqrt(THRESHOLD) - height(last)) / rise
            return Side(index, points, float(last.x[index] + share * (value - last.x[index])))
        trend, last, travelled = (found.x - last.x) / step, found, travelled + step
        step = min(step * RISE / max(rise, RISE / 3), LONGEST_STEP if math.isfinite(bound) else math.inf)
    return Side(index, points, None)


def profile(objective: Objective, found: list[Descent], indices: list[int]) -> tuple[list[Descent], list[Side]]:
    """The starts' results, and the lower and then the upper side of each of these parameters.

    A profile can come upon a better optimum. That replaces the best start's result, and the profiles begin again.
    """
    found, halves = list(found), [(index, sign) for index in indices for sign in (-1, 1)]
    first = min(range(len(found)), key=lambda index: found[index].objective)
    for restarts in range(MAX_RESTARTS + 1):
        best = found[first]
        good = [each for each in found if each.objective < best.objective + THRESHOLD]
        sides = map_blocks(partial(_follow, objective, good), halves, "Profiling")
        lowest = min([best, *(point for side in sides for point in side.points)], key=lambda each: each.objective)
        if restarts == MAX_RESTARTS or lowest.objective > best.objective - CONVERGED:
            break
        if (better := polish(objective, replace(lowest, n_evaluations=best.n_evaluations))).objective >= best.objective:
            break
        found[first] = better
    return found, sides
