"""The default network method: lagged Bayesian selection, blended with same-time evidence.

- L is the probability that a source at one time helps to predict the target's change by the next.
- S is the strength of their rank correlation at the same time.
- D is the probability that each helps to predict the other at the same time, beside all other nodes.

Where signalling is faster than the sampling, lags cannot explain the data, and what they leave unexplained is
correlated between features. That gives the weight w, and

    confidence = L^(1 - w) S^(4 w)  in a time course,    S^4 D^(1/4)  without one.

D takes observations to be independent, which those of a series are not, so there it only helps to select edges.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.core.scaling import ranks, unexplained_by, unit_rows
from phosflow.models.networks.observations import Observations, Scores, best_columns
from phosflow.models.networks.selection import BURN_IN, SWEEPS, sample_inclusions

CANDIDATES = 120
TARGETS_PER_BLOCK = 16
# A source is read at the start of a step, steadied by its values one time earlier and one later.
EARLIER_SHARE, LATER_SHARE = 0.15, 0.25
EXPECTED_PARENTS = 2
CUE_PRIOR = 0.3
HUB_ROUNDS = 3
STRICT_SUPPORT = 0.2
# More is asked of a cue, which starts from a far higher prior, and of evidence that has no order in time.
SUPPORT = {"feature": 0.5, "cue": 0.9, "same_time": 0.9}


@dataclass(frozen=True)
class _Regression:
    """Each output on some predictors. `own` is always in the model. Rows are centred, and of length 1."""

    outputs: Floats
    predictors: Floats
    own: Floats | None


def _across_time(experiment: Observations, *, steadied: bool = True) -> _Regression:
    steps = experiment.steps
    earlier, later = experiment.values[:, steps.before], experiment.values[:, steps.after]
    previous = np.arange(experiment.values.shape[1])
    previous[steps.after] = steps.before
    past = experiment.values[:, previous[steps.before]]
    predictors = np.vstack(
        [earlier + steadied * (EARLIER_SHARE * (past - earlier) + LATER_SHARE * (later - earlier)), steps.cues]
    )
    return _Regression(unit_rows((later - earlier) / np.sqrt(steps.minutes)), unit_rows(predictors), unit_rows(earlier))


def _without(rows: Floats, direction: Floats) -> Floats:
    return np.asarray(rows - np.einsum("...n,...n->...", rows, direction)[..., None] * direction)


class _SameTime:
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


def _shortlist(regression: _Regression, same_time: _SameTime, n_features: int) -> tuple[Ints, Floats]:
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
            output = output if regression.own is None else _without(output, regression.own[block])
            is_chosen = np.zeros(merit.shape, dtype=bool)
            is_chosen[:, n_features:] = merit.shape[1] - n_features <= CANDIDATES // 3
            share = (CANDIDATES - is_chosen[0].sum()) // 4
            for _ in range(3):
                fit = np.abs(output @ regression.predictors.T)
                fit[own] = -1
                output = _without(output, regression.predictors[fit.argmax(axis=1)])
                np.put_along_axis(is_chosen, best_columns(np.where(is_chosen, -1, fit), share), True, axis=1)
            merit = merit + 2 * is_chosen
        merit[own] = -1
        sources = best_columns(merit, min(CANDIDATES, merit.shape[1] - 1))
        return sources, np.take_along_axis(correlations, sources, axis=1)

    parts = map_blocks(choose, slices(n_features, 8 * TARGETS_PER_BLOCK), "shortlisting")
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def _probabilities(regression: _Regression, sources: Ints, seed: int, rounds: int) -> tuple[Floats, Floats]:
    """Probabilities and coefficients. After each round, a source's prior follows its number of children."""
    n_features, n = regression.outputs.shape
    prior = np.full(len(regression.predictors), CUE_PRIOR)
    prior[:n_features] = min(EXPECTED_PARENTS / n_features, 0.5)
    for round_ in range(rounds):

        def sample(block: slice, round_: int = round_) -> Floats:
            variables = np.concatenate([regression.predictors[sources[block]], regression.outputs[block, None]], axis=1)
            if regression.own is not None:
                variables = _without(variables, regression.own[block, None])
            grams = variables @ variables.transpose(0, 2, 1)
            lengths = np.sqrt(np.einsum("kii->ki", grams))
            scale = np.where(lengths > 1e-6, 1 / np.maximum(lengths, 1e-6), 0)
            grams *= scale[:, :, None] * scale[:, None, :]
            uniforms = np.random.default_rng([seed, round_, block.start]).random(
                (len(grams), BURN_IN + SWEEPS, sources.shape[1])
            )
            return np.array(
                [
                    sample_inclusions(*each[:2], float(n), each[2])
                    for each in zip(grams, prior[sources[block]], uniforms, strict=True)
                ]
            )

        found = np.vstack(map_blocks(sample, slices(n_features, TARGETS_PER_BLOCK), "selecting parents"))
        children = np.bincount(sources.ravel(), found[:, 0].ravel(), len(prior))[:n_features]
        prior[:n_features] = np.minimum((children + 0.2) / (1.1 * n_features), 0.5)
    return found[:, 0], found[:, 1]


def _same_time_weight(experiment: Observations, sources: Ints, probability: Floats) -> float:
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


def _reversed(values: Floats, sources: Ints) -> Floats:
    """The value of each pair's reverse, or the pair's own where the reverse is no candidate."""
    targets = np.arange(len(sources))[:, None]
    size = max(int(sources.max()) + 1, len(sources))
    keys, wanted = (targets * size + sources).ravel(), sources * size + targets
    place = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[place] == wanted, values.ravel()[place], values)


def infer_blend(experiment: Observations, seed: int = 0) -> Scores:
    """Score each feature's candidate parents. Values are best given as square roots of intensities.

    An edge is supported if L passes one half and a strict lag agrees, or if same-time evidence prevails (w > 1/2)
    and D passes 0.9. Its direction is supported if it leaves a cue, or if the lags support it and, where
    same-time evidence prevails, not its reverse.
    """
    n_features, same_time = len(experiment.values), _SameTime(experiment)
    at_once = _Regression(same_time.plain[:n_features], same_time.plain, None)
    across = _across_time(experiment) if experiment.has_time else at_once
    sources, correlation = _shortlist(across, same_time, n_features)
    direct, _ = _probabilities(at_once, sources, seed, 1)
    direct = np.sqrt(direct * _reversed(direct, sources))
    sign, is_cue = np.sign(correlation), sources >= n_features
    enough = np.where(is_cue, SUPPORT["cue"], SUPPORT["feature"])
    if not experiment.has_time:
        return Scores(sources, correlation**4 * direct**0.25, sign, direct > SUPPORT["same_time"], is_cue, 1.0)

    lagged, slope = _probabilities(across, sources, seed, 1 + HUB_ROUNDS)
    weight = _same_time_weight(experiment, sources, lagged)
    # Steadying lets a little of the future in, which a large data set mistakes for an edge. So a strict lag must agree.
    strict, _ = _probabilities(_across_time(experiment, steadied=False), sources, seed, 1)
    is_lagged, is_fast = (lagged > enough) & (strict > STRICT_SUPPORT), weight > 0.5
    return Scores(
        sources,
        lagged ** (1 - weight) * np.abs(correlation) ** (4 * weight),
        np.where((is_lagged | (not is_fast)) & (slope != 0), np.sign(slope), sign),
        is_lagged | (is_fast & (direct > SUPPORT["same_time"])),
        is_cue | (is_lagged & ~(is_fast & (_reversed(lagged, sources) > 0.5))),
        weight,
    )
