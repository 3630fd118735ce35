"""`kind: dynamic_clusters`: groups of species, or of measured features, whose time courses have one shape."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.dynamics.simulating import (
    GROUPING_RULES,
    MODELS,
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Grouping,
    Levels,
    Simulating,
    expanded,
)
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.prepared import FOR_NORMALIZING, MEASURED, Normalization
from phosflow.schemas.table import Table, flag, integer, number, text

MAX_COURSES = 2000
ITEM = text("item", "The species or feature.")
COURSE = (
    number("level", "The input's level. NULL, with `condition`, for the consensus.", optional=True),
    text("condition", "The `series` of a measured time course.", optional=True),
)
SECOND_COURSE = (
    number("level_2", "The later level of the two.", optional=True),
    text("condition_2", "The later condition of the two.", optional=True),
)
PAIR = ("level", "condition", "level_2", "condition_2")

CLUSTER_COHESIVENESS = Table(
    "cluster_cohesiveness",
    "Each dominant set, against chance.",
    (
        *COURSE,
        integer("cluster", "The group."),
        integer("size", "Its items."),
        number("cohesiveness", "The mean similarity within it."),
        number("weighted_cohesiveness", "The same, weighted by membership."),
        number("whole_graph", "The mean similarity of all items."),
        number("chance", "The 99.5th percentile of cohesiveness among shuffled similarities.", optional=True),
        flag("is_below_chance", "Cohesiveness grows with size, so a small, tight group may be.", optional=True),
    ),
    key=("level", "condition", "cluster"),
)

CLUSTER_STABILITY = Table(
    "cluster_stability",
    "Each group of measured time courses.",
    (
        integer("cluster", "The group, by falling size."),
        integer("size", "Its features."),
        number("correlation", "Their mean correlation with the group's profile."),
        number("stability", "How much of it is found again in resampled features: a Jaccard index, up to 1."),
    ),
    key=("cluster",),
)

CLUSTER_PROFILES = Table(
    "cluster_profiles",
    "The course of each such group, in z-scores.",
    (
        integer("cluster", "The group."),
        text("condition", "The `series`."),
        number("time", "In minutes."),
        number("mean", "The mean of its features."),
        number("low", "Their 10th percentile."),
        number("high", "Their 90th."),
    ),
    key=("cluster", "condition", "time"),
)

GROUPED_COURSES = Table(
    "grouped_courses",
    "The time courses that were grouped: a dataset's in every condition, or a model's at the highest level.",
    (
        *COURSE,
        ITEM,
        number("time", "In minutes, or in the model's unit."),
        number("value", "The mean of the replicates in log2, or the simulated value."),
    ),
    key=("level", "condition", "item", "time"),
)

GROUPING_MAP = Table(
    "grouping_map",
    "Each grouping on a map of the variation of information (VI, in nats) between groupings.",
    (
        *COURSE,
        integer("n_clusters", "Its groups."),
        integer("n_flat", "Profiles that do not move.", optional=True),
        number("vi_to_previous", "VI to the grouping before it.", optional=True),
        number("vi_to_consensus", "VI to the consensus."),
        number("mds_1", "First coordinate of classical MDS.", optional=True),
        number("mds_2", "Second coordinate.", optional=True),
        number("consensus_mds_1", "First coordinate on the map that also holds the consensus."),
        number("consensus_mds_2", "Second coordinate on that map."),
    ),
    key=("level", "condition"),
)

GROUPING_DISTANCES = Table(
    "grouping_distances",
    "The variation of information between each pair of groupings.",
    (*COURSE, *SECOND_COURSE, number("vi", "In nats.")),
    key=PAIR,
)

CLUSTER_CHANGES = Table(
    "cluster_changes",
    "Each item's group in two groupings: neighbours, and those in `between`. Counting rows gives the flows.",
    (
        *COURSE,
        *SECOND_COURSE,
        ITEM,
        integer("cluster", "Its group in the first."),
        integer("cluster_2", "Its group in the second."),
        flag("has_moved", "Whether it changes group once groups are matched, so that a swap of ranks is no move."),
    ),
    key=(*PAIR, "item"),
)

CLUSTER_REPRESENTATIVES = Table(
    "cluster_representatives",
    "How well each item stands for its consensus group.",
    (
        ITEM,
        integer("cluster", "The consensus group."),
        integer("rank", "1 stands for it best, and is in the reduced panel."),
        number("distance_to_mean", "The RMS distance to the group's mean scaled profile."),
    ),
    key=("item",),
)

REDUCED_PANELS = Table(
    "reduced_panels",
    "How well one item of each consensus group predicts the others, fitted on alternate levels.",
    (
        integer("n_items", "The size of the panel."),
        number("r2", "The pooled R2 of the other scaled profiles, at the levels that were left out."),
        number("random_median_r2", "The median of 200 random panels of that size."),
        number("share_of_random_better", "The share of those that do at least as well."),
    ),
)


class DynamicClusters(Simulating, Grouping):
    tables = (
        CLUSTER_ASSIGNMENTS,
        CLUSTER_STABILITY,
        CLUSTER_PROFILES,
        CLUSTER_COHESIVENESS,
        GROUPED_COURSES,
        GROUPING_MAP,
        GROUPING_DISTANCES,
        CLUSTER_CHANGES,
        CLUSTER_REPRESENTATIVES,
        REDUCED_PANELS,
        GROUPING_RULES,
        SIMULATION_JOBS,
        SIMULATION_FAILURES,
    )

    model: Name | None = None
    dataset: Name | None = None
    normalize: Normalization | None = None
    method: Literal["shapes", "dominant_sets"] = "dominant_sets"
    fdr: float = Field(0.05, gt=0, le=1)
    groups: int | None = Field(None, ge=1, le=50)
    max_groups: int = Field(10, ge=1, le=50)
    duration: float | None = Field(None, gt=0)
    input: Name | None = None
    levels: Levels | None = None
    between: tuple[tuple[float, float], ...] = Field((), max_length=1000)
    shuffles: int = Field(1000, ge=0, le=10_000)
    level_shuffles: int = Field(100, ge=0, le=10_000)
    representatives: Literal["mean_profile", "membership"] = "mean_profile"

    @model_validator(mode="before")
    @classmethod
    def _suit_measurements(cls, given: Any) -> Any:
        """They are grouped by shape, unless a rule of the dominant sets is stated.

        `coarse` was fitted to one simulated model, and stops too soon to part a few clean groups.
        """
        if not (isinstance(given, dict) and given.get("dataset")):
            return given
        rules = {*Grouping.model_fields, "shuffles", "level_shuffles", "representatives"} - {"species"}
        has_rule = any(given.get(name) is not None for name in rules)
        return {"setting": "converged", "method": "dominant_sets" if has_rule else "shapes"} | given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.model is None) == (self.dataset is None):
            raise ValueError("give either a `model` to simulate, or a `dataset` of measured time courses.")
        if self.dataset:
            own = ("duration", "input", "levels", "between", *Simulating.model_fields.keys() - {"kind", "seed"})
            if given := sorted(self.model_dump(exclude_defaults=True).keys() & own):
                raise ValueError(f"{given[0]} applies to a model, not to a dataset. Remove it.")
            return self
        if stated := sorted(self.model_dump(exclude_defaults=True).keys() & {"normalize", "method", "fdr", "groups"}):
            raise ValueError(f"{stated[0]} applies to a dataset, not to a model. Remove it.")
        if not (self.duration and self.input and self.levels):
            raise ValueError("a model needs `duration`, `input` and `levels`.")
        if len(levels := set(expanded(self.levels))) > MAX_COURSES:
            raise ValueError(f"every pair of levels is compared, so there may be {MAX_COURSES:,} at most. Give fewer.")
        if unknown := {level for pair in self.between for level in pair} - levels:
            raise ValueError(f"between: {min(unknown):g} is not among the levels.")
        self.refuse_set_input(self.input)
        return self

    def uses(self) -> list[Use]:
        if self.dataset:
            return [
                Use(
                    "dataset",
                    self.dataset,
                    ("dataset",),
                    MEASURED,
                    ("control", "treatments", *FOR_NORMALIZING * bool(self.normalize)),
                )
            ]
        return [Use("model", str(self.model), MODELS)]
