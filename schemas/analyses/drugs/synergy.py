"""`kind: synergy`: whether two drugs together do more than each alone would suggest."""

from phosflow.schemas.analyses.viability import ViabilityAnalysis
from phosflow.schemas.analysis import Use
from phosflow.schemas.inputs import CELL_LINE
from phosflow.schemas.table import Table, integer, number, text

PAIR = (CELL_LINE, text("agent", "The first drug."), text("agent_2", "The second drug."))

SYNERGY_WELLS = Table(
    "synergy_wells",
    "Each pair of doses. Viabilities are fractions, averaged over replicates. An excess above 0 is synergy.",
    (
        *PAIR,
        number(
            "dose_um",
            "The first drug's dose, in micromolar. If it comes from `treatments`, it is in that file's unit.",
            optional=True,
        ),
        number("dose_2_um", "The second drug's dose.", optional=True),
        integer("n_replicates", "The number of replicates of the combination."),
        number("viability", "The viability with both drugs."),
        number("alone", "The viability with the first drug alone, at this dose."),
        number("alone_2", "The viability with the second drug alone, at this dose."),
        number("bliss_excess", "The excess over Bliss independence: `alone` times `alone_2`, minus `viability`."),
        number(
            "hsa_excess",
            "The excess over the highest single agent: the lower of `alone` and `alone_2`, minus `viability`.",
        ),
    ),
    key=("cell_line", "agent", "agent_2", "dose_um", "dose_2_um"),
)

SYNERGY_SCORES = Table(
    "synergy_scores",
    "Each pair of drugs in each cell line. An excess above 0 is synergy, below 0 antagonism.",
    (
        *PAIR,
        integer("n_wells", "The number of pairs of doses."),
        number("bliss_excess", "The mean excess over Bliss independence."),
        number("bliss_synergy_sum", "The sum of the positive excesses over Bliss independence."),
        number(
            "bliss_antagonism_sum", "The sum of the negative excesses over Bliss independence, as a positive number."
        ),
        number("max_bliss_excess", "The largest excess over Bliss independence."),
        number("hsa_excess", "The mean excess over the highest single agent."),
        number("max_hsa_excess", "The largest excess over the highest single agent."),
    ),
    key=("cell_line", "agent", "agent_2"),
)


class Synergy(ViabilityAnalysis):
    is_random = False
    tables = (SYNERGY_SCORES, SYNERGY_WELLS)

    clip: bool = True
    """Limit every surviving fraction to between 0 and 1 first, as the Bliss model assumes."""

    def uses(self) -> list[Use]:
        return [self.use_of_viability("treatments")]
