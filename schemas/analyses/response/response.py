"""`kind: response`: which features, at which times, predict a phenotype."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analyses.viability import VIABILITY_ROLES, VIABILITY_SOURCES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import CELL_LINE, CONDITION, FEATURE
from phosflow.schemas.table import Table, flag, integer, number, text

MethodName = Literal["pls_vip", "lasso", "elastic_net", "ridge", "ols", "single"]
METHOD = text("method", "`pls_vip`, `lasso`, `elastic_net`, `ridge`, `ols` or `single`.")
TIME = number("time_min", "The time of the feature's value. NULL if each condition has only one time.", optional=True)
SETTINGS = (
    integer("components", "The number of PLS components.", optional=True),
    integer("n_kept", "The number of predictors left by PLS-VIP's elimination.", optional=True),
    number("penalty", "The penalty's weight, lambda.", optional=True),
    number("l1_ratio", "The share of the penalty on absolute values, alpha.", optional=True),
    integer("n_predictors", "The number of coefficients that are not 0, when fitted on all conditions."),
)

RESPONSE_FITS = Table(
    "response_fits",
    "One row for each method.",
    (
        METHOD,
        text("phenotype", "What is predicted."),
        text("scale", "The scale of the viability: `fraction` or `log2`.", optional=True),
        integer("n_conditions", "The number of combinations of cell line and condition."),
        number("r2", "The share of variance explained in the conditions that it was fitted on."),
        number(
            "q2",
            "The share of the variance that is predicted in left-out conditions. Scaling, selection and tuning "
            "never saw them.",
        ),
        number("p", "For PLS-VIP: how often a shuffled phenotype reaches this Q2.", optional=True),
        flag("is_predictive", "For PLS-VIP: whether Q2 is above 0 and p is at most `alpha`.", optional=True),
        number(
            "q2_unnested",
            "For PLS-VIP: Q2 if the predictors are selected on all conditions first. It is high even for noise, "
            "so do not quote it.",
            optional=True,
        ),
        *SETTINGS,
    ),
    key=("method",),
)

RESPONSE_PREDICTORS = Table(
    "response_predictors",
    "The predictors that each method keeps, when fitted on all conditions.",
    (
        METHOD,
        FEATURE,
        TIME,
        number("coefficient", "The regression coefficient, on z-scores."),
        number(
            "vip",
            "For PLS-VIP: the variable importance in projection, among the predictors that are kept.",
            optional=True,
        ),
        flag(
            "is_shared",
            "Whether `pls_vip`, `lasso` and `elastic_net` all keep the predictor. NULL if only one of them was run.",
            optional=True,
        ),
    ),
    key=("method", "feature", "time_min"),
)

CANDIDATE = (
    integer("candidate", "Features that the data cannot tell apart share a number. The best is 1.", optional=True),
    number(
        "r",
        "The feature's own correlation with the phenotype, at its best time or averaged over all times.",
        optional=True,
    ),
    number(
        "adj_p",
        "The p-value of what the candidate adds to the others, multiplied by the number of features (Bonferroni).",
        optional=True,
    ),
    number("stability", "The share of resamples in which PLS-VIP keeps some feature of the candidate.", optional=True),
    flag("is_consistent", "Whether its correlations, alone and beside other candidates, agree with the model's sign."),
)

RESPONSE_CANDIDATES = Table(
    "response_candidates",
    "PLS-VIP's predictors, and the features that could stand in for them. It is empty unless the model beats chance.",
    (
        FEATURE,
        TIME,
        *CANDIDATE,
        integer(
            "direction",
            "1 if the feature goes with more of the phenotype, and -1 if with less. NULL if that is in doubt.",
            optional=True,
        ),
    ),
    key=("feature",),
)

RESPONSE_PREDICTIONS = Table(
    "response_predictions",
    "The observed and the predicted phenotype of each condition.",
    (
        METHOD,
        CELL_LINE,
        CONDITION,
        integer("fold", "The fold in which the condition was left out, from 1."),
        number("observed", "The observed phenotype."),
        number("fitted", "The value from the model that was fitted on all conditions."),
        number("predicted", "The value from a model that was selected, tuned and fitted without this fold."),
    ),
    key=("method", "cell_line", "condition"),
)

RESPONSE_TUNING = Table(
    "response_tuning",
    "The settings that each method chose among.",
    (
        METHOD,
        *SETTINGS,
        number(
            "tuning_q2",
            "The cross-validated Q2 of this setting. The best of these is optimistic, so quote `response_fits.q2`.",
        ),
        flag("is_chosen", "Whether the final model has this setting."),
    ),
    key=("method", "components", "n_kept", "penalty"),
)

SINGLE_PREDICTORS = Table(
    "single_predictors",
    "Each feature and time by itself against the phenotype, in the conditions where both were observed.",
    (
        FEATURE,
        TIME,
        integer("n_conditions", "The number of conditions in which both were observed."),
        number("r", "Pearson's correlation."),
        number("p", "The two-sided p-value of the correlation."),
        number("adj_p", "The p-value adjusted for the false discovery rate (Benjamini-Hochberg)."),
        number(
            "q2",
            "The leave-one-out Q2 of a straight line. The best of many is optimistic, so quote that of `single` "
            "in `response_fits`.",
        ),
        integer("rank", "The rank by absolute correlation. 1 is the strongest."),
    ),
    key=("feature", "time_min"),
)


class PhenotypeAnalysis(PanelAnalysis):
    phenotype: Name = "viability"
    """What is to be predicted: `viability`, a numeric column of the sample sheet, or a feature, which is then read at
    its last time and is not used as a predictor."""
    viability_scale: Literal["auto", "fraction", "log2"] = "auto"
    """The scale on which viability is modelled. `auto` keeps a log2 file as it is, and turns any other into
    fractions."""
    hours: float | None = Field(None, gt=0)
    """Which duration of treatment to use, if the viability has several."""

    def uses(self) -> list[Use]:
        return [self.use_of_dataset(optional=VIABILITY_ROLES if self.phenotype == "viability" else ())]


class Response(PhenotypeAnalysis):
    tables = (
        RESPONSE_FITS,
        RESPONSE_PREDICTORS,
        RESPONSE_CANDIDATES,
        RESPONSE_PREDICTIONS,
        RESPONSE_TUNING,
        SINGLE_PREDICTORS,
        EDGE_CONFIDENCES,
    )

    methods: tuple[MethodName, ...] = Field(("pls_vip", "lasso", "elastic_net", "ridge", "ols", "single"), min_length=1)
    """The regression methods to fit and compare."""
    folds: int = Field(10, ge=3)
    """The number of outer folds of the cross-validation. As many folds as conditions is leave-one-out."""
    permutations: int = Field(99, ge=19, le=9999)
    """How often the phenotype is shuffled to test PLS-VIP against chance."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The p-value up to which PLS-VIP counts as predictive."""
    components: tuple[Annotated[int, Field(ge=1, le=20)], ...] = Field((1, 2, 3, 4, 5), min_length=1)
    """The numbers of PLS components to choose among."""
    n_kept: int | None = Field(None, ge=1)
    """Stop PLS-VIP's elimination at this many predictors. By default the number is chosen by cross-validation."""
    penalties: tuple[Annotated[float, Field(gt=0)], ...] = Field((), max_length=1000)
    """The values of lambda to choose among. By default there are 25, from 1 / l1_ratio down to 0.01."""
    max_predictors: int = Field(500, ge=1, le=20_000)
    """With more columns than this, each fit starts from those that correlate most with the phenotype in its own
    training rows."""

    def uses(self) -> list[Use]:
        either = VIABILITY_SOURCES if self.phenotype == "viability" else ()
        return [
            replace(use, either=either, optional=(*use.optional, "treatments", "control")) for use in super().uses()
        ]

    @field_validator("methods", "components", "penalties", mode="before")
    @classmethod
    def _accept_one(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @model_validator(mode="after")
    def _check_reachable(self) -> Self:
        if self.alpha * (self.permutations + 1) < 1:
            raise ValueError(f"{self.permutations} permutations cannot give a p as low as alpha. Raise `permutations`.")
        return self
