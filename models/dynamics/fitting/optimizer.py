"""Descend from one point by trust-region steps within bounds."""

import math
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.dynamics.fitting.engines import Accuracy, IntegrationError
from phosflow.models.dynamics.fitting.objective import Objective, Point

FIRST_RADIUS, LARGEST_RADIUS, SMALLEST_RADIUS = 1.0, 4.0, 1e-7
"""In `Objective.units`: decades, for most parameters."""
PATIENCE = 10
# On a log scale a plateau can be almost level and still lead somewhere, so even a tiny gain is worth a try.
LEAST_EXPECTED = 1e-12


@dataclass(frozen=True)
class Effort:
    accuracy: Accuracy
    max_evaluations: int
    least_gain: float
    """The descent ends when `PATIENCE` evaluations in a row gain less than this together."""


def _within_radius(gradient: Floats, curvature: Floats, radius: float) -> Floats:
    """The p that minimises g'p + p'Hp / 2 with |p| at most the radius (Moré and Sorensen 1983)."""
    eigenvalues, vectors = np.linalg.eigh(curvature)
    eigenvalues = np.maximum(eigenvalues, 1e-15 * eigenvalues[-1] + 1e-12)
    along = gradient @ vectors
    shift = max(0.0, (np.abs(along) / radius - eigenvalues).max())
    for _ in range(30):
        step = along / (shifted := eigenvalues + shift)
        if (length := math.sqrt(step @ step)) <= 1.05 * radius:
            break
        shift += (length / radius - 1) * length**2 / (step @ (step / shifted))
    return np.asarray(-(vectors @ step))


def _within_box(gradient: Floats, curvature: Floats, radius: float, low: Floats, high: Floats) -> Floats:
    """Walk towards the best step. A parameter that meets its bound stays there, and the others go on."""
    step = np.zeros(len(gradient))
    is_free = ~(((low >= 0) & (gradient >= 0)) | ((high <= 0) & (gradient <= 0)))
    while is_free.any() and (room := radius**2 - (held := step * ~is_free) @ held) > 0:
        free = np.flatnonzero(is_free)
        goal = held.copy()
        goal[free] = _within_radius((gradient + curvature @ held)[free], curvature[free][:, free], math.sqrt(room))
        if not (is_outside := (goal < low) | (goal > high)).any():
            return goal
        outside = np.flatnonzero(is_outside)
        ends = np.clip(goal, low, high)[outside]
        shares = (ends - step[outside]) / (goal - step)[outside]
        step = np.clip(step + shares.min() * (goal - step), low, high)
        step[outside[shares.argmin()]], is_free[outside[shares.argmin()]] = ends[shares.argmin()], False
    return step


def descend(objective: Objective, start: Floats, effort: Effort, bounds: tuple[Floats, Floats]) -> tuple[Point, int]:
    """The best point that was found, and the number of evaluations. Raises `IntegrationError` if the start fails."""
    (low, high), is_direct = bounds, objective.direct.is_direct
    searched = np.flatnonzero(~is_direct & (low < high))
    units, block = objective.units[searched], np.ix_(searched, searched)
    point, radius = objective.at(np.clip(start, low, high), effort.accuracy, bounds), FIRST_RADIUS
    history = [point.objective]
    while len(searched) and len(history) < effort.max_evaluations and radius > SMALLEST_RADIUS:
        with np.errstate(all="ignore"):
            # Scales and noise follow each step, which flattens the objective along their directions.
            diagonal = point.curvature.diagonal()
            following = is_direct & (low < point.x) & (point.x < high) & (diagonal > 0)
            coupling = point.curvature[following][:, searched] / np.sqrt(diagonal[following])[:, None]
            curvature = (point.curvature[block] - coupling.T @ coupling) * units * units[:, None]
            gradient, x = point.gradient[searched] * units, point.x[searched]
            if not math.isfinite(curvature.sum() + gradient @ gradient):
                break
            below, above = (low[searched] - x) / units, (high[searched] - x) / units
            step = _within_box(gradient, curvature, radius, below, above)
            expected, length = -(gradient @ step + step @ curvature @ step / 2), math.sqrt(step @ step)
        if not expected > LEAST_EXPECTED:
            break
        trial = point.x.copy()
        trial[searched] = np.where(
            step <= below, low[searched], np.where(step >= above, high[searched], x + step * units)
        )
        try:
            tried = objective.at(trial, effort.accuracy, bounds)
        except IntegrationError:
            tried = point
        gain = point.objective - tried.objective
        if gain < expected / 4:
            radius = length / 4
        elif gain > 0.75 * expected:
            radius = min(max(radius, 2 * length), LARGEST_RADIUS)
        point = tried if gain > 0 else point
        history.append(point.objective)
        if len(history) > PATIENCE and history[-PATIENCE - 1] - point.objective < effort.least_gain:
            break
    return point, len(history)
