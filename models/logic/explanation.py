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

    `reason` is None for a site that the best model turns on. Otherwise the prior has no enzyme for it
    (`not_in_prior`); or only predicted ones, none of which the network holds (`only_predicted`); or no path in
    the network leads to it (`unreachable`); or its hits are on through their other sites (`other_site`); or
    turning it on would cost more than it gains (`outweighed`).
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
        wanted = {site for sites in screen.hits(experiment.drugs) if on.isdisjoint(sites) for site in sites}
        for site in sorted(experiment.perturbed_sites):
            reason: Reason | None
            if site in on:
                reason = None
            elif site in paths:
                reason = "outweighed" if site in wanted else "other_site"
            elif site not in known and site not in network.index:
                reason = "not_in_prior"
            elif site in experiment.contested_sites:
                reason = "outweighed"
            else:
                reason = "unreachable" if site in network.index or site in curated else "only_predicted"
            explanations.append(Explanation(number, site, paths.get(site, []), reason))
    return explanations
