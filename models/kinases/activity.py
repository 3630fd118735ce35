"""Kinase activity from the changes of known substrates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg


@dataclass(frozen=True)
class KinaseActivities:
    """Each array is (kinases, conditions); all but the counts are NaN where a kinase has no score."""

    scores: Floats
    p: Floats
    adjusted_p: Floats
    n_substrates: Ints


def score_kinases(
    substrate_changes: Floats,
    kinases: Ints,
    signs: Ints,
    background: Floats,
    *,
    min_substrates: int = 5,
    center: bool = False,
) -> KinaseActivities:
    """z = sum(changes of the n measured substrates) / (sd sqrt(n)); positive means more active.

    sd is the sample standard deviation of the condition's whole background. p is two-sided normal, adjusted
    over the kinases of a condition. This is the z-score of Hernandez-Armenta et al., Bioinformatics
    33:1845 (2017), as benchmarked by Mueller-Dott et al., Nat. Commun. 16:4771 (2025).

    Args:
        substrate_changes: (pairs, conditions), a row for each pair of kinase and substrate; NaN for missing.
        kinases: (pairs,) labels from zero.
        signs: (pairs,) 1, or -1 where the enzyme removes the phosphate, so that a fall counts as activity.
        background: (features, conditions), the changes of everything measured.
        center: subtract the background's mean, so that a shift of all sites is not read as activity.
    """
    shape = (kinases.max(initial=-1) + 1, background.shape[1])
    scores, counts = np.full(shape, np.nan), np.zeros(shape, dtype=np.int64)
    for condition, (changes, everything) in enumerate(zip(substrate_changes.T, background.T, strict=True)):
        is_measured, known = ~np.isnan(changes), everything[~np.isnan(everything)]
        counts[:, condition] = np.bincount(kinases[is_measured], minlength=shape[0])
        if len(known) < 2 or np.ptp(known) == 0:
            continue
        shifted = changes[is_measured] - (known.mean() if center else 0)
        totals = np.bincount(kinases[is_measured], shifted * signs[is_measured], shape[0])
        scored = counts[:, condition] >= min_substrates
        scores[scored, condition] = totals[scored] / (known.std(ddof=1) * np.sqrt(counts[scored, condition]))
    p = 2 * ndtr(-np.abs(scores))
    return KinaseActivities(scores, p, benjamini_hochberg(p), counts)
