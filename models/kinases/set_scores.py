"""How far weighted sets of sites move in one contrast, and how often chance would move them as far.

    Z(w) = sum(w x) / (s sqrt(sum(w^2)))

over the measured sites, where s is the standard deviation of all the changes (Hernandez-Armenta et al. 2017,
Bioinformatics 33:1845). Z is no unit normal: the sites of one protein move together, and fold changes have long tails.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtr

from phosflow.models.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Background:
    """One contrast. The arrays are (sites,), with 0 for a site that was not measured."""

    seen: Floats
    z: Floats
    """The changes over s."""
    centred: Floats
    """The same, less their mean."""
    proteins: Ints

    @classmethod
    def of(cls, changes: Floats, proteins: Ints, everything: Floats) -> "Background | None":
        """`everything` gives the mean and s. None if it does not vary."""
        known, seen = everything[~np.isnan(everything)], (~np.isnan(changes)).astype(float)
        if len(known) < 2 or np.ptp(known) == 0:
            return None
        z = np.nan_to_num(changes) / known.std(ddof=1)
        return cls(seen, z, z - seen * known.mean() / known.std(ddof=1), proteins)

    def unit(self, weights: sparse.csr_array) -> sparse.csr_array:
        """Each row over the measured sites, scaled to length 1, so that its product with the changes is Z."""
        data = weights.data * self.seen[weights.indices]
        rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
        lengths = np.sqrt(np.bincount(rows, data**2, weights.shape[0]))
        scaled = data / np.where(lengths > 0, lengths, 1)[rows]
        return sparse.csr_array((scaled, weights.indices, weights.indptr), shape=weights.shape)

    def p(self, weights: sparse.csr_array, scores: Floats) -> Floats:
        """The two-sided p of scores that are these weights' sums, if the proteins had changed places at random.

        The variance allows for the correlation between sites of one protein. The tails are those of Student's t with
        the kurtosis that such a sum would have, so that one outlying site cannot give a tiny p.
        """
        x, n = self.centred, self.seen.sum()
        sizes, totals = np.bincount(self.proteins, self.seen), np.bincount(self.proteins, x)
        variance, n_pairs = x @ x / max(n, 1), (sizes * (sizes - 1)).sum()
        if not variance > 0:
            return np.ones(len(scores))
        shared = np.clip((totals @ totals - x @ x) / max(n_pairs, 1), 0, variance)
        # Without the copy, adding up each protein's weights would reorder the arrays that `weights` still uses.
        by_protein = sparse.csr_array(
            (weights.data, self.proteins[weights.indices], weights.indptr), copy=True, shape=(len(scores), len(sizes))
        )
        by_protein.sum_duplicates()
        (first, second, fourth), (_, protein_second, protein_fourth) = map(_power_sums, (weights, by_protein))
        spread = (variance - shared) * second + shared * protein_second
        # Centring takes back the part of a sum that its sites add to the mean.
        spread = np.maximum(spread * (1 - first**2 / np.maximum(second * n, 1e-300)), 0.05 * spread)
        share = shared / variance
        weight = ((1 - share) * fourth + share * protein_fourth) * variance**2 / np.maximum(spread**2, 1e-300)
        kurtosis = max((x**4).sum() / n / variance**2 - 3, 0) * np.minimum(weight, 1)
        z, df = -np.abs(scores) / np.sqrt(np.maximum(spread, 1e-300)), 4 + 6 / np.maximum(kurtosis, 1e-9)
        return np.asarray(2 * np.where(kurtosis > 1e-6, stdtr(df, z * np.sqrt(df / (df - 2))), ndtr(z)))


def _power_sums(weights: sparse.csr_array) -> list[Floats]:
    """Each row's sums of its weights, their squares and their fourth powers."""
    rows, squares = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr)), weights.data**2
    return [np.bincount(rows, each, weights.shape[0]).astype(float) for each in (weights.data, squares, squares**2)]
