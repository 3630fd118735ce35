"""The best model there is, with a proof, and how firmly the data pick each of its edges."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.logic.network import SINK
from phosflow.models.logic.program import Program
from phosflow.models.logic.sampler import Training, train
from phosflow.models.logic.simulation import Fit, Model, Population, Problem, summarise

MOST_EDGES = 200_000


@dataclass(frozen=True)
class Solved:
    """The `fit`, a `bound` that no model's score is below, and the number of solutions behind the confidences."""

    fit: Fit
    bound: float
    is_optimal: bool
    solutions: int

    @property
    def gap(self) -> float:
        """How far the best score may be above the optimum."""
        return 0.0 if self.is_optimal else max(self.fit.best_score - self.bound, 0.0)


def is_solvable(problem: Problem) -> bool:
    return len(problem.gain) * len(problem.network.source) <= MOST_EDGES


def solve(
    problem: Problem,
    *,
    confidence: Literal["optima", "resampling"] = "optima",
    solutions: int = 40,
    time_limit: float = 60.0,
    seed: int = 0,
    rival: Fit | None = None,
) -> Solved:
    """Minimise the sampler's score over the sampler's models, and then find the smallest model with that score.

    Confidence is the share of `solutions` further models in which an edge carries the effect. Under `optima`
    they turn on the same features and are as small; chance picks among them, leaning to edges with more records.
    Under `resampling` each is the optimum for a bootstrap sample of the features.

    If `time_limit` seconds pass before the optimum is proved, the result is the best model that HiGHS or one
    run of the sampler has met, with its gap. If they pass later, it rests on fewer solutions.

    A `rival` fit is handed back, with its bound, unless a better one is proved to be the optimum.
    """
    if not is_solvable(problem):
        raise ModelError(
            f"The exact solver takes {MOST_EDGES:,} edges, counted once for each set of targets, and this network "
            f"has {len(problem.network.source):,} for {len(problem.gain)}. Use the sampler, or fewer conditions."
        )
    deadline = time.monotonic() + time_limit
    network, generator = problem.network, np.random.default_rng(seed)
    program = Program(problem)
    penalty = problem.edge_penalty * program.is_counted
    sinks = np.unique(network.target[network.role[network.target] == SINK])
    fixed_penalty = problem.edge_penalty * (len(sinks) + network.is_forced.sum())

    def scores(models: list[Model]) -> Floats:
        population = Population.of(*models)
        total: Floats = problem.fit(population) + population.total(penalty) + fixed_penalty
        return total

    def smallest_like(model: Model, gain: Floats, cost: Floats) -> Model | None:
        is_on = problem.features_on(problem.states(model).T).T
        program.hold(is_on, gain != 0, model.edges[program.is_counted].sum() if penalty.any() else np.inf)
        found = program.minimise(np.zeros_like(gain), cost, deadline)
        program.hold(is_on, np.zeros_like(is_on), np.inf)
        return found.models[-1] if found.is_optimal else None

    first = program.minimise(problem.gain, penalty, deadline)
    bound = float(problem.empty_score + fixed_penalty + first.bound)
    if rival is not None and (not first.is_optimal or rival.best_score <= scores(first.models[-1:])[0] + 1e-9):
        return Solved(rival, bound, first.is_optimal, 0)
    if first.is_optimal:
        best = smallest_like(first.models[-1], problem.gain, network.cost) or first.models[-1]
    else:
        met = [train(problem, Training(restarts=1), seed).fit.best, *first.models]
        best = met[int(scores(met).round(10).argmin())]

    models = []
    for cost in _tie_breakers(problem, solutions if first.is_optimal else 0, generator):
        like, gain = best, problem.gain
        if confidence == "resampling":
            gain = gain * np.bincount(generator.integers(gain.shape[1], size=gain.shape[1]), None, gain.shape[1])
            resampled = program.minimise(gain, penalty, deadline)
            if not resampled.is_optimal:
                break
            like = resampled.models[-1]
        if (model := smallest_like(like, gain, cost)) is None:
            break
        models.append(model)
    models = models or [best]
    shares = summarise(problem, Population.of(*models), network.is_forced)
    fit = Fit(best, float(scores([best])[0]), float(scores(models).mean()), *shares)
    return Solved(fit, bound, first.is_optimal, len(models))


def _tie_breakers(problem: Problem, count: int, generator: np.random.Generator) -> list[Floats]:
    """Edge costs, each disturbed by too little to trade one edge for the noise on all the others.

    Among rival inputs the least log(exponential / support) falls on each in proportion to its support. Draws
    come in mirrored pairs, so that two equal rivals get exactly half each.
    """
    network = problem.network
    uniform = generator.uniform(0.001, 0.999, (-(-count // 2), len(network.source)))
    mirrored = np.stack([uniform, 1 - uniform], axis=1).reshape(-1, len(network.source))[:count]
    return list(network.cost + 1e-3 * np.log(-np.log(mirrored) / network.support))
