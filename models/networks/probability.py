"""From evidence to the probability of an edge, and from that to a selection at a stated false discovery rate.

A small neural network, fitted on simulated experiments, gives each pair of nodes a chance of each of four states:
not linked, the source acts on the target, the reverse, or both.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.parallel import slices
from phosflow.models.networks import fitted
from phosflow.models.networks.evidence import Evidence

NONE, FORWARD, BACKWARD, BOTH = range(4)
# A direction is marked where it holds this share of the probability that there is a link.
DIRECTED_SHARE = 0.8
LIKELY = 0.5


@dataclass(frozen=True)
class Classifier:
    names: tuple[str, ...]
    scales: Floats
    """(4, measures): lowest, highest, mean and deviation in training. Values are clipped to that range."""
    layers: tuple[Floats, ...]
    """Each is (inputs + 1, outputs), with the biases last."""

    def states(self, rows: Floats) -> Floats:
        """(..., 4) chances, for (..., measures)."""
        low, high, mean, deviation = self.scales
        values = (np.clip(rows, low, high) - mean) / deviation
        for depth, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ layer[:-1] + layer[-1]
        odds = np.exp(values - values.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@cache
def shipped_classifier(has_time: bool) -> Classifier:
    first, *others = (
        [line.split() for line in table.splitlines()]
        for table in (fitted.IN_TIME if has_time else fitted.AT_ONCE).strip().split("\n\n")
    )
    scales, *layers = (np.array([row[1:] for row in table], dtype=float) for table in (first, *others))
    return Classifier(tuple(row[0] for row in first), scales.T, tuple(layers))


def pair_states(evidence: Evidence, classifier: Classifier) -> Floats:
    """(features, candidates, 4). A pair and its reverse are each judged, and then made to agree."""
    blocks = (evidence.measures(block) for block in slices(len(evidence.sources), 256))
    states = np.vstack([classifier.states(np.stack([each[name] for name in classifier.names], -1)) for each in blocks])
    mirrored = states.reshape(-1, 4)[evidence.reverse][..., [NONE, BACKWARD, FORWARD, BOTH]]
    states = np.where(evidence.reverse[..., None] >= 0, (states + mirrored) / 2, states)
    # Nothing acts on a cue.
    is_cue = evidence.sources >= len(evidence.sources)
    states[is_cue, FORWARD], states[is_cue, BACKWARD:] = states[is_cue, FORWARD:].sum(axis=1), 0
    return states


def linked(states: Floats) -> Floats:
    return np.asarray(np.minimum(states[..., FORWARD] + states[..., BACKWARD] + states[..., BOTH], 1))


def acting(states: Floats, way: int = FORWARD) -> Floats:
    return np.asarray(np.minimum(states[..., way] + states[..., BOTH], 1))


def at_false_discovery_rate(probability: Floats, is_open: Bools, fdr: float) -> Bools:
    """The most edges whose mean probability is at least 1 - fdr. None of them is more likely false than true.

    A rate above one half lifts that last limit. Edges of equal probability stay together.
    """
    ranked = np.sort(probability[is_open & (probability >= min(LIKELY, 1 - fdr))])[::-1]
    holds = ranked.cumsum() >= (1 - fdr) * np.arange(1, len(ranked) + 1)
    ends = np.flatnonzero(holds & (np.diff(ranked, append=-1) < 0))
    return is_open & (probability >= (ranked[ends[-1]] if len(ends) else np.inf))
