"""An SBML or Antimony file, as the model's text and tables of its parts."""

import numpy as np

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.model import Model, load_model
from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import MODEL_PARAMETERS, MODEL_REACTIONS, MODEL_SPECIES, ODE_MODELS, REACTION_SPECIES
from phosflow.tasks.core.results import conform
from phosflow.tasks.ingest.readers.decoding import decoded
from phosflow.tasks.ingest.readers.parsed import Parsed, Sheet


def as_input_error(error: ModelError) -> InputError:
    problem, _, remedy = str(error).rpartition(". ")
    return InputError(*((f"{problem}.", remedy) if problem else (remedy, "Correct the model.")))


def _loaded(content: bytes, encoding: str | None) -> Model:
    try:
        return load_model(decoded(content, encoding))
    except ModelError as error:
        raise as_input_error(error) from None


def read_model(content: bytes, encoding: str | None) -> Parsed:
    model = _loaded(content, encoding)
    species, parameters, is_species = [], [], set(model.species)
    for each in model.quantities.values():
        row = {"name": each.name, "role": each.role, "value": each.value}
        if each.id in is_species:
            if each.value is not None and np.isinf(each.value):
                raise InputError(f"The species {each.id!r} starts at an infinite value.", "Correct the model.")
            species.append(row | {"species": each.id, "compartment": each.compartment, "is_amount": each.is_amount})
        else:
            parameters.append(row | {"parameter": each.id})
    parsed = Parsed("ode_model", "sbml", None, [Sheet(MODEL_SPECIES, conform(MODEL_SPECIES, species), check_key=False)])
    results, reactions = parsed.results, model.reactions.values()
    counts = {"n_species": len(species), "n_reactions": len(reactions), "n_events": model.n_events}
    results.add(ODE_MODELS, [{"title": model.name or None, "sbml": model.sbml, **counts}])
    results.add(MODEL_PARAMETERS, parameters)
    results.add(
        MODEL_REACTIONS, [{"reaction": one.id, "name": one.name, "rate_law": one.rate_law} for one in reactions]
    )
    edges = [
        {"reaction": each.id, "species": name, "role": role, "stoichiometry": count}
        for each in reactions
        for role, side in (
            ("reactant", each.reactants),
            ("product", each.products),
            ("modifier", dict.fromkeys(each.modifiers, np.nan)),
        )
        for name, count in side.items()
    ]
    results.add(REACTION_SPECIES, edges)
    results.note_each("reactions with no rate law, which do not run", (one.id for one in reactions if not one.rate_law))
    return parsed
