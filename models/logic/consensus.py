"""From the shares of a fit to one network, and to the best path from a target to each site."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.logic.graph import reachable
from phosflow.models.logic.network import INTEGRATOR, LogicNetwork
from phosflow.models.logic.simulation import Fit, Problem


def leading_inputs(network: LogicNetwork, share: Floats, rival: Floats, is_end: Bools, tolerance: float) -> Bools:
    """(edges,) the inputs within `tolerance` of their node's largest share, as far as they lead to an end.

    `rival` (nodes,) competes with each node's inputs for the largest share.
    """
    largest = np.maximum(network.max_inputs(share), rival)[network.target]
    is_kept = (share > 0) & (share >= (1 - tolerance) * largest - 1e-12)
    leads_to_end = reachable(network.target[is_kept], network.source[is_kept], is_end)
    is_leading: Bools = is_kept & leads_to_end[network.target]
    return is_leading


def paper_consensus(problem: Problem, fit: Fit, tolerance: float) -> Bools:
    """(edges,) the paper's consensus, on frequencies. "No input" competes, so parts may be cut off."""
    rival = np.where(problem.network.role == INTEGRATOR, fit.no_input, 0)
    is_end = np.asarray(problem.is_perturbed.any(axis=0))
    return leading_inputs(problem.network, fit.frequency, rival, is_end, tolerance)


def connected_consensus(problem: Problem, fit: Fit, tolerance: float) -> Bools:
    """(edges,) the consensus on confidences, traced back from the perturbed sites that the best model explains.

    It holds the best path to each of these sites, so all of them are joined to a target, and the forced edges.
    """
    network = problem.network
    is_explained = problem.states(fit.best) & problem.is_perturbed
    is_selected: Bools = network.is_forced & (fit.confidence == 1)
    for experiment, is_end in enumerate(is_explained):
        carrying = fit.carrying[experiment]
        is_selected |= leading_inputs(network, carrying, np.zeros(len(is_end)), is_end, tolerance)
        for path in best_paths(network, carrying, problem.is_target[experiment], is_end).values():
            is_selected[path] = True
    return is_selected


def best_paths(network: LogicNetwork, share: Floats, is_start: Bools, is_end: Bools) -> dict[int, list[int]]:
    """For each end that can be reached, the edges of the path to it with the largest product of shares.

    The paper adds up 1 - share, under which one edge that no model uses beats three that half of them do.
    """
    size = len(network.nodes)
    cost = 1e-6 - np.log(np.maximum(share, 1e-9))
    graph = csr_array((cost, (network.source, network.target)), shape=(size, size))
    distance, previous, _ = dijkstra(graph, indices=np.flatnonzero(is_start), return_predecessors=True, min_only=True)
    last_edge = {
        int(network.target[edge]): int(edge) for edge in np.flatnonzero(previous[network.target] == network.source)
    }
    paths = {}
    for end in np.flatnonzero(is_end & np.isfinite(distance)).tolist():
        path, node = [], end
        while node in last_edge:
            path.append(last_edge[node])
            node = int(network.source[path[-1]])
        paths[end] = path[::-1]
    return paths
