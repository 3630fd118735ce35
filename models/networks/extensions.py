"""Two extensions that the DIONESUS paper proposes: time lags, and parents that act together."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.core.pls import fit_rows
from phosflow.models.core.scaling import z_scores
from phosflow.models.dionesus import KEEP_FROM_VIP, condition_folds
from phosflow.models.networks.observations import FEWEST_STEPS, Observations, Scores, score_each_target

PERSISTENCE = 0.4
LATER_SHARE = 0.25
SHORTLIST = 5
LEAST_GAIN = 0.05


def pls_problem(experiment: Observations, *, lags: bool) -> tuple[Floats, Floats, Ints]:
    """Outputs, predictors and the condition of each column.

    With lags the output is x(t') - 0.4 x(t), and the predictors are 0.75 x(t) + 0.25 x(t') and the cues.
    """
    if not lags:
        return experiment.values, experiment.variables, experiment.conditions
    if not experiment.has_time:
        raise ModelError(
            f"Lags need {FEWEST_STEPS} steps in time or more. Give the samples a `time_min`, or drop `lags`."
        )
    steps = experiment.steps
    earlier, later = experiment.values[:, steps.before], experiment.values[:, steps.after]
    predictors = np.vstack([earlier + LATER_SHARE * (later - earlier), steps.cues])
    return later - PERSISTENCE * earlier, predictors, experiment.conditions[steps.after]


def _vip(predictors: Floats, others: Ints, output: Floats, components: int, refit: bool) -> tuple[Floats, Floats]:
    components = min(components, len(output) - 1)
    vip, coefficients = fit_rows(predictors, others, output, components)
    if refit:
        survives = vip >= KEEP_FROM_VIP
        vip, coefficients = np.zeros((2, len(others)))
        vip[survives], coefficients[survives] = fit_rows(predictors, others[survives], output, components)
    return vip, np.sign(coefficients)


def lagged_dionesus(experiment: Observations, most: int | None, components: int, refit: bool) -> Scores:
    outputs, predictors = map(z_scores, pls_problem(experiment, lags=True)[:2])
    return score_each_target(
        experiment, lambda target, others: _vip(predictors, others, outputs[target], components, refit), most, "edges"
    )


@dataclass(frozen=True)
class Interaction:
    target: int
    first: int
    second: int
    coefficient: float
    """Of the product of the two parents' z-scores."""
    q2_gain: float


def find_interactions(
    experiment: Observations, *, components: int = 3, lags: bool = False, seed: int = 0
) -> list[Interaction]:
    """Products of two of a target's five best parents that raise its cross-validated Q2 by 0.05 or more.

    The parents are chosen again in each fold, and a product earns nothing in a fold that does not choose both.
    It must help in all folds but one.
    """
    outputs, predictors, conditions = pls_problem(experiment, lags=lags)
    folds = condition_folds(conditions, seed)
    trainings = [folds != fold for fold in np.unique(folds)]
    if min(each.sum() for each in trainings) < 2 * SHORTLIST + 2:
        raise ModelError("There are too few conditions to test interactions on left-out ones. Drop `interactions`.")
    trainings.append(np.ones(len(folds), dtype=bool))
    scaled = [(z_scores(outputs, train), z_scores(predictors, train)) for train in trainings]
    fitted = [np.ascontiguousarray(x[:, train]) for (_, x), train in zip(scaled, trainings, strict=True)]

    def of_target(target: int) -> list[Interaction]:
        others, gains = np.delete(np.arange(len(predictors)), target), []
        for train, (y, x), x_train in zip(trainings, scaled, fitted, strict=True):
            vip, _ = _vip(x_train, others, y[target, train], components, False)
            parents = np.sort(others[np.argsort(-vip, kind="stable")[:SHORTLIST]]).tolist()
            found: dict[tuple[int, int] | None, tuple[float, float]] = {}
            for pair in (None, *combinations(parents, 2)):
                design = np.vstack([np.ones(len(train)), x[parents], *([x[pair[0]] * x[pair[1]]] if pair else [])]).T
                weights = np.linalg.lstsq(design[train], y[target, train])[0]
                found[pair] = weights[-1], ((y[target] - design @ weights)[~train] ** 2).sum() / len(train)
            gains.append({pair: found[None][1] - error for pair, (_, error) in found.items()})
        kept = []
        for pair, (coefficient, _) in found.items():
            gain = np.array([fold.get(pair, 0.0) for fold in gains[:-1]])
            if pair and gain.sum() >= LEAST_GAIN and (gain <= 0).sum() <= 1:
                kept.append(Interaction(target, *pair, float(coefficient), float(gain.sum())))
        return kept

    blocks = map_blocks(
        lambda block: [each for target in range(block.start, block.stop) for each in of_target(target)],
        slices(len(outputs), 16),
        "interactions",
    )
    return [each for block in blocks for each in block]
