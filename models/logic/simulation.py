"""Simulate and score logic models, 64 to a machine word.

Bit b of word w belongs to model 64 w + b, so one AND or OR of two words advances 64 models.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import kernel
from phosflow.models.logic.graph import reachable
from phosflow.models.logic.network import LogicNetwork
from phosflow.models.logic.screen import Screen

Words = NDArray[np.uint64]
Bits = TypeVar("Bits", np.uint64, np.bool_)
ALL = np.uint64(2**64 - 1)
NONE = np.uint64(0)


def pack(flags: Bools) -> Words:
    """(..., models) to (..., words). The bits past the last model are 0."""
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 64), dtype=bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)


def share(words: Words, among: Words) -> Floats:
    """(rows,) the share of the models in `among` (words,) whose bit is set in each row."""
    counts: Floats = np.bitwise_count(words & among).sum(axis=-1, dtype=np.uint32).astype(np.float64)
    return counts / int(np.bitwise_count(among).sum())


@dataclass(frozen=True)
class Model:
    """One logic model: the edges that it holds (edges,), and the nodes that are AND gates (nodes,)."""

    edges: Bools
    is_and: Bools


@dataclass(frozen=True)
class Population:
    """`size` models: `edges` is (edges, words) and `is_and` is (nodes, words). Other nodes are OR gates."""

    edges: Words
    is_and: Words
    size: int

    @classmethod
    def of(cls, *models: Model) -> "Population":
        edges = np.column_stack([model.edges for model in models])
        return cls(pack(edges), pack(np.column_stack([model.is_and for model in models])), len(models))

    @property
    def everyone(self) -> Words:
        return pack(np.ones(self.size, dtype=bool))

    def model(self, number: int) -> Model:
        word, bit = number // 64, np.uint64(1 << number % 64)
        return Model(self.edges[:, word] & bit != 0, self.is_and[:, word] & bit != 0)

    def total(self, weights: Floats) -> Floats:
        """(models,) the sum of `weights` (edges,) over the edges that each model holds."""
        return weighted_bits(self.edges, weights)[: self.size]


@dataclass(frozen=True)
class Generation:
    """Models as they were `drawn`, and as `held` once forced edges were added, with their scores (models,)."""

    drawn: Population
    held: Population
    score: Floats


@dataclass(frozen=True)
class Problem:
    """A network, and the score of any state of its nodes.

        score = sum over drugs j of (sum of S_ij over features i that are on - sum of S_ij over hits left off)
                + size_penalty * (edges of the model) / (edges of the network)

    Lower is better. That is `empty_score`, plus `gain` (experiments, features) for each feature that is on.
    A feature is on if any of its nodes is: `feature_nodes[first_node[i]:first_node[i + 1]]`. Only features
    with a node are listed. `is_target` and `is_perturbed` are (experiments, nodes).
    """

    network: LogicNetwork
    is_target: Bools
    is_perturbed: Bools
    first_node: Ints
    feature_nodes: Ints
    gain: Floats
    empty_score: float
    size_penalty: float

    @classmethod
    def of(cls, network: LogicNetwork, screen: Screen, size_penalty: float = 0.0) -> "Problem":
        index, experiments = network.index, screen.experiments
        nodes = [sorted({index[site] for site in sites if site in index}) for sites in screen.sites]
        listed = [feature for feature, found in enumerate(nodes) if found]
        return cls(
            network,
            np.array([network.has(experiment.targets) for experiment in experiments]),
            np.array([network.has(experiment.perturbed_sites) for experiment in experiments]),
            np.cumsum([0, *(len(nodes[feature]) for feature in listed)]),
            np.array([node for found in nodes for node in found], dtype=np.int64),
            np.array([screen.gain(experiment.drugs)[listed] for experiment in experiments]),
            screen.empty_score,
            size_penalty,
        )

    @property
    def edge_penalty(self) -> float:
        return self.size_penalty / max(len(self.network.source), 1)

    @property
    def is_reachable(self) -> Bools:
        """(experiments, nodes) the perturbed sites to which the network has a path from the targets."""
        source, target = self.network.source, self.network.target
        is_downstream: Bools = np.array([reachable(source, target, start) for start in self.is_target])
        return self.is_perturbed & is_downstream

    def simulate(self, population: Population, experiment: int) -> Words:
        """(nodes, words) the least fixed point with the experiment's targets held at 1; 1 means perturbed."""
        state = np.zeros_like(population.is_and)
        state[self.is_target[experiment]] = ALL
        _propagate(self.network.first_input, self.network.source, population.edges, population.is_and, state)
        return state

    def states(self, model: Model) -> Bools:
        """(experiments, nodes) the nodes that one model turns on."""
        alone = Population.of(model)
        return np.array([self.simulate(alone, each)[:, 0] & 1 != 0 for each in range(len(self.gain))])

    def features_on(self, state: NDArray[Bits]) -> NDArray[Bits]:
        """(features, ...) from the `state` (nodes, ...) of the nodes."""
        is_on: NDArray[Bits] = np.bitwise_or.reduceat(state[self.feature_nodes], self.first_node[:-1])
        return is_on

    def fit(self, population: Population) -> Floats:
        """(models,) the score without the size penalty."""
        score = np.full(population.size, self.empty_score)
        for experiment, gain in enumerate(self.gain):
            is_on = self.features_on(self.simulate(population, experiment))
            score += weighted_bits(is_on, gain)[: population.size]
        return score

    def evaluate(self, drawn: Population, is_forced: Bools) -> Generation:
        """Add the forced edges, and score. As published, a forced edge that was drawn counts twice in the size."""
        held = Population(drawn.edges.copy(), drawn.is_and, drawn.size)
        held.edges[is_forced] = ALL
        score = self.fit(held)
        if self.size_penalty:
            score += self.edge_penalty * (drawn.total(np.ones(len(is_forced))) + is_forced.sum())
        return Generation(drawn, held, score)

    def carrying(self, population: Population, experiment: int) -> Words:
        """(edges, words) the edges that pass the effect of a target on towards a site perturbed under it."""
        source, target = self.network.source, self.network.target
        state = self.simulate(population, experiment)
        is_live: Words = population.edges & state[source] & state[target]
        is_live[self.is_target[experiment, target]] = NONE
        by_source = np.argsort(source, kind="stable")
        first_output = np.searchsorted(source[by_source], np.arange(len(state) + 1))
        is_needed = np.where(self.is_perturbed[experiment, :, None], state, NONE)
        _propagate(first_output, target[by_source], is_live[by_source], np.zeros_like(state), is_needed)
        is_live &= is_needed[target]
        return is_live


@dataclass(frozen=True)
class Fit:
    """What either solver finds: the `best` model met, and shares of the final models.

    `frequency` (edges,) is the share that hold an edge, and `no_input` (nodes,) the share that give a node none.
    `carrying` (experiments, edges) is the share in which an edge carries the effect to a perturbed site, and
    `confidence` (edges,) the share in which it does so in any experiment, or is forced.
    """

    best: Model
    best_score: float
    mean_score: float
    frequency: Floats
    no_input: Floats
    carrying: Floats
    confidence: Floats


def summarise(problem: Problem, population: Population, is_forced: Bools) -> tuple[Floats, Floats, Floats, Floats]:
    """The four shares of a `Fit`, in its order."""
    network, everyone = problem.network, population.everyone
    has_input = np.zeros_like(population.is_and)
    fed = np.unique(network.target)
    has_input[fed] = np.bitwise_or.reduceat(population.edges, network.first_input[fed])
    anywhere, carrying = np.zeros_like(population.edges), []
    anywhere[is_forced] = ALL
    for experiment in range(len(problem.gain)):
        here = problem.carrying(population, experiment)
        carrying.append(share(here, everyone))
        anywhere |= here
    frequency, no_input = share(population.edges, everyone), 1 - share(has_input, everyone)
    return frequency, no_input, np.array(carrying), share(anywhere, everyone)


@kernel()
def _propagate(first_input: Ints, source: Ints, held: Words, is_and: Words, state: Words) -> None:
    """Raise `state` to the fixed point, visiting a node again only once one of its inputs has changed."""
    nodes, words = state.shape
    any_on = np.empty(words, np.uint64)
    any_off = np.empty(words, np.uint64)
    changed_at = np.empty(nodes, np.int64)
    visited_at = np.empty(nodes, np.int64)
    for node in range(nodes):
        seeded = NONE
        for word in range(words):
            seeded |= state[node, word]
        changed_at[node] = 0 if seeded else -1
        visited_at[node] = 0
    clock, is_settled = 0, False
    while not is_settled:
        is_settled = True
        for node in range(nodes):
            is_stale = False
            for edge in range(first_input[node], first_input[node + 1]):
                is_stale |= changed_at[source[edge]] >= visited_at[node]
            if not is_stale:
                continue
            clock += 1
            visited_at[node] = clock
            for word in range(words):
                any_on[word] = NONE
                any_off[word] = NONE
            for edge in range(first_input[node], first_input[node + 1]):
                origin = source[edge]
                for word in range(words):
                    any_on[word] |= held[edge, word] & state[origin, word]
                    any_off[word] |= held[edge, word] & ~state[origin, word]
            gained = NONE
            for word in range(words):
                new = any_on[word] & ~(is_and[node, word] & any_off[word]) & ~state[node, word]
                state[node, word] |= new
                gained |= new
            if gained:
                changed_at[node] = clock
                is_settled = False


@kernel()
def weighted_bits(rows: Words, weights: Floats) -> Floats:
    """(64 words,) for each model, the sum of the `weights` of the rows in which its bit is set."""
    total = np.zeros((rows.shape[1], 64))
    for row in range(rows.shape[0]):
        weight = weights[row]
        for word in range(rows.shape[1]):
            bits = rows[row, word]
            if bits:
                for bit in range(64):
                    total[word, bit] += weight if (bits >> np.uint64(bit)) & np.uint64(1) else 0.0
    return total.ravel()
