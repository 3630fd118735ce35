"""Empirical Bayes moderation: each feature's variance borrows from all the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, polygamma

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError


@dataclass(frozen=True)
class Moderation:
    """The prior, and for each feature the posterior variance and its degrees of freedom (else NaN)."""

    prior_variance: float
    prior_df: float
    variances: Floats
    df: Floats


def moderate_variances(variances: Floats, residual_df: Ints | Floats, trend: Floats | None = None) -> Moderation:
    """Shrink s^2 on d degrees of freedom to (d0 s0^2 + d s^2) / (d0 + d).

    The prior (s0^2, d0) is a scaled inverse chi-square, matched to the mean and variance of log s^2 (Smyth,
    Stat. Appl. Genet. Mol. Biol. 3:3, 2004). A feature with d = 0 takes the prior. With fewer than two
    variances there is no prior, and nothing is shrunk.

    Args:
        trend: (features, terms), which span a constant. log s0^2 is then linear in them, and its median is returned.
    """
    known = residual_df > 0
    if known.any() and not (variances[known] > 0).any():
        raise ModelError(
            "Replicates are identical for every feature, so there is no variance to test against. "
            "Check that the samples are not copies of one column."
        )
    if known.sum() < 2:
        return Moderation(np.nan, 0.0, variances, np.where(known, residual_df, np.nan))

    typical = np.median(variances[known]) or np.median(variances[known & (variances > 0)])
    floored, half_df = np.maximum(variances[known], 1e-5 * typical), residual_df[known] / 2
    logs = np.log(floored) - digamma(half_df) + np.log(half_df)
    expected, n_terms, chance = np.full(len(variances), logs.mean()), 1, polygamma(1, half_df)
    if trend is not None and known.sum() > 4 * trend.shape[1]:
        weights = (1 + chance) ** -0.5
        slopes, _, rank, _ = np.linalg.lstsq(trend[known] * weights[:, None], logs * weights)
        expected, n_terms = trend @ slopes, int(rank)
    excess = ((logs - expected[known]) ** 2).sum() / (len(logs) - n_terms) - chance.mean()
    if excess > 0:
        prior_df = 2 * _inverse_trigamma(excess)
        prior = np.exp(expected + digamma(prior_df / 2) - np.log(prior_df / 2))
        posterior = (prior_df * prior + np.where(known, residual_df * variances, 0)) / (prior_df + residual_df)
    else:
        prior_df = np.inf
        prior = posterior = np.exp(expected) * (floored / np.exp(expected[known])).mean()
    df = np.minimum(residual_df + prior_df, residual_df.sum())
    return Moderation(float(np.median(prior)), prior_df, posterior, df)


def _inverse_trigamma(target: float) -> float:
    """Bisection on the log scale: trigamma falls from infinity to zero."""
    low, high = 1e-8, 1e16
    for _ in range(64):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if polygamma(1, middle) > target else (low, middle)
    return low
