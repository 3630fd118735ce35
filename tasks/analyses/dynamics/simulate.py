"""`kind: simulate`."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from phosflow.models.dynamics.knockouts import removing
from phosflow.models.dynamics.simulation import Experiment, simulate
from phosflow.schemas.analyses.dynamics.simulate import TRAJECTORIES, Simulate
from phosflow.schemas.analyses.dynamics.simulating import expanded
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.dynamics.simulating import reported, with_range
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

MAX_ROWS = 50_000_000


def _predict(parameters: Simulate, experiment: Experiment) -> Results:
    species = list(parameters.species or experiment.model.species or experiment.model.quantities)
    levels = expanded(parameters.levels) if parameters.levels else [np.nan]
    if len(levels) * len(species) * parameters.points > MAX_ROWS:
        raise AnalysisError(
            f"The trajectories would have over {MAX_ROWS:,} rows. Give fewer points, levels or species."
        )
    runs = removing(experiment.model, dict.fromkeys(parameters.knock_out or (), True), parameters.mode)
    simulated = simulate(experiment, species, replace(runs, set={parameters.input: levels} if parameters.input else {}))
    results = reported(simulated.report, lambda run: f"level {levels[run]!r}", Results())
    rows = {
        "species": pl.Series(species).gather(np.tile(np.arange(len(species)).repeat(parameters.points), len(levels))),
        "time": np.tile(experiment.times, len(levels) * len(species)),
        "value": simulated.values.transpose(0, 2, 1).ravel(),
        "level": np.repeat(levels, len(species) * parameters.points),
    }
    results.add(TRAJECTORIES, pl.DataFrame(rows).drop_nans("value"))
    return results


def run(parameters: Simulate, inputs: Inputs) -> Results:
    return with_range(parameters, inputs, partial(_predict, parameters), TRAJECTORIES, "value")
