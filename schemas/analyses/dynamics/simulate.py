"""`kind: simulate`: a model's trajectories."""

from typing import Self

from pydantic import model_validator

from phosflow.schemas.analyses.dynamics.simulating import (
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    KnockOutMode,
    Levels,
    Names,
    OfModel,
    range_of,
)
from phosflow.schemas.analysis import Name
from phosflow.schemas.table import Table, number, text

TRAJECTORIES = Table(
    "trajectories",
    "Simulated values over time.",
    (
        text("species", "The model's id."),
        number("time", "The time, in the model's unit."),
        number("value", "An amount or a concentration, as `model_species.is_amount` says."),
        number("level", "The input's level. NULL without `levels`.", optional=True),
        *range_of("value"),
    ),
    key=("species", "time", "level"),
)


class Simulate(OfModel):
    is_random = False
    tables = (TRAJECTORIES, SIMULATION_JOBS, SIMULATION_FAILURES)

    species: Names | None = None
    """The ids to store, which may include reactions. By default, all species."""
    input: Name | None = None
    """The id of a species or parameter to vary."""
    levels: Levels | None = None
    """The values of `input`: numbers, and ranges such as `{from: 50, to: 5000, step: 50}`."""
    knock_out: Names | None = None
    """Species to remove."""
    mode: KnockOutMode = "clamp"
    """How they are removed, as in `knockouts`."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.input is None) != (self.levels is None):
            raise ValueError("input and levels go together. Give both, or neither.")
        self.refuse_set_input(self.input)
        return self
