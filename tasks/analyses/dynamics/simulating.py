"""What the analyses of ODE models share: the experiment, the record of its runs, and the rules of grouping."""

from collections.abc import Callable
from dataclasses import asdict, replace

from phosflow.models.dynamics.dominant_sets import SETTINGS, Setting
from phosflow.models.dynamics.model import Model, load_model
from phosflow.models.dynamics.simulation import Experiment, Report
from phosflow.schemas.analyses.dynamics.simulating import (
    GROUPING_RULES,
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Grouping,
    Simulating,
)
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import ODE_MODELS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

MAX_GROUPED = 1000


def experiment_of(parameters: Simulating, duration: float, inputs: Inputs) -> Experiment:
    model = load_model(inputs.table("model", ODE_MODELS, ["sbml"]).item())
    return Experiment(model, duration, **parameters.model_dump(include=set(Simulating.model_fields) - {"kind", "seed"}))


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
