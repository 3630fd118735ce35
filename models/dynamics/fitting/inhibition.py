"""Write inhibitors into a model, so that a condition has only to set their doses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import libsbml

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.model import Model
from phosflow.models.dynamics.runs import formula_of


@dataclass(frozen=True)
class Inhibition:
    """Divides each target, a reaction's rate or a parameter, by 1 + (dose / ic50)^hill."""

    targets: tuple[str, ...]
    hill: float
    dose: str
    ic50: str
    """The ids of two new parameters."""


def _substituted(term: Any, name: str, replacement: Any) -> Any:
    if term.getType() == libsbml.AST_NAME and term.getName() == name:
        return formula_of(replacement)
    copy = term.deepCopy()
    copy.replaceArgument(name, formula_of(replacement))
    return copy


def with_inhibitors(model: Model, inhibitors: Mapping[str, Inhibition]) -> str:
    """The SBML. A parameter keeps its own value, which may be estimated, and is divided wherever a rate reads it."""
    document = libsbml.readSBMLFromString(model.sbml)
    edited = document.getModel()
    laws = {each.getId(): each.getKineticLaw() for each in edited.getListOfReactions() if each.isSetKineticLaw()}
    for agent, each in inhibitors.items():
        model.require(each.targets, or_reactions=True)
        for key, value in ((each.dose, 0.0), (each.ic50, 1.0)):
            parameter = edited.createParameter()
            parameter.setId(key)
            parameter.setConstant(True)
            parameter.setValue(value)
        slowing = (
            libsbml.AST_PLUS,
            1.0,
            (libsbml.AST_POWER, (libsbml.AST_DIVIDE, each.dose, each.ic50), float(each.hill)),
        )
        for target in each.targets:
            if target in model.species:
                raise ModelError(f"{agent!r} inhibits {target!r}, which is a species. Name a reaction or a parameter.")
            owners = [laws.get(target)] if target in model.reactions else [*laws.values(), *edited.getListOfRules()]
            for owner in (owner for owner in owners if owner is not None and owner.isSetMath()):
                if target in model.reactions:
                    owner.setMath(formula_of((libsbml.AST_DIVIDE, owner.getMath(), slowing)))
                else:
                    owner.setMath(_substituted(owner.getMath(), target, (libsbml.AST_DIVIDE, target, slowing)))
    return str(libsbml.writeSBMLToString(document))
