"""A handful of shapes among time courses: k-means, with as many groups as resampling finds again (Hennig 2007)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc
from sklearn.cluster import KMeans

from phosflow.models.changes.linear_model import fit_linear_models
from phosflow.models.changes.moderation import moderate_variances
from phosflow.models.core.arrays import Floats, Ints

N_RESAMPLES, MOST_RESAMPLED, FEWEST_MEMBERS = 12, 600, 2
LEAST_STABILITY = 0.75
# Correlations: of a member with its group's mean, and of two means that are one shape.
LEAST_FIT, SAME_SHAPE = 0.4, 0.9
# A group's members must correlate with it this much of the way from what shuffled profiles reach up to 1.
LEAST_COHESION = 0.25
HIGHEST_DEGREE = 4


@dataclass(frozen=True)
class Shapes:
    labels: Ints
    """From 1, by falling size. 0 for a profile that fits no group."""
    membership: Floats
    """The share that fuzzy c-means gives the profile's own group."""
    fit: Floats
    """Its correlation with the group's mean."""
    stability: Floats
    """(groups,) the mean Jaccard index with the most similar group of a resample."""


def trend_p(courses: list[Floats]) -> Floats:
    """Without replicates: does a smooth curve in each of the (features, times) courses beat a flat line?"""
    total, residual, total_df, residual_df = np.zeros((4, len(courses[0])))
    for values in courses:
        steps = np.linspace(-1, 1, values.shape[1])
        for degree, squares, df in (
            (0, total, total_df),
            (min(len(steps) // 2, HIGHEST_DEGREE), residual, residual_df),
        ):
            fit = fit_linear_models(values, steps[:, None] ** np.arange(degree + 1))
            squares += np.nan_to_num(fit.variances) * fit.residual_df
            df += fit.residual_df
    noise = moderate_variances(residual / np.where(residual_df > 0, residual_df, np.nan), residual_df)
    n_tested = np.where(total_df > residual_df, total_df - residual_df, np.nan)
    return np.asarray(fdtrc(n_tested, noise.df, np.maximum(total - residual, 0) / n_tested / noise.variances))


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def unit_profiles(courses: list[Floats]) -> Floats:
    """Each course about its own mean, with gaps bridged; then all of a feature's together scaled to length 1."""
    parts = []
    for values in courses:
        filled, steps, is_seen = np.nan_to_num(values), np.arange(values.shape[1]), ~np.isnan(values)
        for row in np.flatnonzero(is_seen.any(axis=1) & ~is_seen.all(axis=1)):
            filled[row] = np.interp(steps, steps[is_seen[row]], values[row, is_seen[row]])
        parts.append(filled - filled.mean(axis=1, keepdims=True))
    return _unit(np.hstack(parts))


def _centres(profiles: Floats, k: int, generator: np.random.Generator, starts: int) -> Floats:
    seed = int(generator.integers(2**31))
    return _unit(KMeans(k, n_init=starts, random_state=seed).fit(profiles).cluster_centers_)


def _stability(profiles: Floats, labels: Ints, k: int, generator: np.random.Generator) -> Floats:
    indices, own = [], np.eye(k)[labels]
    for _ in range(N_RESAMPLES):
        drawn = generator.permutation(len(profiles))[: min(max(int(0.8 * len(profiles)), k), MOST_RESAMPLED)]
        again = np.eye(k)[np.argmax(profiles @ _centres(profiles[drawn], k, generator, 3).T, axis=1)]
        shared = own.T @ again
        indices.append((shared / np.maximum(own.sum(axis=0)[:, None] + again.sum(axis=0) - shared, 1)).max(axis=1))
    return np.asarray(np.mean(indices, axis=0))


def find_shapes(profiles: Floats, most: int, seed: int, n_groups: int | None = None) -> Shapes:
    """The largest number of groups in which each is stable and has a shape of its own, unless `n_groups` states it.

    Args:
        profiles: from `unit_profiles`.
    """
    generator, n = np.random.default_rng(seed), len(profiles)
    most = min(n_groups or most, len(np.unique(profiles.round(9), axis=0)), n if n_groups else n // FEWEST_MEMBERS)
    for k in range(most, 0, -1):
        centres = _centres(profiles[generator.permutation(n)[:5000]], k, generator, 10)
        if not n_groups and np.triu(centres @ centres.T, 1).max() > SAME_SHAPE:
            continue
        fits = profiles @ centres.T
        labels, fit = fits.argmax(axis=1), fits.max(axis=1)
        sizes = np.bincount(labels, minlength=k)
        # False discoveries have shapes at random, and gather in loose groups that are no finding.
        shuffled = generator.permuted(profiles[:MOST_RESAMPLED], axis=1)
        chance = (shuffled @ _centres(shuffled, k, generator, 3).T).max(axis=1).mean()
        is_tight = np.bincount(labels, fit, k) >= (chance + LEAST_COHESION * (1 - chance)) * sizes
        if not n_groups and not (is_tight.all() and sizes.min() >= FEWEST_MEMBERS):
            continue
        stability = _stability(profiles, labels, k, generator)
        if n_groups or stability.min() >= LEAST_STABILITY:
            order = np.argsort(-sizes, kind="stable")
            nearness = 1 / np.maximum(1 - fits, 1e-12)
            numbers = np.where(fit >= LEAST_FIT, np.argsort(order)[labels] + 1, 0)
            return Shapes(numbers, nearness.max(axis=1) / nearness.sum(axis=1), fit, stability[order])
    return Shapes(np.zeros(n, np.int64), np.full(n, np.nan), np.full(n, np.nan), np.zeros(0))
