"""`kind: knockouts`."""

from functools import partial

import polars as pl

from phosflow.models.dynamics.knockouts import knock_out, removable
from phosflow.models.dynamics.simulation import Experiment
from phosflow.schemas.analyses.dynamics.knockouts import KNOCKOUT_EFFECTS, Knockouts
from phosflow.tasks.analyses.dynamics.simulating import reported, with_range
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results


def _predict(parameters: Knockouts, experiment: Experiment) -> Results:
    found = knock_out(
        experiment,
        parameters.outputs,
        parameters.species or removable(experiment.model),
        feature=parameters.feature,
        mode=parameters.mode,
        pairwise=parameters.pairwise,
    )
    results = reported(found.report, lambda run: "without " + " and ".join(found.removed[run - 1]), Results())
    rows = {
        "species": [names[0] for names in found.removed],
        "species_2": pl.Series([names[1] if names[1:] else None for names in found.removed], dtype=pl.String),
        "value": found.values,
        "baseline": found.baseline,
        "percent_change": found.percent_change,
        "is_silenced": found.is_silenced,
        "is_nearly_silenced": found.is_nearly_silenced,
        "is_unresponsive": found.is_unresponsive,
    }
    effects = pl.DataFrame(rows).drop_nans("value").with_columns(rank=pl.col("percent_change").rank("min"))
    results.add(KNOCKOUT_EFFECTS, effects.sort("rank", maintain_order=True))
    return results


def run(parameters: Knockouts, inputs: Inputs) -> Results:
    return with_range(parameters, inputs, partial(_predict, parameters), KNOCKOUT_EFFECTS, "percent_change")
