"""What the analyses of viability share."""

from pydantic import Field

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.plates import PLATE_ROLES

VIABILITY_SOURCES = ("viability", "plates")
VIABILITY_ROLES = ("viability", *PLATE_ROLES, "control")


class ViabilityAnalysis(Analysis):
    dataset: Name
    """The dataset to analyse."""
    hours: float | None = Field(None, gt=0)
    """Which duration of treatment to use, if the plates or the table have several."""

    def use_of_viability(self, *optional: str) -> Use:
        return Use(
            "dataset", self.dataset, ("dataset",), optional=(*VIABILITY_ROLES, *optional), either=VIABILITY_SOURCES
        )
