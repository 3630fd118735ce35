"""Predict the effect of agents, or of inhibiting features, from a linear model on a network's selected edges.

Without a time axis x = Bx + Cu + b, and the prediction is the fixed point. The cues' total effects are regressed
directly, and B is fitted to what they leave. So the edges between features carry the inhibition of a feature, and
do not change the effect of an agent: found through a sparse choice of edges, that was worse than no prediction.

With a time axis, x(t') is regressed on the parents and on itself at t, each by itself and scaled by the log of the
step's length. The prediction is stepped forward, within the range that was observed.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.networks.observations import Observations

RIDGE = 0.01
# Feedback any stronger would amplify every error in the coefficients.
LARGEST_GAIN = 0.9
MARGIN = 0.25


@dataclass(frozen=True)
class LinearModel:
    weights: Floats
    """(terms, features, nodes + 1): on the features, the cues and a constant. A dynamic model has two terms."""
    low: Floats
    high: Floats
    typical_minutes: float


def _ridge(outputs: Floats, predictors: Floats, terms: Floats) -> Floats:
    """(terms, outputs, predictors + 1): weights on each predictor and on a constant, times each term."""
    centre = predictors.mean(axis=1)
    rows = np.vstack([predictors - centre[:, None], np.ones(outputs.shape[1])])
    design = (terms[:, None] * rows).reshape(-1, outputs.shape[1])
    gram = design @ design.T
    penalty = RIDGE * np.diag(gram) + 1e-12
    penalty[len(rows) - 1] = 0
    weights = (
        np.linalg.solve(gram + np.diag(penalty), design @ outputs.T)
        .reshape(len(terms), len(rows), -1)
        .transpose(0, 2, 1)
    )
    weights[:, :, -1] -= weights[:, :, :-1] @ centre
    return np.asarray(weights)


def _static_weights(experiment: Observations, source: Ints, target: Ints) -> Floats:
    values, n_features, plain = experiment.values, len(experiment.values), np.ones((1, len(experiment.conditions)))
    [total] = _ridge(values, experiment.cues, plain)
    rest, feedback = values - total @ np.vstack([experiment.cues, plain]), np.zeros((n_features, n_features))
    for feature in range(n_features):
        parents = source[(target == feature) & (source < n_features)]
        feedback[feature, parents] = _ridge(rest[[feature]], rest[parents], plain)[0, 0, :-1]
    feedback *= LARGEST_GAIN / max(np.linalg.eigvals(feedback).real.max(), LARGEST_GAIN)
    return np.hstack([feedback, total - feedback @ total])[None]


def fit_model(experiment: Observations, source: Ints, target: Ints) -> LinearModel:
    """Cues may hold doses here, and not only 0 and 1."""
    values, steps = experiment.values, experiment.steps
    margin = MARGIN * np.ptp(values, axis=1)
    low, high = values.min(axis=1) - margin, values.max(axis=1) + margin
    if not experiment.has_time:
        return LinearModel(_static_weights(experiment, source, target), low, high, 1.0)
    predictors, typical = np.vstack([values[:, steps.before], steps.cues]), float(np.exp(np.log(steps.minutes).mean()))
    terms = np.array([np.ones(len(steps.minutes)), np.log(steps.minutes / typical)])
    weights = np.zeros((2, len(values), len(predictors) + 1))
    for feature, output in enumerate(values[:, steps.after]):
        parents = [*source[target == feature], feature]
        weights[:, feature, [*parents, -1]] = _ridge(output[None], predictors[parents], terms)[:, 0]
    return LinearModel(weights, low, high, typical)


def steady_states(model: LinearModel, cues: Floats, is_held: Bools, held_at: Floats) -> Floats:
    """(features, cases), for `cues` of (cues, cases). Where `is_held` (features, cases), a feature is at `held_at`."""
    n_features, weights = len(model.low), model.weights[0]
    spread = np.linalg.inv(np.eye(n_features) - weights[:, :n_features])
    states = spread @ (weights[:, n_features:-1] @ cues + weights[:, -1:])
    for case in np.flatnonzero(is_held.any(axis=0)):
        # Holding a feature is pushing on it just hard enough.
        held = np.flatnonzero(is_held[:, case])
        push = np.linalg.lstsq(spread[np.ix_(held, held)], held_at[held] - states[held, case])[0]
        states[:, case] += spread[:, held] @ push
    return np.asarray(states)


def step_forward(model: LinearModel, states: Floats, cues: Floats, minutes: Floats | float) -> Floats:
    """The states (features, cases) after a step of `minutes`, under `cues` of (cues, cases)."""
    plain, by_length = model.weights @ np.vstack([states, cues, np.ones(states.shape[1])])
    later = plain + by_length * np.log(minutes / model.typical_minutes)
    return np.asarray(np.clip(later, model.low[:, None], model.high[:, None]))


def predict_observations(model: LinearModel, experiment: Observations) -> Floats:
    """Every observation from its cues alone; in time, from its series' first observation, which is NaN itself."""
    if len(model.weights) == 1:
        return steady_states(model, experiment.cues, np.zeros(experiment.values.shape, dtype=bool), model.low)
    steps, states = experiment.steps, experiment.values.copy()
    for index in np.argsort(steps.after, kind="stable"):
        step = step_forward(model, states[:, [steps.before[index]]], steps.cues[:, [index]], steps.minutes[index])
        states[:, [steps.after[index]]] = step
    return np.where(np.isin(np.arange(states.shape[1]), steps.after), states, np.nan)
