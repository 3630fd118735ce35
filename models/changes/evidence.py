"""The evidence S that a feature is in its control state (S > 0) or perturbed (S < 0) in each condition.

After Terfve et al., Nat. Commun. 6:8033 (2015), and Gjerga et al., J. Proteome Res. 20:2138 (2021).
Arrays are (features, conditions) unless stated, with NaN for missing.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import log_ndtr, ndtr

from phosflow.models.changes.mixture import Mixtures, fit_mixtures
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError

SCORE_LIMIT = 300.0
UNDETERMINED_WITHIN = 0.5
OUTLIER_DEVIATIONS = 2.5
MAD_TO_SD = 1.4826
FEWEST_FEATURES = 10
MAX_CONDITIONS = 10_000


class State(IntEnum):
    CONTROL = 0
    PERTURBED = 1
    UNDETERMINED = 2


class Status(IntEnum):
    OK = 0
    FALSE_POSITIVE = 1
    FALSE_NEGATIVE = 2
    UNDETERMINED = 3


@dataclass(frozen=True)
class Evidence:
    """Unscaled S, with `State` and `Status` codes that mean nothing where S is NaN."""

    scores: Floats
    states: Ints
    statuses: Ints


@dataclass(frozen=True)
class MixtureEvidence:
    """`overlap` (NaN without two components) and `is_boolean` are (features,). Only those have evidence."""

    mixtures: Mixtures
    overlap: Floats
    is_boolean: Bools
    evidence: Evidence


def score_by_mixture(
    log2_changes: Floats,
    adjusted_p: Floats,
    *,
    min_values: int = 11,
    max_components: int = 9,
    max_overlap: float = 0.1,
    alpha: float = 0.05,
) -> MixtureEvidence:
    """Fit each feature's log10 changes, with the control's 0, and score those that have two clear states.

    With the tail T_k(x) = Phi(-|x - mean_k| / sd_k), S = log10(T_control(x) / T_other(x)), where the control
    component has the larger T at 0. Tails are taken as logarithms, so S is finite where the original's
    underflows. A state that the adjusted p contradicts is a false positive or false negative.
    """
    if log2_changes.shape[1] > MAX_CONDITIONS:
        raise ModelError(
            f"Mixtures take at most {MAX_CONDITIONS:,} conditions, and there are {log2_changes.shape[1]:,}. "
            "Split the dataset, or choose another `method`."
        )
    values = np.column_stack([np.zeros(len(log2_changes)), log2_changes / np.log2(10)])
    mixtures = fit_mixtures(values, max_components=max_components, min_values=min_values)
    means, deviations = mixtures.means[:, :2], np.sqrt(mixtures.variances[:, :2])
    overlap = np.where(mixtures.n_components == 2, normal_overlap(means, deviations), np.nan)
    is_boolean = overlap < max_overlap

    distances = np.abs(values[is_boolean, :, None] - means[is_boolean, None]) / deviations[is_boolean, None]
    tails = log_ndtr(-distances) / np.log(10)
    ratios = tails[:, :, 0] - tails[:, :, 1]
    scores = np.full(log2_changes.shape, np.nan)
    scores[is_boolean] = np.where(ratios[:, :1] >= 0, ratios[:, 1:], -ratios[:, 1:])

    is_perturbed, is_control = scores < -UNDETERMINED_WITHIN, scores > UNDETERMINED_WITHIN
    states = np.select([is_perturbed, is_control], [State.PERTURBED, State.CONTROL], State.UNDETERMINED)
    statuses = np.select(
        [
            states == State.UNDETERMINED,
            is_perturbed & (adjusted_p > alpha),
            is_control & (adjusted_p < alpha),
        ],
        [Status.UNDETERMINED, Status.FALSE_POSITIVE, Status.FALSE_NEGATIVE],
        Status.OK,
    )
    return MixtureEvidence(mixtures, overlap, is_boolean, Evidence(scores, states, statuses))


def normal_overlap(means: Floats, deviations: Floats) -> Floats:
    """The integral of the smaller of two normal densities, for (features, 2) parameters, in closed form."""
    # In units of the narrower normal, the other has mean m >= 0 and deviation s >= 1.
    m = np.abs(means[:, 1] - means[:, 0]) / deviations.min(axis=1)
    s = deviations.max(axis=1) / deviations.min(axis=1)
    far = m + s * np.sqrt(m**2 + 2 * (s**2 - 1) * np.log(s))
    with np.errstate(divide="ignore", invalid="ignore"):
        left, right = -far / (s**2 - 1), (m**2 + 2 * s**2 * np.log(s)) / far
    # The narrower density is the larger one between the two crossings.
    overlap = ndtr(left) + ndtr(-right) + ndtr((right - m) / s) - ndtr((left - m) / s)
    return np.where(far == 0, 1.0, overlap)


def score_by_p_value(
    log2_changes: Floats, adjusted_p: Floats, *, alpha: float = 0.05, min_log2_change: float = 0.0
) -> Evidence:
    """S = log2(p / alpha), made positive where the change is under `min_log2_change`. S < 0 is perturbed."""
    scores = np.log2(np.maximum(adjusted_p, np.finfo(np.float64).tiny) / alpha)
    scores = np.where(np.abs(log2_changes) < min_log2_change, np.abs(scores), scores)
    return _two_states(np.where(np.isnan(log2_changes), np.nan, scores), scores < 0)


def score_by_spread(log2_changes: Floats, *, signed: bool = False) -> Evidence:
    """The few-condition score, which sets each change against those of all features in its condition.

    p = Phi(-|x - mean| / sd) and S = log10(p / (1 - p)), which is never positive. A feature is perturbed
    beyond 2.5 robust deviations from the median. A condition with under ten values, or with no spread, is
    not scored. The paper also doubts features on which two runs disagree; fold changes cannot show that.

    With `signed`, an unperturbed feature has the S by which it stays short of that cut, so that it counts against a
    network that reaches it.
    """
    scores, is_perturbed = np.full(log2_changes.shape, np.nan), np.zeros(log2_changes.shape, dtype=bool)
    for condition, changes in enumerate(log2_changes.T):
        known = changes[~np.isnan(changes)]
        if len(known) < FEWEST_FEATURES or np.ptp(known) == 0:
            continue
        z = np.abs(changes - known.mean()) / known.std(ddof=1)
        scores[:, condition] = (log_ndtr(-z) - log_ndtr(z)) / np.log(10)
        center = np.median(known)
        spread = MAD_TO_SD * np.median(np.abs(known - center)) or known.std(ddof=1)
        is_perturbed[:, condition] = np.abs(changes - center) > OUTLIER_DEVIATIONS * spread
        if signed:
            cut, own = np.minimum(OUTLIER_DEVIATIONS * spread, np.ptp(known)) / known.std(ddof=1), scores[:, condition]
            short = np.maximum(own - (log_ndtr(-cut) - log_ndtr(cut)) / np.log(10), 0)
            scores[:, condition] = np.where(is_perturbed[:, condition], own, short)
    return _two_states(scores, is_perturbed)


def _two_states(scores: Floats, is_perturbed: Bools) -> Evidence:
    states = np.where(is_perturbed, State.PERTURBED, State.CONTROL)
    return Evidence(scores, states, np.full(scores.shape, Status.OK))


def scale_scores(scores: Floats) -> Floats:
    """Scale each condition's S into [-1, 1]: positive by the largest, negative by the smallest.

    S is first clipped to +-300, about where the original's tails underflow. Unclipped it reaches millions,
    and dividing by that would erase the penalty for a false positive. Pass only the features that a network
    can explain, since they set the scale.
    """
    clipped = np.clip(scores, -SCORE_LIMIT, SCORE_LIMIT)
    tiny = np.finfo(np.float64).tiny
    largest = np.fmax.reduce(clipped, axis=0, initial=tiny)
    smallest = np.fmax.reduce(-clipped, axis=0, initial=tiny)
    return clipped / np.where(clipped > 0, largest, smallest)
