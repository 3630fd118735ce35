"""For each perturbed site, its route from a target, or the reason why the best model leaves it off."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from phosflow.models.logic.consensus import best_paths
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Fit, Problem

Reason = Literal["not_in_prior", "only_predicted", "unreachable", "other_site", "outweighed"]


@dataclass(frozen=True)
class Explanation:
    """`path` lists the edges of the best path from a target, and is empty if the network has none.

    `reason` is None for a site that the best model turns on. Otherwise, in this order of precedence:
    the prior has no enzyme for it (`not_in_prior`); it has only predicted ones, which the network left out
    (`only_predicted`); no path in the network leads to it (`unreachable`); its hits are on through their other
    sites (`other_site`); or turning it on costs more than it gains (`outweighed`).
    """

    experiment: int
    site: str
    path: list[int]
    reason: Reason | None


def explain(problem: Problem, fit: Fit, screen: Screen, prior: Prior) -> list[Explanation]:
    """One explanation for each perturbed site of each experiment."""
    network, explanations = problem.network, []
    known = {prior.names[site] for site in np.unique(prior.site)}
    curated = {prior.names[site] for site in np.unique(prior.site[~prior.is_predicted])}
    for number, (experiment, state) in enumerate(zip(screen.experiments, problem.states(fit.best), strict=True)):
        ends = best_paths(network, fit.carrying[number], problem.is_target[number], problem.is_perturbed[number])
        paths = {network.nodes[end]: path for end, path in ends.items()}
        on = {network.nodes[node] for node in np.flatnonzero(state)}
        hits = [screen.sites[hit] for hit in np.flatnonzero(screen.is_hit[:, experiment.drugs].any(axis=1))]
        wanted = {site for sites in hits if on.isdisjoint(sites) for site in sites}
        for site in sorted(experiment.perturbed_sites):
            reason: Reason | None
            if site in on:
                reason = None
            elif site in paths:
                reason = "outweighed" if site in wanted else "other_site"
            elif site in network.index or site in curated:
                reason = "unreachable"
            else:
                reason = "only_predicted" if site in known else "not_in_prior"
            explanations.append(Explanation(number, site, paths.get(site, []), reason))
    return explanations
