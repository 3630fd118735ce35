"""Run a model many times, in blocks that are reduced as they finish."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeVar

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.dynamics.model import Model
from phosflow.models.dynamics.problem import Problem, Solution
from phosflow.models.dynamics.runs import Runs, controlled

Reduced = TypeVar("Reduced")
Solver = Literal["auto", "batched", "roadrunner"]

BLOCK_VALUES = 3_000_000
MAX_RUN_VALUES = 20_000_000
MAX_KEPT_VALUES = 250_000_000
BLOCKS_AT_ONCE = 128
NO_CHANGE = Runs()


@dataclass(frozen=True)
class Experiment:
    """What all runs share. They start at time 0, from the model's initial state."""

    model: Model
    duration: float
    points: int = 1001
    """Output times, ends included."""
    set: Mapping[str, float] = field(default_factory=dict)
    factors: Mapping[str, float] = field(default_factory=dict)
    solver: Solver = "auto"
    tolerance: float = 1e-6
    absolute_tolerance: float | None = None
    """By default it follows each run's smallest initial value."""

    def __post_init__(self) -> None:
        if not (0 < self.duration < np.inf and self.points >= 2 and 0 < self.tolerance < 1):
            raise ModelError("A simulation needs a duration above 0, two points or more, and a tolerance in (0, 1).")

    @property
    def times(self) -> Floats:
        return np.linspace(0, self.duration, self.points)


@dataclass(frozen=True)
class Batch:
    """The runs of one block that succeeded."""

    runs: Ints
    values: Floats
    """(runs, points, outputs)"""
    absolute_errors: Floats
    """(runs,): what the solver cannot tell from 0."""


@dataclass(frozen=True)
class Report:
    solver: str
    n_runs: int
    failures: dict[int, str]
    """The cause, for each run that failed."""


@dataclass(frozen=True)
class Simulated:
    values: Floats
    """(runs, points, outputs), or (runs, ...) after `reduce`. A failed run is NaN throughout."""
    report: Report


def _repays_compiling(model: Model, n_runs: int) -> bool:
    """Whether compiling pays, by rough costs in seconds. The cache is ignored, so a request always gets the same
    solver.
    """
    size = len(model.dynamic_species) ** 1.6
    return bool(n_runs * (5e-4 + 1.5e-5 * size) > 0.6 + 4e-4 * size)


def _choose_solver(experiment: Experiment, problem: Problem, n_runs: int) -> str:
    if experiment.solver == "roadrunner":
        return "roadrunner"
    if experiment.solver == "auto" and not _repays_compiling(experiment.model, n_runs):
        return "roadrunner"
    from phosflow.models.dynamics.batched.expressions import NotBatchableError
    from phosflow.models.dynamics.batched.solver import prepare

    try:
        prepare(problem)
    except NotBatchableError as error:
        if experiment.solver == "batched":
            raise ModelError(f"The batched solver does not take {error}. Use the solver `auto`.") from None
        return "roadrunner"
    return "batched"


def _solve(solver: str, problem: Problem, controls: Floats) -> Solution:
    if solver == "batched":
        from phosflow.models.dynamics.batched.solver import solve
    else:
        from phosflow.models.dynamics.roadrunner_solver import solve
    return solve(problem, controls)


def _run_block(
    solver: str, retry: bool, problem: Problem, reduce: Callable[[Batch], Reduced], block: tuple[int, Floats]
) -> tuple[list[Reduced], dict[int, str]]:
    first, controls = block
    solution = _solve(solver, problem, controls)
    values, failures = solution.values, solution.failures
    if retry and failures:
        again = list(failures)
        second = _solve("roadrunner", problem, controls[again])
        values[again], failures = second.values, {again[run]: cause for run, cause in second.failures.items()}
    is_good = np.isfinite(values.sum(axis=(1, 2)))
    for run in np.flatnonzero(~is_good).tolist():
        output = problem.outputs[np.isfinite(values[run]).all(axis=0).argmin()]
        failures.setdefault(run, f"{output!r} became infinite or undefined")
    kept = values if is_good.all() else values[is_good]
    batch = Batch(first + np.flatnonzero(is_good), kept, solution.absolute_errors[is_good])
    return [reduce(batch)] if is_good.any() else [], {first + run: failures[run] for run in sorted(failures)}


class Job:
    """The runs of an experiment. Their solver and blocks depend on the request alone."""

    def __init__(self, experiment: Experiment, outputs: Sequence[str], runs: Runs = NO_CHANGE) -> None:
        experiment.model.require(outputs, or_reactions=True)
        if not 0 < experiment.points * len(outputs) <= MAX_RUN_VALUES:
            raise ModelError(f"A run must give 1 to {MAX_RUN_VALUES:,} values. Change the points or the species.")
        self._changed = controlled(experiment.model, Runs(experiment.set, experiment.factors), runs)
        self._problem = Problem(
            self._changed.sbml,
            self._changed.controls,
            tuple(outputs),
            experiment.duration,
            experiment.points,
            experiment.tolerance,
            experiment.absolute_tolerance,
        )
        n_runs = self._changed.n_runs
        self.report = Report(_choose_solver(experiment, self._problem, n_runs), n_runs, {})
        self._retry = experiment.solver == "auto" and self.report.solver == "batched"

    def reduced(self, reduce: Callable[[Batch], Reduced], label: str = "Simulating") -> Iterator[Reduced]:
        """`reduce` of each block, in order. Failures are added to `report` on the way."""
        n_runs, problem = self.report.n_runs, self._problem
        size = max(1, min(BLOCK_VALUES // (problem.points * len(problem.outputs)), 512, max(n_runs // 8, 32)))
        blocks = slices(n_runs, size - size % 8 or (8 if size > 1 else 1))
        work = partial(_run_block, self.report.solver, self._retry, problem, reduce)
        for wave in slices(len(blocks), BLOCKS_AT_ONCE):
            parts = [(rows.start, self._changed.values(rows)) for rows in blocks[wave]]
            for results, failures in map_blocks(work, parts, label):
                self.report.failures.update(failures)
                yield from results
        if len(self.report.failures) == n_runs:
            which = "The run" if n_runs == 1 else f"All {n_runs:,} runs"
            raise ModelError(f"{which} failed to integrate: {self.report.failures[0]}. Check the settings and rates.")


def simulate(
    experiment: Experiment,
    outputs: Sequence[str],
    runs: Runs = NO_CHANGE,
    reduce: Callable[[Batch], Floats] | None = None,
) -> Simulated:
    """The outputs of each run, or only what `reduce` keeps of them: an array with a row for each run of a batch."""
    job = Job(experiment, outputs, runs)
    n_runs, values = job.report.n_runs, np.empty(0)
    if reduce is None and n_runs * experiment.points * len(outputs) > MAX_KEPT_VALUES:
        raise ModelError(f"The runs would give over {MAX_KEPT_VALUES:,} values. Keep less of each with `reduce`.")
    for rows, part in job.reduced(lambda batch: (batch.runs, reduce(batch) if reduce else batch.values)):
        if not len(values):
            values = np.full((n_runs, *part.shape[1:]), np.nan)
        values[rows] = part
    return Simulated(values, job.report)
