"""Predict the effect of agents, or of inhibiting features, from a linear model on a network's selected edges.

Without a time axis x = Bx + Cu + b, and the prediction is the fixed point. The cues' total effects are regressed
directly, and B is fitted to what they leave. So the edges between features carry the inhibition of a feature, and
do not change the effect of an agent: found through a sparse choice of edges, that was worse than no prediction.

With a time axis, x(t') is regressed on the parents and on itself at t, each by itself and scaled by the log of the
step's length. The prediction is stepped forward, within the range that was observed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import counted
from phosflow.models.networks.observations import Observations

RIDGE = 0.01
# Feedback any stronger would amplify every error in the coefficients.
LARGEST_GAIN = 0.9
MARGIN = 0.25
# Past this many features, eigenvalues and solutions are found by iteration.
DENSE_UP_TO = 1000


@dataclass(frozen=True)
class StepModel:
    weights: tuple[csr_array, csr_array]
    """(features, nodes + 1) on the features, the cues and a constant: by themselves, and by the step's length."""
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


def _parents(source: Ints, target: Ints, n_features: int) -> list[Ints]:
    return np.split(source[np.argsort(target, kind="stable")], np.bincount(target, minlength=n_features).cumsum()[:-1])


def _sparse(weights: list[Floats], columns: list[Ints], n_columns: int) -> csr_array:
    starts = np.cumsum([0, *map(len, columns)])
    return csr_array((np.concatenate(weights), np.concatenate(columns), starts), (len(columns), n_columns))


def under_cues(experiment: Observations, cues: Floats) -> Floats:
    """The fixed points (features, cases) under `cues` of (cues, cases), which may be doses. No edge moves them."""
    [total] = _ridge(experiment.values, experiment.cues, np.ones((1, len(experiment.conditions))))
    return np.asarray(total[:, :-1] @ cues + total[:, -1:])


def fit_feedback(experiment: Observations, source: Ints, target: Ints) -> csr_array:
    """B, as (targets, sources)."""
    rest, plain = experiment.values - under_cues(experiment, experiment.cues), np.ones((1, len(experiment.conditions)))
    parents = _parents(source[source < len(rest)], target[source < len(rest)], len(rest))
    weights = [_ridge(rest[[feature]], rest[own], plain)[0, 0, :-1] for feature, own in enumerate(parents)]
    feedback = _sparse(weights, parents, len(rest))
    return feedback * (LARGEST_GAIN / max(_gain(feedback), LARGEST_GAIN))


def _gain(feedback: csr_array) -> float:
    """The largest real part of an eigenvalue. Each belongs to a set of features that reach each other."""
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigs

    labels, gain = connected_components(feedback, connection="strong")[1], 0.0
    for label in np.flatnonzero(np.bincount(labels) > 1):
        loop = feedback[labels == label][:, labels == label]
        if loop.shape[0] <= DENSE_UP_TO:
            values = np.linalg.eigvals(loop.toarray())
        else:
            start = np.random.default_rng(0).normal(size=loop.shape[0])
            values = eigs(loop, 6, which="LR", v0=start, ncv=60, tol=1e-10, return_eigenvectors=False)
        gain = max(gain, values.real.max())
    return gain


def _spread(feedback: csr_array, pushed: Ints) -> Floats:
    """(features, pushed): how far a push of 1 on each moves the fixed point."""
    from scipy.sparse.linalg import gcrotmk

    system, pushes = eye_array(feedback.shape[0]) - feedback, np.arange(feedback.shape[0])[:, None] == pushed
    if len(pushes) <= DENSE_UP_TO:
        return np.asarray(np.linalg.solve(system.toarray(), pushes))
    solved = [gcrotmk(system, push * 1.0, rtol=1e-10) for push in counted(list(pushes.T), "Inhibiting features")]
    if any(failed for _, failed in solved):
        raise ModelError("The network's feedback does not settle, so the inhibition of a feature cannot be predicted.")
    return np.column_stack([each for each, _ in solved])


def with_held(states: Floats, feedback: csr_array, is_held: Bools, held_at: Floats) -> Floats:
    """The fixed points (features, cases) once a feature is at `held_at` wherever `is_held`."""
    pushed, states = np.flatnonzero(is_held.any(axis=1)), states.copy()
    spread = _spread(feedback, pushed)
    for case in np.flatnonzero(is_held.any(axis=0)):
        # Holding a feature is pushing on it just hard enough.
        held, own = is_held[:, case], spread[:, is_held[pushed, case]]
        states[:, case] += own @ np.linalg.lstsq(own[held], held_at[held] - states[held, case])[0]
    return states


def fit_steps(experiment: Observations, source: Ints, target: Ints) -> StepModel:
    """Cues may hold doses here, and not only 0 and 1."""
    values, steps = experiment.values, experiment.steps
    predictors, typical = np.vstack([values[:, steps.before], steps.cues]), float(np.exp(np.log(steps.minutes).mean()))
    terms, margin = (
        np.array([np.ones(len(steps.minutes)), np.log(steps.minutes / typical)]),
        MARGIN * np.ptp(values, axis=1),
    )
    columns = [
        np.append(own, [feature, len(predictors)]) for feature, own in enumerate(_parents(source, target, len(values)))
    ]
    fits = [
        _ridge(output[None], predictors[own[:-1]], terms)[:, 0]
        for output, own in zip(values[:, steps.after], columns, strict=True)
    ]
    plain, by_length = (_sparse([fit[term] for fit in fits], columns, len(predictors) + 1) for term in range(2))
    return StepModel((plain, by_length), values.min(axis=1) - margin, values.max(axis=1) + margin, typical)


def step_forward(model: StepModel, states: Floats, cues: Floats, minutes: Floats | float) -> Floats:
    """The states (features, cases) after a step of `minutes`, under `cues` of (cues, cases)."""
    nodes = np.vstack([states, cues, np.ones(states.shape[1])])
    later = model.weights[0] @ nodes + model.weights[1] @ nodes * np.log(minutes / model.typical_minutes)
    return np.asarray(np.clip(later, model.low[:, None], model.high[:, None]))


def predict_courses(model: StepModel, experiment: Observations) -> Floats:
    """Every observation from its cues and its series' first observation, which is NaN itself."""
    steps, states = experiment.steps, experiment.values.copy()
    for index in np.argsort(steps.after, kind="stable"):
        step = step_forward(model, states[:, [steps.before[index]]], steps.cues[:, [index]], steps.minutes[index])
        states[:, [steps.after[index]]] = step
    return np.where(np.isin(np.arange(states.shape[1]), steps.after), states, np.nan)
