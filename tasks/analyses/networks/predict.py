"""`kind: predict`."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import counted
from phosflow.models.core.pls import fit_rows
from phosflow.models.dionesus import condition_folds
from phosflow.models.networks.inference import selected_in
from phosflow.models.networks.loading import without_loading
from phosflow.models.networks.observations import Observations
from phosflow.models.networks.prediction import (
    fit_feedback,
    fit_steps,
    predict_courses,
    step_forward,
    under_cues,
    with_held,
)
from phosflow.schemas.analyses.networks.network import NETWORK_PRIOR_EDGES, Network
from phosflow.schemas.analyses.networks.predict import PREDICTED_EFFECTS, PREDICTION_ACCURACY, Predict
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.tasks.analyses.networks.inputs import Prepared, prepare_networks
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.phenotype import joined
from phosflow.tasks.prepare.viability import condition_viability, has_viability

MAX_ROWS = 20_000_000
INHIBIT_EACH_UP_TO = 500
FEWEST_CONDITIONS = 8
# A missing edge costs a prediction more than a false one does, whose coefficient comes out small.
LOOSE_FDR = 0.7


@dataclass(frozen=True)
class _Data:
    prepared: Prepared
    logs: Observations
    """In log2, where effects add, with doses for cues."""
    viability: Floats
    """In log2, at the last observation of each condition that has one; else NaN."""


def run(parameters: Predict, inputs: Inputs) -> Results:
    results = Results()
    data = _read(parameters, inputs, results)
    _add_effects(parameters, data, results)
    _add_accuracy(data, parameters.seed, results)
    return results


def _read(parameters: Predict, inputs: Inputs, results: Results) -> _Data:
    network = Network.model_validate(inputs.run("network")["parameters"] | {"dataset": parameters.network})
    if network.by_cell_line or not network.cues:
        raise AnalysisError("Prediction needs one network with cues. Use `cell_line` there, and leave `cues` on.")
    [prepared] = prepare_networks(network, inputs, Results())
    prepared = prepared.knowing(inputs.table("network", NETWORK_PRIOR_EDGES))
    logs, rows = prepared.dosed, prepared.panel.observations
    if not prepared.cues or rows["condition"].n_unique() < FEWEST_CONDITIONS:
        raise AnalysisError(f"Prediction needs cues, and {FEWEST_CONDITIONS} conditions.")
    if prepared.method.corrects_loading:
        logs, _ = without_loading(logs, is_log=prepared.method.is_log)
    values = logs.values
    if not prepared.method.is_log:
        values = np.log(np.maximum(values, 0.01 * values.mean(axis=1, keepdims=True)))
    viability = np.full(rows.height, np.nan)
    if has_viability(inputs, "dataset"):
        try:
            stated = condition_viability(inputs, "dataset", results, parameters.hours, in_log2=True)
            is_last = rows["series"].is_last_distinct().to_numpy()
            viability[is_last] = joined(rows, stated, "viability")["phenotype"].to_numpy()[is_last]
        except AnalysisError as refusal:
            results.note(f"viability is not predicted. {refusal}")
    return _Data(prepared, logs.with_values(values * prepared.ln_per_unit / np.log(2)), viability)


def _edges(data: _Data, is_used: Bools) -> tuple[Ints, Ints]:
    """The network, inferred again from these observations alone."""
    method = replace(data.prepared.method, fdr=max(data.prepared.method.fdr, LOOSE_FDR))
    return selected_in(data.prepared.experiment, is_used, method)


def _with_viability(data: _Data, is_used: Bools, states: Floats) -> Floats:
    """The states with a row for viability, by a model of these observations alone."""
    is_known = is_used & ~np.isnan(data.viability)
    if is_known.sum() < FEWEST_CONDITIONS - 2:
        return np.vstack([states, np.full(states.shape[1], np.nan)])
    x, y = data.logs.values[:, is_known], data.viability[is_known]
    centre, spread = x.mean(axis=1), np.maximum(x.std(axis=1), 1e-9)
    z = np.ascontiguousarray((x - centre[:, None]) / spread[:, None])
    weights = fit_rows(z, np.arange(len(z)), y - y.mean(), 3)[1] / spread
    return np.vstack([states, weights @ (states - centre[:, None]) + y.mean()])


def _interventions(parameters: Predict, prepared: Prepared) -> list[tuple[str, ...]]:
    nodes = set(prepared.nodes)
    for name in (name for each in parameters.interventions or () for name in each):
        if name not in nodes:
            raise AnalysisError(
                f"{name!r} is neither an agent nor a feature of the network. {suggest(name, prepared.nodes)}"
            )
    features = prepared.panel.features * (len(prepared.panel.features) <= INHIBIT_EACH_UP_TO)
    every = [*((name,) for name in (*prepared.cues, *features)), *combinations(prepared.cues, 2)]
    return list(dict.fromkeys(tuple(sorted(set(each))) for each in parameters.interventions or every))


def _add_effects(parameters: Predict, data: _Data, results: Results) -> None:
    prepared, logs, chosen = data.prepared, data.logs, _interventions(parameters, data.prepared)
    times = prepared.panel.observations["time_min"].drop_nulls().unique().sort().to_list() if logs.has_time else []
    if len(chosen) * len(logs.values) * max(len(times), 1) > MAX_ROWS:
        raise AnalysisError(f"There would be over {MAX_ROWS:,} predictions. List fewer under `interventions`.")
    # The first case is no treatment.
    is_set = np.array([[name in each for each in ((), *chosen)] for name in prepared.nodes])
    is_held, cues, lowest = (
        is_set[: len(logs.values)],
        is_set[len(logs.values) :].astype(float),
        logs.values.min(axis=1),
    )
    course: dict[float | None, Floats] = {}
    everything = np.ones(len(logs.conditions), dtype=bool)
    if times:
        model = fit_steps(logs, *_edges(data, everything))
        first = np.setdiff1d(logs.steps.before, logs.steps.after)
        states = np.where(is_held, lowest[:, None], logs.values[:, first].mean(axis=1, keepdims=True))
        for earlier, time in pairwise(times):
            states = course[time] = np.where(
                is_held, lowest[:, None], step_forward(model, states, cues, time - earlier)
            )
    else:
        course[None] = under_cues(logs, cues)
        if is_held.any():
            course[None] = with_held(course[None], fit_feedback(logs, *_edges(data, everything)), is_held, lowest)
    tested = {tuple(sorted(np.array(prepared.cues)[acts > 0])) for acts in logs.cues.T}
    cases = pl.DataFrame(
        {"intervention": [" + ".join(each) for each in chosen], "is_tested": [each in tested for each in chosen]}
    )
    nodes = pl.DataFrame(
        {"node": [*prepared.panel.features, "viability"], "node_type": ["feature"] * len(lowest) + ["phenotype"]}
    )
    for time, states in course.items():
        levels = _with_viability(data, everything, states)
        levels[-1] *= 1 if time == list(course)[-1] else np.nan
        rows = nodes.join(cases, how="cross", maintain_order="left_right")
        rows = rows.with_columns(time_min=pl.lit(time, pl.Float64), log2_change=(levels[:, 1:] - levels[:, :1]).ravel())
        results.add(PREDICTED_EFFECTS, rows.drop_nans("log2_change"))
    if is_held.any() and not times:
        results.note("without a time course edges have no direction, so an inhibited feature also moves those upstream")


def _sum_of_singles(data: _Data, observed: Floats, results: Results) -> Floats:
    """Predict a combination as the untreated level plus each agent's own change, at the same dose and time."""
    rows, cues = data.prepared.panel.observations, data.logs.cues
    places = rows.select("cell_line", "time_min").rows()
    by_doses = {
        (place, doses.tobytes()): column for column, (place, doses) in enumerate(zip(places, cues.T, strict=True))
    }
    summed, n_assumed = np.full(observed.shape, np.nan), 0
    # Values that are themselves log ratios to no treatment need no untreated condition.
    are_ratios = bool((data.logs.values.min(axis=1) < 0).mean() > 0.5)
    for column in np.flatnonzero((cues > 0).sum(axis=0) > 1):
        doses = cues[:, column]
        alone = [by_doses.get((places[column], each.tobytes())) for each in np.diag(doses)[doses > 0]]
        untreated = by_doses.get((places[column], np.zeros(len(cues)).tobytes()))
        if None not in alone and (untreated is not None or are_ratios):
            base = np.zeros(len(observed)) if untreated is None else observed[:, untreated]
            summed[:, column] = base + sum(observed[:, each] - base for each in alone)
            n_assumed += untreated is None
    results.note("combinations whose single agents were added up assuming a level of 0 without treatment", n_assumed)
    return summed


def _left_out(data: _Data, is_candidate: Bools, seed: int) -> Floats:
    """Predict the candidate observations fold by fold. All the others stay in every fit."""
    logs, predicted = data.logs, np.full((len(data.logs.values) + 1, len(is_candidate)), np.nan)
    is_candidate = np.isin(logs.conditions, logs.conditions[is_candidate])
    folds = np.full(len(is_candidate), -1)
    folds[is_candidate] = condition_folds(logs.conditions[is_candidate], seed)
    for fold in counted(range(folds.max() + 1), "Leaving conditions out"):
        is_used = folds != fold
        if (known := logs.only(is_used)).has_time:
            states = predict_courses(fit_steps(known, *_edges(data, is_used)), logs)
        else:
            states = under_cues(known, logs.cues)
        predicted[:, ~is_used] = _with_viability(data, is_used, states[:, ~is_used])
    return predicted


def _add_accuracy(data: _Data, seed: int, results: Results) -> None:
    observed = np.vstack([np.where(data.prepared.panel.is_observed, data.logs.values, np.nan), data.viability])
    summed = _sum_of_singles(data, observed, results)
    trials = {"all": {"network": _left_out(data, np.ones(observed.shape[1], dtype=bool), seed)}}
    if (is_summed := (~np.isnan(summed)).sum(axis=0) > 0).any():
        trials["combinations"] = {"network": _left_out(data, is_summed, seed), "sum_of_singles": summed}
    for conditions, models in trials.items():
        is_scored = ~np.isnan(observed + sum(models.values()))
        for node_type, nodes in (("feature", slice(-1)), ("phenotype", slice(-1, None))):
            if not is_scored[nodes].any():
                continue
            truth = np.ma.array(observed[nodes], mask=~is_scored[nodes])
            total = ((truth - truth.mean(axis=1, keepdims=True)) ** 2).sum()
            for model, predicted in models.items():
                errors = (truth - predicted[nodes]) ** 2
                row = {"conditions": conditions, "node_type": node_type, "model": model, "rmse": np.sqrt(errors.mean())}
                row["n_conditions"] = len(np.unique(data.logs.conditions[is_scored[nodes].any(axis=0)]))
                row["q2"] = q2 = 1 - errors.sum() / total if total else np.nan
                results.add(PREDICTION_ACCURACY, [row])
                if model == "network" and q2 <= 0:
                    results.note(
                        f"DISTRUST: on {conditions} left-out conditions, "
                        f"the {node_type} is predicted no better than by the mean"
                    )
