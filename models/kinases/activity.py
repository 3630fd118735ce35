"""Kinase activity from the changes of known substrates and of the sites that fit a kinase's motif.

Curated sites are few and good, and motifs reach most sites but are weak evidence. So each gets a z-score of its own,
and these are added with fixed weights. The curated term alone is the z-score method of benchmarKIN (Mueller-Dott et
al. 2025, Nat. Commun. 16:4771).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.kinases.set_scores import Background

TERM_WEIGHTS = {"curated": 1.0, "motif": 0.4, "library": 0.2, "own": 0.25}
DOWNSTREAM_WEIGHT = 0.25
ALWAYS_CENTRED = ("motif", "library")


@dataclass(frozen=True)
class KinaseActivities:
    """Each array is (kinases, contrasts). A score is NaN where the kinase has none, and a term where it has no site."""

    scores: Floats
    p: Floats
    terms: dict[str, Floats]
    counts: dict[str, Floats]
    """The measured sites behind each term."""


def score_kinases(
    changes: Floats,
    proteins: Ints,
    terms: Mapping[str, sparse.csr_array],
    everything: Floats,
    *,
    center: Bools | bool = True,
    min_substrates: int = 1,
    downstream: sparse.csr_array | None = None,
    classes: Ints | None = None,
) -> KinaseActivities:
    """Positive means more active.

    Args:
        changes: (sites, contrasts), NaN for missing.
        proteins: (sites,) labels from zero.
        terms: (kinases, sites) weights, by their names in `TERM_WEIGHTS`. A phosphatase's are negative.
        everything: (features, contrasts), the changes of all that was measured.
        center: subtract their mean, so that a shift of all sites is not read as activity. For motifs it always is.
        min_substrates: with fewer curated sites, that term is left out.
        downstream: (kinases, kinases) signs. Each kinase gains a share of the mean score of those that it acts on.
        classes: (sites,) labels of residues. A motif is compared with its own class, or else all serine kinases would
            seem to rise when the tyrosines fall.
    """
    n_kinases, is_centred = terms["curated"].shape[0], np.broadcast_to(center, changes.shape[1])
    members = {name: weights.astype(bool).astype(float) for name, weights in terms.items()}

    def score(contrast: int) -> Floats:
        """The score, p, each term, the downstream term and each count."""
        found = np.full((3 + 2 * len(terms), n_kinases), np.nan)
        seen = (~np.isnan(changes[:, contrast])).astype(float)
        found[3 + len(terms) :] = counts = np.array([each @ seen for each in members.values()])
        if not (background := Background.of(changes[:, contrast], proteins, everything[:, contrast])):
            return found
        total, weights = np.zeros(n_kinases), sparse.csr_array(terms["curated"].shape)
        labels = np.zeros(len(seen), np.int64) if classes is None else classes
        means = np.bincount(labels, background.z) / np.maximum(np.bincount(labels, seen), 1)
        in_class, plain = (
            background.z - seen * means[labels],
            background.centred if is_centred[contrast] else background.z,
        )
        for place, (name, term) in enumerate(terms.items()):
            is_used = counts[place] >= (min_substrates if name == "curated" else 1)
            unit = background.unit(term)
            unit.data *= np.repeat(is_used, np.diff(unit.indptr))
            z = unit @ (in_class if name in ALWAYS_CENTRED else plain)
            found[2 + place, is_used] = z[is_used]
            total, weights = total + TERM_WEIGHTS[name] * z, weights + TERM_WEIGHTS[name] * unit
        is_scored = ~np.isnan(found[2 : 2 + len(terms)]).all(axis=0)
        if downstream is not None:
            n_below = abs(downstream) @ is_scored.astype(float)
            averaging = sparse.csr_array(sparse.diags_array(1 / np.maximum(n_below, 1)) @ downstream)
            found[2 + len(terms), n_below > 0] = (below := averaging @ total)[n_below > 0]
            total, weights = total + DOWNSTREAM_WEIGHT * below, weights + DOWNSTREAM_WEIGHT * (averaging @ weights)
            is_scored |= n_below > 0
        found[:2, is_scored] = total[is_scored], background.p(weights, total)[is_scored]
        return found

    def scored(block: slice) -> list[Floats]:
        return [score(contrast) for contrast in range(block.start, block.stop)]

    parts = map_blocks(scored, slices(changes.shape[1], 4), "Scoring kinases")
    scores, p, *rest = np.stack([each for part in parts for each in part], axis=-1)
    n_terms = len(terms) + 1
    return KinaseActivities(
        scores,
        p,
        dict(zip([*terms, "downstream"], rest[:n_terms], strict=True)),
        dict(zip(terms, rest[n_terms:], strict=True)),
    )
