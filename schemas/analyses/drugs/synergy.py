"""`kind: synergy`: whether two drugs together do more than each alone would suggest."""

from phosflow.schemas.analyses.viability import ViabilityAnalysis
from phosflow.schemas.analysis import Use
from phosflow.schemas.inputs import CELL_LINE
from phosflow.schemas.table import Table, integer, number, text

PAIR = (CELL_LINE, text("agent", "One drug."), text("agent_2", "The other."))

SYNERGY_WELLS = Table(
    "synergy_wells",
    "Each pair of doses. Viabilities are fractions, averaged over replicates. An excess above 0 is synergy.",
    (
        *PAIR,
        number("dose_um", "The first drug's dose. From `treatments`: in that file's unit.", optional=True),
        number("dose_2_um", "The second drug's.", optional=True),
        integer("n_replicates", "Values of the combination."),
        number("viability", "With both drugs."),
        number("alone", "With the first drug alone, at this dose."),
        number("alone_2", "With the second alone."),
        number("bliss_excess", "`alone` times `alone_2`, less `viability`."),
        number("hsa_excess", "The lower of `alone` and `alone_2`, less `viability`."),
    ),
    key=("cell_line", "agent", "agent_2", "dose_um", "dose_2_um"),
)

SYNERGY_SCORES = Table(
    "synergy_scores",
    "Each pair of drugs in each cell line. An excess above 0 is synergy, below 0 antagonism.",
    (
        *PAIR,
        integer("n_wells", "Rows of `synergy_wells`."),
        number("bliss_excess", "The mean excess over Bliss independence."),
        number("bliss_synergy_sum", "The sum of the excesses above 0."),
        number("bliss_antagonism_sum", "The size of the sum of those below 0."),
        number("max_bliss_excess", "The highest."),
        number("hsa_excess", "The mean excess over the highest single agent."),
        number("max_hsa_excess", "The highest."),
    ),
    key=("cell_line", "agent", "agent_2"),
)


class Synergy(ViabilityAnalysis):
    is_random = False
    tables = (SYNERGY_SCORES, SYNERGY_WELLS)

    clip: bool = True

    def uses(self) -> list[Use]:
        return [self.use_of_viability("treatments")]
