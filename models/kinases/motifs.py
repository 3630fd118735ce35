"""Kinases' sequence preferences, learned from their known substrates, and how well each measured site fits them.

Windows are (windows, 15) character codes with the site in the middle. Serine and threonine sites are one class, and
tyrosine sites another.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices

Windows = NDArray[np.uint8]

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
CLASSES = ("ST", "Y")
REACH = 5
PSEUDO_WINDOWS = 20
FEWEST_WINDOWS, LEAST_CLASS_SHARE = 5, 0.2
FEWEST_MEASURED = 30
LEAST_PERCENTILE = 0.9

# Padding and unknown residues get the last code, whose weight is always 0.
_CODES = np.full(256, len(RESIDUES))
_CODES[list(RESIDUES.encode())] = range(len(RESIDUES))


@dataclass(frozen=True)
class Matrices:
    """Log2 weights for the sites of one class."""

    acceptor: str
    kinases: Ints
    weights: Floats
    """(kinases, 11 positions, 21 codes)."""


def _coded(windows: Windows) -> Ints:
    middle = windows.shape[1] // 2
    return _CODES[windows[:, middle - REACH : middle + REACH + 1]]


def in_class(windows: Windows, acceptor: str) -> Ints:
    return np.flatnonzero(np.isin(windows[:, windows.shape[1] // 2], list(acceptor.encode())))


def _counts(codes: Ints, owners: Ints, n_owners: int) -> Floats:
    counts = np.zeros((n_owners, codes.shape[1], len(RESIDUES) + 1))
    np.add.at(counts, (owners[:, None], np.arange(codes.shape[1]), codes), 1)
    return counts


def learn_motifs(known: Windows, kinases: Ints, measured: Windows) -> list[Matrices]:
    """L(p, a) = log2((c(p, a) + 20 b(p, a)) / ((n + 20) b(p, a))), for each kinase with enough windows in a class.

    c counts the residue a at position p among the kinase's n windows, and b is its share among the measured sites.

    Args:
        known: the distinct windows of each kinase's substrates.
        kinases: (known,) labels from zero.
    """
    n_kinases, learned = kinases.max(initial=-1) + 1, []
    for acceptor in CLASSES:
        rows, background = in_class(known, acceptor), _coded(measured[in_class(measured, acceptor)])
        n = np.bincount(kinases[rows], minlength=n_kinases)
        chosen = np.flatnonzero((n >= FEWEST_WINDOWS) & (n >= LEAST_CLASS_SHARE * np.bincount(kinases)))
        if len(chosen) and len(background) >= FEWEST_MEASURED:
            # A peptide shows only part of its window, so shares are taken among the residues that are shown.
            seen = _counts(background, np.zeros(len(background), np.int64), 1)[:, :, :-1]
            shares = seen / np.maximum(seen.sum(axis=2, keepdims=True), 1) + 1e-4
            counts = _counts(_coded(known[rows]), kinases[rows], n_kinases)[chosen, :, :-1]
            total = counts.sum(axis=2, keepdims=True) + PSEUDO_WINDOWS
            weights = np.log2((counts + PSEUDO_WINDOWS * shares) / (total * shares))
            learned.append(Matrices(acceptor, chosen, np.pad(weights, ((0, 0), (0, 0), (0, 1)))))
    return learned


def percentiles(
    motifs: list[Matrices], measured: Windows, n_kinases: int, least: float = LEAST_PERCENTILE
) -> sparse.csr_array:
    """(kinases, sites): the share of the sites of its class that a site outscores, where that is over `least`."""
    parts = [(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for matrices in motifs:
        if len(sites := in_class(measured, matrices.acceptor)) < FEWEST_MEASURED:
            continue
        codes = _coded(measured[sites])
        places = (codes + np.arange(codes.shape[1]) * (len(RESIDUES) + 1)).ravel()
        letters = sparse.csr_array(
            (np.ones(len(places)), places, np.arange(0, len(places) + 1, codes.shape[1])),
            shape=(len(sites), matrices.weights[0].size),
        )

        def ranked(
            block: slice, matrices: Matrices = matrices, sites: Ints = sites, letters: sparse.csr_array = letters
        ) -> list[tuple[Floats, Ints, Ints]]:
            weights, found = matrices.weights[block], []
            scores = (letters @ weights.reshape(len(weights), -1).T).T.round(9)
            for kinase, row, ordered in zip(matrices.kinases[block], scores, np.sort(scores, axis=1), strict=True):
                near = np.flatnonzero(row >= ordered[int(least * len(row))])
                shares = (ordered.searchsorted(row[near], "left") + ordered.searchsorted(row[near], "right")) / (
                    2 * len(row)
                )
                kept = shares > least
                found.append((shares[kept], np.full(kept.sum(), kinase), sites[near[kept]]))
            return found

        for part in map_blocks(ranked, slices(len(matrices.kinases), 32), "Scoring motifs"):
            parts += part
    values, rows, columns = (np.concatenate(each) for each in zip(*parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(n_kinases, len(measured)))


def motif_weights(shares: sparse.csr_array) -> sparse.csr_array:
    """From 0 at the 90th percentile to 1 at the top, so that the best fits count most."""
    weights = shares.copy()
    weights.data = ((weights.data - LEAST_PERCENTILE) / (1 - LEAST_PERCENTILE)) ** 2
    return weights


def best_of_each_site(scores: sparse.csr_array, most: int) -> tuple[Ints, Ints, Ints]:
    """The kinases, sites and ranks (from 1) of the `most` highest entries of each site."""
    cells = scores.tocoo()
    order = np.lexsort((cells.row, -cells.data, cells.col))
    kinases, sites = cells.row[order].astype(np.int64), cells.col[order].astype(np.int64)
    ranks = np.arange(len(sites)) - np.searchsorted(sites, sites) + 1
    return kinases[ranks <= most], sites[ranks <= most], ranks[ranks <= most]
