"""The regressions behind the default method: which nodes help to predict a feature, across time or at the same time."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.core.scaling import ranks, unexplained_by, unit_rows
from phosflow.models.networks.observations import Observations, best_columns
from phosflow.models.networks.selection import BURN_IN, SWEEPS, sample_inclusions

CANDIDATES = 120
TARGETS_PER_BLOCK = 16
EXPECTED_PARENTS = 2
CUE_PRIOR = 0.3


@dataclass(frozen=True)
class Regression:
    """Each output on some predictors. `own` is always in the model. Rows are centred, and of length 1."""

    outputs: Floats
    predictors: Floats
    own: Floats | None


def across_time(experiment: Observations, earlier_share: float, later_share: float, own_share: float = 0) -> Regression:
    """Each feature's change in a step, on its own level and on the sources.

    A source is read at the start of the step, moved by the two shares towards its values one time earlier and one
    later. The feature's own level is moved by `own_share` towards the end.
    """
    steps = experiment.steps
    earlier, later = experiment.values[:, steps.before], experiment.values[:, steps.after]
    previous = np.arange(experiment.values.shape[1])
    previous[steps.after] = steps.before
    past, change = experiment.values[:, previous[steps.before]], later - earlier
    predictors = np.vstack([earlier + earlier_share * (past - earlier) + later_share * change, steps.cues])
    own = earlier + own_share * change
    return Regression(unit_rows(change / np.sqrt(steps.minutes)), unit_rows(predictors), unit_rows(own))


def without(rows: Floats, direction: Floats) -> Floats:
    return np.asarray(rows - np.einsum("...n,...n->...", rows, direction)[..., None] * direction)


class SameTime:
    """Rank correlations before and after the cues are regressed out: either may hide what the other shows."""

    def __init__(self, experiment: Observations) -> None:
        self.plain = unit_rows(ranks(experiment.variables))
        self.adjusted = np.zeros_like(self.plain)
        has_room = len(experiment.cues) < experiment.values.shape[1] / 2
        rest = unexplained_by(experiment.values, experiment.cues) if has_room else experiment.values
        self.adjusted[: len(rest)] = unit_rows(ranks(rest))

    def of(self, targets: slice) -> Floats:
        plain, adjusted = (each[targets] @ each.T for each in (self.plain, self.adjusted))
        return np.where(np.abs(adjusted) > np.abs(plain), adjusted, plain)


def shortlist(regression: Regression, same_time: SameTime, n_features: int) -> tuple[Ints, Floats]:
    """Each target's candidates, and its same-time correlation with them.

    On a large panel these are the best by three measures in turn: same-time correlation, correlation with the
    output, and correlation with what the best of those leaves of it.
    """

    def choose(block: slice) -> tuple[Ints, Floats]:
        correlations = same_time.of(block)
        merit = np.abs(correlations)
        own = np.arange(len(merit)), np.arange(block.start, block.stop)
        if merit.shape[1] > CANDIDATES:
            output = regression.outputs[block]
            output = output if regression.own is None else without(output, regression.own[block])
            is_chosen = np.zeros(merit.shape, dtype=bool)
            is_chosen[:, n_features:] = merit.shape[1] - n_features <= CANDIDATES // 3
            share = (CANDIDATES - is_chosen[0].sum()) // 4
            for _ in range(3):
                fit = np.abs(output @ regression.predictors.T)
                fit[own] = -1
                output = without(output, regression.predictors[fit.argmax(axis=1)])
                np.put_along_axis(is_chosen, best_columns(np.where(is_chosen, -1, fit), share), True, axis=1)
            merit = merit + 2 * is_chosen
        merit[own] = -1
        sources = best_columns(merit, min(CANDIDATES, merit.shape[1] - 1))
        return sources, np.take_along_axis(correlations, sources, axis=1)

    parts = map_blocks(choose, slices(n_features, 8 * TARGETS_PER_BLOCK), "shortlisting")
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def grams_of(regression: Regression, sources: Ints, block: slice) -> Floats:
    """For some targets, the correlations among their candidates and, last, their output, given their own level."""
    variables = np.concatenate([regression.predictors[sources[block]], regression.outputs[block, None]], axis=1)
    if regression.own is not None:
        variables = without(variables, regression.own[block, None])
    lengths = np.sqrt(np.einsum("kin,kin->ki", variables, variables))
    variables *= np.where(lengths > 1e-6, 1 / np.maximum(lengths, 1e-6), 0)[:, :, None]
    return np.asarray(variables @ variables.transpose(0, 2, 1))


@dataclass(frozen=True)
class Inclusions:
    """Each is (features, candidates)."""

    probability: Floats
    coefficient: Floats
    correlation: Floats
    """Of the candidate alone with the output, given the target's own level."""


def inclusions(regression: Regression, sources: Ints, seed: int, earlier: Inclusions | None = None) -> Inclusions:
    """With an `earlier` round, a source's prior follows the number of children that it had there."""
    n_features, n = regression.outputs.shape
    prior = np.full(len(regression.predictors), CUE_PRIOR)
    prior[:n_features] = min(EXPECTED_PARENTS / n_features, 0.5)
    if earlier:
        children = np.bincount(sources.ravel(), earlier.probability.ravel(), len(prior))[:n_features]
        prior[:n_features] = np.minimum((children + 0.2) / (1.1 * n_features), 0.5)

    def sample(block: slice) -> Floats:
        grams = grams_of(regression, sources, block)
        uniforms = np.random.default_rng([seed, block.start]).random((len(grams), BURN_IN + SWEEPS, sources.shape[1]))
        return np.array(
            [
                (*sample_inclusions(gram, chances, float(n), draws), gram[-1, :-1])
                for gram, chances, draws in zip(grams, prior[sources[block]], uniforms, strict=True)
            ]
        )

    found = np.vstack(map_blocks(sample, slices(n_features, TARGETS_PER_BLOCK), "selecting parents"))
    return Inclusions(*found.transpose(1, 0, 2))


def same_time_weight(experiment: Observations, sources: Ints, probability: Floats) -> float:
    """c is n times the variance of the correlations between what the lags leave unexplained: 1 if that is noise."""
    steps, n_features = experiment.steps, len(experiment.values)
    earlier, later = experiment.values[:, steps.before], experiment.values[:, steps.after]
    has_room = len(steps.cues) < len(steps.after) / 2
    centred = unexplained_by(np.vstack([earlier, later]), steps.cues if has_room else steps.cues[:0])
    residuals = np.empty_like(later)
    for target, (candidates, chances) in enumerate(zip(sources, probability, strict=True)):
        parents = candidates[(chances > 0.5) & (candidates < n_features)]
        residuals[target] = unexplained_by(centred[[n_features + target]], centred[[target, *parents]])
    unit, n_pairs = unit_rows(ranks(residuals)), max(n_features * (n_features - 1), 1)
    inner = unit @ unit.T if n_features < unit.shape[1] else unit.T @ unit
    mean = ((unit.sum(axis=0) ** 2).sum() - np.trace(inner)) / n_pairs
    variance = ((inner**2).sum() - np.trace(inner)) / n_pairs - mean**2
    excess = max((len(steps.after) - has_room * len(steps.cues)) * variance - 1, 0) ** 2
    return float(excess / (1 + excess))
