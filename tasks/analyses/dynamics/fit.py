"""`kind: fit`."""

import math
from dataclasses import asdict, replace

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.dynamics.fitting.adequacy import MISFIT_P, SIGNAL_P, adequacy
from phosflow.models.dynamics.fitting.engines import IntegrationError
from phosflow.models.dynamics.fitting.multistart import CONVERGED, Descent, search, starting_points
from phosflow.models.dynamics.fitting.objective import SCORE, Objective, Point, objective_of
from phosflow.models.dynamics.fitting.predictions import curves, settings_of, variants
from phosflow.models.dynamics.fitting.problem import LOG_BASES, FitProblem, Measurement, problem_from
from phosflow.models.dynamics.fitting.profiles import Side, profile
from phosflow.models.dynamics.model import load_model
from phosflow.schemas.analyses.dynamics import fit as schema
from phosflow.schemas.analyses.dynamics.fit import Fit
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.schemas.inputs import MODEL_PARAMETERS, MODEL_SPECIES, ODE_MODELS, PETAB_PROBLEMS
from phosflow.tasks.analyses.dynamics.dataset_problem import dataset_problem
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

MAX_START_VALUES = 10_000_000


def _problem(parameters: Fit, sbml: str, inputs: Inputs, results: Results) -> FitProblem:
    if not parameters.petab:
        return dataset_problem(parameters, load_model(sbml), inputs, results)
    if (stored := inputs.table("petab", PETAB_PROBLEMS, ["problem"])).is_empty():
        raise AnalysisError(
            "`petab` names a model, and not a PEtab problem. Give it the problem's file, whose name ends in .yaml."
        )
    return problem_from(stored.item())


def _profiled(parameters: Fit, objective: Objective) -> list[int]:
    ids = [each.id for each in objective.parameters]
    if isinstance(parameters.profile, bool):
        return list(range(len(ids) * parameters.profile))
    for name in (name for name in parameters.profile if name not in ids):
        raise AnalysisError(f"profile: {name!r} is not an estimated parameter. {suggest(name, ids)}")
    return sorted(map(ids.index, parameters.profile))


def _nominal(parameters: Fit, objective: Objective) -> Point:
    """Evaluate the model's own values. A dataset gives no scales or noise levels, so those are still estimated."""
    for each in (each for each in objective.parameters if each.nominal is None):
        raise AnalysisError(f"{each.id!r} has no nominal value to evaluate. Give it one, or give `starts` above 0.")
    try:
        return objective.at(objective.nominal(), SCORE, None if parameters.petab else (objective.low, objective.high))
    except IntegrationError as error:
        raise AnalysisError(f"The nominal values cannot be evaluated: {error}. Check them and the model.") from None


def _add_fit(objective: Objective, best: Point, found: list[Descent], results: Results) -> None:
    judged, n_converged = adequacy(objective, best), sum(each.objective <= best.objective + CONVERGED for each in found)
    row = {
        "objective": best.objective,
        "log_likelihood": best.log_likelihood,
        "log_prior": -best.objective - best.log_likelihood,
        "chi2": best.residuals @ best.residuals,
        "n_measurements": len(best.residuals),
        "n_parameters": len(best.x),
        "n_starts": len(found),
        "n_converged": n_converged,
        "is_adequate": judged.is_adequate,
        "gradients": "sensitivities" if objective.engine.is_smooth else "differences",
    }
    results.add(schema.ODE_FITS, [row | asdict(judged)])
    if n_converged == 1:
        results.note("warning: only one start reached the best value, so a better fit may exist; give more `starts`")
    if (judged.signal_p or 0) > SIGNAL_P:
        results.note("warning: the model does not describe the data: it does no better than a flat line")
    elif judged.misfit_p is not None and judged.misfit_p < MISFIT_P:
        results.note("warning: the model does not describe the data: it misses them by more than their noise")


def _add_starts(objective: Objective, best: Point, found: list[Descent], results: Results) -> None:
    ranked = sorted(enumerate(found, 1), key=lambda each: each[1].objective)
    rows = [
        {
            "start": start,
            "rank": rank,
            "objective": math.nan if each.failure else each.objective,
            "is_converged": each.objective <= best.objective + CONVERGED,
            "n_evaluations": each.n_evaluations,
            "failure": each.failure,
        }
        for rank, (start, each) in enumerate(ranked, 1)
    ]
    results.add(schema.FIT_STARTS, rows)
    results.note("starts that could not be simulated", sum(bool(each.failure) for each in found))
    if ended := {start: each.x for start, each in ranked if not each.failure}:
        ids, values = [each.id for each in objective.parameters], objective.plain(np.array(list(ended.values())))
        starts = np.repeat(list(ended), len(ids))
        results.add(schema.START_PARAMETERS, {"start": starts, "parameter": ids * len(ended), "value": values.ravel()})


def _add_parameters(objective: Objective, best: Point, values: Floats, sides: list[Side], results: Results) -> None:
    rows, points = [], {}
    for index, each in enumerate(objective.parameters):
        own = [side for side in sides if side.parameter == index]
        low, high = [None if side.end is None else each.plain(side.end) for side in own] or (None, None)
        rows.append(
            {
                "parameter": each.id,
                "value": values[index],
                "low": low,
                "high": high,
                "is_identified": low is not None and high is not None if own else None,
                "nominal": each.nominal,
                "lower_bound": each.low,
                "upper_bound": each.high,
                "is_at_bound": not objective.low[index] < best.x[index] < objective.high[index],
                "scale": each.scale,
                "is_dynamic": bool(objective.is_dynamic[index]),
            }
        )
        for point in [*(point for side in own for point in side.points), Descent(best.x, best.objective, 0)] * bool(
            own
        ):
            points[each.id, each.plain(point.x[index])] = point.objective - best.objective
    results.add(schema.FITTED_PARAMETERS, rows)
    profiles = [{"parameter": key, "value": value, "rise": rise} for (key, value), rise in sorted(points.items())]
    results.add(schema.PARAMETER_PROFILES, profiles)
    open_ended = (row["parameter"] for row in rows if row["is_identified"] is False)
    results.note_each("parameters that the data do not identify", open_ended)


def _add_courses(objective: Objective, best: Point, values: Floats, results: Results) -> None:
    problem = objective.problem
    observables = {each.id: each for each in problem.observables}

    def place(row: Measurement) -> dict[str, object]:
        name, series = observables[row.observable].name or row.observable, ";".join(row.fillers) or None
        return {"observable": name, "experiment": row.experiment, "series": series, "time": row.time}

    rows = []
    for index, row in enumerate(problem.measurements):
        transformation = observables[row.observable].transformation
        base = LOG_BASES[transformation]
        fitted, noise = math.exp(best.fitted[index]) if base else best.fitted[index], best.noises[index] / (base or 1)
        given = {"row_number": index + 1, "sample": row.sample or None, "transformation": transformation}
        found = {"measured": row.value, "fitted": fitted, "noise": noise, "residual": best.residuals[index]}
        rows.append(place(row) | given | found)
    results.add(schema.FIT_RESIDUALS, rows)
    results.add(schema.FITTED_TRAJECTORIES, [place(row) | {"value": row.value} for row in curves(problem, values)])


def _add_models(objective: Objective, fits: list[Descent], ids: set[str], results: Results) -> None:
    settings = settings_of(objective, fits)
    rows = [
        {"variant": number, "objective": fit.objective, "quantity": name, "value": value}
        for number, (fit, values) in enumerate(settings, 1)
        for name, value in values.items()
        if name in ids
    ]
    results.add(schema.FITTED_MODELS, rows)
    changed = {name for each in objective.problem.experiments for period in each.periods for name, _ in period.changes}
    results.note_each(
        "quantities that differ between conditions, for which a prediction uses the model's own value unless you "
        "give one in `set`",
        sorted(changed & ids - settings[0][1].keys()),
    )


def run(parameters: Fit, inputs: Inputs) -> Results:
    results, slot = Results(), "petab" if parameters.petab else "model"
    sbml = inputs.table(slot, ODE_MODELS, ["sbml"]).item()
    objective = objective_of(problem := _problem(parameters, sbml, inputs, results))
    profiled = _profiled(parameters, objective)
    found: list[Descent] = []
    sides: list[Side] = []
    if parameters.starts * len(objective.parameters) > MAX_START_VALUES:
        raise AnalysisError(f"Starts times parameters are past the limit of {MAX_START_VALUES:,}. Give fewer `starts`.")
    if parameters.starts and objective.parameters:
        found = search(objective, starting_points(objective, parameters.starts, parameters.seed), parameters.seed)
        found, sides = profile(objective, found, profiled)
        best = objective.at(min(found, key=lambda each: each.objective).x, SCORE)
    else:
        best = _nominal(parameters, objective)
    values = np.array([each.plain(x) for each, x in zip(objective.parameters, best.x, strict=True)])
    _add_fit(objective, best, found, results)
    _add_starts(objective, best, found, results)
    _add_parameters(objective, best, values, sides, results)
    _add_courses(objective, best, values, results)
    others = [*found, *(point for side in sides for point in side.points)]
    ids = {*inputs.table(slot, MODEL_SPECIES)["species"], *inputs.table(slot, MODEL_PARAMETERS)["parameter"]}
    _add_models(objective, variants(objective, Descent(best.x, best.objective, 0), others), ids, results)
    fitted = {
        each.id: replace(each, nominal=value) for each, value in zip(objective.parameters, values.tolist(), strict=True)
    }
    problem = replace(problem, parameters=tuple(fitted.get(each.id, each) for each in problem.parameters))
    results.add(schema.FIT_PROBLEMS, [{"sbml": sbml, "problem": problem.as_text()}])
    return results
