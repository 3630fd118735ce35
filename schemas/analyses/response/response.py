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
TIME = number("time_min", "The time of the feature's value. NULL where conditions have one each.", optional=True)
SETTINGS = (
    integer("components", "PLS components.", optional=True),
    integer("n_kept", "The predictors left by PLS-VIP's elimination.", optional=True),
    number("penalty", "The penalty's weight, lambda.", optional=True),
    number("l1_ratio", "The share of the penalty on absolute values, alpha.", optional=True),
    integer("n_predictors", "Coefficients that are not 0, when fitted on all conditions."),
)

RESPONSE_FITS = Table(
    "response_fits",
    "One row for each method.",
    (
        METHOD,
        text("phenotype", "What is predicted."),
        text("scale", "Of viability: `fraction` or `log2`.", optional=True),
        integer("n_conditions", "Combinations of cell line and condition."),
        number("r2", "The share of variance explained in the conditions that it was fitted on."),
        number("q2", "The share predicted in left-out conditions, with all scaling, selection and tuning nested."),
        number("p", "PLS-VIP: how often a permuted phenotype reaches that Q2.", optional=True),
        flag("is_predictive", "PLS-VIP: whether Q2 is above 0, and p at most `alpha`.", optional=True),
        number("q2_unnested", "PLS-VIP: Q2 after selecting on all conditions. High even for noise.", optional=True),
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
        number("coefficient", "On z-scores."),
        number("vip", "PLS-VIP: the variable importance in projection, among those kept.", optional=True),
        flag(
            "is_shared", "Whether all keep it, of `pls_vip`, `lasso` and `elastic_net`. NULL with one.", optional=True
        ),
    ),
    key=("method", "feature", "time_min"),
)

CANDIDATE = (
    integer("candidate", "Features that the data cannot tell apart share a number. The best is 1.", optional=True),
    number("r", "The feature's own correlation with the phenotype, at its best time or over all.", optional=True),
    number("adj_p", "Of what the candidate adds to the others, times the number of features.", optional=True),
    number("stability", "The share of resamples in which PLS-VIP keeps some feature of the candidate.", optional=True),
    flag("is_consistent", "Whether its correlations, alone and beside other candidates, agree with the model's sign."),
)

RESPONSE_CANDIDATES = Table(
    "response_candidates",
    "PLS-VIP's predictors and the features that could stand in for them. Empty unless it beats chance.",
    (
        FEATURE,
        TIME,
        *CANDIDATE,
        integer("direction", "1 goes with more of the phenotype, -1 with less. NULL where in doubt.", optional=True),
    ),
    key=("feature",),
)

RESPONSE_PREDICTIONS = Table(
    "response_predictions",
    "Observed against predicted.",
    (
        METHOD,
        CELL_LINE,
        CONDITION,
        integer("fold", "The fold in which it was left out, from 1."),
        number("observed", "The phenotype."),
        number("fitted", "By the model of all conditions."),
        number("predicted", "By a model that was selected, tuned and fitted without this fold."),
    ),
    key=("method", "cell_line", "condition"),
)

RESPONSE_TUNING = Table(
    "response_tuning",
    "The settings that each method chose among.",
    (
        METHOD,
        *SETTINGS,
        number("tuning_q2", "Cross-validated, for this setting. The maximum flatters: quote `response_fits.q2`."),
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
        integer("n_conditions", "Those conditions."),
        number("r", "Pearson's correlation."),
        number("p", "Its two-sided p-value."),
        number("adj_p", "Benjamini-Hochberg."),
        number("q2", "Leave-one-out Q2 of a line. The best of many flatters: see `single` in `response_fits`."),
        integer("rank", "By falling absolute correlation, from 1."),
    ),
    key=("feature", "time_min"),
)


class PhenotypeAnalysis(PanelAnalysis):
    phenotype: Name = "viability"
    viability_scale: Literal["auto", "fraction", "log2"] = "auto"
    hours: float | None = Field(None, gt=0)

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
    folds: int = Field(10, ge=3)
    permutations: int = Field(99, ge=19, le=9999)
    alpha: float = Field(0.05, gt=0, lt=1)
    components: tuple[Annotated[int, Field(ge=1, le=20)], ...] = Field((1, 2, 3, 4, 5), min_length=1)
    n_kept: int | None = Field(None, ge=1)
    penalties: tuple[Annotated[float, Field(gt=0)], ...] = Field((), max_length=1000)
    max_predictors: int = Field(500, ge=1, le=20_000)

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
            raise ValueError(f"{self.permutations} permutations can give no p as low as alpha. Raise `permutations`.")
        return self
