"""Solve a block of runs with the model's compiled step."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.parallel import slices
from phosflow.models.dynamics.batched.assembly import LANES
from phosflow.models.dynamics.batched.compiler import Compiled, compile_step
from phosflow.models.dynamics.batched.equations import Equations, equations_of
from phosflow.models.dynamics.batched.expressions import TIME, NotBatchableError
from phosflow.models.dynamics.batched.lanes import EXHAUSTED, RESTLESS, STALLED, integrate
from phosflow.models.dynamics.batched.step import LENGTH, TOLERANCE, StepCode, write_step
from phosflow.models.dynamics.batched.stimuli import LONGEST_BLIND_STEP, Stimuli
from phosflow.models.dynamics.problem import MAX_STEPS, Problem, Solution

CAUSES = {
    STALLED: "the step size fell to nothing, or a rate became undefined",
    EXHAUSTED: "the solver ran out of steps",
    RESTLESS: "the model had not come to a steady state",
}
MAX_WORKING_VALUES = 20_000_000
_preparing = threading.Lock()


@dataclass(frozen=True)
class Prepared:
    equations: Equations
    code: StepCode
    compiled: Compiled


@lru_cache(maxsize=4)
def _prepared(sbml: str, controls: tuple[str, ...], outputs: tuple[str, ...]) -> Prepared:
    equations = equations_of(sbml, controls, outputs)
    if not equations.rates:
        raise NotBatchableError("a model with no differential equation")
    code = write_step(equations.graph, equations.rates)
    return Prepared(equations, code, compile_step(code.ir))


def prepare(problem: Problem) -> Prepared:
    """Raises `NotBatchableError` if the model is no plain ODE."""
    with _preparing:
        return _prepared(problem.sbml, problem.controls, problem.outputs)


def workspace(n_slots: int, tolerance: float) -> Floats:
    """Aligned to whole vectors."""
    memory = np.zeros((n_slots + 1) * LANES)
    first = -(memory.ctypes.data // memory.itemsize) % LANES
    work = memory[first : first + n_slots * LANES].reshape(n_slots, LANES)
    work[TOLERANCE], work[LENGTH] = tolerance, 1
    return work


def solve(problem: Problem, controls: Floats) -> Solution:
    """`controls` is (runs, controls)."""
    prepared = prepare(problem)
    graph, outputs = prepared.equations.graph, prepared.equations.outputs
    # One output that is a sum of many species takes an array for each of them, and for each partial sum.
    n_arrays = sum(bool(graph.variables[node]) for node in graph.below(outputs))
    size = max(1, MAX_WORKING_VALUES // (problem.points * max(n_arrays, 1)))
    if size >= len(controls):
        return _solve_part(problem, prepared, controls)
    parts = {rows.start: _solve_part(problem, prepared, controls[rows]) for rows in slices(len(controls), size)}
    return Solution(
        np.concatenate([part.values for part in parts.values()]),
        {first + run: cause for first, part in parts.items() for run, cause in part.failures.items()},
        np.concatenate([part.absolute_errors for part in parts.values()]),
    )


def switches_of(stimuli: Stimuli, at_start: dict[int, Any], durations: Floats) -> Floats:
    """(runs, stops + 1), filled up with infinity."""
    n_runs = len(durations)
    stops = [
        stimuli.stops({node: at_start[node][run] for node in stimuli.constants}, float(durations[run]))
        for run in range(n_runs if stimuli.marks else 0)
    ]
    switches = np.full((n_runs, 1 + max(map(len, stops), default=0)), np.inf)
    for run, times in enumerate(stops):
        switches[run, : len(times)] = times
    return switches


def _solve_part(problem: Problem, prepared: Prepared, controls: Floats) -> Solution:
    equations, graph, n_runs = prepared.equations, prepared.equations.graph, len(controls)

    def table(nodes: list[int], given: dict[int, Any]) -> Floats:
        columns = np.empty((n_runs, len(nodes)))
        for index, column in enumerate(graph.evaluate(nodes, given)):
            columns[:, index] = column
        return columns

    settings = {node: controls[:, index] for index, node in enumerate(equations.controls)}
    initial = table(list(equations.initial.values()), settings)
    at_start = dict(zip(equations.initial, initial.T, strict=True)) | {graph.time: 0.0}
    errors = problem.absolute_errors(table(equations.scaled, settings))

    states = {min(graph.variables[node]): node for node in equations.outputs if graph.operations[node] == "variable"}
    is_direct = len(states) == len(equations.outputs) and TIME not in states
    needed = (
        list(states)
        if is_direct
        else sorted(set().union(*(graph.variables[each] for each in equations.outputs)) - {TIME})
    )
    values = np.empty((n_runs, problem.points, len(needed)))
    outcomes, reached = np.empty(n_runs, np.int64), np.empty(n_runs)
    integrate(
        prepared.compiled.address,
        workspace(prepared.code.n_slots, problem.tolerance),
        np.ascontiguousarray(initial[:, : len(equations.rates)]),
        errors[:, None] * table(equations.units, settings),
        table(list(prepared.code.constants.values()), at_start),
        np.array(list(prepared.code.constants), np.int64),
        switches_of(equations.stimuli, at_start, np.full(n_runs, problem.duration)),
        LONGEST_BLIND_STEP if equations.stimuli.is_blind else 1.0,
        MAX_STEPS,
        problem.times[None],
        np.zeros(n_runs, np.int64),
        np.zeros(1, bool),
        np.array(needed, np.int64),
        values,
        outcomes,
        reached,
    )
    if not is_direct:
        given = {node: np.reshape(value, (-1, 1)) for node, value in at_start.items()} | {graph.time: problem.times}
        given |= {graph.variable(state): values[:, :, index] for index, state in enumerate(needed)}
        by_output = np.empty((len(equations.outputs), n_runs, problem.points))
        for index, output in enumerate(graph.evaluate(equations.outputs, given)):
            by_output[index] = output
        values = by_output.transpose(1, 2, 0)
    failed = np.flatnonzero(outcomes).tolist()
    values[failed] = np.nan
    return Solution(values, {run: f"at time {reached[run]:.6g} {CAUSES[outcomes[run]]}" for run in failed}, errors)
