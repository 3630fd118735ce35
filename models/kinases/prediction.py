"""Which kinases act on each site: by its motif and, where that is shown to help, by how it follows their activity."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.kinases.motifs import Matrices, Windows, in_class, learn_motifs, percentiles

FEWEST_CONTRASTS, FEWEST_SUBSTRATES, FEWEST_HELD_OUT = 8, 3, 30
N_FOLDS = 4
WEIGHTS = (0.5, 1.0, 2.0, 4.0)
# In standard errors of the mean gain over proteins. It allows for taking the best of the weights.
EVIDENCE = 2.5


@dataclass(frozen=True)
class Trial:
    """Held-out known substrates. A rank is the share of the other kinases that the true one outscores."""

    n_held_out: int
    motif_rank: float
    combined_rank: float
    weight: float
    """Of the correlation, beside the motif's normal score. 0 if it did not clearly help."""


def standardized(changes: Floats) -> Floats:
    """Each site's changes about their mean, in units of each contrast's spread. A gap takes that mean."""
    seen = ~np.isnan(changes)

    def centred(values: Floats, axis: int) -> Floats:
        means = values.sum(axis=axis, keepdims=True) / np.maximum(seen.sum(axis=axis, keepdims=True), 1)
        return np.where(seen, values - means, 0)

    values = centred(np.where(seen, changes, 0), 0)
    return centred(values / np.sqrt(np.maximum((values**2).sum(axis=0), 1e-300) / np.maximum(seen.sum(axis=0), 1)), 1)


def _of_length_one(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def profiles(sites: Floats, curated: sparse.csr_array) -> tuple[Floats, Floats]:
    """Rows for the kinases and for the sites, whose products are correlations over the contrasts.

    `sites` are `standardized`. A kinase's activity is that of its curated sites alone, and 0 if it has too few of them.
    """
    is_known = curated.astype(bool).sum(axis=1) >= FEWEST_SUBSTRATES
    return _of_length_one(curated @ sites) * is_known[:, None], _of_length_one(sites)


def combined(shares: Floats, correlations: Floats | float, weight: float) -> Floats:
    return np.asarray(ndtri(np.clip(shares, 1e-6, 1 - 1e-6)) + weight * correlations)


def try_correlation(
    changes: Floats, curated: sparse.csr_array, proteins: Ints, measured: Windows, known: Windows, kinases: Ints
) -> Trial | None:
    """Hold out the known substrates of some proteins in turn, and rank their kinases with and without correlation.

    Args:
        changes: (sites, contrasts).
        curated: (kinases, sites), positive where a kinase is known to phosphorylate a site.
        proteins, measured: each site's protein and window.
        known, kinases: as for `learn_motifs`.
    """
    pairs, ranks, owners = sparse.coo_array(curated > 0), [], []
    if changes.shape[1] < FEWEST_CONTRASTS or pairs.nnz < FEWEST_HELD_OUT:
        return None
    middle, changes = slice(2, -2), standardized(changes)
    for fold in range(N_FOLDS):
        is_out = proteins % N_FOLDS == fold
        held = {window.tobytes() for window in measured[is_out, middle]}
        is_kept = np.array([window.tobytes() not in held for window in known[:, middle]])
        activities, sites = profiles(changes, sparse.csr_array(curated * ~is_out))
        for matrices in learn_motifs(known[is_kept], kinases[is_kept], measured):
            rows = in_class(measured, matrices.acceptor)
            is_tested = is_out[pairs.col] & np.isin(pairs.row, matrices.kinases) & np.isin(pairs.col, rows)
            if len(matrices.kinases) < 2 or not is_tested.any():
                continue
            # A few thousand sites place a percentile well enough.
            tested, every = pairs.col[is_tested], np.arange(is_tested.sum())
            some = measured[np.concatenate([tested, rows[:: len(rows) // 2000 + 1]])]
            own = Matrices(matrices.acceptor, np.arange(len(matrices.kinases)), matrices.weights)
            shares = percentiles([own], some, len(own.kinases), 0).toarray()[:, every]
            truth, r = (
                np.searchsorted(matrices.kinases, pairs.row[is_tested]),
                activities[matrices.kinases] @ sites[tested].T,
            )
            scores = [combined(shares, r, weight) for weight in (0, *WEIGHTS)]
            ranks.append([(each < each[truth, every]).sum(axis=0) / (len(each) - 1) for each in scores])
            owners.append(proteins[tested])
    if sum(map(len, owners)) < FEWEST_HELD_OUT:
        return None
    (alone, *others), labels = np.hstack(ranks), np.unique(np.concatenate(owners), return_inverse=True)[1]
    best = int(np.argmax(np.mean(others, axis=1)))
    gains = np.bincount(labels, others[best] - alone) / np.bincount(labels)
    helps = gains.mean() > EVIDENCE * gains.std() / np.sqrt(len(gains)) > 0
    return Trial(len(alone), float(alone.mean()), float(others[best].mean()), WEIGHTS[best] if helps else 0.0)
