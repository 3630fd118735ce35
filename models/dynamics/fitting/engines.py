"""Integrate the legs of a problem, each once for every direction that it has."""

from dataclasses import dataclass, field

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.compiler import compile_step
from phosflow.models.dynamics.batched.expressions import COMPARISONS, TIME
from phosflow.models.dynamics.batched.lanes import REST, RESTLESS, integrate
from phosflow.models.dynamics.batched.solver import CAUSES, switches_of, workspace
from phosflow.models.dynamics.batched.step import write_step
from phosflow.models.dynamics.batched.stimuli import LONGEST_BLIND_STEP, stimuli_of
from phosflow.models.dynamics.fitting.unrolled import REST_HORIZON, Leg, Unrolled, Values
from phosflow.models.dynamics.model import load_model
from phosflow.models.dynamics.problem import NEGLIGIBLE, Problem, scales_of
from phosflow.models.dynamics.runs import Runs, controlled

# The relative change for a finite difference, and the loosest tolerance at which its result means something.
DIFFERENCE, DIFFERENCE_TOLERANCE = 1e-4, 1e-9


class IntegrationError(ModelError):
    """These values of the parameters cannot be simulated."""


@dataclass(frozen=True)
class Accuracy:
    tolerance: float
    max_steps: int
    negligible: float = NEGLIGIBLE
    """The share of a run's smallest initial value below which only the absolute error counts."""


@dataclass
class Stage:
    """Legs that can be integrated together."""

    times: Floats
    """(legs, points), from 0. A short row repeats its end."""
    seeks_rest: Bools
    legs: Ints
    """The leg of each run."""
    switches: dict[int, Floats] = field(default_factory=dict)


class Engine:
    """Sensitivities by central differences, which hold across any switch or event."""

    inputs: list[int]
    """The nodes of the model whose values a run needs. What is carried comes first."""
    is_smooth = True
    """Whether the solver carries the sensitivities itself."""

    def values_of(self, leg: Leg) -> Values:
        return leg.values

    def solve(self, stage: Stage, legs: Ints, values: Floats, accuracy: Accuracy) -> Floats:
        """(runs, points, carried), from the (runs, inputs) values."""
        raise NotImplementedError

    def solve_with_slopes(self, stage: Stage, values: Floats, slopes: Floats, accuracy: Accuracy) -> Floats:
        """(runs, points, 2 carried): the values, and then their slopes."""
        accuracy = Accuracy(min(accuracy.tolerance, DIFFERENCE_TOLERANCE), 10 * accuracy.max_steps)
        steepest = np.nanmax(np.abs(slopes / np.where(values == 0, 1e-2, values)), axis=1, keepdims=True)
        steps = DIFFERENCE / np.where(steepest > 0, steepest, 1)
        legs, firsts, places = np.unique(stage.legs, return_index=True, return_inverse=True)
        middle = self.solve(stage, legs, values[firsts], accuracy)[places]
        if not slopes.any():
            return np.concatenate([middle, np.zeros_like(middle)], axis=2)
        above, below = (self.solve(stage, stage.legs, values + sign * steps * slopes, accuracy) for sign in (1, -1))
        return np.concatenate([middle, (above - below) / (2 * steps[:, :, None])], axis=2)


class CompiledEngine(Engine):
    """The batched solver. Its step carries the sensitivities, unless a parameter can move a switch in the rates."""

    def __init__(self, unrolled: Unrolled) -> None:
        source, legs = unrolled.source, unrolled.legs.values()
        self._n_states = len(unrolled.rates)
        self._clocks = {source.constant((name,)): unrolled.leaves[name] for name in unrolled.carried}
        rates = unrolled.rates
        if any(leg.values[unrolled.start] != unrolled.graph.zero for leg in legs):
            rates = source.substituted(rates, {source.time: source("add", unrolled.start, source.time)})
        timed = source.substituted(rates, unrolled.running.clocks())
        self._stimuli = stimuli_of(source, timed)
        rates = timed if self._stimuli.marks else rates
        varying = {leaf for leg in legs for leaf, node in self.values_of(leg).items() if unrolled.graph.variables[node]}
        tests = [node for node in source.below(rates) if source.operations[node] in (*COMPARISONS, "floor")]
        self.is_smooth = not any(
            source.variables[node] - {TIME} or (source.variables[node] and varying.intersection(source.below([node])))
            for node in tests
        )
        self._has_fixed_stops = varying.isdisjoint(self._stimuli.constants) and not any(
            leg.values[leaf] not in unrolled.graph.numbers
            for leg in legs
            for leaf in (self._clocks.get(each, each) for each in self._stimuli.constants)
        )
        self._code = code = write_step(source, rates, varying if self.is_smooth else None)
        self._compiled = compile_step(code.ir)
        states = [unrolled.leaves[name] for name in unrolled.carried]
        self.inputs = [*states, *code.constants.values(), *code.slopes.values(), *self._stimuli.constants]
        self._slots = np.array([*code.constants, *code.slopes], np.int64)

    def values_of(self, leg: Leg) -> Values:
        return leg.values | {start: leg.values[state] for start, state in self._clocks.items()}

    def _switches(self, stage: Stage, legs: Ints, values: Floats) -> Floats:
        if self._has_fixed_stops and len(legs) in stage.switches:
            return stage.switches[len(legs)]
        columns = values.T[self._n_states + len(self._slots) :]
        at_start = dict(zip(self._stimuli.constants, columns, strict=True))
        try:
            stage.switches[len(legs)] = switches = switches_of(self._stimuli, at_start, stage.times[legs, -1])
        except ModelError:
            raise IntegrationError("an input switches too often, or for ever") from None
        return switches

    def _run(self, stage: Stage, legs: Ints, values: Floats, slopes: Floats | None, accuracy: Accuracy) -> Floats:
        n_states, n_runs = self._n_states, len(legs)
        starts, constants = values[:, :n_states], values[:, n_states : n_states + len(self._slots)].copy()
        errors = accuracy.tolerance * accuracy.negligible * scales_of(starts)
        if slopes is not None:
            first = len(self._code.constants)
            starts = np.concatenate([starts, slopes[:, :n_states]], axis=1)
            constants[:, first:] = slopes[:, n_states + first : n_states + len(self._slots)]
        width = starts.shape[1]
        found = np.empty((n_runs, stage.times.shape[1], width))
        outcomes, reached = np.empty(n_runs, np.int64), np.empty(n_runs)
        integrate(
            self._compiled.address,
            workspace(self._code.n_slots, accuracy.tolerance),
            np.ascontiguousarray(starts),
            errors.repeat(width).reshape(n_runs, width),
            constants,
            self._slots,
            self._switches(stage, legs, values),
            LONGEST_BLIND_STEP if self._stimuli.is_blind else 1.0,
            accuracy.max_steps,
            stage.times,
            legs,
            stage.seeks_rest,
            np.arange(width),
            found,
            outcomes,
            reached,
        )
        if outcomes.any():
            raise IntegrationError(f"at time {reached[outcomes.argmax()]:.6g} {CAUSES[outcomes.max()]}")
        return found

    def solve(self, stage: Stage, legs: Ints, values: Floats, accuracy: Accuracy) -> Floats:
        return self._run(stage, legs, values, None, accuracy)

    def solve_with_slopes(self, stage: Stage, values: Floats, slopes: Floats, accuracy: Accuracy) -> Floats:
        if self.is_smooth:
            return self._run(stage, stage.legs, values, slopes, accuracy)
        return super().solve_with_slopes(stage, values, slopes, accuracy)


class RoadRunnerEngine(Engine):
    """For models with events, and whatever else the batched solver refuses."""

    is_smooth = False

    def __init__(self, unrolled: Unrolled) -> None:
        legs, model = unrolled.legs.values(), load_model(unrolled.problem.sbml)
        if any(leg.values[unrolled.start] != unrolled.graph.zero for leg in legs):
            raise ModelError("A model with events can be fitted only to treatments that hold from time 0 to the end.")
        self._outputs = tuple(unrolled.carried)
        names = list(dict.fromkeys([*self._outputs, *(name for name in model.quantities if name in unrolled.leaves)]))
        self.inputs = [unrolled.leaves[name] for name in names]
        self._changed = controlled(model, Runs(set=dict.fromkeys(names, 1.0)))
        # One grid serves all legs, because each other grid would load the model again.
        self._times = tuple(sorted({0.0, *(time for leg in legs if not leg.seeks_rest for time in leg.results)}))

    def solve(self, stage: Stage, legs: Ints, values: Floats, accuracy: Accuracy) -> Floats:
        from phosflow.models.dynamics.roadrunner_solver import solve

        found = np.empty((len(legs), stage.times.shape[1], len(self._outputs)))
        sbml, controls = self._changed.sbml, self._changed.controls
        for run, leg in enumerate(legs):
            at = (0.0, REST_HORIZON * 0.9, REST_HORIZON) if stage.seeks_rest[leg] else self._times
            problem = Problem(sbml, controls, self._outputs, at[-1], len(at), DIFFERENCE_TOLERANCE, None, at)
            solution = solve(problem, values[run : run + 1])
            if solution.failures:
                raise IntegrationError(solution.failures[0])
            course = solution.values[0]
            size = np.abs(course[-1]) + solution.absolute_errors[0] / DIFFERENCE_TOLERANCE
            if stage.seeks_rest[leg] and (np.abs(course[-1] - course[-2]) > REST * (at[-1] - at[-2]) * size).any():
                raise IntegrationError(CAUSES[RESTLESS])
            found[run] = course[np.searchsorted(at, stage.times[leg])]
        return found
