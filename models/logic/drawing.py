"""Draw random logic models straight into machine words."""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, LogicNetwork
from phosflow.models.logic.simulation import ALL, NONE, Population, Words

STEP = np.uint64(0x9E3779B97F4A7C15)


def draw(
    network: LogicNetwork, edge_chance: Floats, and_chance: Floats, models: int, generator: np.random.Generator
) -> Population:
    """Draw `models` models. The choices of a sink or an integrator exclude each other; others are independent."""
    words = -(-models // 64)
    edges = np.empty((len(edge_chance), words), dtype=np.uint64)
    is_and = np.empty((len(and_chance), words), dtype=np.uint64)
    counter = generator.integers(2**64, dtype=np.uint64)
    _draw(network.first_input, network.role, edge_chance, and_chance, counter, edges, is_and)
    return Population(edges, is_and, models)


@kernel()
def _draw(
    first_input: Ints,
    role: Ints,
    edge_chance: Floats,
    and_chance: Floats,
    counter: np.uint64,
    edges: Words,
    is_and: Words,
) -> None:
    words = edges.shape[1]
    free = np.empty(words, np.uint64)
    scratch = np.empty(words, np.uint64)
    for node in range(len(role)):
        is_exclusive = role[node] != INTERMEDIATE
        for word in range(words):
            free[word] = ALL
        counter = _choose(and_chance[node], free, is_exclusive, is_and[node], scratch, counter)
        left = 1 - and_chance[node]
        for edge in range(first_input[node], first_input[node + 1]):
            chance = edge_chance[edge]
            if is_exclusive:
                chance, left = 1.0 if chance > left - 1e-12 else chance / left, left - chance
            counter = _choose(chance, free, is_exclusive, edges[edge], scratch, counter)
            if role[node] == INTEGRATOR:
                for word in range(words):
                    edges[edge, word] |= is_and[node, word]


@kernel()
def _choose(
    chance: float, free: Words, is_exclusive: bool, chosen: Words, undecided: Words, counter: np.uint64
) -> np.uint64:
    """Set each bit of `free` in `chosen` with probability `chance`, and return the generator's next counter.

    Each model compares a uniform number with `chance`, one binary digit at a time. A random word (SplitMix64)
    gives a digit to 64 models and decides half of them, so 5,000 draws take about 14 passes over 79 words.
    """
    is_certain = chance > 1 - 1e-12
    for word in range(len(free)):
        undecided[word] = free[word]
        chosen[word] = free[word] if is_certain else NONE
    digits = NONE if is_certain else np.uint64(max(chance, 0.0) * 2.0**64)
    while digits:
        digit, waiting = ALL if digits >> np.uint64(63) else NONE, NONE
        for word in range(len(free)):
            counter += STEP
            random = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            random = (random ^ (random >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            random ^= random >> np.uint64(31)
            chosen[word] |= undecided[word] & random & digit
            undecided[word] &= ~random
            waiting |= undecided[word]
        digits = digits << np.uint64(1) if waiting else NONE
    if is_exclusive:
        for word in range(len(free)):
            free[word] &= ~chosen[word]
    return counter
