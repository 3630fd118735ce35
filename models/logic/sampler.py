"""Train logic models by drawing generations of them, each with probabilities learnt from the one before."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks
from phosflow.models.logic.drawing import draw
from phosflow.models.logic.simulation import Fit, Problem, share, summarise
from phosflow.models.logic.updates import EliteUpdate, PaperUpdate

WINDOW = 5
MOST_BITS = 10**9


@dataclass(frozen=True)
class Training:
    """The sampler's settings.

    `generations` is a limit: by default 50 under the `paper` update, as published, and 500 under `elite`.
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
    """Draw, score and learn until scores and frequencies settle, or the generations run out."""
    network, generator = problem.network, np.random.default_rng(seed)
    if len(network.source) * training.models > MOST_BITS:
        raise ModelError(
            f"{training.models:,} models of {len(network.source):,} edges are over the limit of {MOST_BITS:,} "
            "edges in all. Lower `models`, or make the network smaller with shorter paths or fewer conditions."
        )
    update = (
        PaperUpdate(network, training.cap, training.selection_tolerance, training.is_tolerance_relative)
        if training.update == "paper"
        else EliteUpdate(network, training.elite_fraction, training.learning_rate)
    )
    limit = training.generations or (50 if training.update == "paper" else 500)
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
