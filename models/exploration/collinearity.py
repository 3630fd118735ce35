"""Pearson's correlation between all pairs of variables, summed up tile by tile so that memory stays linear."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.scaling import z_scores

N_BINS = 40
TILE = 512
MAX_BLOCKS = 16


@dataclass(frozen=True)
class Collinearity:
    histogram: Ints
    """Pairs in each of `N_BINS` equal bins from -1 to 1. Each pair counts once; Ciaccio et al. 2015 count it twice."""
    n_collinear: Ints
    """For each variable, the others with |r| above the threshold."""
    closest: Ints
    closest_r: Floats


@kernel()
def _tally(
    r: Floats, row: int, column: int, threshold: float, histogram: Ints, counts: Ints, closest: Ints, best: Floats
) -> None:
    """Add the pairs above the diagonal, of a tile whose corner is at (`row`, `column`)."""
    for a in range(r.shape[0]):
        i = row + a
        for b in range(max(0, i + 1 - column), r.shape[1]):
            j, size = column + b, abs(r[a, b])
            histogram[min(max(int((r[a, b] + 1) * (N_BINS / 2)), 0), N_BINS - 1)] += 1
            counts[i] += size > threshold
            counts[j] += size > threshold
            if size > best[i]:
                best[i], closest[i] = size, j
            if size > best[j]:
                best[j], closest[j] = size, i


def collinearity(variables: Floats, threshold: float = 0.5) -> Collinearity:
    """`variables` is (variables, observations), complete, with two rows or more."""
    unit = z_scores(variables) / np.sqrt(variables.shape[1] - 1)
    p, tiles = len(unit), slices(len(unit), TILE)

    def tally(first: int) -> tuple[Ints, Ints, Ints, Floats]:
        sums = np.zeros(N_BINS, np.int64), np.zeros(p, np.int64), np.zeros(p, np.int64), np.full(p, -1.0)
        for place in range(first, len(tiles), MAX_BLOCKS):
            for other in tiles[place:]:
                _tally(unit[tiles[place]] @ unit[other].T, tiles[place].start, other.start, threshold, *sums)
        return sums

    parts = map_blocks(tally, range(min(len(tiles), MAX_BLOCKS)), "Correlating")
    histograms, counts, partners, sizes = (np.array(each) for each in zip(*parts, strict=True))
    closest = partners[sizes.argmax(axis=0), np.arange(p)]
    closest_r = np.clip(np.einsum("ij,ij->i", unit, unit[closest]), -1, 1)
    return Collinearity(histograms.sum(axis=0), counts.sum(axis=0), closest, closest_r)
