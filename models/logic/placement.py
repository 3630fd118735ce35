"""Place the perturbed sites that have only predicted kinases on a network that was trained without them.

Terfve et al. (2015) did this by hand.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from phosflow.models.arrays import Bools
from phosflow.models.logic.graph import reachable
from phosflow.models.logic.network import Network
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.screen import Experiment


@dataclass(frozen=True)
class Placement:
    """A predicted enzyme of `site` that the consensus holds, out of `candidates` in the prior.

    `activity` is the enzyme's inferred change (1, -1, or 0 if unknown), and `agreement` whether that would move
    the site the way it moved (1), the other way (-1), or cannot be told (0).
    """

    site: str
    enzyme: str
    candidates: int
    activity: int
    agreement: int
    is_placed: bool


def place(
    sites: Iterable[str],
    network: Network,
    is_selected: Bools,
    prior: Prior,
    experiment: Experiment,
    changes: Mapping[str, float],
    regulation: Mapping[str, tuple[str, int]],
) -> list[Placement]:
    """Give each site to the candidates that agree with it or, failing those, to the ones that cannot be told.

    A candidate must be downstream of the experiment's targets in the consensus, or carry a site that is.
    `changes` has the fold changes of the perturbed sites. `regulation` gives, for a regulatory site, its protein
    and its effect on it: less of an inhibiting site means more activity.
    """
    source, target = network.source[is_selected], network.target[is_selected]
    is_reached = reachable(source, target, network.has(experiment.targets))
    reached = {network.nodes[node] for node in np.flatnonzero(is_reached)}
    carriers = prior.substrate[prior.has(reached)[prior.site]]
    present = reached | {prior.names[protein] for protein in np.unique(carriers)}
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
            if enzyme in present
        }
        wanted = max([0, *agreements.values()])
        placements += [
            Placement(site, enzyme, len(effects), activities.get(enzyme, 0), agreement, agreement == wanted)
            for enzyme, agreement in agreements.items()
        ]
    return placements


def _activities(
    prior: Prior,
    edges: set[tuple[str, str]],
    changes: Mapping[str, float],
    regulation: Mapping[str, tuple[str, int]],
) -> dict[str, int]:
    """Each enzyme's direction of change, by the first of three votes that is not tied.

    The voters are its perturbed regulatory sites, its perturbed substrates in the consensus, and its perturbed
    curated substrates that the consensus gives to no enzyme.
    """
    votes: dict[str, list[int]] = {}
    for site in changes.keys() & regulation.keys():
        protein, effect = regulation[site]
        votes.setdefault(protein, [0, 0, 0])[0] += effect * int(np.sign(changes[site]))
    taken = {site for _, site in edges}
    records = ~prior.is_predicted & prior.has(changes)[prior.site]
    columns = (column[records].tolist() for column in (prior.enzyme, prior.site, prior.sign))
    for enzyme_number, site_number, sign in set(zip(*columns, strict=True)):
        enzyme, site = prior.names[enzyme_number], prior.names[site_number]
        if (enzyme, site) in edges or site not in taken:
            votes.setdefault(enzyme, [0, 0, 0])[1 if site in taken else 2] += sign * int(np.sign(changes[site]))
    return {enzyme: int(np.sign(next(filter(None, cast), 0))) for enzyme, cast in votes.items()}
