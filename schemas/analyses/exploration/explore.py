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
        integer("step", "The merge's number, from 1, in order of rising height."),
        text("left_item", "The item on the left side, if that is a single item.", optional=True),
        integer("left_step", "The step that made the left side, if that is a cluster.", optional=True),
        text("right_item", "The item on the right side, if that is a single item.", optional=True),
        integer("right_step", "The step that made the right side, if that is a cluster.", optional=True),
        number("height", "The mean Euclidean distance between the two sides' items."),
        integer("n_items", "The number of items on both sides together."),
    ),
    key=("item_type", "step"),
)

LEAF_ORDERS = Table(
    "leaf_orders",
    "The order of each tree's leaves, for a heat map.",
    (ITEM_TYPE, text("item", "The feature or condition."), integer("position", "The leaf's position, from 1.")),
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
    "A histogram of Pearson's correlations between all pairs of columns. A column is one feature at one time.",
    (
        number("r_from", "The bin's lower end."),
        number("r_to", "The bin's upper end."),
        integer("n_pairs", "The number of pairs in the bin."),
    ),
    key=("r_from",),
)

COLLINEARITY = Table(
    "collinearity",
    "How far each column, which is one feature at one time, repeats the others.",
    (
        FEATURE,
        TIME,
        integer(
            "n_collinear", "The number of other columns whose absolute correlation with this one exceeds `collinear_r`."
        ),
        text("closest_feature", "The feature of the most correlated column."),
        number("closest_time_min", "The time of the most correlated column.", optional=True),
        number("closest_r", "The correlation with the most correlated column."),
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
        number("time_2_min", "The other feature's time.", optional=True),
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
        text("batch", "The sample's batch.", optional=True),
        integer("subtype", "Its cluster in `cluster_assignments`, if subtypes were found.", optional=True),
        integer("n_missing", "The number of features without a value."),
        number("missing_share", "The share of features without a value."),
        number("shift", "The median difference from the features' means, which shows unequal loading.", optional=True),
        number(
            "replicate_r", "The correlation with the sample's closest replicate, on centred features.", optional=True
        ),
        number(
            "replicate_distance",
            "The root mean square difference from the closest replicate, after removing any shift between them.",
            optional=True,
        ),
        text("closest_other", "The closest sample that is not one of its replicates.", optional=True),
        number("other_distance", "The distance to `closest_other`.", optional=True),
        flag(
            "is_outlier", "Whether the sample is unusually far from its replicates. NULL if it has none.", optional=True
        ),
        flag(
            "is_likely_swap",
            "Whether the sample is an outlier that is as close to `closest_other` as a replicate would be.",
            optional=True,
        ),
    ),
    key=("sample",),
)

SAMPLE_COMPONENTS = Table(
    "sample_components",
    "The samples' principal components, on centred features.",
    (
        SAMPLE,
        COMPONENT,
        number("score", "The sample's coordinate on this component."),
        number("variance_share", "The component's share of the variance."),
        number("uncorrected_score", "With batches: the coordinate before their effect was removed.", optional=True),
        number(
            "uncorrected_variance_share",
            "With batches: the component's share of the variance before their effect was removed.",
            optional=True,
        ),
    ),
    key=("sample", "component"),
)

VARIANCE_SHARES = Table(
    "variance_shares",
    "How much of the features' variance follows each column of the sample sheet, taken by itself.",
    (
        text("factor", "The column of the sample sheet."),
        number("share", "The share of the variance after normalisation, but before any batch effect is removed."),
        number("chance_share", "The share that a column with as many levels would get on pure noise."),
        number("corrected_share", "With batches: the share once their effect is removed.", optional=True),
        flag(
            "is_flagged",
            "Whether the column is a batch or differs among replicates, and also explains far more than chance.",
        ),
    ),
    key=("factor",),
)

SUBTYPE_TESTS = Table(
    "subtype_tests",
    "With 20 conditions or patients or more: whether they fall into subtypes, by consensus clustering.",
    (
        integer("n_groups", "The number of subtypes that was tried."),
        number(
            "pac",
            "The share of pairs that are sometimes clustered together and sometimes not. A low share means "
            "stable groups.",
        ),
        number("chance_pac", "The median `pac` of simulated data that have the same spread but no subtypes."),
        number("p", "The chance that data without subtypes give groups as stable, with any number of groups."),
        flag(
            "is_chosen", "Whether `cluster_assignments` holds these subtypes. If no row is chosen, all are in group 1."
        ),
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
    """Cluster z-scores. `false` clusters the values themselves, as Ciaccio et al. 2015 do."""
    feature_clusters: int | None = Field(None, ge=1)
    """Into how many groups the tree of features is cut. By default it is sqrt(n / 2), from 2 to 20."""
    condition_clusters: int | None = Field(None, ge=1)
    """The same for the conditions. From 20 conditions on, the default is to search for subtypes."""
    max_leaves: int = Field(5000, ge=2, le=20_000)
    """The largest number of items in a tree. A tree of n items takes about 8 n^2 bytes."""
    collinear_r: float = Field(0.5, gt=0, lt=1)
    """The absolute correlation above which two columns count as collinear."""
