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
    "What the replicates are: `biological`; `technical` if only injections are replicated, so that p overstates "
    "the evidence; or `none`, in which case there are no tests.",
)

DIFFERENTIAL_SITES = Table(
    "differential_sites",
    "Each feature's change in each comparison.",
    (
        FEATURE,
        *CONTRAST_COLUMNS,
        number(
            "log2_fc",
            "The log2 fold change against the reference. For a variable such as age, it is the change for each "
            "unit. NULL if it cannot be estimated.",
            optional=True,
        ),
        number("standard_error", "The moderated standard error of `log2_fc`.", optional=True),
        number("t", "The moderated t statistic.", optional=True),
        number("p", "The two-sided p-value.", optional=True),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), within the contrast.",
            optional=True,
        ),
        text(
            "presence",
            "`both` if the feature was seen in the condition and in the reference, otherwise `appears` or "
            "`disappears`. NULL if it was seen in neither.",
            optional=True,
        ),
        number(
            "log2_fc_bound",
            "For a feature that appears or disappears: the change is at least this large. It is 0 if there is "
            "too little evidence.",
            optional=True,
        ),
        number(
            "presence_p",
            "The chance that an unchanged feature would be missing from all the samples of one side.",
            optional=True,
        ),
        number("presence_fdr", "The false discovery rate of the appearance or disappearance.", optional=True),
        integer("n_observed", "The number of the condition's samples in which the feature was seen."),
        integer("n_observed_reference", "The number of the reference's samples in which the feature was seen."),
        VARIANCE_SOURCE,
        flag("is_protein_corrected", "Whether the protein's own change was subtracted."),
        number(
            "uncorrected_log2_fc",
            "With `proteins`: the log2 fold change before the protein's was subtracted.",
            optional=True,
        ),
        number("protein_log2_fc", "With `proteins`: the protein's change.", optional=True),
    ),
    key=("feature", "contrast"),
)

DIFFERENTIAL_FEATURES = Table(
    "differential_features",
    "One test for each feature, of whether it changes in any comparison. Use it to count the changed features.",
    (
        FEATURE,
        number("f", "The moderated F statistic. NULL after a correction for the protein.", optional=True),
        number(
            "p",
            "The p-value of the F test. Without one, it combines the comparisons' p-values by Simes' method.",
            optional=True,
        ),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), over all features.",
            optional=True,
        ),
        number(
            "presence_fdr",
            "The false discovery rate at which the feature appears or disappears in some comparison.",
            optional=True,
        ),
        flag("is_changed", "Whether `adj_p` or `presence_fdr` is at most 0.05."),
    ),
    key=("feature",),
)

DIFFERENTIAL_SERIES = Table(
    "differential_series",
    "One test for each feature and series: does the feature change at any time of a condition, or at any dose of "
    "a drug?",
    (
        FEATURE,
        text("series", "The condition or the drug, after its cell line if there are several."),
        number("f", "The moderated F statistic. NULL after a correction for the protein.", optional=True),
        number(
            "p",
            "The p-value of the F test. Without one, it combines the comparisons' p-values by Simes' method.",
            optional=True,
        ),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), within the series.",
            optional=True,
        ),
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
        integer("n_samples", "The number of samples of the condition."),
        integer("n_samples_reference", "The number of samples of the reference."),
        number(
            "relative_noise", "The condition's standard deviation, divided by that of a typical sample.", optional=True
        ),
        number("inflation", "How many times larger the covariates make the contrast's standard error.", optional=True),
    ),
    key=("contrast",),
)

DIFFERENTIAL_FITS = Table(
    "differential_fits",
    "The settings and fitted constants of the linear model, in one row.",
    (
        text("covariates", "The covariates in the model, as a `;` list.", optional=True),
        text("normalization", "The normalisation that was used.", optional=True),
        flag(
            "keeps_global_shift",
            "Whether a shift of all features together is taken as real, and not as unequal loading.",
            optional=True,
        ),
        VARIANCE_SOURCE,
        number("block_correlation", "The correlation within blocks that was used."),
        number(
            "limma_correlation", "limma's estimate of the correlation within blocks, if one was made.", optional=True
        ),
        number("unbiased_correlation", "The unbiased estimate of the correlation within blocks.", optional=True),
        number("prior_variance", "The variance towards which a typical feature's variance is shrunk.", optional=True),
        number(
            "prior_df", "The degrees of freedom of that prior variance. They are infinite if all variances are alike."
        ),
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
    """The dataset to analyse."""
    normalize: Normalization | None = None
    """A normalisation for this analysis alone. By default it is the dataset's."""
    covariates: tuple[Name, ...] | None = None
    """Columns of the sample sheet to adjust for, besides the batch and the individuals. `[]` adjusts for nothing, not
    even for those."""
    covariate_types: dict[Name, Literal["number", "category"]] = Field(default_factory=dict)
    """Whether a column is a `number` or a `category`, as `{age: number}`. By default this is guessed."""
    contrasts: dict[Name, dict[Name, float]] = Field(default_factory=dict)
    """Further comparisons, each as weights on conditions: `{name: {A: 1, B: -1}}`."""
    factors: tuple[Name, Name] | None = None
    """Two columns of the sample sheet, such as `[genotype, drug]`, whose effects and interaction are tested."""
    effects: OneOrMore = ()
    """Columns of the sample sheet, such as `age`, whose effects are tested."""
    variance: Literal["auto", "limma"] = "auto"
    """`auto` lets the variance depend on intensity and differ between groups. `limma` is exactly limma's model."""
    block_correlation: Literal["limma", "unbiased"] | Annotated[float, Field(ge=0, le=0.99)] | None = None
    """The correlation within blocks: `limma` or `unbiased` to estimate it, or a number from 0 to 0.99. By default it
    follows `variance`."""
    correct_for_proteins: bool = True
    """Subtract each protein's own change from that of its sites, if the dataset has `proteins`."""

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
