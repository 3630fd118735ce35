"""What the analyses of ODE models share."""

import math
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from phosflow.schemas.analysis import Analysis, Name, Settings, Use
from phosflow.schemas.table import Column, Table, flag, integer, number, text

MODELS = ("ode_model", "fit")
MAX_LEVELS = 100_000
MAX_POINTS = 1_000_001

SIMULATION_JOBS = Table(
    "simulation_jobs",
    "How an analysis simulated its model.",
    (
        text("solver", "`batched` or `roadrunner`."),
        integer("n_runs", "Simulations."),
        integer("n_failed", "Those that failed to integrate."),
    ),
)

SIMULATION_FAILURES = Table(
    "simulation_failures",
    "Simulations that failed to integrate. They have no rows in the other tables.",
    (text("simulation", "Its level, knock-out, draw or treatment."), text("cause", "What the solver met.")),
    key=("simulation",),
)

GROUPING_RULES = Table(
    "grouping_rules",
    "The rules by which dominant sets were found. The groups depend on them.",
    (
        text("setting", "The named setting that the other columns start from."),
        integer("power", "The power of the Euclidean distance."),
        text("stop_on", "`gain` in cohesiveness, or movement of the `weights`."),
        number("stop_at", "The iteration ends at this gain or movement."),
        number("threshold", "The least weight of a member."),
        flag("stop_early", "Whether the search ends at a group no more cohesive than the whole graph."),
    ),
)


def range_of(column: str) -> tuple[Column, Column]:
    """The columns for a prediction's range."""
    doc = f"`{column}` among the equally good fits, if the model is a fit that has several."
    return number(f"{column}_low", f"The least {doc}", optional=True), number(
        f"{column}_high", f"The greatest {doc}", optional=True
    )


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError(f"{next(name for name in names if names.count(name) > 1)!r} is listed twice.")
    return names


Names = Annotated[tuple[Name, ...], Field(min_length=1, max_length=5000), AfterValidator(_distinct)]
Factors = dict[Name, Annotated[float, Field(ge=0)]]


class Range(Settings):
    """Levels in even steps, ends included."""

    first: float = Field(alias="from")
    to: float
    step: float = Field(gt=0)

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.to < self.first:
            raise ValueError("a range ends below its start. Swap `from` and `to`.")
        if (self.to - self.first) / self.step > MAX_LEVELS:
            raise ValueError(f"the range is past the limit of {MAX_LEVELS:,} levels. Take a larger step.")
        return self

    @property
    def count(self) -> int:
        return 1 + math.floor((self.to - self.first) / self.step + 1e-9)

    def values(self) -> list[float]:
        first, step = Decimal(repr(self.first)), Decimal(repr(self.step))
        return [float(first + index * step) for index in range(self.count)]


def _check_count(levels: tuple[float | Range, ...]) -> tuple[float | Range, ...]:
    if sum(each.count if isinstance(each, Range) else 1 for each in levels) > MAX_LEVELS:
        raise ValueError(f"there are over {MAX_LEVELS:,} levels. Give fewer.")
    return levels


def _form(given: Any) -> str:
    return "range" if isinstance(given, dict | Range) else "number"


Level = Annotated[Annotated[float, Tag("number")] | Annotated[Range, Tag("range")], Discriminator(_form)]
Levels = Annotated[tuple[Level, ...], Field(min_length=1), AfterValidator(_check_count)]


def expanded(levels: tuple[float | Range, ...]) -> list[float]:
    """The distinct levels, from low to high."""
    return sorted({level for each in levels for level in (each.values() if isinstance(each, Range) else [each])})


class Simulating(Analysis):
    """How a model is simulated, if there is one."""

    points: int = Field(1001, ge=2, le=MAX_POINTS)
    set: dict[Name, float] = Field(default_factory=dict)
    factors: Factors = Field(default_factory=dict)
    solver: Literal["auto", "batched", "roadrunner"] = "auto"
    tolerance: float = Field(1e-6, ge=1e-12, le=1e-3)
    absolute_tolerance: float | None = Field(None, gt=0)

    def refuse_set_input(self, name: str | None) -> None:
        if name in self.set:
            raise ValueError(f"{name!r} is the input, and is also in `set`. Remove it there.")


class OfModel(Simulating):
    model: Name
    duration: float = Field(gt=0)

    def uses(self) -> list[Use]:
        return [Use("model", self.model, MODELS)]


class OfOutputs(OfModel):
    """A maximum rate needs a finer grid."""

    points: int = Field(10_001, ge=2, le=MAX_POINTS)
    outputs: Names


class Grouping(Settings):
    """A named setting of the dominant sets, and the rules that depart from it."""

    species: Names | None = None
    setting: Literal["coarse", "text", "converged"] = "coarse"
    power: int | None = Field(None, ge=1, le=2)
    stop_on: Literal["gain", "weights"] | None = None
    stop_at: float | None = Field(None, gt=0, lt=1)
    threshold: float | None = Field(None, ge=1e-100, lt=1)
    stop_early: bool | None = None
