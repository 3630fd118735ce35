"""What the analyses of ODE models share: the experiment, the record of its runs, and the rules of grouping."""

from collections.abc import Callable
from dataclasses import asdict, replace

import polars as pl

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.dominant_sets import SETTINGS, Setting
from phosflow.models.dynamics.model import Model, load_model
from phosflow.models.dynamics.simulation import Experiment, Report
from phosflow.schemas.analyses.dynamics.fit import FIT_PROBLEMS, FITTED_MODELS, ODE_FITS
from phosflow.schemas.analyses.dynamics.simulating import (
    GROUPING_RULES,
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Grouping,
    OfModel,
    Simulating,
)
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import ODE_MODELS
from phosflow.schemas.table import Table
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

MAX_GROUPED = 1000


def _experiments(parameters: Simulating, duration: float, inputs: Inputs) -> list[Experiment]:
    """The experiments to run: one for a model, or one for each equally good fit. The analysis's `set` overrides the
    fit.
    """
    is_fit = inputs.has("model", "run")
    model = load_model(inputs.table("model", FIT_PROBLEMS if is_fit else ODE_MODELS, ["sbml"]).item())
    stated = Experiment(
        model, duration, **parameters.model_dump(include=set(Simulating.model_fields) - {"kind", "seed"})
    )
    variants = inputs.table("model", FITTED_MODELS).sort(FITTED_MODELS.key).partition_by("variant")
    return [replace(stated, set=dict(each["quantity", "value"].rows()) | parameters.set) for each in variants] or [
        stated
    ]


def experiment_of(parameters: Simulating, duration: float, inputs: Inputs) -> Experiment:
    return _experiments(parameters, duration, inputs)[0]


def with_range(
    parameters: OfModel, inputs: Inputs, predict: Callable[[Experiment], Results], table: Table, column: str
) -> Results:
    """Make the prediction. If the model is a fit with equally good alternatives, add the range of `column` over
    them.
    """
    best, *others = _experiments(parameters, parameters.duration, inputs)
    results, low, high = predict(best), f"{column}_low", f"{column}_high"
    if inputs.has("model", "run") and not inputs.table("model", ODE_FITS)["is_adequate"].item():
        results.note("warning: this is predicted from a fit that does not describe its data")
    if not others:
        return results
    rows, n_failed = results.tables[table].with_columns(**dict.fromkeys((low, high), pl.col(column))), 0
    for experiment in others:
        try:
            other = predict(experiment).tables[table].select(*table.key, other=column)
        except ModelError:
            n_failed += 1
            continue
        rows = rows.join(other, table.key, how="left", nulls_equal=True, maintain_order="left")
        rows = rows.with_columns(pl.min_horizontal(low, "other"), pl.max_horizontal(high, "other")).drop("other")
    results.tables[table] = rows
    results.note(f"equally good fits over which `{column}` has its range", 1 + len(others) - n_failed)
    results.note("warning: equally good fits that gave no prediction, and are not in the range", n_failed)
    return results


def reported(report: Report, describe: Callable[[int], str], results: Results) -> Results:
    """Record the solver, and each failed run under the name that `describe` gives it."""
    results.add(SIMULATION_JOBS, [{"solver": report.solver, "n_runs": report.n_runs, "n_failed": len(report.failures)}])
    results.add(
        SIMULATION_FAILURES, [{"simulation": describe(run), "cause": why} for run, why in report.failures.items()]
    )
    results.note_each("simulations that failed, and are in simulation_failures", map(describe, report.failures))
    return results


def setting_of(parameters: Grouping, results: Results) -> Setting:
    named = SETTINGS[parameters.setting]
    setting = replace(named, **parameters.model_dump(include=set(asdict(named)), exclude_none=True))
    results.add(GROUPING_RULES, [{"setting": parameters.setting, **asdict(setting)}])
    return setting


def grouped_species(parameters: Grouping, model: Model, input_id: str | None = None) -> list[str]:
    species = list(parameters.species or (each for each in model.dynamic_species if each != input_id))
    require_groupable(len(species))
    return species


def require_groupable(n_items: int) -> None:
    if not 3 <= n_items <= MAX_GROUPED:
        raise AnalysisError(f"Grouping takes 3 to {MAX_GROUPED:,} profiles, not {n_items:,}. List them in `species`.")
