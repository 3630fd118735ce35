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
        integer("n_runs", "The number of simulations."),
        integer("n_failed", "The number of simulations that failed to integrate."),
    ),
)

SIMULATION_FAILURES = Table(
    "simulation_failures",
    "Simulations that failed to integrate. They have no rows in the other tables.",
    (
        text("simulation", "The simulation's level, knock-out, draw or treatment."),
        text("cause", "Why the solver failed."),
    ),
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
KnockOutMode = Literal["clamp", "initial_only", "block_reactions"]
Factors = dict[Name, Annotated[float, Field(ge=0)]]


class Range(Settings):
    """Levels in even steps, ends included."""

    first: float = Field(alias="from")
    """The first level."""
    to: float
    """The last level."""
    step: float = Field(gt=0)
    """The distance between two levels."""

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
    """The number of output times, with both ends included."""
    set: dict[Name, float] = Field(default_factory=dict)
    """Initial values and parameters to change, by their ids. Rules and initial assignments that read them follow."""
    factors: Factors = Field(default_factory=dict)
    """Multipliers on initial values, parameters, rules or reaction rates, as for a mutant."""
    solver: Literal["auto", "batched", "roadrunner"] = "auto"
    """`auto` takes the batched solver if there are enough runs to repay compiling it."""
    tolerance: float = Field(1e-6, ge=1e-12, le=1e-3)
    """The relative tolerance of the solver. libRoadRunner gets a hundredth of both tolerances."""
    absolute_tolerance: float | None = Field(None, gt=0)
    """By default it is `tolerance` x 1e-4 x the smallest initial value above 0, which is taken as at least 1e-7 of
    their median. Set it if species of interest stay far below every initial value."""

    def refuse_set_input(self, name: str | None) -> None:
        if name in self.set:
            raise ValueError(f"{name!r} is the input, and is also in `set`. Remove it there.")


class OfModel(Simulating):
    model: Name
    """One of the study's `ode_models`, or a `fit`."""
    duration: float = Field(gt=0)
    """How long to simulate from time 0, in the model's unit of time."""

    def uses(self) -> list[Use]:
        return [Use("model", self.model, MODELS)]


class OfOutputs(OfModel):
    """A maximum rate needs a finer grid."""

    points: int = Field(10_001, ge=2, le=MAX_POINTS)
    """The number of output times, with both ends included."""
    outputs: Names
    """The ids of the model's outputs, such as the active forms of ERK."""


class Grouping(Settings):
    """A named setting of the dominant sets, and the rules that depart from it."""

    species: Names | None = None
    """The species or features to group. By default these are all species that can change, or all features that do."""
    setting: Literal["coarse", "text", "converged"] = "coarse"
    """A named set of rules for the dominant sets, which the next five keys override. For a dataset the default is
    `converged`."""
    power: int | None = Field(None, ge=1, le=2)
    """The power of the Euclidean distance between two profiles."""
    stop_on: Literal["gain", "weights"] | None = None
    """Whether the search stops on a small `gain` in cohesiveness or on a small movement of the `weights`."""
    stop_at: float | None = Field(None, gt=0, lt=1)
    """The gain or movement at which the search stops."""
    threshold: float | None = Field(None, ge=1e-100, lt=1)
    """The smallest weight that makes an item a member of a group."""
    stop_early: bool | None = None
    """Stop at the first group that is no more cohesive than all items together."""
