"""From a model's predictors to candidates that one could act on.

A model keeps many features that merely resemble a cause, and may give them either sign. So its features are taken
again one by one, each time the one that adds most to those before. Features that resemble it and fit the response
about as well, by Williams's test for dependent correlations (Steiger 1980, Psychol. Bull. 87:245), join it as one
candidate. A direction is named only for a candidate that adds beyond chance and that resampling finds again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.core.scaling import unexplained_by, unit_rows
from phosflow.models.response.cross_validation import ResponseFit, on_all_rows, scaled
from phosflow.models.response.folds import Structure
from phosflow.models.response.regressions import correlation_p
from phosflow.models.response.stepwise import Stepwise

ALPHA, RESAMPLES, STABLE = 0.05, 100, 0.5
ALIKE, TOLD_APART = 0.7, 2.0


@dataclass(frozen=True)
class Candidates:
    """One entry for each feature that is in a candidate."""

    column: Ints
    """Its most important column."""
    candidate: Ints
    """The candidates are numbered from 1: first those that add beyond chance, as they were found, and then by falling
    VIP.
    """
    r: Floats
    adj_p: Floats
    stability: Floats
    is_consistent: Bools
    direction: Ints
    """1 if more of the feature means more of the response, -1 if less, and 0 where the evidence does not say."""


def _profiles(z: Floats, y: Floats, features: Ints) -> Floats:
    """One row for each feature: the column that follows y best, or the mean of its columns if that does better."""
    sums = np.zeros((features.max() + 1, z.shape[1]))
    np.add.at(sums, features, z)
    rows = unit_rows(np.vstack([z, sums]))
    return rows[_best_of_each(np.append(features, np.arange(len(sums))), np.abs(rows @ y))]


def _best_of_each(groups: Ints, merit: Floats) -> Ints:
    order = np.lexsort((-merit, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def williams_t(better: float, other: Floats, between: Floats, n: int) -> Floats:
    """For two correlations with one variable among n rows, of two variables that correlate by `between`."""
    determinant = np.maximum(1 - better**2 - other**2 - between**2 + 2 * better * other * between, 0)
    spread = 2 * (n - 1) / max(n - 3, 1) * determinant + (better + other) ** 2 / 4 * (1 - between) ** 3
    return np.asarray((better - other) * np.sqrt((n - 1) * (1 + between) / (spread + 1e-12)))


def _given(profiles: Floats, y: Floats, leaders: list[int], n: int) -> tuple[Floats, Floats, Floats]:
    """What the leaders leave of each profile, its partial correlation with y, and that one's adjusted p."""
    rest = unit_rows(unexplained_by(np.vstack([profiles, y]), profiles[leaders]))
    r = np.clip(rest[:-1] @ rest[-1], -1, 1)
    p = np.nan_to_num(correlation_p(r, np.array(n - len(leaders))), nan=1)
    return rest[:-1], r, np.minimum(p * len(profiles), 1)


def _stand_ins(rows: Floats, r: Floats, leader: int, n: int) -> Bools:
    between = np.clip(rows @ rows[leader], -1, 1)
    t = williams_t(abs(r[leader]), r * np.sign(between * r[leader]), np.abs(between), n)
    return np.asarray(((np.abs(between) >= ALIKE) & (t < TOLD_APART)) | (np.arange(len(rows)) == leader))


def _grouped(profiles: Floats, y: Floats, importance: Floats, n: int) -> tuple[Ints, Floats, Floats]:
    """Each feature's candidate or 0, its partial correlation given the other leaders, and its leader's adjusted p."""
    leaders: list[int] = []
    is_open = importance > 0
    rest, partial, adj_p = _given(profiles, y, leaders, n)
    while (is_open & (adj_p <= ALPHA)).any():
        leaders.append(int(np.where(is_open, np.abs(partial), -1).argmax()))
        is_open &= ~_stand_ins(rest, partial, leaders[-1], n - len(leaders) + 1)
        rest, partial, adj_p = _given(profiles, y, leaders, n)

    candidate = np.zeros(len(profiles), np.int64)
    for leader in leaders:
        rest, r, p = _given(profiles, y, [each for each in leaders if each != leader], n)
        joins = (candidate == 0) & _stand_ins(rest, r, leader, n - len(leaders) + 1)
        candidate[joins], partial[joins], adj_p[joins] = candidate.max() + 1, r[joins], p[leader]
    while (is_open := (importance > 0) & (candidate == 0)).any():
        leader = int(np.where(is_open, importance, -1).argmax())
        joins = is_open & _stand_ins(profiles, profiles @ y, leader, n)
        candidate[joins], adj_p[joins] = candidate.max() + 1, adj_p[leader]
    return candidate, partial, adj_p


def _kept_in_resamples(
    x: Floats, y: Floats, method: Stepwise, structure: Structure, max_predictors: int, seed: int
) -> Bools:
    """(resamples, columns): what the elimination keeps when whole clusters of rows are drawn with replacement."""
    clusters = [np.flatnonzero(structure.clusters == each) for each in range(structure.clusters.max() + 1)]

    def resample(number: int) -> Bools:
        drawn = np.random.default_rng([seed, 2, number]).integers(len(clusters), size=len(clusters))
        rows, is_kept = np.concatenate([clusters[each] for each in drawn]), np.zeros(len(x), dtype=bool)
        within = Structure(structure.strata[rows], np.arange(len(rows)))
        z, response, screened = on_all_rows(x[:, rows], y[rows], within, max_predictors)
        is_kept[screened] = np.abs(method.path(z, response)[0]) > 0
        return is_kept

    blocks = map_blocks(
        lambda block: [resample(each) for each in range(RESAMPLES)[block]], slices(RESAMPLES, 25), "Resampling"
    )
    return np.vstack(blocks)


def find_candidates(
    x: Floats, y: Floats, features: Ints, fit: ResponseFit, structure: Structure, max_predictors: int, seed: int
) -> Candidates:
    """`features` labels the columns of `x` from 0, and `fit` is PLS-VIP's."""
    z, [response] = (unit_rows(scaled(each, np.ones(len(y), bool), structure)) for each in (x, y[None]))
    n, single, vip = len(y) - len(np.unique(structure.strata)) + 1, np.clip(z @ response, -1, 1), np.nan_to_num(fit.vip)
    column = _best_of_each(features, vip + 1e-6 * np.abs(single))
    profiles = _profiles(z, response, features)
    candidate, partial, adj_p = _grouped(profiles, response, vip[column], n)

    method = Stepwise((int(fit.settings["components"][fit.chosen]),), int(fit.settings["n_kept"][fit.chosen]))
    is_kept = _kept_in_resamples(x, y, method, structure, max_predictors, seed)
    shares = np.array(
        [is_kept[:, candidate[features] == each].any(axis=1).mean() for each in range(candidate.max() + 1)]
    )

    r = profiles @ response
    opposes = (single * r[features] < 0) & (
        correlation_p(single, np.array(n)) * np.bincount(features)[features] < ALPHA / 5
    )
    is_consistent = (r * np.bincount(features, fit.coefficients) >= 0) & (np.bincount(features, opposes) == 0)
    is_consistent &= (r * fit.coefficients[column] >= 0) & ((r * partial > 0) | (adj_p > ALPHA))
    direction = np.sign(r).astype(np.int64) * (is_consistent & (adj_p <= ALPHA) & (shares[candidate] >= STABLE))
    columns: tuple[Any, ...] = (column, candidate, r, adj_p, shares[candidate], is_consistent, direction)
    return Candidates(*(each[candidate > 0] for each in columns))
