"""Improve one model by rerouting whole paths.

A settled population draws its choices independently, so it almost never tries a route that only pays when
three or four nodes change together. Such routes matter when experiments share a network.
"""

import numpy as np

from phosflow.models.arrays import Bools, Ints
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, SINK, Network
from phosflow.models.logic.simulation import ALL, NONE, Model, Population, Problem, Words

LONGEST_WALK = 8
PATIENCE = 10
MOST_ROUNDS = 100


def reroute(problem: Problem, model: Model, is_forced: Bools, count: int, generator: np.random.Generator) -> Model:
    """Take the best of `count` variants for as long as that lowers the score. `model` itself if it never does."""
    score, failures = problem.evaluate(Population.of(model), is_forced).score[0], 0
    for _ in range(MOST_ROUNDS):
        tried = problem.evaluate(variants(problem.network, model, count, generator), is_forced)
        if tried.score.min() < score - 1e-10:
            model, score, failures = tried.drawn.model(int(tried.score.argmin())), tried.score.min(), 0
        elif (failures := failures + 1) == PATIENCE:
            break
    return model


def variants(network: Network, model: Model, count: int, generator: np.random.Generator) -> Population:
    """`count` variants of `model`, each changed along one random walk upstream from a random node.

    At each step the node takes a random input in place of its own, or an intermediate adds it under an OR or an
    AND. The walk's last node may instead lose its inputs, or if it is an integrator take them all.
    """
    inputs, words = np.diff(network.first_input), -(-count // 64)
    cleared, gated, visited = np.zeros((3, len(inputs), words), dtype=np.uint64)
    added = np.zeros((len(network.source), words), dtype=np.uint64)
    variant = np.arange(count)
    node = generator.choice(np.flatnonzero(inputs), count)
    steps = generator.integers(1, LONGEST_WALK + 1, count)
    while len(variant):
        role, chance = network.role[node], generator.random(len(variant))
        edge = network.first_input[node] + generator.integers(inputs[node])
        is_emptied = (steps == 1) & (role != SINK) & (chance > 0.7)
        takes_all = (steps == 1) & (role == INTEGRATOR) & (chance < 0.2)
        is_extended = (role == INTERMEDIATE) & (chance < 0.4)
        _set(visited, node, variant, np.ones(len(node), dtype=bool))
        _set(cleared, node, variant, ~is_extended)
        _set(gated, node, variant, takes_all | (is_extended & (chance < 0.15)))
        _set(added, edge, variant, ~is_emptied)
        node, steps = network.source[edge], steps - 1
        is_new = visited[node, variant // 64] & _bit(variant) == 0
        goes_on = (steps > 0) & (inputs[node] > 0) & is_new
        variant, node, steps = variant[goes_on], node[goes_on], steps[goes_on]
    added |= np.where((network.role == INTEGRATOR)[:, None], gated, NONE)[network.target]
    edges = np.where(model.edges, ALL, NONE)[:, None] & ~cleared[network.target] | added
    return Population(edges, np.where(model.is_and, ALL, NONE)[:, None] & ~visited | gated, count)


def _bit(variant: Ints) -> Words:
    return np.uint64(1) << (variant % 64).astype(np.uint64)


def _set(words: Words, row: Ints, variant: Ints, where: Bools) -> None:
    np.bitwise_or.at(words, (row[where], variant[where] // 64), _bit(variant[where]))
