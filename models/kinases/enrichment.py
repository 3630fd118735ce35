"""Whether a set of proteins or sites lies high or low among a contrast's ranked changes, or gathers in a cluster."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import hypergeom, rankdata

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.kinases.set_scores import Background

SIZE_CLASSES = (2, 3, 4, 6, 9, 15)


def normal_scores(values: Floats) -> Floats:
    """Each column's ranks, as quantiles of the normal distribution. NaN stays."""
    ranks = rankdata(values, axis=0, nan_policy="omit")
    return np.asarray(ndtri((ranks - 0.5) / np.maximum((~np.isnan(values)).sum(axis=0), 1)))


def protein_changes(changes: Floats, membership: sparse.csr_array) -> Floats:
    """(proteins, contrasts): the mean of each one's features, about the median of all.

    A mean of many sites varies less than one site does. Each is scaled by the spread that its number of sites gives,
    so that a protein is as likely to rank first, whatever that number.

    Args:
        changes: (features, contrasts), NaN for missing.
        membership: (proteins, features), 1 where a feature lies on a protein.
    """
    seen = ~np.isnan(changes)
    x = np.where(seen, changes - np.nanmedian(np.where(seen.any(axis=0), changes, 0), axis=0), 0)
    n, totals, squares = membership @ seen.astype(float), membership @ x, membership @ x**2
    variance = np.maximum(squares.sum(axis=0) / np.maximum(n.sum(axis=0), 1), 1e-300)
    shared = np.clip((totals**2 - squares).sum(axis=0) / np.maximum((n * (n - 1)).sum(axis=0), 1) / variance, 0, 1)
    return np.asarray(totals / np.sqrt(np.where(n > 0, n + n * (n - 1) * shared, np.nan)))


def score_sets(ranked: Floats, proteins: Ints, sets: sparse.csr_array) -> tuple[Floats, Floats, Floats]:
    """The score, its p and the number of measured members: each (sets, contrasts).

    The score is the sum of the members' normal scores over the root of their number, as in van der Waerden's test.

    Args:
        ranked: (members, contrasts) from `normal_scores`.
        proteins: (members,) labels from zero.
        sets: (sets, members): 1, or -1 for a member that the set expects to fall.
    """

    def scored(block: slice) -> Floats:
        found = np.full((2, sets.shape[0], block.stop - block.start), np.nan)
        for place, column in enumerate(ranked[:, block].T):
            if background := Background.of(column, proteins, column):
                unit = background.unit(sets)
                scores = unit @ background.centred
                found[:, :, place] = scores, background.p(unit, scores)
        return found

    scores, p = np.concatenate(map_blocks(scored, slices(ranked.shape[1], 8), "Scoring sets"), axis=2)
    return scores, p, abs(sets) @ (~np.isnan(ranked)).astype(float)


def over_representation(is_in: Bools, n_features: Ints, sets: sparse.csr_array) -> tuple[Floats, Floats, Floats]:
    """The members in each cluster, the number expected, and the chance of as many: each (sets, clusters).

    This is the hypergeometric test. But a protein with many sites has many chances to be in a cluster, so a set is
    expected there as often as proteins with its members' numbers of sites are.

    Args:
        is_in: (members, clusters).
        n_features: (members,) how many clustered features each has.
    """
    classes = np.digitize(n_features, SIZE_CLASSES)
    indicators = np.eye(classes.max() + 1)[classes]
    rates = (indicators.T @ is_in / np.maximum(indicators.sum(axis=0), 1)[:, None])[classes]
    sizes, found, expected = sets.sum(axis=1)[:, None], sets @ is_in.astype(float), sets @ rates
    in_all = np.maximum(np.round(len(is_in) * expected / np.maximum(sizes, 1)), found)
    return found, expected, np.asarray(hypergeom.sf(found - 1, len(is_in), in_all, sizes))
