"""The parameters that `logic` and `target_test` share: the data, the background network and the sampler."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from phosflow.schemas.analysis import Analysis, Name, OneOrMore, Use
from phosflow.schemas.table import text

Names = Annotated[OneOrMore, Field(min_length=1)]

POOLED_CONDITION = text("condition", "The conditions that share their targets, joined by `+`.")
SMALL_P = 0.05


class LogicSearch(Analysis):
    gmm: Name
    """The `gmm` analysis that says which sites are perturbed."""
    conditions: Names | None = None
    """The conditions to explain, or single contrasts of a time course. By default, all that have a target."""

    predictions: Name | None = None
    """A `kinase_activity` analysis, whose predicted kinases are added to the prior as predicted records. The default of
    `predicted` is then `data`."""
    predicted: Literal["no", "data", "drugs2data", "all"] = "no"
    """Allow predicted records into perturbed sites (`data`), also on the paths to their enzymes (`drugs2data`), or
    everywhere (`all`)."""
    target_path_length: int = Field(7, ge=1, le=20)
    """The largest number of proteins on a path between two targets."""
    site_path_length: int = Field(4, ge=1, le=20)
    """The same for a path to the enzyme of a perturbed site. The paper's text says 5, but its networks used 4."""
    keep_contested: bool = False
    """Keep a site whose measurements, taken together, speak against its being perturbed. A site that a target acts on
    is always kept."""
    permutations: int = Field(99, ge=0, le=100_000)
    """How often the hits are shuffled to test the fit against chance. 0 skips the test."""
    size_penalty: float = Field(0, ge=0, le=1e6)
    """How much a model's share of the network's edges adds to its score."""

    models: int = Field(5000, ge=100, le=1_000_000)
    """The number of models in each generation of the sampler."""
    generations: int | None = Field(None, ge=1, le=10_000)
    """The largest number of generations. By default it is 500, or 50 with the paper's update."""
    restarts: int = Field(6, ge=1, le=1000)
    """The number of independent runs of the sampler, whose last generations are pooled."""
    cap: float = Field(20, ge=1, le=1e6)
    """For the paper's update: the weight that is added to each node's choices in a generation."""
    selection_tolerance: float = Field(0.15, ge=0)
    """For the paper's update: models within this distance of the best score are kept."""
    is_tolerance_relative: bool = True
    """Whether `selection_tolerance` is a share of the best score, and not an absolute difference."""

    @model_validator(mode="before")
    @classmethod
    def _use_predictions(cls, given: Any) -> Any:
        is_named = isinstance(given, dict) and given.get("predictions") and not given.get("background")
        return {"predicted": "data"} | given if is_named else given

    def uses(self) -> list[Use]:
        return [
            Use("gmm", self.gmm, ("gmm",)),
            Use("design", self.gmm, ("gmm",), optional=("treatments", "control"), behind=True),
            *([Use("predictions", self.predictions, ("kinase_activity",))] if self.predictions else []),
        ]
