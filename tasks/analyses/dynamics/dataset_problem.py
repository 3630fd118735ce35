"""A model and a dataset, as a fitting problem.

A feature is its own scale times the model's output plus a background, with log-normal noise of its own size.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import libsbml
import numpy as np
import polars as pl

from phosflow.models.dynamics.fitting.engines import IntegrationError
from phosflow.models.dynamics.fitting.formulas import screen
from phosflow.models.dynamics.fitting.inhibition import Inhibition, with_inhibitors
from phosflow.models.dynamics.fitting.predictions import outputs_at
from phosflow.models.dynamics.fitting.problem import (
    FitProblem,
    Measurement,
    Observable,
    Parameter,
    Period,
    Protocol,
    new_id,
)
from phosflow.models.dynamics.model import Model
from phosflow.schemas.analyses.dynamics.fit import Fit
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import read_treatments, untreated_conditions
from phosflow.tasks.prepare.measurements import Measurements, read_measurements

# Without bounds, a constant may be this many times smaller or larger than the model says.
LEEWAY = 100
SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0}


def _seconds_per_unit(parameters: Fit, model: Model, results: Results) -> float:
    if parameters.time_unit:
        return SECONDS[parameters.time_unit]
    document = libsbml.readSBMLFromString(model.sbml)
    stated = document.getModel().getTimeUnits()
    seconds = 1.0 if stated == "second" else None
    if (definition := document.getModel().getUnitDefinition(stated)) and definition.getNumUnits() == 1:
        unit = definition.getUnit(0)
        seconds = unit.getMultiplier() * 10.0 ** unit.getScale() if unit.isSecond() else None
    if seconds:
        results.note(f"the model's unit of time is {seconds:g} s, as its file says; `time_unit` overrides that")
    else:
        results.note("warning: the model states no unit of time, and was taken to be in minutes; see `time_unit`")
    return seconds or 60.0


def _require(names: Iterable[str] | None, known: pl.Series, what: str) -> None:
    for name in (name for name in names or () if name not in known):
        raise AnalysisError(f"The dataset has no {what} {name!r}. {suggest(name, known.drop_nulls().unique())}")


def _usable(parameters: Fit, inputs: Inputs, treatments: pl.DataFrame, results: Results) -> Measurements:
    """The named features, in the samples whose treatment and time the model can follow."""
    measured = read_measurements(inputs, "dataset", results)
    if measured.are_ratios:
        results.note(
            "warning: the values are ratios, so the fit holds only if all values of a feature were divided by "
            "the same reference"
        )
    samples, lines = measured.samples, measured.samples["cell_line"].drop_nulls().unique().sort()
    _require(parameters.features, measured.features, "feature")
    _require(parameters.conditions, samples["condition"], "condition")
    _require(parameters.agents, treatments["agent"], "treatments with the agent")
    _require((parameters.cell_line,) if parameters.cell_line else (), lines, "cell line")
    if len(lines) > 1 and not parameters.cell_line:
        raise AnalysisError(f"The dataset has the cell lines {listing(lines)}. Choose one with `cell_line`.")
    chosen = samples.filter(
        pl.col("cell_line") == parameters.cell_line if parameters.cell_line else pl.lit(True),
        pl.col("condition").is_in(parameters.conditions) if parameters.conditions else pl.lit(True),
    )
    conditions = set(chosen["condition"])
    unmapped = set(treatments.filter(~pl.col("agent").is_in(list(parameters.agents)))["condition"]) & conditions
    if unmapped and parameters.conditions:
        raise AnalysisError(f"The condition {min(unmapped)!r} has an agent that is not in `agents`. Add it there.")
    unknown = conditions - set(treatments["condition"]) - untreated_conditions(inputs, "dataset")
    unknown = set() if parameters.conditions or len(conditions) == 1 else unknown
    results.note_each("warning: conditions with an agent that is not in `agents`, left out", sorted(unmapped))
    results.note_each("warning: conditions that `treatments` does not describe, left out", sorted(unknown))
    chosen = chosen.filter(~pl.col("condition").is_in(list(unmapped | unknown)))
    is_timed = (pl.col("time_min") >= 0).fill_null(False)
    results.note_each("samples with no time, or one before 0, left out", chosen.filter(~is_timed)["sample"])
    if not len(kept := chosen.filter(is_timed)["sample"]):
        raise AnalysisError(
            "No sample can be fitted. Each needs a `time_min`, and a condition that is the control or whose agents are "
            "in the dataset's `treatments` and in `agents`."
        )
    measured = measured.of_samples(samples["sample"].is_in(kept.implode()).to_numpy())
    return measured.of_features(measured.features.is_in(list(parameters.features)).to_numpy())


def _around(key: str, value: float | None, bounds: tuple[float, float] | None) -> Parameter:
    if not bounds and not (value and value > 0):
        raise AnalysisError(f"The model gives {key!r} no value above 0 to start from. Give its bounds: `[low, high]`.")
    low, high = bounds or ((value or 0) / LEEWAY, (value or 0) * LEEWAY)
    nominal = value if value and low <= value <= high else math.sqrt(low * high)
    return Parameter(key, nominal, True, low, high, "log10")


class _Design:
    """What is estimated, and what each condition does to the model."""

    def __init__(self, stated: Fit, model: Model, treatments: pl.DataFrame, per_minute: float) -> None:
        self.stated, self.model, self.treatments, self.per_minute = stated, model, treatments, per_minute
        self.taken = {*model.quantities, *model.reactions}
        self.parameters: list[Parameter] = []
        self.inhibitors: dict[str, Inhibition] = {}
        self.fixed = {name: repr(value) for name, value in stated.set.items()}
        estimate = dict(stated.estimate)
        for name, agent in sorted(stated.agents.items()):
            if agent.inhibits:
                dose, ic50 = (new_id(f"{name}_{what}", self.taken) for what in ("dose", "ic50"))
                self.inhibitors[name] = Inhibition(agent.inhibits, agent.hill, dose, ic50)
                doses = treatments.filter(agent=name)["dose"].fill_null(1).to_numpy()
                wide = None if agent.ic50 else (float(doses.min()) / 1000, float(doses.max()) * 1000)
                is_fixed = agent.ic50 and ic50 not in estimate
                own = (
                    Parameter(ic50, agent.ic50)
                    if is_fixed
                    else _around(ic50, agent.ic50, estimate.pop(ic50, None) or wide)
                )
                self.parameters.append(own)
        self.targets = {name: each.sets or self.inhibitors[name].dose for name, each in stated.agents.items()}
        model.require([*estimate, *stated.set, *(each.sets for each in stated.agents.values() if each.sets)])
        for name, bounds in sorted(estimate.items()):
            quantity, key = model.quantities[name], name
            if quantity.role == "rule":
                raise AnalysisError(
                    f"{name!r} is defined by a rule and cannot be estimated. Estimate the parameters in that rule "
                    "instead."
                )
            if quantity.kind != "parameter" or quantity.role == "dynamic":
                key = self.fixed[name] = new_id(f"initial_{name}", self.taken)
            self.parameters.append(replace(_around(name, quantity.value, bounds), id=key))

    def protocol(self, condition: str) -> Protocol:
        given = self.treatments.filter(condition=condition).select(
            "agent",
            pl.col("dose").fill_null(1),
            pl.col("start_min").fill_null(0),
            pl.col("end_min").fill_null(math.inf),
        )
        moments = {0.0, *given["start_min"], *given["end_min"]} - {math.inf}
        periods: list[Period] = []
        before: dict[str, float] = {}
        for minute in [-math.inf] * self.stated.equilibrate + sorted(moments):
            levels = dict.fromkeys(self.targets.values(), 0.0)
            for agent, dose, start, end in given.rows():
                levels[self.targets[agent]] += dose * self.stated.agents[agent].per_dose * (start <= minute < end)
            changes = self.fixed | {target: repr(level) for target, level in levels.items()}
            # A species goes on from where it is, unless its agent comes or goes.
            kept = {name for name in self.model.species if periods and levels.get(name) == before.get(name)}
            periods.append(
                Period(minute * self.per_minute, tuple(sorted(e for e in changes.items() if e[0] not in kept)))
            )
            before = levels
        return Protocol(condition, tuple(periods))


def _with_scales(problem: FitProblem, has_background: bool, taken: set[str]) -> FitProblem:
    """Add each feature's scale and background, with bounds that follow from the size of the model's own output."""
    try:
        outputs = outputs_at(problem, np.array([each.nominal for each in problem.estimated]))
    except IntegrationError as error:
        raise AnalysisError(f"The model cannot be simulated as it stands: {error}. Check `set` and `agents`.") from None
    parameters, observables = list(problem.parameters), []
    for each in problem.observables:
        rows = [index for index, row in enumerate(problem.measurements) if row.observable == each.id]
        if not (peak := float(outputs[rows].max())) > 0:
            raise AnalysisError(
                f"The model's {each.formula!r} never rises above 0, so it cannot describe {each.name!r}. "
                "Give the stimulus in `set` or `agents`."
            )
        size = max(problem.measurements[index].value for index in rows) / peak
        scale, noise, background = (new_id(f"{what}_{each.name}", taken) for what in ("scale", "noise", "background"))
        parameters.append(Parameter(scale, size, True, size / 1e8, size * 1e8, "log10"))
        parameters.append(Parameter(noise, 0.2, True, 1e-3, 100, "log10"))
        if has_background:
            parameters.append(Parameter(background, peak / 10, True, peak / 1e6, peak * 1e3, "log10"))
        formula = f"{scale} * ({each.formula}{f' + {background}' * has_background})"
        observables.append(replace(each, formula=formula, noise=noise))
    return replace(
        problem, parameters=tuple(sorted(parameters, key=lambda each: each.id)), observables=tuple(observables)
    )


def dataset_problem(parameters: Fit, model: Model, inputs: Inputs, results: Results) -> FitProblem:
    treatments = read_treatments(inputs, "dataset")
    measured = _usable(parameters, inputs, treatments, results)
    design = _Design(parameters, model, treatments, 60 / _seconds_per_unit(parameters, model, results))
    samples, observables, rows = measured.samples.select("sample", "condition", "time_min").rows(), [], []
    results.note("intensities of 0, which have no logarithm and are left out", int(measured.is_zero.sum()))
    results.note("missing values, left out", int((np.isnan(measured.log2) & ~measured.is_zero).sum()))
    for feature, values in zip(measured.features, measured.linear.tolist(), strict=True):
        model.require(screen(formula := parameters.features[feature]), or_reactions=True)
        key = new_id(f"observed_{feature}", design.taken)
        observables.append(Observable(key, formula, "1", "log", name=feature))
        own = [
            Measurement(key, condition, minutes * design.per_minute, value, sample=sample)
            for (sample, condition, minutes), value in zip(samples, values, strict=True)
            if value > 0
        ]
        if len(own) < 3:
            raise AnalysisError(
                f"{feature!r} has fewer than 3 values in the samples to fit. Remove it from `features`."
            )
        rows += own
    experiments = tuple(map(design.protocol, sorted({row.experiment for row in rows})))
    is_timed = any(period.start not in (0, -math.inf) for each in experiments for period in each.periods)
    sbml = with_inhibitors(model, design.inhibitors)
    problem = FitProblem(
        sbml, tuple(design.parameters), tuple(observables), experiments, tuple(sorted(rows)), 1 + is_timed
    )
    return _with_scales(problem, parameters.background, design.taken)
