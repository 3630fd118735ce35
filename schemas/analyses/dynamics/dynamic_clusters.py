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
    number("level", "The input's level. For the consensus, both this and `condition` are NULL.", optional=True),
    text("condition", "The condition of a measured time course, as `series` in `prepared_samples`.", optional=True),
)
SECOND_COURSE = (
    number("level_2", "The later level of the two.", optional=True),
    text("condition_2", "The later condition of the two.", optional=True),
)
PAIR = ("level", "condition", "level_2", "condition_2")

CLUSTER_COHESIVENESS = Table(
    "cluster_cohesiveness",
    "How tight each dominant set is, compared with chance.",
    (
        *COURSE,
        integer("cluster", "The group."),
        integer("size", "The number of items in the group."),
        number("cohesiveness", "The mean similarity within the group."),
        number("weighted_cohesiveness", "The mean similarity within the group, weighted by membership."),
        number("whole_graph", "The mean similarity of all items."),
        number("chance", "The 99.5th percentile of cohesiveness among shuffled similarities.", optional=True),
        flag(
            "is_below_chance",
            "Whether the cohesiveness is below `chance`. It grows with size, so a small group may be tight and "
            "still be below.",
            optional=True,
        ),
    ),
    key=("level", "condition", "cluster"),
)

CLUSTER_STABILITY = Table(
    "cluster_stability",
    "Each group of measured time courses.",
    (
        integer("cluster", "The group. The largest is 1."),
        integer("size", "The number of features in the group."),
        number("correlation", "The mean correlation of those features with the group's profile."),
        number(
            "stability",
            "How much of the group is found again when the features are resampled, as a Jaccard index of up to 1.",
        ),
    ),
    key=("cluster",),
)

CLUSTER_PROFILES = Table(
    "cluster_profiles",
    "The course of each group of measured time courses, in z-scores.",
    (
        integer("cluster", "The group."),
        text("condition", "The condition, as `series` in `prepared_samples`."),
        number("time", "The time, in minutes."),
        number("mean", "The mean of the group's features."),
        number("low", "The 10th percentile of the group's features."),
        number("high", "The 90th percentile of the group's features."),
    ),
    key=("cluster", "condition", "time"),
)

GROUPED_COURSES = Table(
    "grouped_courses",
    "The time courses that were grouped: a dataset's in every condition, or a model's at the highest level.",
    (
        *COURSE,
        ITEM,
        number("time", "The time, in minutes or in the model's unit."),
        number("value", "The mean of the replicates in log2, or the simulated value."),
    ),
    key=("level", "condition", "item", "time"),
)

GROUPING_MAP = Table(
    "grouping_map",
    "A map on which similar groupings lie close together. Their distance is the variation of information (VI), "
    "in nats.",
    (
        *COURSE,
        integer("n_clusters", "The number of groups."),
        integer("n_flat", "The number of profiles that do not move.", optional=True),
        number("vi_to_previous", "The VI to the previous grouping.", optional=True),
        number("vi_to_consensus", "The VI to the consensus."),
        number("mds_1", "The first coordinate of classical multidimensional scaling.", optional=True),
        number("mds_2", "The second coordinate of classical multidimensional scaling.", optional=True),
        number("consensus_mds_1", "The first coordinate on the map that also holds the consensus."),
        number("consensus_mds_2", "The second coordinate on the map that also holds the consensus."),
    ),
    key=("level", "condition"),
)

GROUPING_DISTANCES = Table(
    "grouping_distances",
    "The variation of information between each pair of groupings.",
    (*COURSE, *SECOND_COURSE, number("vi", "The variation of information, in nats.")),
    key=PAIR,
)

CLUSTER_CHANGES = Table(
    "cluster_changes",
    "Each item's group in two groupings: neighbouring ones, and the pairs in `between`.",
    (
        *COURSE,
        *SECOND_COURSE,
        ITEM,
        integer("cluster", "The item's group in the first grouping."),
        integer("cluster_2", "The item's group in the second grouping."),
        flag(
            "has_moved",
            "Whether the item changes its group. Groups are first matched by their members, so that a group that "
            "is merely renumbered does not count.",
        ),
    ),
    key=(*PAIR, "item"),
)

CLUSTER_REPRESENTATIVES = Table(
    "cluster_representatives",
    "How well each item stands for its consensus group.",
    (
        ITEM,
        integer("cluster", "The consensus group."),
        integer("rank", "The item with rank 1 represents its group best, and is in the reduced panel."),
        number("distance_to_mean", "The root mean square distance to the group's mean scaled profile."),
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
        number("share_of_random_better", "The share of the random panels that do at least as well."),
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
    """One of the study's `ode_models`, or a `fit`, whose species are grouped."""
    dataset: Name | None = None
    """In place of `model`: a dataset whose measured time courses are grouped."""
    normalize: Normalization | None = None
    """For a dataset: a normalisation for this analysis alone."""
    method: Literal["shapes", "dominant_sets"] = "dominant_sets"
    """For a dataset the default is `shapes`, unless you state a rule of the dominant sets, such as `setting` or
    `shuffles`."""
    fdr: float = Field(0.05, gt=0, le=1)
    """For `shapes`: the false discovery rate at which a feature counts as changing. 1 takes all features."""
    groups: int | None = Field(None, ge=1, le=50)
    """For `shapes`: the number of groups. By default it is chosen by their stability."""
    max_groups: int = Field(10, ge=1, le=50)
    """For `shapes`: the largest number of groups that is tried."""
    duration: float | None = Field(None, gt=0)
    """For a model: how long to simulate from time 0, in its unit of time."""
    input: Name | None = None
    """For a model: the id of the species or parameter to vary."""
    levels: Levels | None = None
    """The values of `input`: numbers, and ranges such as `{from: 50, to: 5000, step: 50}`."""
    between: tuple[tuple[float, float], ...] = Field((), max_length=1000)
    """Pairs of levels whose groupings are compared besides the neighbouring ones, as `[[5, 250]]`."""
    shuffles: int = Field(1000, ge=0, le=10_000)
    """How often the similarities are shuffled to find the chance level of the consensus groups."""
    level_shuffles: int = Field(100, ge=0, le=10_000)
    """The same for the groups at each level."""
    representatives: Literal["mean_profile", "membership"] = "mean_profile"
    """Rank a group's members by their distance to its mean profile, or by their weight in it."""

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
