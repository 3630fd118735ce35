"""Train logic models by drawing generations of them, each from what the last one taught."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phosflow.models.arrays import Floats, Ints
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, Network
from phosflow.models.logic.rerouting import reroute
from phosflow.models.logic.simulation import ALL, NONE, Fit, Population, Problem, Words, share, summarise
from phosflow.models.logic.updates import EliteUpdate, PaperUpdate
from phosflow.models.parallel import kernel, map_blocks

WINDOW = 5


@dataclass(frozen=True)
class Training:
    """The sampler's settings.

    `generations` is a limit: by default 50 under the `paper` update, as published, and 300 under `elite`.
    `cap` and the two tolerance fields belong to `PaperUpdate`; `elite_fraction` and `learning_rate` to
    `EliteUpdate`. With `force_once`, forced edges are added in the first generation only.
    """

    update: Literal["elite", "paper"] = "elite"
    models: int = 5000
    generations: int | None = None
    restarts: int = 6
    stop_early: bool = True
    force_once: bool = False
    cap: float = 20
    selection_tolerance: float = 0.15
    is_tolerance_relative: bool = True
    elite_fraction: float = 0.05
    learning_rate: float = 0.5


@dataclass(frozen=True)
class Restart:
    """One independent run. `history` is (generations, 5): mean, sd and best score, models kept, mean edges."""

    fit: Fit
    history: Floats
    has_settled: bool


@dataclass(frozen=True)
class Sampled:
    """The restarts, and their pooled `fit`: the best model of any, and the mean of everything else."""

    fit: Fit
    restarts: tuple[Restart, ...]


def train(problem: Problem, training: Training, seed: int) -> Sampled:
    """Run the restarts on separate threads, and pool their last generations."""
    seeds = np.random.SeedSequence(seed).spawn(training.restarts)
    restarts = map_blocks(lambda each: run_restart(problem, training, each), seeds, "Training logic models")
    return Sampled(pool([restart.fit for restart in restarts]), tuple(restarts))


def pool(fits: list[Fit]) -> Fit:
    """The best model of any of `fits`, with their mean score and shares."""
    return replace(
        min(fits, key=lambda fit: (round(fit.best_score, 10), fit.best.edges.sum())),
        mean_score=float(np.mean([fit.mean_score for fit in fits])),
        frequency=np.mean([fit.frequency for fit in fits], axis=0),
        carrying=np.mean([fit.carrying for fit in fits], axis=0),
        confidence=np.mean([fit.confidence for fit in fits], axis=0),
        no_input=np.mean([fit.no_input for fit in fits], axis=0),
    )


def run_restart(problem: Problem, training: Training, seed: np.random.SeedSequence) -> Restart:
    """Draw, score and learn until scores and frequencies settle, or the generations run out.

    Under the `elite` update a population that has settled, or is about to run out, is first offered new routes.
    """
    network, generator = problem.network, np.random.default_rng(seed)
    update = (
        PaperUpdate(network, training.cap, training.selection_tolerance, training.is_tolerance_relative)
        if training.update == "paper"
        else EliteUpdate(network, training.elite_fraction, training.learning_rate)
    )
    limit = training.generations or (50 if training.update == "paper" else 300)
    history: list[tuple[float, ...]] = []
    frequencies: deque[Floats] = deque(maxlen=2 * WINDOW)
    best_score, has_settled = np.inf, False
    for number in range(limit):
        is_forced = network.is_forced & (number == 0 or not training.force_once)
        drawn = draw(network, *update.probabilities(), training.models, generator)
        generation = problem.evaluate(drawn, is_forced)
        score, kept = generation.score, update.learn(generation)
        if score.min() <= best_score + 1e-12:
            best_score, best = score.min(), generation.held.model(int(score.argmin()))
        frequency = share(drawn.edges, drawn.everyone)
        history.append((score.mean(), score.std(), score.min(), kept, frequency.sum() + is_forced.sum()))
        frequencies.append(np.maximum(frequency, is_forced))
        has_settled = _has_settled(history, frequencies, training.models)
        left = limit - number - 1
        if isinstance(update, EliteUpdate) and (left == 2 * WINDOW or (has_settled and left > 0)):
            leader = drawn.model(int(update.rank(generation).argmin()))
            if (better := reroute(problem, leader, is_forced, training.models, generator)) is not leader:
                update.move(leader, better)
                frequencies.clear()
                continue
        if has_settled and training.stop_early:
            break
    fit = Fit(best, float(best_score), float(score.mean()), *summarise(problem, generation.held, is_forced))
    return Restart(fit, np.array(history), has_settled)


def _has_settled(history: list[tuple[float, ...]], frequencies: deque[Floats], models: int) -> bool:
    """Whether the last `WINDOW` generations match the `WINDOW` before, as closely as sampling allows."""
    if len(frequencies) < 2 * WINDOW:
        return False
    before, after = np.array(history[-2 * WINDOW :]).reshape(2, WINDOW, -1)
    noise = np.sqrt(2 / (WINDOW * models))
    if after[:, 2].min() < before[:, 2].min() - 1e-10:
        return False
    if abs(after[:, 0].mean() - before[:, 0].mean()) > 2 * noise * after[:, 1].mean() + 1e-10:
        return False
    earlier, later = np.array(frequencies).reshape(2, WINDOW, -1).mean(axis=1)
    return bool(np.abs(later - earlier).max() < 0.02 + 2 * noise)


def draw(
    network: Network, edge_chance: Floats, and_chance: Floats, models: int, generator: np.random.Generator
) -> Population:
    """Draw `models` models. The choices of a sink or an integrator exclude each other; others are independent."""
    words = -(-models // 64)
    edges = np.empty((len(edge_chance), words), dtype=np.uint64)
    is_and = np.empty((len(and_chance), words), dtype=np.uint64)
    counter = generator.integers(2**64, dtype=np.uint64)
    _draw(network.first_input, network.role, edge_chance, and_chance, counter, edges, is_and)
    return Population(edges, is_and, models)


@kernel(inline="always")
def _flip(chance: float, lanes: np.uint64, counter: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Set each bit of `lanes` with probability `chance`, and return the generator's next counter too.

    Each lane compares a uniform number with `chance`, one binary digit at a time. A random word (SplitMix64)
    gives a digit to every lane and decides half of them, so 64 draws take about 7 words.
    """
    if chance > 1 - 1e-12:
        return lanes, counter
    digits = np.uint64(max(chance, 0.0) * 2.0**64)
    result = NONE
    while lanes and digits:
        counter += np.uint64(0x9E3779B97F4A7C15)
        random = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        random = (random ^ (random >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        random ^= random >> np.uint64(31)
        if digits >> np.uint64(63):
            result |= lanes & random
        lanes &= ~random
        digits <<= np.uint64(1)
    return result, counter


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
    undecided = np.empty(words, np.uint64)
    for node in range(len(role)):
        for word in range(words):
            is_and[node, word], counter = _flip(and_chance[node], ALL, counter)
            undecided[word] = ALL if role[node] == INTERMEDIATE else ~is_and[node, word]
        left = 1 - and_chance[node]
        for edge in range(first_input[node], first_input[node + 1]):
            chance = edge_chance[edge]
            if role[node] != INTERMEDIATE:
                chance, left = 1.0 if chance > left - 1e-12 else chance / left, left - chance
            for word in range(words):
                chosen, counter = _flip(chance, undecided[word], counter)
                if role[node] != INTERMEDIATE:
                    undecided[word] &= ~chosen
                edges[edge, word] = chosen | is_and[node, word] if role[node] == INTEGRATOR else chosen
