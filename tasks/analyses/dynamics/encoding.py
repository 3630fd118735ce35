"""`kind: encoding`."""

from functools import partial

import numpy as np
import polars as pl

from phosflow.models.core.parallel import map_blocks
from phosflow.models.dynamics.features import feature_names, simulate_features
from phosflow.models.dynamics.information import measured, mutual_information
from phosflow.models.dynamics.runs import Runs
from phosflow.schemas.analyses.dynamics.encoding import FEATURE_INFORMATION, OUTPUT_FEATURES, Encoding
from phosflow.schemas.analyses.dynamics.simulating import expanded
from phosflow.tasks.analyses.dynamics.simulating import experiment_of, reported
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results


def run(parameters: Encoding, inputs: Inputs) -> Results:
    asked, names = expanded(parameters.levels), feature_names(parameters.outputs)
    experiment = experiment_of(parameters, parameters.duration, inputs)
    simulated = simulate_features(experiment, parameters.outputs, Runs(set={parameters.input: asked}))
    results = reported(simulated.report, lambda run: f"level {asked[run]!r}", Results())
    levels, features = (np.delete(each, list(simulated.report.failures), axis=0) for each in (asked, simulated.values))
    results.add(
        OUTPUT_FEATURES, {"level": levels.repeat(len(names)), "feature": names * len(levels), "value": features.ravel()}
    )
    information = partial(mutual_information, neighbours=parameters.neighbours, estimator=parameters.estimator)
    log_levels = np.log(levels) if levels[0] > 0 else levels

    def informed(index: int) -> dict[str, object]:
        values, random = features[:, index], np.random.default_rng([parameters.seed, index])
        noise_free = information(levels, values, random)
        estimates = [
            information(log_levels, measured(values, parameters.noise, random), random)
            for _ in range(parameters.repeats if parameters.noise and np.ptp(values) else 0)
        ] or [noise_free]
        return {
            "feature": names[index],
            "information": float(np.mean(estimates)),
            "information_sd": float(np.std(estimates)),
            "noise_free_information": noise_free,
        }

    rows = pl.DataFrame(map_blocks(informed, range(len(names)), "Estimating information"))
    rank = pl.col("information").rank("min", descending=True)
    results.add(FEATURE_INFORMATION, rows.with_columns(noise=parameters.noise, rank=rank))
    return results
