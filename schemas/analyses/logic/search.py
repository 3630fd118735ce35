"""The parameters that `logic` and `target_test` share: the data, the background network and the sampler."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.table import text

Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given), Field(min_length=1)
]

POOLED_CONDITION = text("condition", "The conditions that share their targets, joined by `+`.")
SMALL_P = 0.05


class LogicSearch(Analysis):
    gmm: Name
    conditions: Names | None = None

    predictions: Name | None = None
    predicted: Literal["no", "data", "drugs2data", "all"] = "no"
    target_path_length: int = Field(7, ge=1, le=20)
    site_path_length: int = Field(4, ge=1, le=20)
    keep_contested: bool = False
    permutations: int = Field(99, ge=0, le=100_000)
    size_penalty: float = Field(0, ge=0, le=1e6)

    models: int = Field(5000, ge=100, le=1_000_000)
    generations: int | None = Field(None, ge=1, le=10_000)
    restarts: int = Field(6, ge=1, le=1000)
    cap: float = Field(20, ge=1, le=1e6)
    selection_tolerance: float = Field(0.15, ge=0)
    is_tolerance_relative: bool = True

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
