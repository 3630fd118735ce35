"""The times that a solver must not step over: where an input switches, peaks or passes through zero.

A resting model lets steps grow without limit, and a pulse between two steps is never seen. So the formulas that
depend on time alone are searched, the inner ones first. What is found in `time - 100` then guides the search of
`exp(-(time - 100)^2)`, however narrow that is.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.expressions import COMPARISONS, TIME, Graph, NotBatchableError

GRID = 4097
MAX_STOPS = 200_000
# Where time is compared with a changing value, no step is longer than this share of the duration.
LONGEST_BLIND_STEP = 1e-3
# The search looks closely on both sides of its first finds, at these shares of the duration.
NEARBY = np.outer([-1, 1], 2.0 ** -np.arange(12, 36)).ravel()
MOST_NEARBY = 500


@dataclass(frozen=True)
class Stimuli:
    """`marks` are whole-numbered formulas of time and `constants`. A solver stops wherever one of them changes."""

    graph: Graph
    marks: tuple[int, ...]
    constants: tuple[int, ...]
    is_blind: bool
    """Whether time also acts together with a state, at moments that cannot be told beforehand."""

    def stops(self, values: Mapping[int, Any], duration: float) -> Floats:
        """The first moment after each change, in order, for one run's `values` of the constants."""
        search = _unsearched(duration)
        for mark, constants in self._constants_of_marks:
            search = _searched(search, self.graph, mark, tuple((node, float(values[node])) for node in constants))
        return search.stops

    @cached_property
    def _constants_of_marks(self) -> list[tuple[int, list[int]]]:
        return [(mark, [node for node in self.graph.below([mark]) if node in self.constants]) for mark in self.marks]


def stimuli_of(graph: Graph, formulas: list[int]) -> Stimuli:
    marks: list[int] = []
    is_blind = False
    uses = _uses(graph, formulas)
    for node in sorted(uses, key=lambda each: (max(each, uses[each][1]), each)):
        if graph.variables[node] == {TIME}:
            found = (mark for mark in _marks(graph, node) if graph.variables[mark])
            marks += [graph("select", uses[node][0], mark, graph.zero) for mark in found]
        elif graph.operations[node] in (*COMPARISONS, "floor", "exp", "tanh"):
            is_blind = True
    changing = [node for node in dict.fromkeys(marks) if graph.variables[node]]
    constants = [node for node in graph.below(changing) if graph.operations[node] == "constant"]
    return Stimuli(graph, tuple(changing), tuple(constants), is_blind)


def _uses(graph: Graph, formulas: list[int]) -> dict[int, tuple[int, int]]:
    """For each node that depends on time: when its branch of a `piecewise` is taken, and the last test that says so.

    A fast wave that only shapes one short ramp then gives no stops outside that ramp.
    """
    always = (graph.one, 0)
    uses = {node: always for node in formulas if TIME in graph.variables[node]}
    for node in reversed(graph.below(uses, lambda each: TIME in graph.variables[each])):
        operands = graph.operands[node] if node in uses else ()
        for position, operand in enumerate(operands):
            if TIME not in graph.variables[operand]:
                continue
            when, last = uses[node]
            if position and graph.operations[node] == "select" and graph.variables[operands[0]] <= {TIME}:
                branches = (when, graph.zero) if position == 1 else (graph.zero, when)
                when, last = graph("select", operands[0], *branches), max(last, operands[0])
            if operand in uses:
                when, last = graph("select", uses[operand][0], graph.one, when), max(last, uses[operand][1])
            uses[operand] = always if when == graph.one else (when, last)
    return uses


def _marks(graph: Graph, node: int) -> list[int]:
    operation, operands = graph.operations[node], graph.operands[node]
    if operation in COMPARISONS:
        gap = graph("subtract", *operands)
        return [*_marks(graph, gap), node] if graph.operations[gap] not in COMPARISONS else [node]
    if operation == "floor":
        return [node]
    if operation in ("sin", "cos"):
        return [graph("floor", graph("multiply", operands[0], graph.number(2 / math.pi)))]
    signed = [node] if operation in ("add", "subtract", "log") else []
    if sum(bool(graph.variables[each]) for each in operands) > 1:
        with suppress(NotBatchableError):
            signed.insert(0, graph.derivative(node, TIME))
    return [graph("less", graph.zero, each) for each in signed]


@dataclass(frozen=True, eq=False)
class _Search:
    """How far a search has come. Runs that differ only in a dose share all of it that the dose does not move."""

    duration: float
    grid: Floats
    stops: Floats


@lru_cache(maxsize=64)
def _unsearched(duration: float) -> _Search:
    return _Search(duration, np.union1d(np.linspace(0, duration, GRID)[1:], np.abs(NEARBY) * duration), np.empty(0))


@lru_cache(maxsize=128)
def _searched(search: _Search, graph: Graph, mark: int, constants: tuple[tuple[int, float], ...]) -> _Search:
    def marked(times: Floats) -> Floats:
        (values,) = graph.evaluate([mark], dict(constants) | {graph.time: times})
        return np.where(np.isfinite(values), values, 0.0)

    duration, grid, stops, values = search.duration, search.grid, search.stops, marked(search.grid)
    if (values == values[0]).all():
        return search
    cells = np.array([grid[:-1], grid[1:], values[:-1], values[1:]])
    # Halve each interval whose ends differ, until its ends are neighbouring numbers.
    while True:
        low, high, before, after = cells = cells[:, cells[2] != cells[3]]
        if len(low) + len(stops) > MAX_STOPS:
            raise ModelError(f"The model's inputs switch or turn over {MAX_STOPS:,} times. Shorten the duration.")
        middle = (low + high) / 2
        if not ((low < middle) & (middle < high)).any():
            break
        between = marked(middle)
        cells = np.hstack([[low, middle, before, between], [middle, high, between, after]])
    nearby = (np.setdiff1d(high, stops)[:MOST_NEARBY, None] + NEARBY * duration).ravel()
    grid = np.unique(np.concatenate([grid, low, high, nearby[(nearby > 0) & (nearby < duration)]]))
    return _Search(duration, grid, np.union1d(stops, high))
