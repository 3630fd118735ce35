"""`kind: kinase_activity`: which kinases gained or lost activity, judged by their substrates."""

from pydantic import Field

from phosflow.schemas.analyses.changes.fold_changes import CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import FEATURE
from phosflow.schemas.table import Table, flag, integer, number, text

KINASE = text("kinase", "The enzyme, as the prior names it.")

KINASE_ACTIVITIES = Table(
    "kinase_activities",
    "The kinases with enough measured substrates in each condition.",
    (
        KINASE,
        *CONTRAST_COLUMNS,
        number("score", "The z-score. Positive: more active than in the reference."),
        integer("n_substrates", "Measured substrates. Sites seen only on the same features count once."),
        number("p", "The two-sided normal p-value."),
        number("adj_p", "Benjamini-Hochberg, within the contrast."),
    ),
    key=("kinase", "contrast"),
)

KINASE_SUBSTRATES = Table(
    "kinase_substrates",
    "The sites behind each score.",
    (
        KINASE,
        text("site", "The substrate site, as the prior names it."),
        FEATURE,
        integer("sign", "1, or -1 where the enzyme removes the phosphate."),
        *CONTRAST_COLUMNS,
        number("log2_fc", "The feature's fold change, or its bound."),
        flag("is_bound", "Whether `log2_fc` is the bound of a feature that appears or disappears."),
    ),
    key=("kinase", "contrast", "site", "feature"),
)


class KinaseActivity(FromFoldChanges):
    is_random = False
    tables = (KINASE_ACTIVITIES, KINASE_SUBSTRATES)

    prior: Name
    min_substrates: int = Field(5, ge=1)
    center: bool | None = None
    use_predicted: bool = False

    def uses(self) -> list[Use]:
        return [*super().uses(), Use("prior", self.prior, ("prior",))]
