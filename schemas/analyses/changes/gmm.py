"""`kind: gmm`: the evidence that each feature is perturbed in each condition, for logic networks."""

from typing import Literal

from pydantic import Field

from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES, CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.analysis import Name
from phosflow.schemas.inputs import FEATURE
from phosflow.schemas.table import Table, flag, integer, number, text

METHOD = text("method", "How S was computed: `mixture`, `p_value` or `few_condition`.")

GMM_FITS = Table(
    "gmm_fits",
    "One row for each feature. Without a mixture, the columns that describe one are NULL.",
    (
        FEATURE,
        METHOD,
        integer("n_conditions", "Conditions in which the feature has a fold change or a bound."),
        integer("n_components", "Components of the mixture with the best BIC.", optional=True),
        flag("has_equal_variances", "Whether they share one variance.", optional=True),
        number("bic", "2 L - m ln n, on log10 fold changes. Larger is better.", optional=True),
        number("overlap", "The area that two components' densities share.", optional=True),
        flag("is_boolean", "Whether it has two clear states; without mixtures, whether it has a score."),
    ),
    key=("feature",),
)

GMM_COMPONENTS = Table(
    "gmm_components",
    "The components of each mixture.",
    (
        FEATURE,
        integer("component", "From 1, by rising mean."),
        number("mean_log2_fc", "The component's mean."),
        number("sd_log2_fc", "Its standard deviation."),
        number("weight", "Its share of the conditions."),
    ),
    key=("feature", "component"),
)

GMM_SCORES = Table(
    "gmm_scores",
    "The evidence for each Boolean feature in each condition, and for features that appear or disappear.",
    (
        FEATURE,
        *CONTRAST_COLUMNS,
        number("score", "Unscaled S: negative is evidence for the perturbed state."),
        number("scaled_score", "S clipped to +-300, then scaled into -1..1 over the contrast's rows."),
        text("state", "`perturbed`, `control` or `undetermined`."),
        text("status", "`ok`, `undetermined`, or where p disagrees `false_positive` or `false_negative`."),
        METHOD,
        number("log2_fc", "The fold change, or its bound."),
        flag("is_bound", "Whether `log2_fc` is the bound of a feature that appears or disappears."),
        number("adj_p", "The adjusted p-value; for a bound, `presence_p`.", optional=True),
    ),
    key=("feature", "contrast"),
)


class Gmm(FromFoldChanges):
    is_random = False
    tables = (GMM_FITS, GMM_COMPONENTS, GMM_SCORES, ANALYSED_SITES)

    contrasts: Name
    method: Literal["auto", "mixture", "p_value", "few_condition"] = "auto"
    alpha: float = Field(0.05, gt=0, lt=1)
    max_components: int = Field(9, ge=2, le=9)
    max_overlap: float = Field(0.1, gt=0, le=1)
    min_conditions: int | None = Field(None, ge=4)
    min_log2_fc: float = Field(0, ge=0)
