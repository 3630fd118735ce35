"""Cut the background network out of a prior: the records that could join the targets to the perturbed sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phosflow.models.core.arrays import Bools, Ints
from phosflow.models.logic.graph import distances, mask
from phosflow.models.logic.network import Edge, LogicNetwork
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.screen import Inhibition


@dataclass(frozen=True)
class Search:
    """Where predicted records may be used, and the most proteins on a path, its two ends included.

    `predicted`: nowhere (`no`), into perturbed sites (`data`), also on the paths to those sites' enzymes
    (`drugs2data`), or also on the paths between targets (`all`).

    A contested site is left out unless a target acts on it or `keep_contested` is set. A sink must hold an input,
    so one stray hit among a site's unchanged features would let that site veto its only kinase, which none of
    the kinase's other unchanged substrates can do.
    """

    predicted: Literal["no", "data", "drugs2data", "all"] = "no"
    target_path_length: int = 7
    site_path_length: int = 4
    keep_contested: bool = False


def build_background(prior: Prior, experiments: Sequence[Inhibition], search: Search) -> LogicNetwork:
    """The records on short paths from the targets to the enzymes of the perturbed sites, and into those sites.

    1. The core is the targets, and the proteins on the shortest paths between them.
    2. Take every record of a perturbed site.
    3. Take the shortest paths from each core protein to each of those records' enzymes outside the core.
    4. Drop an enzyme of a sink if it is no target and no kept record acts on it.

    Unlike the authors' code, this keeps the direction of a path of one arc.
    """
    is_target = prior.has(name for experiment in experiments for name in experiment.targets)
    is_perturbed = prior.has(site for experiment in experiments for site in experiment.perturbed_sites)
    level = ("no", "data", "drugs2data", "all").index(search.predicted)
    into_sites, to_enzymes, between_targets = (~prior.is_predicted | (level >= step) for step in (1, 2, 3))

    core_paths = _on_shortest_paths(prior, between_targets, is_target, is_target, search.target_path_length)
    is_core = is_target | mask(len(prior.names), prior.enzyme[core_paths])
    is_wanted = prior.has(site for each in experiments for site in each.perturbed_sites - each.contested_sites)
    is_wanted[prior.site[is_target[prior.enzyme] & ~prior.is_predicted]] = True
    site_records = into_sites & (is_perturbed & (is_wanted | search.keep_contested))[prior.site]
    is_end = mask(len(prior.names), prior.enzyme[site_records]) & ~is_core
    site_paths = _on_shortest_paths(prior, to_enzymes, is_core, is_end, search.site_path_length)
    is_kept = core_paths | site_records | site_paths

    is_relay = is_target | mask(len(prior.names), prior.enzyme[is_kept])
    feeds_sink = mask(len(prior.names), prior.enzyme[is_kept & ~is_relay[prior.substrate]])
    is_orphan = feeds_sink & ~is_target & ~mask(len(prior.names), prior.substrate[is_kept])
    return _network_of(prior, is_kept & ~is_orphan[prior.enzyme], is_relay & ~is_orphan, experiments)


def whole_background(prior: Prior, experiments: Sequence[Inhibition]) -> LogicNetwork:
    """Every record of `prior` as the background, for a network that was put together elsewhere.

    If no record leads from a site, each site of an enzyme is joined to that enzyme.
    """
    is_relay = mask(len(prior.names), prior.enzyme)
    is_relay &= not is_relay[prior.site[prior.site != prior.substrate]].any()
    return _network_of(prior, np.ones(len(prior.site), dtype=bool), is_relay, experiments)


def _on_shortest_paths(prior: Prior, is_usable: Bools, is_start: Bools, is_end: Bools, length: int) -> Bools:
    """(records,) those on a shortest path of at most `length` proteins from any one start to any one end."""
    size = len(prior.names)
    records = np.flatnonzero(is_usable & (mask(size, prior.enzyme) | is_end)[prior.substrate])
    arcs, arc_of_record = np.unique(prior.enzyme[records] * size + prior.substrate[records], return_inverse=True)
    source, target = np.divmod(arcs, size)
    is_on_path = np.zeros(len(arcs), dtype=bool)
    for start in np.flatnonzero(is_start).tolist():
        distance = distances(source, target, mask(size, [start]))
        is_step = (distance[target] == distance[source] + 1) & (distance[target] < length)
        leads_to_end = distances(target[is_step], source[is_step], is_end) < length
        is_on_path |= is_step & leads_to_end[target]
    return mask(len(prior.site), records[is_on_path[arc_of_record]])


def _network_of(prior: Prior, is_kept: Bools, is_relay: Bools, experiments: Sequence[Inhibition]) -> LogicNetwork:
    """Merge the kept records into edges, and join the sites of each relay to their protein.

    An edge is forced if a curated record joins a target to a site that is perturbed under that target. The
    paper pools targets and sites here, which forces sites on under drugs that leave them unchanged.
    """
    names = prior.names
    pairs, pair_of_record = _distinct(prior.enzyme[is_kept], prior.site[is_kept])
    predicted = np.bincount(pair_of_record, prior.is_predicted[is_kept], len(pairs)).astype(np.int64)
    curated = np.bincount(pair_of_record, minlength=len(pairs)) - predicted
    direct = {(name, site) for each in experiments for name in each.targets for site in each.perturbed_sites}
    edges = [
        Edge(names[enzyme], names[site], known, guessed, known > 0 and (names[enzyme], names[site]) in direct)
        for (enzyme, site), known, guessed in zip(pairs, curated.tolist(), predicted.tolist(), strict=True)
    ]
    has_site = is_kept & (prior.site != prior.substrate)
    relayed = has_site & is_relay[prior.substrate]
    links, _ = _distinct(prior.site[relayed], prior.substrate[relayed])
    edges += [Edge(names[site], names[protein]) for site, protein in links]
    targets = {name for experiment in experiments for name in experiment.targets}
    return LogicNetwork.from_edges(edges, (names[site] for site in prior.site[has_site]), targets)


def _distinct(first: Ints, second: Ints) -> tuple[list[tuple[int, int]], Ints]:
    """The distinct pairs, and the place among them of each given pair."""
    keys, place = np.unique(first << 32 | second, return_inverse=True)
    return [divmod(key, 1 << 32) for key in keys.tolist()], place
