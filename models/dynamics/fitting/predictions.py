"""What follows from a fit: its curves, and the settings that turn it and equally good fits into models."""

import math
from dataclasses import replace

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.dynamics.fitting.engines import IntegrationError
from phosflow.models.dynamics.fitting.multistart import THRESHOLD, Descent
from phosflow.models.dynamics.fitting.objective import POLISH, Objective
from phosflow.models.dynamics.fitting.problem import FitProblem, Measurement
from phosflow.models.dynamics.fitting.simulator import Simulator, unroll

MOST_VARIANTS = 20
CURVE_POINTS, ALL_CURVE_POINTS = 61, 10_000
# Fits that differ by less than this, in `Objective.units`, count as one.
SAME = 0.01


def outputs_at(problem: FitProblem, values: Floats) -> Floats:
    """The model's value for each measurement, with these plain values of the estimated parameters."""
    unrolled, engine = unroll(problem)
    return Simulator(unrolled, engine, unrolled.outputs, with_slopes=False).values(values, POLISH)


def curves(problem: FitProblem, values: Floats) -> list[Measurement]:
    """The fitted course of each series that was measured at several times, with points to spare early on."""
    series: dict[tuple[str, str, tuple[str, ...]], list[Measurement]] = {}
    for row in (row for row in problem.measurements if math.isfinite(row.time)):
        series.setdefault((row.observable, row.experiment, row.fillers), []).append(row)
    timed = [(rows[0], times) for rows in series.values() if len(times := sorted({row.time for row in rows})) > 1]
    n_points, grid = min(CURVE_POINTS, ALL_CURVE_POINTS // max(len(timed), 1)), []
    for first, times in timed:
        steps = np.linspace(0, len(times) - 1, (len(times) - 1) * max(n_points // (len(times) - 1), 1) + 1)
        grid += [replace(first, time=time) for time in np.unique(np.interp(steps, range(len(times)), times)).tolist()]
    found = outputs_at(replace(problem, measurements=(*grid, *problem.measurements)), values) if grid else ()
    return [replace(row, value=float(value)) for row, value in zip(grid, found, strict=False) if math.isfinite(value)]


def variants(objective: Objective, best: Descent, others: list[Descent]) -> list[Descent]:
    """The best fit, and then those as good that lie farthest from it and from each other."""
    good = [best, *(each for each in others if each.objective < best.objective + THRESHOLD)]
    places = (np.array([each.x for each in good]) / objective.units)[:, objective.is_dynamic]
    widths = np.maximum(np.ptp(places, axis=0), SAME)
    chosen, distances = [0], np.full(len(good), np.inf)
    while len(chosen) < MOST_VARIANTS:
        gaps = np.abs(places - places[chosen[-1]])
        distances = np.minimum(distances, np.linalg.norm(gaps / widths, axis=1) * (gaps >= SAME).any(axis=1))
        if not distances.any():
            break
        chosen.append(int(distances.argmax()))
    return [good[index] for index in chosen]


def settings_of(objective: Objective, fits: list[Descent]) -> list[tuple[Descent, dict[str, float]]]:
    """Each fit with the model's values at the start of the experiments, as far as these all agree."""
    shared, found = objective.unrolled.shared_start(), []
    simulator = Simulator(objective.unrolled, objective.engine, list(shared.values()), with_slopes=False)
    for fit in fits:
        try:
            values = simulator.values(objective.plain(fit.x), POLISH).tolist()
        except IntegrationError:
            # A point of a profile was accepted at a looser tolerance.
            if fit is fits[0]:
                raise
            continue
        found.append((fit, {name: value for name, value in zip(shared, values, strict=True) if math.isfinite(value)}))
    return found
