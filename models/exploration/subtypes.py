"""Subtypes by consensus clustering (Monti et al. 2003), tested against one cloud of the same shape (John et al. 2020).

Samples are clustered again and again with a fifth left out. PAC is the share of pairs that are sometimes together and
sometimes not (Senbabaoglu et al. 2014). Any elongated cloud can be cut stably, so PAC is compared with that of normal
clouds with the same principal components.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.scaling import z_scores

MOST_SUBTYPES, MOST_FEATURES, MOST_TESTED = 6, 2000, 200
N_RESAMPLES, N_CLOUDS, KEPT_SHARE = 25, 39, 0.8
ALPHA, SMALLEST_SHARE = 0.05, 0.05
# One extreme value must not make its sample a subtype.
LARGEST_Z = 3


@dataclass(frozen=True)
class Subtypes:
    """The arrays of tests have a value for 2, 3, ... groups."""

    labels: Ints
    """From 1, by falling size. All are 1 if there are no subtypes."""
    membership: Floats
    """How often each sample was clustered with the others of its subtype. NaN if it was not tested."""
    pac: Floats
    chance_pac: Floats
    p: Floats
    """Allows for trying every number of groups."""


def _cuts(distances: Floats, most: int) -> Ints:
    """(most - 1, samples): the labels of Ward's tree, cut into 2, 3, ... groups."""
    n = len(distances)
    merges = linkage(squareform(distances, checks=False), "ward")[:, :2].astype(np.int64)
    parents = np.arange(2 * n - 1)
    parents[merges[: n - most]] = np.arange(n, 2 * n - most)[:, None]
    while ((higher := parents[parents]) != parents).any():
        parents = higher
    cuts = [parents[:n]]
    for step in range(n - most, n - 2):
        cuts.append(np.where((cuts[-1] == merges[step, 0]) | (cuts[-1] == merges[step, 1]), n + step, cuts[-1]))
    return np.array(cuts[::-1])


def _consensus(points: Floats, subsets: Ints, most: int) -> Floats:
    """(most - 1, samples, samples): how often two samples that were both drawn fell into one group."""
    distances, n = squareform(pdist(points)), len(points)
    labels = np.full((most - 1, len(subsets), n), np.nan, np.float32)
    for place, subset in enumerate(subsets):
        labels[:, place, subset] = _cuts(distances[np.ix_(subset, subset)], most)
    together = (labels[..., None] == labels[..., None, :]).sum(axis=1, dtype=np.int16)
    is_drawn = (~np.isnan(labels[0])).astype(float)
    return np.asarray(together / np.maximum(is_drawn.T @ is_drawn, 1))


def _pac(consensus: Floats) -> Floats:
    return np.asarray(((consensus > 0.1) & (consensus < 0.9)).mean(axis=(1, 2)))


def find_subtypes(values: Floats, seed: int) -> Subtypes:
    """`values` is (features, samples), with no gap."""
    generator, n = np.random.default_rng(seed), values.shape[1]
    varying = z_scores(values[np.argsort(-values.var(axis=1), kind="stable")[:MOST_FEATURES]]).clip(
        -LARGEST_Z, LARGEST_Z
    )
    tested = np.sort(generator.permutation(n)[:MOST_TESTED])
    left, sizes, _ = np.linalg.svd(varying[:, tested].T - varying[:, tested].mean(axis=1), full_matrices=False)
    most = min(MOST_SUBTYPES, len(tested) // 4)
    subsets = np.array(
        [generator.permutation(len(tested))[: int(KEPT_SHARE * len(tested))] for _ in range(N_RESAMPLES)]
    )
    consensus = _consensus(left * sizes, subsets, most)

    def cloud() -> Floats:
        """Simulated data with the same spread along each component, with the samples rotated at random."""
        normal = generator.normal(size=(len(tested), min(len(sizes), len(tested) - 1)))
        return np.asarray(np.linalg.qr(normal - normal.mean(axis=0))[0] * sizes[: normal.shape[1]])

    pacs = np.array([_pac(consensus), *(_pac(_consensus(cloud(), subsets, most)) for _ in range(N_CLOUDS))])
    logs = np.log(pacs + 0.01)
    gains = (logs.mean(axis=0) - logs) / np.maximum(logs.std(axis=0), 1e-9)
    p = (gains.max(axis=1)[:, None] >= gains[0]).mean(axis=0)
    labels, membership = np.ones(n, np.int64), np.full(n, np.nan)
    for place in sorted(np.flatnonzero(p <= ALPHA), key=lambda each: (pacs[0, each].round(2), -each)):
        own = np.unique(_cuts(1 - consensus[place], most)[place], return_inverse=True)[1]
        if (counts := np.bincount(own)).min() < max(3, SMALLEST_SHARE * len(own)):
            continue
        centres = varying[:, tested] @ (np.eye(len(counts))[own] / counts)
        labels = np.argmin((centres**2).sum(axis=0) - 2 * varying.T @ centres, axis=1)
        labels[tested] = own
        labels = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels] + 1
        membership[tested] = ((consensus[place] * (own[:, None] == own)).sum(axis=1) - 1) / (counts[own] - 1)
        break
    return Subtypes(labels, membership, pacs[0], np.median(pacs[1:], axis=0), p)
