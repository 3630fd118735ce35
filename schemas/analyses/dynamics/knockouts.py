"""`kind: knockouts`: what removing each species, or each pair, does to the outputs."""

from phosflow.schemas.analyses.dynamics.simulating import (
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    KnockOutMode,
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
        text("species_2", "The second species of a pair. NULL for a single knock-out.", optional=True),
        number("value", "The feature after the removal."),
        number("baseline", "The feature with nothing removed."),
        number("percent_change", "100 (value / baseline - 1)."),
        integer("rank", "The knock-out with rank 1 lowers the feature most."),
        flag("is_silenced", "Whether the value is at most 1e-16 of the baseline, and the outputs are gone."),
        flag(
            "is_nearly_silenced",
            "Whether the value is over 1e-16 and at most 1e-4 of the baseline, and the outputs are gone.",
        ),
        flag(
            "is_unresponsive",
            "Whether the value is at most 1e-4 of the baseline although an output remains, for example at its "
            "basal level.",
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
    """The species to remove. By default these are all that can change, and the inputs, such as the ligand."""
    feature: Name = "maxrate_either"
    """What is scored: `auc:ID`, `maxrate:ID`, `t_maxrate:ID`, `auc_sum`, `maxrate_either` or `t_min_either`."""
    mode: KnockOutMode = "clamp"
    """How a species is removed: held at 0 (`clamp`), also with its reactions off (`block_reactions`), or only set to 0
    at the start (`initial_only`)."""
    pairwise: bool = False
    """Also remove each pair of species."""
