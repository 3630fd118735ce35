"""Place the perturbed sites that have only predicted kinases on a network that was trained without them.

Terfve et al. (2015) did this by hand.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.logic.consensus import best_paths
from phosflow.models.logic.graph import reachable
from phosflow.models.logic.network import LogicNetwork
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.screen import Inhibition


@dataclass(frozen=True)
class Placement:
    """A predicted enzyme of `site` that the consensus holds, out of `candidates` in the prior.

    `activity` is the enzyme's inferred change (1, -1, or 0 if unknown), and `agreement` whether that would move
    the site the way it moved (1), the other way (-1), or cannot be told (0). `path` names the nodes from a
    target to the site.
    """

    site: str
    enzyme: str
    candidates: int
    activity: int
    agreement: int
    is_placed: bool
    path: list[str]


def place(
    sites: Iterable[str],
    network: LogicNetwork,
    is_selected: Bools,
    confidence: Floats,
    prior: Prior,
    experiment: Inhibition,
    changes: Mapping[str, float],
    regulation: Mapping[str, tuple[str, int]],
) -> list[Placement]:
    """Give each site to the candidates that agree with it or, failing those, to the ones that cannot be told.

    A candidate must be downstream of the experiment's targets in the consensus, or carry a site that is.
    `changes` has the fold changes of the perturbed sites. `regulation` gives, for a regulatory site, its protein
    and its effect on it: less of an inhibiting site means more activity.
    """
    source, target = network.source[is_selected], network.target[is_selected]
    is_start = network.has(experiment.targets)
    is_reached = reachable(source, target, is_start)
    paths = best_paths(network, np.where(is_selected, np.maximum(confidence, 1e-3), 0), is_start, is_reached)
    routes = {network.nodes[end]: network.along(path) or [network.nodes[end]] for end, path in paths.items()}
    for record in np.flatnonzero(prior.has(routes)[prior.site]):
        carrier = prior.names[prior.substrate[record]]
        routes.setdefault(carrier, [*routes[prior.names[prior.site[record]]], carrier])
    edges = {(network.nodes[a], network.nodes[b]) for a, b in zip(source, target, strict=True) if is_reached[a]}
    activities = _activities(prior, edges, changes, regulation) | dict.fromkeys(experiment.targets, -1)

    placements = []
    for site in sites:
        records = np.flatnonzero(prior.site == prior.index[site])
        effects: dict[str, int] = {}
        for record in records:
            enzyme = prior.names[prior.enzyme[record]]
            effects[enzyme] = effects.get(enzyme, 0) + int(prior.sign[record])
        agreements = {
            enzyme: int(np.sign(activities.get(enzyme, 0) * effect * changes.get(site, 0)))
            for enzyme, effect in sorted(effects.items())
            if enzyme in routes
        }
        wanted = max([0, *agreements.values()])
        placements += [
            Placement(
                site,
                enzyme,
                len(effects),
                activities.get(enzyme, 0),
                agreement,
                agreement == wanted,
                [*routes[enzyme], site],
            )
            for enzyme, agreement in agreements.items()
        ]
    return placements


def _activities(
    prior: Prior,
    edges: set[tuple[str, str]],
    changes: Mapping[str, float],
    regulation: Mapping[str, tuple[str, int]],
) -> dict[str, int]:
    """Each enzyme's direction of change, from the first of three sums of fold changes that is not 0.

    They run over its perturbed regulatory sites, its perturbed substrates in the consensus, and its perturbed
    curated substrates that the consensus gives to no enzyme.
    """
    sums: dict[str, list[float]] = {}
    for site in sorted(changes.keys() & regulation.keys()):
        protein, effect = regulation[site]
        sums.setdefault(protein, [0, 0, 0])[0] += effect * changes[site]
    taken = {site for _, site in edges}
    records = ~prior.is_predicted & prior.has(changes)[prior.site]
    columns = (column[records].tolist() for column in (prior.enzyme, prior.site, prior.sign))
    for enzyme_number, site_number, sign in sorted(set(zip(*columns, strict=True))):
        enzyme, site = prior.names[enzyme_number], prior.names[site_number]
        if (enzyme, site) in edges or site not in taken:
            sums.setdefault(enzyme, [0, 0, 0])[1 if site in taken else 2] += sign * changes[site]
    return {enzyme: int(np.sign(next(filter(None, each), 0))) for enzyme, each in sums.items()}
