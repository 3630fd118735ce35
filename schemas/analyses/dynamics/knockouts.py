"""`kind: knockouts`: what removing each species, or each pair, does to the outputs."""

from typing import Literal

from phosflow.schemas.analyses.dynamics.simulating import (
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Names,
    OfOutputs,
    range_of,
)
from phosflow.schemas.analysis import Name
from phosflow.schemas.table import Table, flag, integer, number, text

KNOCKOUT_EFFECTS = Table(
    "knockout_effects",
    "The effect of each knock-out on a feature of the outputs.",
    (
        text("species", "The species that was removed."),
        text("species_2", "The second of a pair. NULL for a single knock-out.", optional=True),
        number("value", "The feature after the removal."),
        number("baseline", "The feature with nothing removed."),
        number("percent_change", "100 (value / baseline - 1)."),
        integer("rank", "1 lowers the feature most."),
        flag("is_silenced", "Whether the value is at most 1e-16 of the baseline, and the outputs are gone."),
        flag("is_nearly_silenced", "Whether it is above that and at most 1e-4 of the baseline, with the outputs gone."),
        flag(
            "is_unresponsive",
            "Whether the value is that low, but an output stays, as at its basal level.",
            optional=True,
        ),
        *range_of("percent_change"),
    ),
    key=("species", "species_2"),
)


class Knockouts(OfOutputs):
    is_random = False
    tables = (KNOCKOUT_EFFECTS, SIMULATION_JOBS, SIMULATION_FAILURES)

    species: Names | None = None
    feature: Name = "maxrate_either"
    mode: Literal["clamp", "initial_only", "block_reactions"] = "clamp"
    pairwise: bool = False
