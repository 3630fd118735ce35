"""What is common to the analyses that make fold changes and to those that read them."""

from pydantic import Field

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.inputs import FEATURE_SITES, SITE_ROLES
from phosflow.schemas.table import Table, number, text

CONTRAST_COLUMNS = (
    text("contrast", "The comparison: its condition, with the cell line and time where there are several."),
    text("condition", "The condition that is compared with its reference, or a named contrast's name."),
    number("time_min", "The condition's time, in minutes.", optional=True),
    text("cell_line", "The cell line.", optional=True),
)

ANALYSED_SITES = Table(
    "analysed_sites",
    "The sites that the analysed features stand for, as in `feature_sites`.",
    FEATURE_SITES.columns,
    key=FEATURE_SITES.key,
)


class FromFoldChanges(Analysis):
    """An analysis of a `contrasts` dataset or of a `differential` run."""

    contrasts: Name | None = None
    """A `differential` analysis, or a dataset with `contrasts`."""
    presence_fdr: float = Field(0.2, ge=0, le=1)
    """A feature that appears or disappears is used, with its bound as its change, if its `presence_fdr` is at most
    this. The default is lenient because three replicates can show little more."""

    def uses(self) -> list[Use]:
        accepted = ("dataset", "differential")
        return [Use("contrasts", self.contrasts, accepted, ("contrasts",), SITE_ROLES)] if self.contrasts else []
