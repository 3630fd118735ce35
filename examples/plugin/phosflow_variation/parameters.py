"""What a study file may say under `kind: variation`, and the table that the analysis writes."""

from pydantic import Field

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Table, integer, number, text

FEATURE_VARIATION = Table(
    "feature_variation",
    "How much each feature varies among the samples of each condition.",
    (
        text("feature", "The feature."),
        text("condition", "The condition."),
        integer("n_observed", "The number of the condition's samples in which the feature was seen."),
        number("cv", "The standard deviation of their intensities, divided by their mean."),
    ),
    key=("feature", "condition"),
)


class Variation(Analysis):
    is_random = False
    tables = (FEATURE_VARIATION,)

    dataset: Name
    min_samples: int = Field(3, ge=2)

    def uses(self) -> list[Use]:
        return [Use("dataset", self.dataset, ("dataset",), MEASURED)]
