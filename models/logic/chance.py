"""Whether routes from the targets fit the hits better than they fit hits that are dealt out at random.

The evidence is permuted among the sites, and all that follows from it is done again: the background network, its
training, and the choice among candidates. Real and permuted evidence get the same short training, so the p is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.logic.background import Search, build_background, whole_background
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.sampler import Training, run_restart
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Problem

SHORT = Training("paper", models=256, generations=12, restarts=1, stop_early=False)
# Once this many permutations have done as well, p is known to be large (Besag and Clifford 1991).
ENOUGH = 5


@dataclass(frozen=True)
class Contest:
    """Explanations of one `screen`: each candidate's targets, or with none the screen's own.

    Without a `search` the whole prior is the background.
    """

    prior: Prior
    screen: Screen
    search: Search | None
    candidates: Sequence[Sequence[str]] = ()
    seed: int = 0

    def scores(self) -> Floats:
        """(candidates,) the mean score after a short training. Infinite where no perturbed site is reached."""
        drugs = list(range(len(self.screen.drugs)))
        screens = [self.screen.supposing(drugs, targets) for targets in self.candidates] or [self.screen]
        return np.array([self._score(screen) for screen in screens])

    def _score(self, screen: Screen) -> float:
        if self.search is None:
            network = whole_background(self.prior, screen.experiments)
        else:
            network = build_background(self.prior, screen.experiments, self.search)
        problem = Problem.of(network, screen)
        if not problem.is_reachable.any():
            return np.inf
        return run_restart(problem, SHORT, np.random.SeedSequence(self.seed)).fit.mean_score

    @cached_property
    def _alike(self) -> list[Ints]:
        """Tables of features. A row holds those of the same sites, and may trade places with any row of its table.

        Rows are alike if they are as long, and the prior has about as many curated enzymes for them. Hits that
        merely favour well-studied sites, or repeat over the peptides of a site, then do not pass for a route.
        """
        prior, size = self.prior, len(self.prior.names)
        curated = np.unique((prior.site * size + prior.enzyme)[~prior.is_predicted]) // size
        enzymes, records = np.bincount(curated, minlength=size), np.bincount(prior.site, minlength=size)
        rows: dict[tuple[str, ...], list[int]] = {}
        for feature, sites in enumerate(self.screen.sites):
            rows.setdefault(tuple(sorted(sites)), []).append(feature)
        tables: dict[tuple[int, bool, int], list[list[int]]] = {}
        for sites, row in rows.items():
            known = [prior.index[site] for site in sites if site in prior.index]
            kind = (len(row), bool(records[known].any()), int(enzymes[known].sum()).bit_length())
            tables.setdefault(kind, []).append(row)
        return [np.array(table) for table in tables.values()]

    def _best_permuted(self, number: int) -> float:
        generator, screen = np.random.default_rng([self.seed, number]), self.screen
        order = np.arange(len(screen.sites))
        for table in self._alike:
            order[table] = generator.permutation(table)
        dealt = replace(screen, score=screen.score[order], is_hit=screen.is_hit[order], change=screen.change[order])
        return float(replace(self, screen=dealt).scores().min())

    def p_values(self, permutations: int) -> Floats:
        """(candidates,) the chance that the best of all candidates does as well on permuted evidence."""
        real = self.scores() + 1e-9
        best: list[float] = []
        while len(best) < permutations and (np.array(best) <= real.min()).sum() < ENOUGH:
            best.append(self._best_permuted(len(best)))
        matches = [np.flatnonzero(np.array(best) <= score) + 1 for score in real]
        return np.array(
            [ENOUGH / at[ENOUGH - 1] if len(at) >= ENOUGH else (len(at) + 1) / (permutations + 1) for at in matches]
        )
