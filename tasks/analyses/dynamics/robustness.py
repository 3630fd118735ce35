"""`kind: robustness`."""

import numpy as np
import polars as pl

from phosflow.models.dynamics.robustness import noise_robustness
from phosflow.schemas.analyses.dynamics.robustness import NOISE_DRAWS, NOISE_ROBUSTNESS, Robustness
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.tasks.analyses.dynamics.simulating import experiment_of, grouped_species, reported, setting_of
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results


def run(parameters: Robustness, inputs: Inputs) -> Results:
    results, experiment = Results(), experiment_of(parameters, parameters.duration, inputs)
    species, setting = grouped_species(parameters, experiment.model), setting_of(parameters, results)
    constants = parameters.constants or experiment.model.rate_constants
    noise, draws = sorted(set(parameters.noise)), parameters.draws
    found = noise_robustness(experiment, species, constants, setting, noise=noise, draws=draws, seed=parameters.seed)
    reported(found.report, lambda run: f"noise {noise[run // draws]!r}, draw {run % draws + 1}", results)
    results.note_each("constants that were perturbed", constants)
    labels, membership = found.grouping.labels, found.grouping.membership
    results.add(
        CLUSTER_ASSIGNMENTS, {"item": species, "item_type": "species", "cluster": labels, "membership": membership}
    )
    rows = pl.DataFrame(
        {
            "noise": np.repeat(noise, draws),
            "draw": np.tile(np.arange(draws) + 1, len(noise)),
            "vi": found.variation.ravel(),
            "ceiling": found.ceiling.ravel(),
        }
    ).drop_nans("vi")
    results.add(NOISE_DRAWS, rows.drop("ceiling"))
    for (level,), group in rows.group_by("noise", maintain_order=True):
        summary = {"n_draws": group.height, "vi_mean": group["vi"].mean(), "vi_sd": group["vi"].std()}
        results.add(NOISE_ROBUSTNESS, [{"noise": level, "vi_shuffled": group["ceiling"].mean(), **summary}])
    return results
