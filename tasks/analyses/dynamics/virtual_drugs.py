"""`kind: virtual_drugs`."""

from functools import partial
from itertools import product

import numpy as np
import polars as pl

from phosflow.models.dynamics.drugs import Binder, Drug, Inhibitor, screen_drugs
from phosflow.models.dynamics.simulation import Experiment
from phosflow.schemas.analyses.dynamics.virtual_drugs import DRUG_EFFECTS, VirtualDrug, VirtualDrugs
from phosflow.tasks.analyses.dynamics.simulating import reported, with_range
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results


def _drug(stated: VirtualDrug) -> Drug:
    if stated.binds and stated.k_on:
        return Binder(stated.binds, stated.kd, stated.k_on)
    return Inhibitor(stated.inhibits or (), stated.ic50, stated.hill)


def _predict(parameters: VirtualDrugs, experiment: Experiment) -> Results:
    stated = dict(sorted(parameters.drugs.items()))
    screen = screen_drugs(
        experiment,
        parameters.outputs,
        {name: _drug(each) for name, each in stated.items()},
        {name: each.dose_levels() for name, each in stated.items()},
        pairs=parameters.pairs,
        mutants=dict(sorted(parameters.mutants.items())),
        feature=parameters.feature,
    )
    runs = list(product(screen.mutants, screen.treatments))

    def describe(run: int) -> str:
        return ", ".join([runs[run][0], *(f"{name} at {dose!r}" for name, dose in runs[run][1])])

    results = reported(screen.report, describe, Results())
    silent = (name for name, each in zip(screen.mutants, screen.inhibition[:, 0], strict=True) if np.isnan(each))
    results.note_each("mutants with no untreated signal, and so no inhibition", silent)
    columns = ("mutant", "drug", "dose", "drug_2", "dose_2")
    labels = [dict(zip(columns, sum(treatment, (mutant,)), strict=False)) for mutant, treatment in runs]
    rows = pl.DataFrame(labels, infer_schema_length=None).with_columns(
        value=screen.values.ravel(),
        inhibition=screen.inhibition.ravel(),
        bliss_excess=screen.bliss_excess.ravel(),
        resistance=(screen.inhibition[0] - screen.inhibition).ravel(),
    )
    results.add(DRUG_EFFECTS, rows.drop_nans("value"))
    return results


def run(parameters: VirtualDrugs, inputs: Inputs) -> Results:
    return with_range(parameters, inputs, partial(_predict, parameters), DRUG_EFFECTS, "inhibition")
