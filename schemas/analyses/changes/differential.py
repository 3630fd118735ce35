"""`kind: differential`: how each feature changes from the control, and how sure that is."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES, CONTRAST_COLUMNS
from phosflow.schemas.analysis import Analysis, Name, OneOrMore, Use
from phosflow.schemas.inputs import FEATURE, SITE_ROLES
from phosflow.schemas.prepared import MEASURED, Normalization
from phosflow.schemas.table import Table, flag, integer, number, text

NOTABLE_INFLATION = 2

VARIANCE_SOURCE = text(
    "variance_source",
    "`biological`; `technical` where only injections are replicated, so that p overstates the evidence; "
    "`none` where nothing is, and there are no tests.",
)

DIFFERENTIAL_SITES = Table(
    "differential_sites",
    "Each feature's change in each comparison.",
    (
        FEATURE,
        *CONTRAST_COLUMNS,
        number("log2_fc", "For a variable, the change for each unit. NULL: not estimable.", optional=True),
        number("standard_error", "The moderated standard error of `log2_fc`.", optional=True),
        number("t", "The moderated t statistic.", optional=True),
        number("p", "Its two-sided p-value.", optional=True),
        number("adj_p", "Benjamini-Hochberg, within the contrast.", optional=True),
        text("presence", "`both`, `appears` or `disappears`. NULL: seen on neither side.", optional=True),
        number(
            "log2_fc_bound",
            "Where it appears or disappears: the change is at least this large. 0: too little evidence.",
            optional=True,
        ),
        number("presence_p", "The chance that an unchanged feature would be missed so.", optional=True),
        number("presence_fdr", "The share of findings this strong that chance explains.", optional=True),
        integer("n_observed", "Samples of the condition in which the feature was seen."),
        integer("n_observed_reference", "Samples of the reference in which it was seen."),
        VARIANCE_SOURCE,
        flag("is_protein_corrected", "Whether the protein's own change was subtracted."),
        number("uncorrected_log2_fc", "With `proteins`: the change before that.", optional=True),
        number("protein_log2_fc", "With `proteins`: the protein's change.", optional=True),
    ),
    key=("feature", "contrast"),
)

DIFFERENTIAL_FEATURES = Table(
    "differential_features",
    "One test for each feature, of whether it changes in any comparison. Count changed features by this.",
    (
        FEATURE,
        number("f", "The moderated F statistic. NULL after a correction for the protein.", optional=True),
        number("p", "Its p-value, or else Simes' combination of the comparisons' p-values.", optional=True),
        number("adj_p", "Benjamini-Hochberg, over the features.", optional=True),
        number("presence_fdr", "The false discovery rate at which it appears or disappears somewhere.", optional=True),
        flag("is_changed", "Whether `adj_p` or `presence_fdr` is at most 0.05."),
    ),
    key=("feature",),
)

DIFFERENTIAL_SERIES = Table(
    "differential_series",
    "The same test within each series: does the feature change at any time of a condition, or any dose of a drug?",
    (
        FEATURE,
        text("series", "The condition or the drug, after its cell line if there are several."),
        number("f", "The moderated F statistic. NULL after a correction for the protein.", optional=True),
        number("p", "Its p-value, or else Simes' combination of the comparisons' p-values.", optional=True),
        number("adj_p", "Benjamini-Hochberg, within the series.", optional=True),
    ),
    key=("feature", "series"),
)

DIFFERENTIAL_CONTRASTS = Table(
    "differential_contrasts",
    "The comparisons that were made.",
    (
        *CONTRAST_COLUMNS,
        text("reference", "What the condition is compared with."),
        flag("is_named", "Whether it was asked for under `contrasts`, `factors` or `effects`."),
        integer("n_samples", "Samples of the condition."),
        integer("n_samples_reference", "Samples of the reference."),
        number("relative_noise", "The condition's standard deviation, over the typical sample's.", optional=True),
        number("inflation", "How many times larger the covariates make its standard error.", optional=True),
    ),
    key=("contrast",),
)

DIFFERENTIAL_FITS = Table(
    "differential_fits",
    "One row for each run.",
    (
        text("covariates", "The covariates in the model, as a `;` list.", optional=True),
        text("normalization", "The method: the dataset's, unless the analysis names its own.", optional=True),
        flag("keeps_global_shift", "Whether a move of the whole signal is taken as real.", optional=True),
        VARIANCE_SOURCE,
        number("block_correlation", "The correlation within blocks that was used."),
        number("limma_correlation", "limma's estimate of it, where one was made.", optional=True),
        number("unbiased_correlation", "Its unbiased estimate.", optional=True),
        number("prior_variance", "The variance that the typical feature's is shrunk towards.", optional=True),
        number("prior_df", "The prior's degrees of freedom. Infinite: all variances are alike."),
    ),
)


class Differential(Analysis):
    is_random = False
    tables = (
        DIFFERENTIAL_SITES,
        DIFFERENTIAL_FEATURES,
        DIFFERENTIAL_SERIES,
        DIFFERENTIAL_CONTRASTS,
        DIFFERENTIAL_FITS,
        ANALYSED_SITES,
    )

    dataset: Name
    normalize: Normalization | None = None
    covariates: tuple[Name, ...] | None = None
    covariate_types: dict[Name, Literal["number", "category"]] = Field(default_factory=dict)
    contrasts: dict[Name, dict[Name, float]] = Field(default_factory=dict)
    factors: tuple[Name, Name] | None = None
    effects: OneOrMore = ()
    variance: Literal["auto", "limma"] = "auto"
    block_correlation: Literal["limma", "unbiased"] | Annotated[float, Field(ge=0, le=0.99)] | None = None
    correct_for_proteins: bool = True

    @field_validator("block_correlation", mode="before")
    @classmethod
    def _refuse_auto(cls, given: Any) -> Any:
        if given == "auto":
            raise ValueError("`auto` is no longer a choice. Remove the key, and `variance` will choose.")
        return given

    @field_validator("factors")
    @classmethod
    def _check_factors(cls, given: tuple[str, str] | None) -> tuple[str, str] | None:
        if given and given[0] == given[1]:
            raise ValueError("name two different columns of the sample sheet.")
        return given

    def uses(self) -> list[Use]:
        optional = ("control", "treatments", *SITE_ROLES) + ("proteins",) * self.correct_for_proteins
        return [Use("dataset", self.dataset, ("dataset",), MEASURED, optional)]
