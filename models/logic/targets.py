"""Which of several candidate targets explains a drug's effect most readily.

A dense prior can route almost any kinase to almost any site, so the best score, and the mean of a sampler that
converges on it, are alike for right and wrong targets. The paper's update leaves each link uncertain, so its
population mean is low only where the routes are short and many. That mean is what ranks here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.parallel import map_blocks
from phosflow.models.logic.background import Search, build_background
from phosflow.models.logic.consensus import best_paths
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.sampler import Training, pool, run_restart
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Problem


@dataclass(frozen=True)
class Trial:
    """Suppose that `drugs` inhibit `targets`, on the real prior (`shuffle` 0) or on a numbered shuffle of it."""

    drugs: tuple[int, ...]
    targets: tuple[str, ...]
    shuffle: int = 0


@dataclass(frozen=True)
class Verdict:
    """`mean_score` is the last generation's, over the restarts, and `spread` its deviation between them.

    `path_length` is the mean number of edges on the best paths to the `reachable` perturbed sites. `direct`
    counts the sites whose best path has the target, or an enzyme right below it, as its last enzyme.
    """

    mean_score: float
    spread: float
    best_score: float
    path_length: float
    reachable: int
    direct: int


def shuffled_prior(prior: Prior, shuffle: int, seed: int) -> Prior:
    return prior.shuffled(np.random.default_rng([seed, shuffle])) if shuffle else prior


def try_targets(
    prior: Prior,
    screen: Screen,
    trials: Sequence[Trial],
    search: Search,
    training: Training,
    size_penalty: float = 0.0,
    seed: int = 0,
) -> list[Verdict]:
    """Build and train a network for each trial. `training` should have the `paper` update and no early stop.

    A trial's verdict does not depend on the other trials.
    """
    priors = {shuffle: shuffled_prior(prior, shuffle, seed) for shuffle in {trial.shuffle for trial in trials}}

    def judge(trial: Trial) -> Verdict:
        supposed = screen.supposing(trial.drugs, trial.targets)
        network = build_background(priors[trial.shuffle], supposed.experiments, search)
        problem = Problem.of(network, supposed, size_penalty)
        if not problem.is_reachable.any():
            return Verdict(problem.empty_score, 0.0, problem.empty_score, np.nan, 0, 0)
        seeds = np.random.SeedSequence(seed).spawn(training.restarts)
        fits = [run_restart(problem, training, each).fit for each in seeds]
        fit = pool(fits)
        paths = best_paths(network, fit.carrying[0], problem.is_target[0], problem.is_perturbed[0]).values()
        return Verdict(
            fit.mean_score,
            float(np.std([each.mean_score for each in fits], ddof=1)) if len(fits) > 1 else np.nan,
            fit.best_score,
            float(np.mean([len(path) for path in paths])),
            len(paths),
            sum(int((~network.is_site[network.source[path]]).sum()) <= 2 for path in paths),
        )

    return map_blocks(judge, trials, "Training a network for each candidate")
