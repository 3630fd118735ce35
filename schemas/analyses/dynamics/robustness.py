"""`kind: robustness`: how the groups of species hold up under noise in the rate constants."""

from typing import Annotated

from pydantic import Field

from phosflow.schemas.analyses.dynamics.simulating import (
    GROUPING_RULES,
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Grouping,
    Names,
    OfModel,
)
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.table import Table, integer, number

NOISE = number("noise", "The standard deviation of the factor on each constant.")

NOISE_ROBUSTNESS = Table(
    "noise_robustness",
    "How far the grouping moves at each level of noise, as variation of information (VI) in nats.",
    (
        NOISE,
        integer("n_draws", "The number of draws that could be simulated."),
        number("vi_mean", "The mean VI to the grouping without noise."),
        number("vi_sd", "The standard deviation of the VI.", optional=True),
        number("vi_shuffled", "The mean VI to randomly shuffled groups, which is the most that noise could do."),
    ),
    key=("noise",),
)

NOISE_DRAWS = Table(
    "noise_draws",
    "Each draw of the rate constants.",
    (NOISE, integer("draw", "The draw's number, from 1."), number("vi", "The VI to the grouping without noise.")),
    key=("noise", "draw"),
)


class Robustness(OfModel, Grouping):
    tables = (NOISE_ROBUSTNESS, NOISE_DRAWS, CLUSTER_ASSIGNMENTS, GROUPING_RULES, SIMULATION_JOBS, SIMULATION_FAILURES)

    noise: tuple[Annotated[float, Field(ge=0, le=10)], ...] = Field(
        (0.01, 0.05, 0.1, 0.2, 0.3, 0.4), min_length=1, max_length=100
    )
    """The standard deviations of the random factors on the constants."""
    draws: int = Field(100, ge=1, le=10_000)
    """The number of draws at each level of noise."""
    constants: Names | None = None
    """The parameters to disturb. By default these are all that affect a rate, except those declared as amounts of
    substance."""
