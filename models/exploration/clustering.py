"""Average-linkage clustering (UPGMA) on Euclidean distances, as R's `hclust(dist(x), "average")` gives it.

A tree needs every distance, which is 10 GB for 50,000 items. Past `max_leaves` it is therefore built on the items
of the highest priority, and each other item joins the cluster that it is nearest to by the same measure: its mean
distance to the members.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import cdist

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices

MAX_DEFAULT_CLUSTERS = 20


@dataclass(frozen=True)
class Tree:
    leaves: Ints
    """The items in the tree, rising."""
    merges: Floats
    """(leaves - 1, 4), as SciPy codes them: two sides, height, size. A side k < len(leaves) is `leaves[k]`."""
    order: Ints
    """The same items, as a dendrogram lays them out."""
    clusters: Ints
    """For every item, from 1, by falling number of leaves."""


def _cut(merges: Floats, n_clusters: int) -> Ints:
    """Undo the last merges. Unlike a cut at a height, this gives the number asked for also where heights tie."""
    n = len(merges) + 1
    root = np.arange(2 * n - 1)
    for step in reversed(range(n - n_clusters)):
        root[merges[step, :2].astype(int)] = root[n + step]
    _, first, index, sizes = np.unique(root[:n], return_index=True, return_inverse=True, return_counts=True)
    return np.asarray(np.argsort(np.lexsort((first, -sizes)))[index] + 1)


def _nearest_clusters(items: Floats, members: Floats, clusters: Ints) -> Ints:
    shares = clusters[:, None] == np.arange(1, clusters.max() + 1)
    weights, lengths = shares / shares.sum(axis=0), (members**2).sum(axis=1)

    def nearest(block: slice) -> Ints:
        squares = (items[block] ** 2).sum(axis=1)[:, None] + lengths - 2 * items[block] @ members.T
        return np.asarray((np.sqrt(np.maximum(squares, 0)) @ weights).argmin(axis=1) + 1)

    return np.concatenate(map_blocks(nearest, slices(len(items), 256), "Assigning clusters"))


def _distances(items: Floats) -> Floats:
    """As SciPy's `pdist`, but in blocks."""

    def to_later(block: slice) -> Floats:
        distances = cdist(items[block.start :], items[block]).T
        return np.concatenate([row[place + 1 :] for place, row in enumerate(distances)])

    return np.concatenate(map_blocks(to_later, slices(len(items), 64), "Distances"))


def average_linkage(
    profiles: Floats, n_clusters: int | None = None, *, max_leaves: int = 5000, priority: Floats | None = None
) -> Tree:
    """Cluster the two or more rows of `profiles`. By default n leaves give sqrt(n / 2) clusters, from 2 to 20.

    `priority` is by default each row's variance.
    """
    ranking = np.argsort(-(profiles.var(axis=1) if priority is None else priority), kind="stable")
    leaves, rest = np.sort(ranking[:max_leaves]), ranking[max_leaves:]
    merges = np.asarray(linkage(_distances(profiles[leaves]), "average"), dtype=float)
    wanted = n_clusters or int(np.clip(round(np.sqrt(len(leaves) / 2)), 2, MAX_DEFAULT_CLUSTERS))
    clusters = np.empty(len(profiles), np.int64)
    clusters[leaves] = _cut(merges, min(wanted, len(leaves)))
    if len(rest):
        clusters[rest] = _nearest_clusters(profiles[rest], profiles[leaves], clusters[leaves])
    return Tree(leaves, merges, leaves[leaves_list(merges)], clusters)
