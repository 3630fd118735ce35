"""`kind: gmm`: the evidence that each feature is perturbed in each condition, for logic networks."""

from typing import Literal

from pydantic import Field

from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES, CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.analysis import Name
from phosflow.schemas.inputs import FEATURE
from phosflow.schemas.table import Table, flag, integer, number, text

METHOD = text("method", "How the score was computed: `mixture`, `p_value` or `few_condition`.")

GMM_FITS = Table(
    "gmm_fits",
    "One row for each feature. Without a mixture, the columns that describe one are NULL.",
    (
        FEATURE,
        METHOD,
        integer("n_conditions", "The number of conditions in which the feature has a fold change or a bound."),
        integer("n_components", "The number of components of the best mixture.", optional=True),
        flag("has_equal_variances", "Whether the components share one variance.", optional=True),
        number(
            "bic",
            "The Bayesian information criterion, 2 L - m ln n, on log10 fold changes. Larger is better.",
            optional=True,
        ),
        number("overlap", "The area that two components' densities share.", optional=True),
        flag("is_boolean", "Whether the feature has two clear states. Without mixtures, whether it has a score."),
    ),
    key=("feature",),
)

GMM_COMPONENTS = Table(
    "gmm_components",
    "The components of each mixture.",
    (
        FEATURE,
        integer("component", "The component's number, from 1, in order of rising mean."),
        number("mean_log2_fc", "The component's mean."),
        number("sd_log2_fc", "The component's standard deviation."),
        number("weight", "The component's share of the conditions."),
    ),
    key=("feature", "component"),
)

GMM_SCORES = Table(
    "gmm_scores",
    "The evidence that a feature is perturbed in a condition, for features with two clear states and for those "
    "that appear or disappear.",
    (
        FEATURE,
        *CONTRAST_COLUMNS,
        number("score", "The score S. A negative score is evidence that the feature is perturbed."),
        number("scaled_score", "The score clipped to +-300, and then scaled to between -1 and 1 within the contrast."),
        text("state", "`perturbed`, `control` or `undetermined`."),
        text(
            "status",
            "`ok` or `undetermined`; or `false_positive` or `false_negative` if the p-value contradicts the state.",
        ),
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
    """A `differential` analysis, or a dataset with `contrasts`."""
    method: Literal["auto", "mixture", "p_value", "few_condition"] = "auto"
    """`auto` takes `mixture` from 10 conditions on. With fewer it takes `p_value` if most changes have an `adj_p`, and
    otherwise `few_condition`."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The threshold on the adjusted p-value."""
    max_components: int = Field(9, ge=2, le=9)
    """The largest number of components that is tried."""
    max_overlap: float = Field(0.1, gt=0, le=1)
    """Two components count as two states if their densities share less area than this."""
    min_conditions: int | None = Field(None, ge=4)
    """A feature with fold changes in fewer conditions gets no mixture. By default this is 70% of the conditions, but at
    least 4 and at most 10."""
    min_log2_fc: float = Field(0, ge=0)
    """For `p_value`: a smaller change never counts as perturbed."""
