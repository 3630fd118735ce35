"""What differs from run to run: doses, knock-outs, drugs and noise.

Each change is written into the SBML once, as a new constant parameter. A solver only ever sees that model and a
row of values for those parameters, so both solvers mean the same by it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import libsbml
import numpy as np
from numpy.typing import ArrayLike

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.model import Model, is_amount


@dataclass(frozen=True)
class Binding:
    """target + drug <-> inert complex, with the free drug held at `dose` from time 0."""

    target: str
    k_on: float
    k_off: float
    dose: ArrayLike


@dataclass(frozen=True)
class Runs:
    """Changes by id. Each is one number for all runs, or an array with one for each run."""

    set: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Initial values and parameters. What the model computes from them follows."""
    factors: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Multiply an initial value or parameter (after `set`), a rule, or a reaction's rate."""
    clamped: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Where true, the species stays at 0 while every reaction runs on."""
    blocked: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Where true, the species stays at 0, and every reaction that makes or uses it is off."""
    bindings: Sequence[Binding] = ()


@dataclass(frozen=True)
class Controlled:
    """A model with a parameter for each change, and the parameters' values."""

    sbml: str
    controls: tuple[str, ...]
    columns: tuple[np.ndarray, ...]
    n_runs: int

    def values(self, rows: slice) -> Floats:
        """(runs, controls)"""
        values = np.empty((len(range(self.n_runs)[rows]), len(self.columns)))
        for index, column in enumerate(self.columns):
            values[:, index] = column[rows] if column.size > 1 else column.item()
        return values


def formula_of(content: Any) -> Any:
    """A formula from an id, a number, a formula, or a tuple of an operator and its operands. No text is parsed."""
    if isinstance(content, tuple):
        term = libsbml.ASTNode(content[0])
        for operand in content[1:]:
            term.addChild(formula_of(operand))
    elif isinstance(content, str):
        term = libsbml.ASTNode(libsbml.AST_NAME)
        term.setName(content)
    elif isinstance(content, float):
        term = libsbml.ASTNode(libsbml.AST_REAL)
        term.setValue(content)
    else:
        term = content.deepCopy()
    return term


def _product(*factors: Any) -> Any:
    return formula_of((libsbml.AST_TIMES, *factors))


class _Editor:
    def __init__(self, model: Model) -> None:
        self.described = model
        self.document = libsbml.readSBMLFromString(model.sbml)
        self.model = self.document.getModel()
        self.prefix, self.n_ids = "control_", 0
        while self.prefix in model.sbml:
            self.prefix += "x"
        self.controls: dict[str, np.ndarray] = {}

    def new_id(self) -> str:
        self.n_ids += 1
        return f"{self.prefix}{self.n_ids}"

    def parameter(self) -> str:
        parameter = self.model.createParameter()
        parameter.setId(key := self.new_id())
        parameter.setConstant(True)
        parameter.setValue(1.0)
        return key

    def control(self, target: str, values: ArrayLike) -> str:
        column = np.asarray(values)
        if column.ndim > 1 or column.dtype.kind not in "biuf" or not column.size or not np.isfinite(column).all():
            raise ModelError(f"The values for {target!r} must be one finite number, or one for each run.")
        self.controls[key := self.parameter()] = column
        return key

    def start_at(self, target: str, formula: Any) -> None:
        self.model.removeInitialAssignment(target)
        assignment = self.model.createInitialAssignment()
        assignment.setSymbol(target)
        assignment.setMath(formula_of(formula))

    def initial(self, target: str) -> Any:
        assignment = self.model.getInitialAssignment(target)
        if assignment is not None and assignment.isSetMath():
            return formula_of(assignment.getMath())
        if (species := self.model.getSpecies(target)) is None:
            if (value := self.described.quantities[target].value) is None:
                raise ModelError(f"{target!r} has no value to multiply. Set it instead.")
            return value
        given_amount = species.isSetInitialAmount()
        value = species.getInitialAmount() if given_amount else species.getInitialConcentration()
        if given_amount == is_amount(self.model, species):
            return value
        return (libsbml.AST_DIVIDE if given_amount else libsbml.AST_TIMES, value, species.getCompartment())

    def restate_species(self) -> None:
        """A stated concentration must hold whatever size its compartment is given. libRoadRunner keeps the amount."""
        for species in self.model.getListOfSpecies():
            size = self.model.getInitialAssignment(species.getCompartment()) or self.model.getRule(
                species.getCompartment()
            )
            if (
                size is not None
                and species.id in self.described.quantities
                and self.described.quantities[species.id].role != "rule"
            ):
                self.start_at(species.id, self.initial(species.id))

    def refuse_rule(self, target: str, verb: str) -> None:
        if self.described.quantities[target].role == "rule":
            raise ModelError(
                f"{target!r} is defined by a rule and cannot be {verb}. Change the values in that rule instead."
            )

    def set(self, target: str, control: str) -> None:
        self.refuse_rule(target, "set")
        self.start_at(target, control)

    def multiply(self, target: str, factor: str) -> None:
        if target in self.described.reactions:
            _multiply_formula(self.model.getReaction(target).getKineticLaw(), factor)
        elif self.described.quantities[target].role == "rule":
            _multiply_formula(self.model.getRule(target), factor)
        else:
            self.start_at(target, _product(factor, self.initial(target)))

    def hold_at_zero(self, target: str, presence: str) -> None:
        """Hold a species at zero against everything except reactions."""
        self.refuse_rule(target, "knocked out")
        self.multiply(target, presence)
        _multiply_formula(self.model.getRule(target), presence)
        for event in self.model.getListOfEvents():
            _multiply_formula(event.getEventAssignment(target), presence)

    def clamp(self, target: str, presence: str) -> None:
        self.hold_at_zero(target, presence)
        if (species := self.model.getSpecies(target)) is not None:
            factor = presence
            if earlier := species.getConversionFactor() or self.model.getConversionFactor():
                self.start_at(factor := self.parameter(), _product(presence, earlier))
            species.setConversionFactor(factor)

    def block(self, target: str, presence: str) -> None:
        self.hold_at_zero(target, presence)
        for reaction in self.described.reactions.values():
            if target in reaction.reactants or target in reaction.products:
                self.multiply(reaction.id, presence)

    def bind(self, binding: Binding) -> None:
        target = self.model.getSpecies(binding.target)
        if target is None or target.getConstant() or target.getBoundaryCondition() or self.model.getRule(target.id):
            raise ModelError(
                f"A drug cannot bind {binding.target!r}, which is not a species that reactions may change."
            )
        bound = target.clone()
        bound.setId(self.new_id())
        bound.unsetMetaId()
        bound.unsetAnnotation()
        bound.unsetInitialConcentration()
        bound.setInitialAmount(0)
        self.model.addSpecies(bound)
        reaction = self.model.createReaction()
        reaction.setId(self.new_id())
        reaction.setReversible(True)
        for reference, species in ((reaction.createReactant(), target), (reaction.createProduct(), bound)):
            reference.setSpecies(species.getId())
            reference.setStoichiometry(1)
            reference.setConstant(True)
        forward = _product(float(binding.k_on), self.control(binding.target, binding.dose), binding.target)
        rate = (libsbml.AST_MINUS, forward, _product(float(binding.k_off), bound.getId()))
        size = 1.0 if is_amount(self.model, target) else target.getCompartment()
        reaction.createKineticLaw().setMath(_product(size, rate))


def _multiply_formula(owner: Any, factor: str) -> None:
    if owner is not None and owner.isSetMath():
        owner.setMath(_product(factor, owner.getMath()))


def controlled(model: Model, *changes: Runs) -> Controlled:
    """Write the changes into the model. A later `set` replaces an earlier one; factors multiply."""
    editor = _Editor(model)
    settings = {target: values for runs in changes for target, values in runs.set.items()}
    model.require(settings)
    for target, values in settings.items():
        editor.set(target, editor.control(target, values))
    for runs in changes:
        model.require(runs.factors, or_reactions=True)
        model.require([*runs.clamped, *runs.blocked, *(binding.target for binding in runs.bindings)])
        for target, values in runs.factors.items():
            editor.multiply(target, editor.control(target, values))
        for binding in runs.bindings:
            editor.bind(binding)
        removals: list[tuple[Mapping[str, ArrayLike], Callable[[str, str], None]]]
        removals = [(runs.clamped, editor.clamp), (runs.blocked, editor.block)]
        for removed, remove in removals:
            for target, values in removed.items():
                remove(target, editor.control(target, np.logical_not(values)))
    if editor.controls:
        editor.restate_species()
    lengths = {column.size for column in editor.controls.values()} - {1}
    if len(lengths) > 1:
        raise ModelError(f"The changes disagree on the number of runs: {sorted(lengths)}.")
    sbml = libsbml.writeSBMLToString(editor.document)
    return Controlled(sbml, tuple(editor.controls), tuple(editor.controls.values()), max(lengths, default=1))
