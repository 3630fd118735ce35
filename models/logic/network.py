"""The background network: every edge that a logic model may hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.logic.graph import distances, mask

# A sink is a site that leads nowhere, and holds exactly one input. An intermediate is a site that leads to
# its protein, and holds any inputs under an AND or an OR. An integrator is a protein, and holds one input,
# all of them under an AND, or none.
SINK, INTERMEDIATE, INTEGRATOR = range(3)


@dataclass(frozen=True)
class Edge:
    """An enzyme acting on a site, or a site on its protein, with the numbers of records that say so."""

    source: str
    target: str
    curated: int = 1
    predicted: int = 0
    is_forced: bool = False


@dataclass(frozen=True)
class LogicNetwork:
    """Nodes in order of distance from the drugs' targets, and edges in order of the node that they enter.

    `is_site` and `role` are (nodes,). The other arrays are (edges,): the two ends, the counts of curated and
    of predicted records, and whether every model holds the edge.
    """

    nodes: tuple[str, ...]
    is_site: Bools
    role: Ints
    source: Ints
    target: Ints
    curated: Ints
    predicted: Ints
    is_forced: Bools

    @classmethod
    def from_edges(cls, edges: Sequence[Edge], sites: Iterable[str], targets: Iterable[str]) -> "LogicNetwork":
        """Order distinct `edges`, and give each node its role. `sites` names the nodes that are sites."""
        roots, site_names = set(targets), set(sites)
        names = sorted(roots.union(*((edge.source, edge.target) for edge in edges)))
        index = {name: number for number, name in enumerate(names)}
        rows = [
            (index[edge.source], index[edge.target], edge.curated, edge.predicted, edge.is_forced) for edge in edges
        ]
        table = np.array(rows, dtype=np.int64).reshape(-1, 5)
        depth = distances(table[:, 0], table[:, 1], mask(len(names), [index[name] for name in roots]))
        order = np.argsort(depth, kind="stable")
        table[:, :2] = np.argsort(order)[table[:, :2]]
        source, target, curated, predicted, forced = table[np.lexsort(table[:, :2].T)].T.copy()
        nodes = tuple(names[number] for number in order)
        is_site = np.array([name in site_names for name in nodes])
        role = np.where(is_site, np.where(mask(len(nodes), source), INTERMEDIATE, SINK), INTEGRATOR)
        return cls(nodes, is_site, role, source, target, curated, predicted, forced > 0)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.nodes)}

    @cached_property
    def first_input(self) -> Ints:
        """(nodes + 1,): the edges into node v are `first_input[v]:first_input[v + 1]`."""
        return np.searchsorted(self.target, np.arange(len(self.nodes) + 1))

    @property
    def support(self) -> Floats:
        """(edges,) the weight of the records, a curated one counting twice."""
        return 2.0 * self.curated + self.predicted

    @property
    def cost(self) -> Floats:
        """(edges,) what an edge adds to a model's size when scores tie: 1, or 2 if it is only predicted."""
        return np.where(self.curated > 0, 1.0, 2.0)

    def has(self, names: Iterable[str]) -> Bools:
        """(nodes,) true for each of `names` that is a node."""
        return mask(len(self.nodes), [self.index[name] for name in names if name in self.index])

    def along(self, path: list[int]) -> list[str]:
        """The names of the nodes on a path of edges."""
        return [self.nodes[node] for node in (*self.source[path[:1]], *self.target[path])]

    def sum_inputs(self, values: Floats | Ints | Bools) -> Floats:
        """(nodes,) the sum of `values` (edges,) over the edges into each node."""
        return np.bincount(self.target, values, len(self.nodes)).astype(np.float64)

    def max_inputs(self, values: Floats) -> Floats:
        """(nodes,) the largest of the non-negative `values` (edges,) over the edges into each node."""
        largest = np.zeros(len(self.nodes))
        np.maximum.at(largest, self.target, values)
        return largest

    def with_free_integrators(self) -> "LogicNetwork":
        """Let a protein hold any of its inputs under an AND or an OR, as an intermediate does."""
        return replace(self, role=np.where(self.role == INTEGRATOR, INTERMEDIATE, self.role))

    def unforced(self) -> "LogicNetwork":
        return replace(self, is_forced=np.zeros_like(self.is_forced))
