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
        number("objective", "What was minimised: the negative sum of `log_likelihood` and `log_prior`."),
        number("log_likelihood", "The natural logarithm of the likelihood."),
        number("log_prior", "The natural logarithm of the priors' density. It is 0 without priors."),
        number("chi2", "The sum of the squared residuals."),
        integer("n_measurements", "The number of measurements."),
        integer("n_parameters", "The number of estimated parameters, including scales and noise levels."),
        integer("n_starts", "The number of starting points."),
        integer("n_converged", "The number of starts that ended within 0.1 of the best objective."),
        number(
            "explained", "The share of the weighted variance within observables that the model explains.", optional=True
        ),
        number("signal_p", "The p-value against a flat line for each observable. It should be small.", optional=True),
        number(
            "misfit_p",
            "The p-value for the residuals being only noise. It should not be small. NULL if nothing can test that.",
            optional=True,
        ),
        flag("is_adequate", "False if `misfit_p` is under 0.001, or `signal_p` is over 0.01."),
        text(
            "gradients",
            "How gradients were computed: from `sensitivities`, or by `differences` if the model has events or "
            "switches that move.",
        ),
    ),
)

FITTED_PARAMETERS = Table(
    "fitted_parameters",
    "The estimated parameters of the best fit, on the linear scale.",
    (
        PARAMETER,
        number("value", "The estimate."),
        number(
            "low",
            "The lower end of the 95% interval. NULL if the data give no lower limit, or without `profile`.",
            optional=True,
        ),
        number(
            "high",
            "The upper end of the 95% interval. NULL if the data give no upper limit, or without `profile`.",
            optional=True,
        ),
        flag("is_identified", "Whether the interval has both ends. NULL without `profile`.", optional=True),
        number("nominal", "The value that the model or the problem gave.", optional=True),
        number("lower_bound", "The lowest value that was allowed."),
        number("upper_bound", "The highest value that was allowed."),
        flag("is_at_bound", "Whether the estimate lies on one of its bounds."),
        text("scale", "`lin`, `log` or `log10`: the scale of the search."),
        flag("is_dynamic", "Whether it acts in the model, and not only on a scale, background or noise."),
    ),
    key=("parameter",),
)

FIT_STARTS = Table(
    "fit_starts",
    "Where each start ended.",
    (
        integer("start", "The start's number. Start 1 is at the nominal values, if there are any."),
        integer("rank", "The start with rank 1 ended best."),
        number("objective", "The objective at which the start ended. NULL if it failed.", optional=True),
        flag("is_converged", "Whether the start ended within 0.1 of the best objective."),
        integer("n_evaluations", "How often the objective and its gradient were evaluated."),
        text("failure", "Why the model could not be simulated from this start.", optional=True),
    ),
    key=("start",),
)

START_PARAMETERS = Table(
    "start_parameters",
    "The values at which each start ended, unless it failed.",
    (
        integer("start", "The start's number, as in `fit_starts`."),
        PARAMETER,
        number("value", "The value, on the linear scale."),
    ),
    key=("start", "parameter"),
)

FIT_RESIDUALS = Table(
    "fit_residuals",
    "Each measurement beside the best fit.",
    (
        integer("row_number", "The row's number, in order of observable, experiment, time and value."),
        OBSERVABLE,
        EXPERIMENT,
        SERIES,
        text("sample", "The dataset's sample. NULL for PEtab.", optional=True),
        number("time", "The time, in the model's unit. Infinity stands for the steady state."),
        number("measured", "The measured value, on the linear scale."),
        number("fitted", "The model's value for this measurement."),
        number("noise", "The standard deviation or Laplace scale, on the scale of `transformation`."),
        text("transformation", "The scale on which data and model are compared: `lin`, `log` or `log10`."),
        number("residual", "The measured minus the fitted value on that scale, divided by the noise."),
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
        number("time", "The time, in the model's unit."),
        number("value", "The model's value, on the scale of the measurements."),
    ),
    key=("observable", "experiment", "series", "time"),
)

PARAMETER_PROFILES = Table(
    "parameter_profiles",
    "The best objective with one parameter held at each of a series of values.",
    (
        PARAMETER,
        number("value", "The value at which the parameter was held."),
        number(
            "rise", "How far the objective lies above the best fit's. The 95% interval ends where this reaches 1.92."
        ),
    ),
    key=("parameter", "value"),
)

FITTED_MODELS = Table(
    "fitted_models",
    "The values that another analysis uses when this fit is its `model`, for the best fit and for others that "
    "are as good.",
    (
        integer("variant", "The number of the fit. 1 is the best."),
        number("objective", "This fit's objective, which is within 1.92 of the best."),
        text("quantity", "The model's id for a parameter or an initial value."),
        number("value", "The value that is set."),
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
    """A species or parameter that is set to the dose times `per_dose`. Without the agent it is 0."""
    per_dose: Positive = 1
    """With `sets`: converts the dose into the model's unit."""
    inhibits: Names | None = None
    """In place of `sets`: parameters or reactions, which are divided by 1 + (dose / ic50)^hill."""
    ic50: Positive | None = None
    """With `inhibits`: the dose that halves them. Without it, it is estimated, as `AGENT_ic50`."""
    hill: float = Field(1, gt=0, le=100)
    """With `inhibits`: the Hill coefficient."""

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
    """The YAML file of a PEtab problem, in place of `model` and `dataset`. Only `starts`, `profile` and `seed` go with
    it."""
    starts: int = Field(200, ge=0, le=MAX_STARTS)
    """The number of starting points of the search. 0 only evaluates the nominal values."""
    profile: bool | Names = False
    """`true`, or a list of parameters, gives them 95% intervals."""

    model: Name | None = None
    """One of the study's `ode_models`."""
    dataset: Name | None = None
    """The dataset to fit."""
    features: dict[Name, Name] = Field(default_factory=dict, max_length=1000)
    """Each feature to fit, with the model's id for it or a formula of ids: `{MAPK1_T185: ERK_PP + ERKi_PP}`."""
    agents: dict[Name, Agent] = Field(default_factory=dict)
    """What each agent of the dataset's `treatments` does in the model."""
    estimate: dict[Name, tuple[Positive, Positive] | None] = Field(default_factory=dict, max_length=1000)
    """The parameters to estimate, and species whose initial value is estimated as `initial_ID`. Each may range from a
    hundredth to 100 times the model's value. For other bounds, write `{k47: [1, 500], k55: null}`."""
    set: dict[Name, float] = Field(default_factory=dict)
    """Values that hold in every condition."""
    conditions: Names | None = None
    """The conditions to fit. By default, all."""
    cell_line: Name | None = None
    """The cell line to fit. Several cell lines need a fit each."""
    background: bool = True
    """Whether a feature has some signal even where the model's output is 0."""
    equilibrate: bool = False
    """Bring the model to its steady state, without any agent, before time 0."""
    time_unit: Literal["s", "min", "h"] | None = None
    """The model's unit of time. A model that states none is taken to be in minutes, with a warning."""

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
                raise ValueError(f"a PEtab problem already describes the whole fit. Remove `{min(given)}`.")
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
