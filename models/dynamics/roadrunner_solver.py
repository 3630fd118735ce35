"""One run at a time by libRoadRunner (Welsh et al. 2023), which takes any model, events included."""

import re
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import libsbml
import numpy as np
import roadrunner

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.stimuli import LONGEST_BLIND_STEP
from phosflow.models.dynamics.model import is_amount
from phosflow.models.dynamics.problem import MAX_STEPS, Problem, Solution
from phosflow.models.dynamics.timetable import CROSSING, Timetable, legs, timetable_of

# CVODE needs a tighter tolerance than the batched solver for the same error.
TIGHTER = 0.01
# Asked for an absolute error below this share of the largest value, CVODE chases round-off and barely advances.
ROUND_OFF = 1e-21
# Reading SBML sets the process's locale to C and back. Two readers at once can leave it at C, and text files at ASCII.
_loading = threading.Lock()


def _cause(error: RuntimeError) -> str:
    return re.sub(r"[;,]? (In|at) (virtual |void |static |double |llvm::).*", "", " ".join(str(error).split()))[:300]


class _Engine:
    def __init__(self, problem: Problem) -> None:
        with _loading:
            document = libsbml.readSBMLFromString(problem.sbml)
            self.timetable = timetable_of(document, problem.duration)
            sbml = libsbml.writeSBMLToString(document) if self.timetable else problem.sbml
            roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
            try:
                self.runner: Any = roadrunner.RoadRunner(sbml)
            except RuntimeError as error:
                raise ModelError(f"libRoadRunner cannot load the model: {_cause(error)}") from None
        model = document.getModel()

        def selection(key: str) -> str:
            species = model.getSpecies(key)
            return key if species is None or is_amount(model, species) else f"[{key}]"

        self.problem = problem
        self.sources = {node: selection(key) for node, key in self.timetable.sources.items()} if self.timetable else {}
        self.absolute = 0.0
        self.runner.timeCourseSelections = [selection(key) for key in problem.outputs]
        rules = {rule.getVariable(): rule.isRate() for rule in model.getListOfRules() if rule.isSetMath()}
        scaled = [each.getId() for each in model.getListOfSpecies() if each.getId() not in rules]
        self.scaled = [selection(key) for key in (*scaled, *(key for key, is_rate in rules.items() if is_rate))]
        self.compartments = {each.getCompartment() for each in model.getListOfSpecies() if not is_amount(model, each)}
        self.n_states = len(self.runner.integrator.getAbsoluteToleranceVector())
        self.runner.integrator.relative_tolerance = problem.tolerance * TIGHTER
        self.runner.integrator.maximum_num_steps = MAX_STEPS

    def start(self, controls: Floats) -> float:
        """Go back to time 0 with these values, and return the run's absolute tolerance."""
        model = self.runner.model
        for key, value in zip(self.problem.controls, controls.tolist(), strict=True):
            model.setValue(f"init({key})", value)
        # Events of equal priority fire in random order.
        model.setRandomSeed(1)
        self.runner.resetAll()
        initial = np.array([[model.getValue(key) for key in self.scaled]], np.float64)
        error = float(self.problem.absolute_errors(initial)[0])
        if self.problem.absolute_tolerance is None:
            error = max(error, ROUND_OFF * np.abs(initial).max(initial=0))
        # libRoadRunner integrates amounts. It would rescale a single tolerance, and takes a list as it is.
        volume = min([1, *(model.getValue(key) or 1 for key in self.compartments)])
        self.absolute = error * volume * TIGHTER
        self._allow(self.absolute)
        return error

    def _allow(self, error: float) -> None:
        if self.n_states:
            self.runner.integrator.absolute_tolerance = [error] * self.n_states

    def course(self) -> Floats:
        """(points, outputs) of the run that was started."""
        problem = self.problem
        if self.timetable is None and problem.at:
            return np.asarray(self.runner.simulate(times=list(problem.at)))
        if self.timetable is None:
            return np.asarray(self.runner.simulate(0, problem.duration, problem.points))
        times, values = problem.times, np.empty((problem.points, len(problem.outputs)))
        now, done, close = 0.0, 0, CROSSING * problem.duration / 100
        for end, step, is_crossing in self._legs(self.timetable):
            # No step across a jump meets a tolerance, and a crossing is too short to add an error.
            self._allow(1e100 if is_crossing else self.absolute)
            self.runner.integrator.maximum_time_step = step
            wanted = times[done : np.searchsorted(times, end, "right")]
            asked = np.array([now, *wanted[(wanted > now + close) & (wanted < end - close)], end])
            found = np.asarray(self.runner.simulate(times=asked.tolist()))
            values[done : done + len(wanted)] = found[np.searchsorted(asked, wanted - close).clip(max=len(asked) - 1)]
            now, done = end, done + len(wanted)
        return values

    def _legs(self, timetable: Timetable) -> Iterator[tuple[float, float, bool]]:
        """The legs of a run, planned again whenever an event has changed what its stops depend on."""
        duration, stimuli = self.problem.duration, timetable.stimuli
        blind = LONGEST_BLIND_STEP * duration

        def constants(time: float) -> dict[int, float]:
            values = {node: self.runner.model.getValue(key) for node, key in self.sources.items()}
            return timetable.constants(values, time)

        def holds(time: float) -> bool:
            return bool(np.allclose([*constants(time).values()], [*planned.values()], 1e-13, 1e-13 * duration))

        now, planned = 0.0, constants(0.0)
        while now < duration:
            planned = planned if holds(now) else constants(now)
            for end, step, is_crossing in legs(stimuli.stops(planned, duration), now, duration):
                is_cut = timetable.is_changing and end - now > 2 * blind
                now = now + blind if is_cut else end
                yield now, min(step, blind) if stimuli.is_blind else step, is_crossing
                if is_cut or (timetable.is_changing and not holds(now)):
                    break


@lru_cache(maxsize=2)
def _idle_engines(problem: Problem) -> list[Any]:
    """Loading takes longer than most runs, so blocks hand their engines on."""
    return []


def solve(problem: Problem, controls: Floats) -> Solution:
    """`controls` is (runs, controls)."""
    idle = _idle_engines(problem)
    try:
        engine = idle.pop()
    except IndexError:
        engine = _Engine(problem)
    values = np.full((len(controls), problem.points, len(problem.outputs)), np.nan)
    failures, errors = {}, np.zeros(len(controls))
    for run, row in enumerate(controls):
        try:
            errors[run] = engine.start(row)
            values[run] = engine.course()
        except RuntimeError as error:
            failures[run] = _cause(error)
    idle.append(engine)
    return Solution(values, failures, errors)
