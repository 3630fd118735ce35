"""Write inhibitors into a model, so that a condition has only to set their doses."""

from collections.abc import Mapping
from dataclasses import dataclass

import libsbml

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.model import Model
from phosflow.models.dynamics.runs import formula_of
from phosflow.models.dynamics.source import names_in


@dataclass(frozen=True)
class Inhibition:
    """Divides each target, a reaction's rate or a parameter, by 1 + (dose / ic50)^hill."""

    targets: tuple[str, ...]
    hill: float
    dose: str
    ic50: str
    """The ids of two new parameters."""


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
            if target in model.reactions:
                owners = [laws[target]] if model.reactions[target].rate_law else []
            else:
                owners = [
                    one for one in (*laws.values(), *edited.getListOfRules()) if target in names_in(one.getMath())
                ]
            if not owners:
                raise ModelError(
                    f"{agent!r} inhibits {target!r}, which is part of no rate. Name a reaction, or a parameter "
                    "that a rate uses."
                )
            for owner in owners:
                if target in model.reactions or owner.getMath().isName():
                    formula = formula_of((libsbml.AST_DIVIDE, owner.getMath(), slowing))
                else:
                    formula = formula_of(owner.getMath())
                    formula.replaceArgument(target, formula_of((libsbml.AST_DIVIDE, target, slowing)))
                owner.setMath(formula)
    return str(libsbml.writeSBMLToString(document))
