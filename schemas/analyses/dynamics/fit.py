"""`kind: fit`: a model's parameters, estimated from a PEtab problem or from a dataset."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from phosflow.schemas.analyses.dynamics.simulating import Names
from phosflow.schemas.analysis import Analysis, Name, Settings, Use
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Table, flag, integer, number, text

MAX_STARTS = 100_000
OBSERVABLE = text("observable", "PEtab's id, or the dataset's feature.")
EXPERIMENT = text("experiment", "The condition, or PEtab's experiment. `A after B` is A after equilibration in B.")
SERIES = text("series", "The values of PEtab's `observableParameters`, which may set rows apart.", optional=True)
PARAMETER = text("parameter", "The parameter's id.")

ODE_FITS = Table(
    "ode_fits",
    "One row for the best fit, or for the nominal values with `starts: 0`.",
    (
        number("objective", "What was minimised: minus `log_likelihood`, minus `log_prior`."),
        number("log_likelihood", "The natural logarithm of the likelihood."),
        number("log_prior", "That of the priors' density. 0 without priors."),
        number("chi2", "The sum of the squared residuals."),
        integer("n_measurements", "Measurements."),
        integer("n_parameters", "Estimated parameters, scales and noise included."),
        integer("n_starts", "Starting points."),
        integer("n_converged", "Starts that ended within 0.1 of the best objective."),
        number(
            "explained", "The share of the weighted variance within observables that the model explains.", optional=True
        ),
        number("signal_p", "For the model doing no better than one constant for each observable.", optional=True),
        number("misfit_p", "For the residuals being only noise. NULL if nothing can test that.", optional=True),
        flag("is_adequate", "False if `misfit_p` is under 0.001, or `signal_p` is over 0.01."),
        text("gradients", "`sensitivities`, or `differences` where events or moving switches rule those out."),
    ),
)

FITTED_PARAMETERS = Table(
    "fitted_parameters",
    "The estimated parameters of the best fit, as plain values.",
    (
        PARAMETER,
        number("value", "The estimate."),
        number("low", "The lower end of the 95% interval. NULL if it is open, or without `profile`.", optional=True),
        number("high", "Its upper end, likewise.", optional=True),
        flag("is_identified", "Whether the interval has both ends. NULL without `profile`.", optional=True),
        number("nominal", "The value that the model or the problem gave.", optional=True),
        number("lower_bound", "The least value that was allowed."),
        number("upper_bound", "The greatest."),
        flag("is_at_bound", "Whether the estimate lies on one of them."),
        text("scale", "`lin`, `log` or `log10`: the scale of the search."),
        flag("is_dynamic", "Whether it acts in the model, and not only on a scale, background or noise."),
    ),
    key=("parameter",),
)

FIT_STARTS = Table(
    "fit_starts",
    "Where each start ended.",
    (
        integer("start", "Start 1 is at the nominal values, where there are any."),
        integer("rank", "1 is the best."),
        number("objective", "NULL if it failed.", optional=True),
        flag("is_converged", "Whether it is within 0.1 of the best."),
        integer("n_evaluations", "Evaluations of the objective with its gradient."),
        text("failure", "Why it could not be simulated.", optional=True),
    ),
    key=("start",),
)

START_PARAMETERS = Table(
    "start_parameters",
    "The values at which each start ended, unless it failed.",
    (integer("start", "As in `fit_starts`."), PARAMETER, number("value", "The plain value.")),
    key=("start", "parameter"),
)

FIT_RESIDUALS = Table(
    "fit_residuals",
    "Each measurement beside the best fit.",
    (
        integer("row_number", "Counts the rows, sorted by observable, experiment, time and value."),
        OBSERVABLE,
        EXPERIMENT,
        SERIES,
        text("sample", "The dataset's sample. NULL for PEtab.", optional=True),
        number("time", "In the model's unit. Infinity is the steady state."),
        number("measured", "On the linear scale."),
        number("fitted", "The model's value for it."),
        number("noise", "The standard deviation or Laplace scale, on the scale of `transformation`."),
        text("transformation", "`lin`, `log` or `log10`: where the two are compared."),
        number("residual", "Measured less fitted on that scale, divided by the noise."),
    ),
    key=("row_number",),
)

FITTED_TRAJECTORIES = Table(
    "fitted_trajectories",
    "The best fit's course of each series that was measured at several times.",
    (
        OBSERVABLE,
        EXPERIMENT,
        SERIES,
        number("time", "In the model's unit."),
        number("value", "As `fit_residuals.fitted`."),
    ),
    key=("observable", "experiment", "series", "time"),
)

PARAMETER_PROFILES = Table(
    "parameter_profiles",
    "The best objective with one parameter held at each of a series of values.",
    (
        PARAMETER,
        number("value", "Where it was held."),
        number("rise", "Above the best fit. The interval ends at 1.92."),
    ),
    key=("parameter", "value"),
)

FITTED_MODELS = Table(
    "fitted_models",
    "What an analysis sets when this fit is its `model`: for the best fit, and for others that are as good.",
    (
        integer("variant", "1 is the best fit."),
        number("objective", "The variant's. It is within 1.92 of the best."),
        text("quantity", "The model's id for a parameter or an initial value."),
        number("value", "Its value."),
    ),
    key=("variant", "quantity"),
)

FIT_PROBLEMS = Table(
    "fit_problems",
    "What was fitted. `phosflow export --format petab` writes it out.",
    (
        text("sbml", "The model, before any agent was written into it."),
        text("problem", "The whole problem in phosflow's own form, with the best fit as its nominal values."),
    ),
)

Positive = Annotated[float, Field(gt=0)]


class Agent(Settings):
    """What an agent of the dataset's `treatments` does in the model."""

    sets: Name | None = None
    per_dose: Positive = 1
    inhibits: Names | None = None
    ic50: Positive | None = None
    hill: float = Field(1, gt=0, le=100)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.sets is None) == (self.inhibits is None):
            raise ValueError("an agent either `sets` one quantity, or `inhibits` reactions and parameters. Give one.")
        if (self.sets and (self.ic50 or self.hill != 1)) or (self.inhibits and self.per_dose != 1):
            raise ValueError("`per_dose` goes with `sets`, and `ic50` and `hill` go with `inhibits`.")
        return self


class Fit(Analysis):
    tables = (
        ODE_FITS,
        FITTED_PARAMETERS,
        FIT_STARTS,
        START_PARAMETERS,
        FIT_RESIDUALS,
        FITTED_TRAJECTORIES,
        PARAMETER_PROFILES,
        FITTED_MODELS,
        FIT_PROBLEMS,
    )

    petab: str | None = Field(None, min_length=1)
    starts: int = Field(200, ge=0, le=MAX_STARTS)
    profile: bool | Names = False

    model: Name | None = None
    dataset: Name | None = None
    features: dict[Name, Name] = Field(default_factory=dict, max_length=1000)
    agents: dict[Name, Agent] = Field(default_factory=dict)
    estimate: dict[Name, tuple[Positive, Positive] | None] = Field(default_factory=dict, max_length=1000)
    set: dict[Name, float] = Field(default_factory=dict)
    conditions: Names | None = None
    cell_line: Name | None = None
    background: bool = True
    equilibrate: bool = False
    time_unit: Literal["s", "min", "h"] | None = None

    @field_validator("estimate", mode="before")
    @classmethod
    def _accept_list(cls, given: Any) -> Any:
        if isinstance(given, list) and all(isinstance(each, str) for each in given):
            return dict.fromkeys(given)
        return {name: bounds or None for name, bounds in given.items()} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.profile and not self.starts:
            raise ValueError("a profile starts from the best fit. Give `starts` above 0, or remove `profile`.")
        if self.petab:
            given = self.model_dump(exclude_defaults=True).keys() - {"kind", "seed", "petab", "starts", "profile"}
            if given:
                raise ValueError(f"a PEtab problem says everything itself. Remove `{min(given)}`.")
            return self
        if not (self.model and self.dataset and self.features):
            raise ValueError(
                "give `petab`, or else a `model`, a `dataset` and the `features` that the model describes."
            )
        for name, bounds in self.estimate.items():
            if bounds and bounds[0] >= bounds[1]:
                raise ValueError(f"estimate.{name}: the lower bound must come first, and lie below the upper.")
        for name in sorted(self.estimate.keys() & self.set.keys()):
            raise ValueError(f"{name!r} is in both `estimate` and `set`. Remove one.")
        for name, agent in self.agents.items():
            if agent.sets in (*self.estimate, *self.set):
                raise ValueError(f"{name!r} sets {agent.sets!r}. Remove that from `estimate` and `set`.")
        return self

    @property
    def uses_seed(self) -> bool:
        return self.starts > 0

    def model_files(self) -> list[str]:
        return [self.petab] if self.petab else []

    def uses(self) -> list[Use]:
        if self.petab:
            return [Use("petab", self.petab, ("ode_model",))]
        data = Use("dataset", str(self.dataset), ("dataset",), MEASURED, ("treatments", "control"))
        return [Use("model", str(self.model), ("ode_model",)), data]
