"""From values of the parameters to any formulas of an unrolled problem, with their gradients."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.expressions import NotBatchableError
from phosflow.models.dynamics.fitting.engines import Accuracy, CompiledEngine, Engine, RoadRunnerEngine, Stage
from phosflow.models.dynamics.fitting.problem import FitProblem
from phosflow.models.dynamics.fitting.tape import Tape, play
from phosflow.models.dynamics.fitting.unrolled import Leg, Unrolled


def unroll(problem: FitProblem) -> tuple[Unrolled, Engine]:
    """With the compiled solver, if it takes the model."""
    try:
        unrolled = Unrolled(problem, is_compiled=True)
        if not unrolled.structure.model.getNumEvents():
            return unrolled, CompiledEngine(unrolled) if unrolled.legs else Engine()
    except (NotBatchableError, RecursionError):
        pass
    try:
        unrolled = Unrolled(problem, is_compiled=False)
    except (NotBatchableError, RecursionError) as error:
        what = error if isinstance(error, NotBatchableError) else "formulas that are nested this deeply"
        raise ModelError(f"A fit does not take {what}. Simplify the model, or fit fewer measurements.") from None
    return unrolled, RoadRunnerEngine(unrolled)


@dataclass(frozen=True)
class _Step:
    """A stage, and where in the memory its numbers come from and go to."""

    stage: Stage
    instructions: Ints
    values: Ints
    slopes: Ints
    sources: Ints
    targets: Ints


class Simulator:
    def __init__(self, unrolled: Unrolled, engine: Engine, roots: list[int], *, with_slopes: bool) -> None:
        graph, n_parameters = unrolled.graph, len(unrolled.problem.estimated)
        self._engine, self._n_slopes = engine, n_parameters * with_slopes
        tape, parameters = Tape(graph, self._n_slopes), list(map(graph.variable, range(n_parameters)))
        tape.record(parameters)
        staged = []
        try:
            for depth in sorted({leg.depth for leg in unrolled.legs.values()}):
                legs = [leg for leg in unrolled.legs.values() if leg.depth == depth]
                inputs = [graph.copied(unrolled.source, engine.inputs, engine.values_of(leg)) for leg in legs]
                instructions = tape.record([node for nodes in inputs for node in nodes])
                staged.append((legs, instructions, [tape.index(nodes) for nodes in inputs]))
            self._instructions, self._roots = tape.record(roots), tape.index(roots)
        except NotBatchableError as error:
            raise ModelError(f"A fit does not take {error}. Simplify the model, or fit fewer parameters.") from None
        self._steps = [self._step(tape, len(unrolled.carried), *each) for each in staged]
        places = tape.index(parameters)
        self._values, self._slopes = places[:, 0].copy(), places[:, 1:].diagonal().copy()
        self._memory = tape.memory()

    def _step(self, tape: Tape, n_carried: int, legs: list[Leg], instructions: Ints, inputs: list[Ints]) -> _Step:
        n_points = 1 + max(len(leg.results) for leg in legs)
        times = np.zeros((len(legs), n_points))
        runs: list[tuple[int, Ints]] = []
        moves: list[tuple[int, int]] = []
        for number, leg in enumerate(legs):
            own, directions = sorted(leg.results), leg.directions if self._n_slopes else []
            times[number, 1:] = own + own[-1:] * (n_points - 1 - len(own))
            for point, time in enumerate(own, 1):
                for state, node in enumerate(leg.results[time]):
                    if (place := tape.places.get(node)) is not None:
                        first = (len(runs) * n_points + point) * 2 * n_carried + state
                        moves.append((first, place))
                        for run, direction in enumerate(directions):
                            moves.append((first + n_carried + run * n_points * 2 * n_carried, place + 1 + direction))
            runs += [(number, inputs[number][:, 1 + each]) for each in directions] or [
                (number, 0 * inputs[number][:, 0])
            ]
        stage = Stage(times, np.array([leg.seeks_rest for leg in legs]), np.array([run[0] for run in runs]))
        values = np.array([inputs[number][:, 0] for number, _ in runs])
        sources, targets = np.array(moves, np.int64).reshape(-1, 2).T.copy()
        return _Step(stage, instructions, values, np.array([run[1] for run in runs]), sources, targets)

    def _set(self, memory: Floats, values: Floats, slopes: Floats) -> None:
        memory[self._values] = values
        if self._n_slopes:
            memory[self._slopes] = slopes

    def integrated(self, values: Floats, slopes: Floats, accuracy: Accuracy) -> Floats:
        """A memory with all legs done. `slopes` are those of the parameters on their scales."""
        memory = self._memory.copy()
        self._set(memory, values, slopes)
        for step in self._steps:
            play(step.instructions, memory, self._n_slopes)
            found = self._engine.solve_with_slopes(step.stage, memory[step.values], memory[step.slopes], accuracy)
            memory[step.targets] = found.ravel()[step.sources]
        return memory

    def roots(self, memory: Floats, values: Floats, slopes: Floats) -> Floats:
        """(roots, 1 + parameters). Parameters that no leg reads may differ from those that were integrated."""
        self._set(memory, values, slopes)
        play(self._instructions, memory, self._n_slopes)
        return memory[self._roots]

    def values(self, values: Floats, accuracy: Accuracy) -> Floats:
        """(roots,)"""
        with np.errstate(all="ignore"):
            return self.roots(self.integrated(values, values, accuracy), values, values)[:, 0]
