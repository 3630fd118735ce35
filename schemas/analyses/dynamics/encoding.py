"""`kind: encoding`: which feature of the outputs tells most about the input."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.dynamics.simulating import (
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Levels,
    OfOutputs,
    expanded,
)
from phosflow.schemas.analysis import Name
from phosflow.schemas.table import Table, integer, number, text

FEATURE = text("feature", "`auc:ID`, `maxrate:ID`, `t_maxrate:ID`, `auc_sum`, `maxrate_either` or `t_min_either`.")

OUTPUT_FEATURES = Table(
    "output_features",
    "The features of the outputs at each level of the input.",
    (number("level", "The input's level."), FEATURE, number("value", "The feature's value, without noise.")),
    key=("level", "feature"),
)

FEATURE_INFORMATION = Table(
    "feature_information",
    "The mutual information between the input and each feature.",
    (
        FEATURE,
        number("noise", "The relative error with which the feature is taken to be measured."),
        number("information", "The mutual information with that noise, in nats, as the mean over the repeats."),
        number("information_sd", "The standard deviation of the information over the repeats."),
        integer("rank", "The feature with rank 1 carries the most information."),
        number(
            "noise_free_information",
            "The mutual information without noise. It reflects the estimator and the levels, and not the model.",
        ),
    ),
    key=("feature",),
)


class Encoding(OfOutputs):
    tables = (OUTPUT_FEATURES, FEATURE_INFORMATION, SIMULATION_JOBS, SIMULATION_FAILURES)

    input: Name
    """The id of the species or parameter to vary."""
    levels: Levels
    """The values of `input`: numbers, and ranges such as `{from: 50, to: 5000, step: 50}`."""
    tolerance: float = Field(1e-8, ge=1e-12, le=1e-3)
    """The relative tolerance of the solver. It is tighter here, because the time of a flat maximum moves with a small
    error."""
    noise: float = Field(0.05, ge=0, le=10)
    """The relative error with which each feature is assumed to be measured."""
    estimator: Literal["ksg1", "ksg2"] = "ksg1"
    """The estimator of mutual information."""
    neighbours: int = Field(5, ge=1, le=100)
    """The number of nearest neighbours that the estimator uses."""
    repeats: int = Field(5, ge=1, le=100)
    """The number of draws of the noise that are averaged."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if len(expanded(self.levels)) <= self.neighbours:
            raise ValueError(f"mutual information needs more levels than `neighbours` ({self.neighbours}). Add some.")
        self.refuse_set_input(self.input)
        return self
