"""A problem written out as one graph of formulas in the estimated parameters.

Only the integrations are left open. Each is a `Leg`: a stretch of time with fixed constants, whose results enter the
graph as unknowns. Experiments that begin alike share their legs, so a steady state is sought only once.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from difflib import get_close_matches

import libsbml

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.equations import Running, Starting, Structure
from phosflow.models.dynamics.batched.expressions import Graph
from phosflow.models.dynamics.fitting.formulas import parse
from phosflow.models.dynamics.fitting.problem import LOG_BASES, FitProblem, Measurement, Period, Protocol

# By this time a decay of any rate counts as at rest, and steady growth does not yet.
REST_HORIZON = 5e7
Values = dict[int, int]
"""For each variable and constant of the model's graph, its node in the problem's."""


@dataclass
class Leg:
    values: Values
    depth: int
    """How many legs come before it."""
    seeks_rest: bool
    directions: list[int]
    """The estimated parameters that can change its course."""
    results: dict[float, list[int]] = field(default_factory=dict)
    """The unknowns for what is carried, by the time since the leg's start."""


@dataclass(frozen=True)
class _Moment:
    values: Values
    depth: int = 0


class Unrolled:
    """Variable j of `graph` is the plain value of the estimated parameter j."""

    def __init__(self, problem: FitProblem, *, is_compiled: bool) -> None:
        self.problem, self.graph, self.source = problem, Graph(), Graph()
        self._document = libsbml.readSBMLFromString(problem.sbml)
        model, source = self._document.getModel(), self.source
        self.structure = structure = Structure(model)
        if not is_compiled:
            structure.diluted.clear()
        self.running = Running(source, structure)
        self.leaves = {
            name: source.variable(structure.states[name]) if name in structure.states else source.constant(name)
            for name in (*structure.species, *structure.stated)
            if name not in structure.formulas
        }
        assigned = [
            each.getVariable() for event in model.getListOfEvents() for each in event.getListOfEventAssignments()
        ]
        self.carried = list(dict.fromkeys([*structure.states, *assigned]))
        """The ids that change during a leg."""
        self.start = source.constant(("leg", "start"))
        self.rates = [self.running.rate(name) for name in structure.states] if is_compiled else []
        read = {*source.below(self.rates), *(self.leaves[name] for name in self.carried)}
        self._acting = [leaf for leaf in self.leaves.values() if leaf in read or not is_compiled]
        self._table = {each.id: source.constant(each.id) for each in problem.parameters}
        self._given = {self._table[each.id]: self.graph.variable(j) for j, each in enumerate(problem.estimated)}
        for each in problem.parameters:
            if each.id in structure.formulas or each.id in structure.states:
                raise ModelError(f"The model changes {each.id!r} itself, so it cannot be a parameter of the fit.")
            if not each.is_estimated:
                self._given[self._table[each.id]] = self.graph.number(
                    math.nan if each.nominal is None else each.nominal
                )
        self.legs: dict[tuple[int, ...], Leg] = {}
        self._observables = {each.id: each for each in problem.observables}
        self._formulas: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[int]] = {}
        self._courses = {each.id: self._course(each) for each in problem.experiments}
        rows = [self._row(each) for each in problem.measurements]
        self.outputs, self.noises = [row[0] for row in rows], [row[1] for row in rows]
        """For each measurement. Where it is compared on a log scale, the noise is that of the natural logarithm."""

    def _named(self, name: str) -> int:
        if name in self._table:
            return self._table[name]
        if name in self.leaves or name in self.structure.formulas:
            return self.running.value(name)
        if name == "time":
            return self.source.time
        near = get_close_matches(name, [*self._table, *self.leaves, *self.structure.formulas], 1)
        remedy = f"Did you mean {near[0]!r}?" if near else "Add it to the parameters."
        raise ModelError(f"{name!r} is neither a parameter of the fit nor an id of the model. {remedy}")

    def _changes(self, period: Period) -> dict[str, int]:
        for target in (target for target, _ in period.changes if target not in self.leaves):
            self._named(target)
            raise ModelError(
                f"A condition sets {target!r}, which the model computes from other values. Set those instead."
            )
        return {target: parse(formula, self.source, self._named) for target, formula in period.changes}

    def _begun(self, period: Period) -> Values:
        """Start a period: apply its changes first, and then the model's initial assignments, which depend on them."""
        time = period.start if math.isfinite(period.start) else 0
        unchanged = Starting(self.running, self._table, time)
        changes = {target: unchanged.of(node) for target, node in self._changes(period).items()}
        starting, leaves = Starting(self.running, self._table | changes, time), list(self.leaves.values())
        nodes = self.graph.copied(self.source, [starting.of(leaf) for leaf in leaves], self._given)
        return self._given | dict(zip(leaves, nodes, strict=True))

    def _changed(self, before: Values, period: Period) -> Values:
        changes, structure = self._changes(period), self.structure
        if self.problem.version == 1:
            kept = [self.leaves.get(name, -1) for name in {*structure.species, *self.carried} - changes.keys()]
            return self._begun(period) | {leaf: before[leaf] for leaf in kept if leaf in before}
        # A concentration stays as it is when its compartment is given another size.
        changes = {name: self.running.value(name) for name, at in structure.diluted.items() if at in changes} | changes
        nodes = self.graph.copied(self.source, list(changes.values()), before)
        after = before | {self.leaves[name]: node for name, node in zip(changes, nodes, strict=True)}
        for name in (name for name in changes if name in structure.diluted):
            [size] = self.graph.copied(self.source, [self.running.value(structure.diluted[name])], after)
            after[self.leaves[name]] = self.graph("multiply", after[self.leaves[name]], size)
        return after

    def _course(self, protocol: Protocol) -> list[tuple[float, _Moment]]:
        """The start of each period that is no equilibration."""
        course: list[tuple[float, _Moment]] = []
        for period in (*protocol.periods, *[Period(0)] * (protocol.periods[-1].start == -math.inf)):
            time = self.graph.number(period.start if math.isfinite(period.start) else 0)
            if course:
                ended = self._later(course[-1][1], period.start - course[-1][0])
                values, depth = self._changed(ended.values | {self.source.time: time}, period), ended.depth
            else:
                values, depth = self._begun(period), 0
            course.append((period.start, _Moment(values | {self.start: time}, depth)))
        return [each for each in course if each[0] > -math.inf]

    def _later(self, moment: _Moment, elapsed: float) -> _Moment:
        if elapsed == 0 or not self.carried:
            return moment
        seeks_rest, nodes = math.isinf(elapsed), [moment.values[leaf] for leaf in (*self._acting, self.start)]
        if (key := (seeks_rest, *nodes)) not in self.legs:
            directions = sorted(frozenset().union(*(self.graph.variables[node] for node in nodes)))
            self.legs[key] = Leg(moment.values, moment.depth, seeks_rest, directions)
        leg, time = self.legs[key], REST_HORIZON if seeks_rest else elapsed
        if time not in leg.results:
            first = len(self.graph.operations)
            leg.results[time] = [self.graph.unknown((first, name), leg.directions) for name in self.carried]
        reached = {self.leaves[name]: node for name, node in zip(self.carried, leg.results[time], strict=True)}
        return _Moment(moment.values | reached, leg.depth + 1)

    def _formulas_of(self, row: Measurement) -> list[int]:
        observable, source = self._observables[row.observable], self.source
        places, fillers = (*observable.placeholders, *observable.noise_placeholders), row.fillers + row.noise_fillers
        names = {place: parse(filler, source, self._named) for place, filler in zip(places, fillers, strict=True)}
        opened: set[str] = set()

        def named(name: str) -> int:
            if name not in names and name in self._observables and name not in opened:
                opened.add(name)
                names[name] = parse(self._observables[name].formula, source, named)
            return names[name] if name in names else self._named(name)

        output, noise = named(observable.id), parse(observable.noise, source, named)
        return [output, source("multiply", noise, source.number(LOG_BASES[observable.transformation] or 1))]

    def _row(self, row: Measurement) -> list[int]:
        course = self._courses[row.experiment]
        if not (n_begun := bisect_right([start for start, _ in course], row.time)):
            raise ModelError(
                f"{row.observable!r} is measured at time {row.time:g}, before {row.experiment!r} starts. Correct it."
            )
        if (key := (row.observable, row.fillers, row.noise_fillers)) not in self._formulas:
            self._formulas[key] = self._formulas_of(row)
        start, moment = course[n_begun - 1]
        time = self.graph.number(row.time if math.isfinite(row.time) else REST_HORIZON)
        values = self._later(moment, row.time - start).values | {self.source.time: time}
        return self.graph.copied(self.source, self._formulas[key], values)

    def shared_start(self) -> dict[str, int]:
        """What the problem says of the model that holds at the start of every experiment, by id."""
        names = {*self._table}
        for protocol in self.problem.experiments:
            is_rested = protocol.periods[0].start == -math.inf
            names |= {target for period in protocol.periods[: 1 + is_rested] for target, _ in period.changes}
            names |= set(self.carried) if is_rested else set()
        ids = sorted(names & self.leaves.keys())
        formulas = [self.running.value(name) for name in ids]
        starts = [course[0][1].values for course in self._courses.values()]
        found = [
            self.graph.copied(self.source, formulas, each | {self.source.time: each[self.start]}) for each in starts
        ]
        return {name: nodes[0] for name, *nodes in zip(ids, *found, strict=True) if len(set(nodes)) == 1}
