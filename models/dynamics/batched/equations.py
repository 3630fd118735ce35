"""An SBML model without events as dy/dt = f(t, y, constants), with formulas for its start and its outputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import libsbml

from phosflow.models.dynamics.batched.expressions import TIME, Graph, NotBatchableError
from phosflow.models.dynamics.batched.mathml import translate
from phosflow.models.dynamics.batched.stimuli import Stimuli, stimuli_of
from phosflow.models.dynamics.model import is_amount


@dataclass(frozen=True)
class Equations:
    """Nodes of `graph`. State i is `graph.variable(i)`."""

    graph: Graph
    controls: list[int]
    rates: list[int]
    outputs: list[int]
    initial: dict[int, int]
    """For each state, and then each constant of the model, its value at time 0 in terms of the controls."""
    scaled: list[int]
    """The initial values that give a run its scale."""
    units: list[int]
    """What one unit of each state's own id is worth in the state: a volume, or 1."""
    stimuli: Stimuli


class Structure:
    """What defines each id. A concentration in a changing compartment is integrated as an amount."""

    def __init__(self, model: Any) -> None:
        rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
        self.model = model
        self.formulas = {rule.getVariable(): rule.getMath() for rule in rules if rule.isAssignment()}
        self.rate_rules = {rule.getVariable(): rule.getMath() for rule in rules if rule.isRate()}
        self.starts = {one.getSymbol(): one.getMath() for one in model.getListOfInitialAssignments() if one.isSetMath()}
        self.species = {each.getId(): each for each in model.getListOfSpecies()}
        self.stated = {each.getId(): each.getValue() for each in model.getListOfParameters()}
        self.stated |= {each.getId(): each.getSize() for each in model.getListOfCompartments()}
        self.changes: dict[str, list[tuple[str, Any, str]]] = {}
        for reaction in model.getListOfReactions():
            self._add_reaction(reaction)
        ruled = {*self.formulas, *self.rate_rules}
        self.diluted = {
            key: each.getCompartment()
            for key, each in self.species.items()
            if key not in ruled and each.getCompartment() in ruled and not is_amount(model, each)
        }
        changing = [key for key in self.species if key in self.changes or key in self.diluted]
        self.states = {key: index for index, key in enumerate(dict.fromkeys([*changing, *self.rate_rules]))}

    def _add_reaction(self, reaction: Any) -> None:
        law, key = reaction.getKineticLaw(), reaction.getId()
        if has_law := law is not None and law.isSetMath():
            self.formulas[key] = law.getMath()
        else:
            self.stated[key] = 0
        for operation, side in (("subtract", reaction.getListOfReactants()), ("add", reaction.getListOfProducts())):
            for reference in side:
                if reference.isSetId():
                    self.stated[reference.getId()] = reference.getStoichiometry()
                if has_law and not self.species[reference.getSpecies()].getBoundaryCondition():
                    self.changes.setdefault(reference.getSpecies(), []).append((operation, reference, key))


class Running:
    """What the ids mean during a run."""

    def __init__(self, graph: Graph, structure: Structure) -> None:
        self.graph, self.structure, self.model = graph, structure, structure.model
        self.constants: dict[str, int] = {}
        self._values: dict[str, int] = {}

    def value(self, name: str) -> int:
        if name not in self._values:
            formula = self.structure.formulas.get(name)
            self._values[name] = self._held(name) if formula is None else translate(formula, self)
        return self._values[name]

    def _held(self, name: str) -> int:
        graph, structure = self.graph, self.structure
        if name not in structure.states:
            return self.constants.setdefault(name, graph.constant(name))
        state = graph.variable(structure.states[name])
        return graph("divide", state, self.value(structure.diluted[name])) if name in structure.diluted else state

    def rate(self, name: str) -> int:
        """The derivative of a state."""
        graph, structure = self.graph, self.structure
        if name in structure.rate_rules:
            return translate(structure.rate_rules[name], self)
        total, species = graph.zero, structure.species[name]
        for operation, reference, reaction in structure.changes.get(name, ()):
            count = self.value(reference.getId()) if reference.isSetId() else graph.number(reference.getStoichiometry())
            total = graph(operation, total, graph("multiply", count, self.value(reaction)))
        if factor := species.getConversionFactor() or self.model.getConversionFactor():
            total = graph("multiply", self.value(factor), total)
        if name in structure.diluted or is_amount(self.model, species):
            return total
        return graph("divide", total, self.value(species.getCompartment()))

    def clocks(self) -> dict[int, int]:
        """Each state that changes at a constant rate, as a formula of time. Its start is the constant `(id,)`."""
        graph = self.graph
        return {
            graph.variable(index): graph("add", graph.constant((name,)), graph("multiply", rate, graph.time))
            for name, index in self.structure.states.items()
            if name not in self.structure.diluted and not graph.variables[rate := self.rate(name)]
        }

    def rate_of(self, node: int) -> int:
        graph, names = self.graph, list(self.structure.states)
        terms = (
            graph("multiply", graph.derivative(node, index), graph.one if index == TIME else self.rate(names[index]))
            for index in sorted(graph.variables[node])
        )
        return graph.fold("add", terms, graph.zero)


class Starting:
    """The value of any node at the `time` when a run starts. `given` replaces what the model states for some ids."""

    def __init__(self, running: Running, given: Mapping[str, int], time: float = 0) -> None:
        self.running, self.graph, self.structure = running, running.graph, running.structure
        self._given = given
        self._known: dict[int, int] = {self.graph.time: self.graph.number(time)}

    def stated(self, name: str) -> int:
        graph, structure = self.graph, self.structure
        if name in self._given:
            return self._given[name]
        if name in structure.starts:
            return self.of(translate(structure.starts[name], self.running))
        if (species := structure.species.get(name)) is None:
            return graph.number(structure.stated.get(name, math.nan))
        given_amount = species.isSetInitialAmount()
        value = graph.number(species.getInitialAmount() if given_amount else species.getInitialConcentration())
        if given_amount == is_amount(structure.model, species):
            return value
        return graph("divide" if given_amount else "multiply", value, self.size(species.getCompartment()))

    def size(self, compartment: str | None) -> int:
        return self.of(self.running.value(compartment)) if compartment else self.graph.one

    def of(self, root: int) -> int:
        graph, known = self.graph, self._known
        for node in graph.below([root], lambda each: each not in known):
            if node in known:
                continue
            if graph.operations[node] == "variable":
                name = list(self.structure.states)[min(graph.variables[node])]
                known[node] = graph("multiply", self.stated(name), self.size(self.structure.diluted.get(name)))
            elif graph.operations[node] == "constant":
                known[node] = self.stated(graph.keys[node])
            else:
                operands = [known[each] for each in graph.operands[node]]
                known[node] = graph(graph.operations[node], *operands) if operands else node
        return known[root]


def equations_of(sbml: str, controls: tuple[str, ...], outputs: tuple[str, ...]) -> Equations:
    document = libsbml.readSBMLFromString(sbml)
    model = document.getModel()
    if model.getNumEvents():
        raise NotBatchableError("events")
    graph, structure = Graph(), Structure(model)
    running = Running(graph, structure)
    given = [graph.constant(index) for index in range(len(controls))]
    starting = Starting(running, dict(zip(controls, given, strict=True)))
    try:
        rates = [running.rate(name) for name in structure.states]
        observed = [running.value(name) for name in outputs]
        own = [
            name for name in dict.fromkeys([*structure.species, *structure.states]) if name not in structure.formulas
        ]
        leaves = [*map(graph.variable, structure.states.values()), *running.constants.values()]
        initial = {leaf: starting.of(leaf) for leaf in leaves}
        scaled = [starting.of(running.value(name)) for name in own]
        units = [starting.size(structure.diluted.get(name)) for name in structure.states]
    except RecursionError:
        raise NotBatchableError("formulas that are nested this deeply") from None
    timed = graph.substituted(rates, running.clocks())
    stimuli = stimuli_of(graph, timed)
    if stimuli.marks:
        rates = timed
        initial |= {graph.constant((name,)): initial[graph.variable(i)] for name, i in structure.states.items()}
    return Equations(graph, given, rates, observed, initial, scaled, units, stimuli)
