"""`kind: explore`: a first look at a dataset's structure and at its samples."""

from pydantic import Field

from phosflow.schemas.analyses.response.response import SINGLE_PREDICTORS, TIME, PhenotypeAnalysis
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.inputs import CONDITION, FEATURE, SAMPLE
from phosflow.schemas.table import Table, flag, integer, number, text

ITEM_TYPE = text("item_type", "`feature` or `condition`.")
COMPONENT = integer("component", "The principal component, from 1.")

LINKAGES = Table(
    "linkages",
    "The merges of average-linkage clustering. Each side is an item, or the cluster made at an earlier step.",
    (
        ITEM_TYPE,
        integer("step", "From 1, by rising height."),
        text("left_item", "The item on one side.", optional=True),
        integer("left_step", "Or the step that made that side.", optional=True),
        text("right_item", "The item on the other side.", optional=True),
        integer("right_step", "Or the step that made that side.", optional=True),
        number("height", "The mean Euclidean distance between the two sides' items."),
        integer("n_items", "The items of both sides."),
    ),
    key=("item_type", "step"),
)

LEAF_ORDERS = Table(
    "leaf_orders",
    "The order of each tree's leaves, for a heat map.",
    (ITEM_TYPE, text("item", "The feature or condition."), integer("position", "From 1.")),
    key=("item_type", "item"),
)

HEAT_MAP_CELLS = Table(
    "heat_map_cells",
    "The means of replicates for the 100 most variable of the clustered features.",
    (
        FEATURE,
        text("label", "The group of replicates, as in `prepared_samples`."),
        text("item", "The leaf of the conditions' tree that the group belongs to."),
        number("z", "The mean, as a z-score within the feature. NULL: not measured.", optional=True),
    ),
    key=("feature", "label"),
)

CORRELATION_HISTOGRAM = Table(
    "correlation_histogram",
    "Pearson's correlation of every pair of columns (a feature at a time), each pair once.",
    (number("r_from", "The bin's lower end."), number("r_to", "Its upper end."), integer("n_pairs", "Pairs in it.")),
    key=("r_from",),
)

COLLINEARITY = Table(
    "collinearity",
    "How far each column repeats the others.",
    (
        FEATURE,
        TIME,
        integer("n_collinear", "Other columns whose absolute correlation with it passes `collinear_r`."),
        text("closest_feature", "The feature of the most correlated column."),
        number("closest_time_min", "That column's time.", optional=True),
        number("closest_r", "That correlation."),
    ),
    key=("feature", "time_min"),
)

FEATURE_CORRELATIONS = Table(
    "feature_correlations",
    "Every pair of columns, once. Stored for up to 500 columns.",
    (
        FEATURE,
        TIME,
        text("feature_2", "The other feature."),
        number("time_2_min", "Its time.", optional=True),
        number("r", "Pearson's correlation."),
    ),
    key=("feature", "time_min", "feature_2", "time_2_min"),
)

SAMPLE_QUALITY = Table(
    "sample_quality",
    "One row for each sample. Replicates share cell line, condition and time.",
    (
        SAMPLE,
        CONDITION,
        text("batch", "Its batch.", optional=True),
        integer("n_missing", "Features without a value."),
        number("missing_share", "Their share."),
        number("shift", "The median difference from the features' means: unequal loading.", optional=True),
        number("replicate_r", "Correlation with its closest replicate, on centred features.", optional=True),
        number("replicate_distance", "Root mean square difference from that replicate, less shifts.", optional=True),
        text("closest_other", "The closest sample that is no replicate of it.", optional=True),
        number("other_distance", "The distance to that sample.", optional=True),
        flag("is_outlier", "Unusually far from its replicates. NULL without any.", optional=True),
        flag("is_likely_swap", "An outlier that fits `closest_other` like a replicate.", optional=True),
    ),
    key=("sample",),
)

SAMPLE_COMPONENTS = Table(
    "sample_components",
    "The samples' principal components, on centred features.",
    (
        SAMPLE,
        COMPONENT,
        number("score", "The sample's coordinate."),
        number("variance_share", "The component's share of the variance."),
        number("uncorrected_score", "With batches: the coordinate before their effect was removed.", optional=True),
        number("uncorrected_variance_share", "That component's share.", optional=True),
    ),
    key=("sample", "component"),
)

VARIANCE_SHARES = Table(
    "variance_shares",
    "How much of the features' variance follows each column of the sample sheet, taken by itself.",
    (
        text("factor", "The column."),
        number("share", "After normalisation, with any batch effect still in."),
        number("chance_share", "What a column with as many levels gets on noise."),
        number("corrected_share", "With batches: the share once their effect is removed.", optional=True),
        flag("is_flagged", "Whether it is a batch or differs among replicates, and explains far more than chance."),
    ),
    key=("factor",),
)

SUBTYPE_TESTS = Table(
    "subtype_tests",
    "With 20 conditions or patients or more: whether they fall into subtypes, by consensus clustering.",
    (
        integer("n_groups", "The number of subtypes that was tried."),
        number("pac", "The share of pairs that are sometimes clustered together and sometimes not. Low is stable."),
        number("chance_pac", "The median for one cloud of the same shape."),
        number("p", "The chance that such a cloud does as well with any number of groups."),
        flag("is_chosen", "Whether `cluster_assignments` holds these. If none is chosen, all are in group 1."),
    ),
    key=("n_groups",),
)


class Explore(PhenotypeAnalysis):
    tables = (
        CLUSTER_ASSIGNMENTS,
        LINKAGES,
        LEAF_ORDERS,
        HEAT_MAP_CELLS,
        CORRELATION_HISTOGRAM,
        COLLINEARITY,
        FEATURE_CORRELATIONS,
        SINGLE_PREDICTORS,
        SAMPLE_QUALITY,
        SAMPLE_COMPONENTS,
        VARIANCE_SHARES,
        SUBTYPE_TESTS,
    )

    standardize: bool = True
    feature_clusters: int | None = Field(None, ge=1)
    condition_clusters: int | None = Field(None, ge=1)
    max_leaves: int = Field(5000, ge=2, le=20_000)
    collinear_r: float = Field(0.5, gt=0, lt=1)
