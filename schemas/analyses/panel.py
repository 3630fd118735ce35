"""The parameters of every analysis that takes a dataset's measurements as a complete matrix."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.prepared import FOR_NORMALIZING, MEASURED, Normalization


class PanelAnalysis(Analysis):
    dataset: Name
    normalize: Normalization | None = None
    transform: Literal["auto", "none", "log2", "sqrt"] = "auto"
    loading_controls: tuple[Name, ...] = ()
    baseline_min: float | None = None
    drop_baseline: bool = False
    min_observed: float = Field(0.5, gt=0, le=1)
    missing: Literal["mean", "zero"] = "mean"

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if self.drop_baseline and self.baseline_min is None:
            raise ValueError("drop_baseline needs baseline_min, the time to drop.")
        return self

    @property
    def transformed_by(self) -> str:
        return "log2" if self.transform == "auto" else self.transform

    def use_of_dataset(self, roles: tuple[str, ...] = (), optional: tuple[str, ...] = ()) -> Use:
        """What the preparation reads of the dataset, with these further roles."""
        optional += ("control",) * (self.baseline_min is not None) + FOR_NORMALIZING * bool(self.normalize)
        return Use("dataset", self.dataset, ("dataset",), (*MEASURED, *roles), optional)
