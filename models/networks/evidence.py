"""What the data say about each feature and each of its candidate parents, as named measures.

- L (`lag`) is the probability that a source at one time helps to predict the target's change by the next. Its other
  forms read the source strictly before the step, at its middle, and at its end.
- S (`rank`) is the strength of their rank correlation at the same time.
- D (`direct`) is the probability that the source helps to predict the target at the same time, beside all other nodes.
- w is near 1 where signalling is faster than the sampling, so that lags cannot explain the data.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.scaling import unit_rows
from phosflow.models.networks.observations import Observations
from phosflow.models.networks.regressions import (
    TARGETS_PER_BLOCK,
    Inclusions,
    Regression,
    SameTime,
    across_time,
    grams_of,
    inclusions,
    same_time_weight,
    shortlist,
)

HUB_ROUNDS = 3
RIDGE = 0.1
# The shares of `across_time`. Steadying a source lets a little of the future in, which the strict form does not.
# At the middle of a step, the noise in the target's own level is unrelated to the noise in its change.
LAGS = {"lag": (0.15, 0.25, 0), "strict": (0, 0, 0), "middle": (0, 0.5, 0.5), "end": (0, 1, 0)}


@dataclass(frozen=True)
class Evidence:
    sources: Ints
    """(features, candidates). Every array of pairs has this shape."""
    reverse: Ints
    """The flat place of each pair's reverse, or -1 where that is no candidate."""
    correlation: Floats
    lagged: Inclusions | None
    weight: float
    one_way: dict[str, Floats]
    """Measures of a pair that its reverse has too, with another value."""
    of_pair: dict[str, Floats]
    of_node: dict[str, Floats]
    """(features,)"""
    overall: dict[str, float]

    def measures(self, block: slice = slice(None)) -> dict[str, Floats]:
        """Every measure of some targets' pairs. One that does not apply, as to a cue's reverse, is 0."""
        sources, reverse = self.sources[block], self.reverse[block]
        is_cue = sources >= len(self.sources)
        found = {"is_cue": is_cue * 1.0, "has_reverse": (reverse >= 0) * 1.0}
        found |= {name: values[block] for name, values in (self.one_way | self.of_pair).items()}
        for name, values in self.one_way.items():
            found[f"{name}_back"] = np.where(reverse >= 0, values.ravel()[reverse], 0)
        for name, values in self.of_node.items():
            found[f"target_{name}"] = values[block, None]
            found[f"source_{name}"] = np.where(is_cue, 0, values[np.where(is_cue, 0, sources)])
        every = found | {name: np.array(value) for name, value in self.overall.items()}
        return {name: np.broadcast_to(values, sources.shape) for name, values in every.items()}


def _log_odds(probability: Floats) -> Floats:
    """Moved so that no evidence at all is 0."""
    return np.asarray(np.log((probability + 1e-4) / (1.0001 - probability)) + np.log(1e4))


def _reverse_places(sources: Ints) -> Ints:
    targets = np.arange(len(sources))[:, None]
    size = max(int(sources.max()) + 1, len(sources))
    keys, wanted = (targets * size + sources).ravel(), sources * size + targets
    place = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[place] == wanted, place, -1)


@kernel()
def _given_each(grams: Floats, least: Floats, alike: Floats) -> None:
    """The last two measures of `_beside_others`, before the log."""
    for target in range(len(grams)):
        pairs, lowest, counts = grams[target, -1], least[target], alike[target]
        for j in range(len(lowest)):
            lowest[j], counts[j] = abs(pairs[j]), 0
        for k in range(len(lowest)):
            among, third, own = grams[target, k], pairs[k], lowest[k]
            for j in range(len(lowest)):
                given = (pairs[j] - among[j] * third) / np.sqrt((1.001 - among[j] ** 2) * (1.001 - third**2))
                lowest[j] = min(lowest[j], np.sign(pairs[j]) * given)
                counts[j] += min(abs(among[j]), abs(third)) > 0.85 * abs(pairs[j])
            lowest[k] = own


def _beside_others(regression: Regression, sources: Ints) -> Floats:
    """(3, features, candidates): what other nodes leave of a correlation.

    These are the partial correlation given all of them, the least one given any single one, and the log of the
    number that resemble both ends almost as much as those resemble each other.
    """

    def measure(block: slice) -> Floats:
        grams = grams_of(regression, sources, block)
        inverse = np.linalg.inv(grams + RIDGE * np.eye(grams.shape[1]))
        diagonal = np.einsum("kii->ki", inverse)
        plain = grams[:, -1, :-1]
        partial = -inverse[:, -1, :-1] / np.sqrt(diagonal[:, :-1] * diagonal[:, -1:])
        least, alike = np.empty((2, *plain.shape))
        _given_each(grams, least, alike)
        return np.array([partial * np.sign(plain), least, np.log1p(alike)])

    return np.hstack(map_blocks(measure, slices(len(sources), TARGETS_PER_BLOCK), "comparing parents"))


def _over_chance(correlation: Floats, n: int, n_nodes: int) -> Floats:
    """A correlation against the largest that noise would give one target, on a log scale."""
    z = np.arctanh(0.999 * np.abs(correlation)) * np.sqrt(max(n - 3, 1))
    return np.asarray(np.log1p(z / np.sqrt(2 * np.log(n_nodes + 1))))


def gather_evidence(experiment: Observations, seed: int) -> Evidence:
    (n_features, n), same_time = experiment.values.shape, SameTime(experiment)
    n_nodes, steps = len(same_time.plain), experiment.steps
    at_once = Regression(same_time.plain[:n_features], same_time.plain, None)
    in_time = {name: across_time(experiment, *shares) for name, shares in LAGS.items() if experiment.has_time}
    sources, correlation = shortlist(in_time.get("lag", at_once), same_time, n_features)
    rank, is_feature, reverse = np.abs(correlation), sources < n_features, _reverse_places(sources)
    direct = inclusions(at_once, sources, seed)
    partial, least, alike = _beside_others(at_once, sources)
    best = (rank * is_feature).max(axis=1)
    one_way = {
        "direct": _log_odds(direct.probability),
        "rank_share": np.minimum(rank / (best[:, None] + 1e-9), 1.5),
        "rank_place": 1 / (1 + (-rank).argsort(axis=1, kind="stable").argsort(axis=1)),
    }
    of_pair = {
        "rank": rank,
        "rank_plain": np.abs(direct.correlation),
        "rank_over_chance": _over_chance(rank, n, n_nodes),
        "partial": partial,
        "least_partial": least,
        "least_over_chance": _over_chance(np.maximum(least, 0), n, n_nodes),
        "alike": alike,
    }

    def as_source(values: Floats) -> Floats:
        return np.log1p(np.bincount(sources.ravel(), values.ravel(), n_nodes)[:n_features])

    of_node: dict[str, Floats] = {}
    overall = {"log_observations": np.log(n), "log_features": np.log(n_features)}
    lagged, weight = None, 1.0
    if in_time:
        found = {name: inclusions(regression, sources, seed) for name, regression in in_time.items()}
        lagged = found["lag"]
        for _ in range(HUB_ROUNDS):
            lagged = inclusions(in_time["lag"], sources, seed, lagged)
        weight = same_time_weight(experiment, sources, lagged.probability)
        for name, each in found.items():
            one_way[name] = _log_odds(each.probability)
            one_way[f"{name}_alone"] = each.correlation * np.sign(correlation)
            one_way[f"{name}_effect"] = np.tanh(each.probability * each.coefficient * np.sign(correlation))
        for name in ("lag", "middle"):
            fit = np.abs(found[name].correlation)
            one_way[f"{name}_share"] = np.minimum(fit / ((fit * is_feature).max(axis=1, keepdims=True) + 1e-9), 1.5)
        one_way["lag_over_chance"] = _over_chance(found["lag"].correlation, len(steps.after), n_nodes)
        one_way["lag_of_hub"] = _log_odds(lagged.probability)
        one_way["lag_partial"], one_way["lag_least"], _ = _beside_others(in_time["lag"], sources)
        earlier, later = (unit_rows(experiment.values[:, columns]) for columns in (steps.before, steps.after))
        of_node = {
            "memory": (earlier * later).sum(axis=1),
            "children": as_source(lagged.probability),
            "middle_children": as_source(found["middle"].probability),
            "parents": np.log1p((lagged.probability * is_feature).sum(axis=1)),
        }
        overall["weight"] = weight
    return Evidence(sources, reverse, correlation, lagged, weight, one_way, of_pair, of_node, overall)
