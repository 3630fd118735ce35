"""The parameters of every analysis that takes a dataset's measurements as a complete matrix."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.prepared import FOR_NORMALIZING, MEASURED, Normalization


class PanelAnalysis(Analysis):
    dataset: Name
    """The dataset to analyse."""
    normalize: Normalization | None = None
    """A normalisation for this analysis alone. By default it is the dataset's."""
    transform: Literal["auto", "none", "log2", "sqrt"] = "auto"
    """Take the `log2` or the `sqrt` of the intensities, or keep the file's scale with `none`. `auto` is `log2`, except
    that the default network and `lags` use `sqrt`."""
    loading_controls: tuple[Name, ...] = ()
    """Features, such as actin, by whose arithmetic mean each sample is divided. They are then left out."""
    baseline_min: float | None = None
    """Divide by the mean at this time: that of the same condition or else of the control, from the same batch if it has
    one."""
    drop_baseline: bool = False
    """Leave out the observations at `baseline_min`."""
    min_observed: float = Field(0.5, gt=0, le=1)
    """Features that were seen in a smaller share of the observations, or in fewer than 3, are left out, as are constant
    ones."""
    missing: Literal["mean", "zero"] = "mean"
    """Fill gaps with the feature's `mean`; methods that use time interpolate within the series. `zero` is the choice of
    Ciaccio et al. 2015, and makes outliers in strongly induced sites."""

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
