"""An ODE model as plain data: its SBML text, and what can be set, observed and drawn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

import libsbml

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.builtin import builtin_files
from phosflow.models.dynamics.source import names_in, read_document

Role = Literal["dynamic", "rule", "constant"]


@dataclass(frozen=True)
class Quantity:
    id: str
    name: str
    kind: Literal["species", "parameter", "compartment"]
    role: Role
    """`dynamic`: changed by reactions, a rate rule or an event. `rule`: defined by an assignment rule."""
    value: float | None
    """At the start; None where a formula gives it. A species is an amount if `is_amount`, else a concentration."""
    compartment: str | None = None
    is_amount: bool = False


@dataclass(frozen=True)
class Reaction:
    id: str
    name: str
    reactants: dict[str, float]
    """The stoichiometry of each species; NaN where a formula gives it."""
    products: dict[str, float]
    modifiers: tuple[str, ...]
    """Other species that the rate law names."""
    rate_law: str | None


@dataclass(frozen=True)
class Model:
    sbml: str
    """Level 3 Version 2. A parameter `k` that was local to the reaction `v` is now the global `v_k`."""
    name: str
    quantities: dict[str, Quantity]
    reactions: dict[str, Reaction]
    rate_constants: tuple[str, ...]
    """The constant parameters that reach a rate, except those declared to be amounts of substance."""
    n_events: int

    @property
    def species(self) -> list[str]:
        """The species, and the other quantities that have dynamics of their own."""
        return [each.id for each in self.quantities.values() if each.kind == "species" or each.role == "dynamic"]

    @property
    def dynamic_species(self) -> list[str]:
        return [each.id for each in self.quantities.values() if each.role == "dynamic"]

    def require(self, ids: Iterable[str], *, or_reactions: bool = False) -> None:
        """Refuse the first id that the model lacks, with the nearest ids and names."""
        known: dict[str, Quantity | Reaction] = {**self.quantities, **(self.reactions if or_reactions else {})}
        for unknown in (each for each in ids if each not in known):
            spellings = {text.casefold(): key for key, each in known.items() for text in (each.name, key)}
            near = dict.fromkeys(spellings[text] for text in get_close_matches(unknown.casefold(), spellings))
            what = "species, parameter or " + ("reaction" if or_reactions else "compartment")
            hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else f"It has {', '.join(list(known)[:8])}."
            raise ModelError(f"The model has no {what} {unknown!r}. {hint}")


def builtin_model(name: str) -> Model:
    if name not in (files := builtin_files()):
        raise ModelError(f"There is no built-in model {name!r}. Known: {', '.join(files)}.")
    return load_model(files[name].read_text("utf-8"))


def load_model(text: str) -> Model:
    """Read and check the text of an SBML or Antimony file."""
    document = read_document(text)
    model = document.getModel()
    computed = {each.getSymbol() for each in model.getListOfInitialAssignments() if each.isSetMath()}
    computed |= {rule.getVariable() for rule in model.getListOfRules() if rule.isAssignment() and rule.isSetMath()}
    reactions = {each.getId(): _reaction(model, each, computed) for each in model.getListOfReactions()}
    quantities = {each.id: each for each in _quantities(model, reactions, computed)}
    if not quantities:
        raise ModelError("The model has no species and no parameter. Check that it is the right file.")
    if reactions and not model.getNumRules() and not any(each.rate_law for each in reactions.values()):
        raise ModelError("No reaction has a rate law, so there is nothing to simulate. Give a kinetic model.")
    reaching = _reaching_a_rate(model)
    for each in quantities.values():
        is_needed = each.id in reaching or each.kind == "species" or each.role == "dynamic"
        if is_needed and each.value is None and each.id not in computed:
            raise ModelError(f"The {each.kind} {each.id!r} has no initial value. Give it one in the model.")
    substance = {"substance", "mole", "item", model.getSubstanceUnits()} - {""}
    rate_constants = tuple(
        each.getId()
        for each in model.getListOfParameters()
        if each.getId() in reaching and quantities[each.getId()].role == "constant" and each.getUnits() not in substance
    )
    name = model.getName() or model.getId()
    return Model(libsbml.writeSBMLToString(document), name, quantities, reactions, rate_constants, model.getNumEvents())


def is_amount(model: Any, species: Any) -> bool:
    """Whether a species' id stands for its amount, and not its concentration."""
    compartment = model.getCompartment(species.getCompartment())
    return bool(species.getHasOnlySubstanceUnits() or compartment.getSpatialDimensionsAsDouble() == 0)


def _reaction(model: Any, reaction: Any, computed: set[str]) -> Reaction:
    def side(references: Any) -> dict[str, float]:
        counts: dict[str, float] = {}
        for each in references:
            is_formula = each.getId() in computed or model.getRule(each.getId()) is not None
            if not is_formula and not each.isSetStoichiometry():
                raise ModelError(f"{each.getSpecies()!r} has no stoichiometry in {reaction.getId()!r}. Give it one.")
            count = float("nan") if is_formula else each.getStoichiometry()
            counts[each.getSpecies()] = counts.get(each.getSpecies(), 0) + count
        return counts

    reactants, products = side(reaction.getListOfReactants()), side(reaction.getListOfProducts())
    law = reaction.getKineticLaw().getMath() if reaction.isSetKineticLaw() else None
    named = dict.fromkeys(name for name in names_in(law) if name not in reactants and name not in products)
    modifiers = tuple(name for name in named if model.getSpecies(name) is not None)
    formula = None if law is None else libsbml.formulaToL3String(law)
    return Reaction(reaction.getId(), reaction.getName() or reaction.getId(), reactants, products, modifiers, formula)


def _quantities(model: Any, reactions: dict[str, Reaction], computed: set[str]) -> Iterator[Quantity]:
    roles: dict[str, Role] = {}
    for name in {name for each in reactions.values() for name in (*each.reactants, *each.products)}:
        roles[name] = "constant" if model.getSpecies(name).getBoundaryCondition() else "dynamic"
    for event in model.getListOfEvents():
        roles |= {each.getVariable(): "dynamic" for each in event.getListOfEventAssignments()}
    for rule in model.getListOfRules():
        if rule.isSetMath():
            roles[rule.getVariable()] = "dynamic" if rule.isRate() else "rule"

    def described(element: Any, kind: Any, value: float | None, *place: Any) -> Quantity:
        key = element.getId()
        given = None if key in computed else value
        return Quantity(key, element.getName() or key, kind, roles.get(key, "constant"), given, *place)

    for species in model.getListOfSpecies():
        compartment, as_amount = model.getCompartment(species.getCompartment()), is_amount(model, species)
        if not compartment.isSetSize() and compartment.getId() not in computed:
            compartment.setSize(1)
        size, value = compartment.getSize(), None
        if not as_amount and size == 0 and compartment.getId() not in computed:
            raise ModelError(f"The compartment {compartment.getId()!r} has size 0, and holds a concentration.")
        if species.isSetInitialAmount():
            value = species.getInitialAmount() / (1 if as_amount else size or float("nan"))
        elif species.isSetInitialConcentration():
            value = species.getInitialConcentration() * (size if as_amount else 1)
        if value is not None and compartment.getId() in computed and as_amount != species.isSetInitialAmount():
            computed.add(species.getId())
        yield described(species, "species", value, compartment.getId(), as_amount)
    for each in model.getListOfParameters():
        yield described(each, "parameter", each.getValue() if each.isSetValue() else None)
    for each in model.getListOfCompartments():
        yield described(each, "compartment", each.getSize() if each.isSetSize() else None)


def _reaching_a_rate(model: Any) -> set[str]:
    formulas = [each.getKineticLaw().getMath() for each in model.getListOfReactions() if each.isSetKineticLaw()]
    formulas += [rule.getMath() for rule in model.getListOfRules() if rule.isRate()]
    defined = {rule.getVariable(): rule.getMath() for rule in model.getListOfRules() if rule.isAssignment()}
    defined |= {each.getSymbol(): each.getMath() for each in model.getListOfInitialAssignments()}
    reaching: set[str] = set()
    for formula in formulas:
        new = set(names_in(formula)) - reaching
        reaching |= new
        formulas += [defined[name] for name in new if name in defined and model.getSpecies(name) is None]
    return reaching
