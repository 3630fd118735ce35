"""Stepwise PLS-VIP (Ciaccio et al. 2015, Integr. Biol. 7:776): fit, remove the lowest VIP, and fit again.

The VIP is recomputed after every removal. The paper removes one predictor at a time from 180; so do we, from
`ONE_AT_A_TIME` down. Above that a tenth goes at each step, which keeps the cost linear in the predictors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.pls import (
    COEFFICIENTS,
    DIRECTIONS,
    IMPORTANCE,
    RESIDUAL,
    SCORES,
    WEIGHTS,
    add_component,
    fit_rows,
)
from phosflow.models.core.vectors import WIDTH, add, add_rows, assign, clear, inner, light, padded, weigh_and_add, zeros

ONE_AT_A_TIME = 200
# With this many observations, a fit is cheaper from the predictors' inner products.
GRAM_FROM_OBSERVATIONS = 250
LARGEST_GRAM = 5000
# The first component's score is kept up by subtraction. With few predictors left, its rounding could pass for data.
AFRESH_UP_TO = 24


@inner
def _weakest(importance: Ints, size: int) -> int:
    """The last of the smallest values. Non-negative floats are ordered as their bits are, so this compares integers."""
    least, place = importance[0], 0
    for j in range(size):
        least = min(least, importance[j])
    for j in range(size):
        place = max(place, j if importance[j] == least else 0)
    return place


@inner
def _fit(
    x: Floats, rows: Ints, p: int, components: int, by_observation: Floats, by_predictor: Floats, is_gram: bool
) -> None:
    """The last rows of the two matrices hold y and X X'y, and X'y."""
    n, first, start = p if is_gram else x.shape[1], 0.0, len(by_observation) - 2
    assign(by_observation, RESIDUAL, 1.0, by_observation, start, n)
    assign(by_observation, SCORES, 1.0, by_observation, start + 1, n)
    assign(by_predictor, WEIGHTS, 1.0, by_predictor, len(by_predictor) - 1, p)
    for a in range(components):
        if a:
            clear(by_observation, SCORES + a, n)
            if is_gram:
                for j in range(p):
                    by_predictor[WEIGHTS, j] = by_observation[RESIDUAL, j]
                add_rows(by_observation, SCORES + a, by_predictor, WEIGHTS, x, rows, p, n)
            else:
                weigh_and_add(by_observation, SCORES + a, RESIDUAL, by_predictor, WEIGHTS, x, rows, 0, p)
        norm = add_component(by_observation, n, by_predictor, p, a, first, is_gram)
        if norm == 0:
            break
        first = first or norm


@light
def _eliminate(
    x: Floats,
    rows: Ints,
    is_gram: bool,
    test: Floats,
    names: Ints,
    sizes: Ints,
    components: int,
    by_observation: Floats,
    by_predictor: Floats,
    importance: Ints,
    found: Floats,
    places: Ints,
) -> None:
    """Fill a row of `found` for each of the rising `sizes` with predictions; or without `test`, with coefficients.

    `places` gives that row, or is negative for none. The predictors are `x[rows]`, and `test[names]`.
    With `is_gram`, the columns of `x` are kept in their order.
    """
    y, score, weights = len(by_observation) - 2, len(by_observation) - 1, len(by_predictor) - 1
    for step in range(len(sizes) - 1, -1, -1):
        size = sizes[step]
        n = size if is_gram else x.shape[1]
        if step == len(sizes) - 1 or size <= AFRESH_UP_TO:
            clear(by_observation, score, n)
            add_rows(by_observation, score, by_predictor, weights, x, rows, size, n)
        _fit(x, rows, size, min(components, size), by_observation, by_predictor, is_gram)
        if places[step] >= 0 and len(test):
            add_rows(found, places[step], by_predictor, COEFFICIENTS, test, names, size, test.shape[1])
        elif places[step] >= 0:
            for j in range(size):
                found[places[step], names[j]] = by_predictor[COEFFICIENTS, j]
        while step > 0 and size > sizes[step - 1]:
            gone = _weakest(importance, size)
            size -= 1
            add(by_observation, score, -by_predictor[weights, gone], x, rows[gone], n)
            rows[gone], names[gone], importance[gone] = rows[size], names[size], importance[size]
            by_predictor[weights, gone] = by_predictor[weights, size]
            by_predictor[weights, size] = 0.0
            if is_gram:
                by_observation[y, gone], by_observation[score, gone] = (
                    by_observation[y, size],
                    by_observation[score, size],
                )
                for j in range(size):
                    x[rows[j], gone] = x[rows[j], size]


@cache
def _sizes(n_predictors: int, smallest: int) -> Ints:
    sizes = [n_predictors]
    while (size := sizes[-1]) > smallest:
        sizes.append(max(size - 1 if size <= ONE_AT_A_TIME else max(size * 9 // 10, ONE_AT_A_TIME), smallest))
    return np.array(sizes[::-1])


@dataclass(frozen=True)
class Stepwise:
    """The candidates are every number of predictors with every number of `components`."""

    components: tuple[int, ...] = (1, 2, 3, 4, 5)
    n_kept: int | None = None
    """Stop at this many predictors, instead of choosing how many."""

    def _candidate_sizes(self, n_predictors: int) -> Ints:
        return _sizes(n_predictors, 1) if self.n_kept is None else np.array([min(self.n_kept, n_predictors)])

    def settings(self, n_predictors: int) -> dict[str, Floats]:
        sizes, components = np.meshgrid(self._candidate_sizes(n_predictors), sorted(self.components), indexing="ij")
        return {"n_kept": sizes.ravel(), "components": np.minimum(components, sizes).ravel()}

    def path(self, z: Floats, y: Floats) -> Floats:
        return next(self.predictions(z, y[None], np.arange(len(z))[None], None))

    def predictions(
        self, z: Floats, responses: Floats, kept: Ints, test: Floats | None, chosen: Ints | None = None
    ) -> Iterator[Floats]:
        """Without `test`, the coefficients take the place of the predictions."""
        p, n = kept.shape[1], z.shape[1]
        sizes, components = _sizes(p, self.n_kept or 1), np.minimum(sorted(self.components), n - 1).tolist()
        n_candidates = len(components) * (1 if self.n_kept else len(sizes))
        is_gram = n >= GRAM_FROM_OBSERVATIONS and p <= min(2 * n, LARGEST_GRAM)
        width, probed = (len(z), zeros(0, WIDTH)) if test is None else (test.shape[1], padded(test))
        by_observation = zeros(SCORES + max(components) + 2, p if is_gram else n)
        by_predictor, x = zeros(DIRECTIONS + max(components) + 1, p), zeros(p, p) if is_gram else padded(z)
        state, grams = (by_observation, by_predictor, by_predictor[IMPORTANCE].view(np.int64)), _grams(z, kept)
        numbers = np.arange(len(sizes) * len(components)).reshape(len(sizes), -1).T
        every = np.ascontiguousarray(np.where(numbers < n_candidates, numbers, -1))
        for index, (own, weights) in enumerate(zip(kept, np.take_along_axis(responses @ z.T, kept, 1), strict=True)):
            gram, found = next(grams) if is_gram else None, zeros(n_candidates if chosen is None else 1, width)
            plan = list(zip(components, every, strict=True))
            if chosen is not None:
                step, place = divmod(chosen[index], len(components))
                plan = [(components[place], -np.arange(len(sizes) - step))]
            for count, places in plan:
                by_predictor[-1, :p] = weights
                if gram is None:
                    rows, by_observation[-2, :n] = own.copy(), responses[index]
                else:
                    rows, x[:, :p], by_observation[-2, :p] = np.arange(p), gram, weights
                _eliminate(x, rows, is_gram, probed, own.copy(), sizes[-len(places) :], count, *state, found, places)
            yield found[:, :width]


def _grams(z: Floats, kept: Ints) -> Iterator[Floats]:
    """The inner products within each set of `kept` rows, cut from those of all sets if that is less work."""
    used = np.unique(kept)
    if len(used) > min(np.sqrt(len(kept)) * kept.shape[1], LARGEST_GRAM):
        yield from (rows @ rows.T for rows in map(z.__getitem__, kept))
    else:
        rows = z if len(used) == len(z) else z[used]
        gram = rows @ rows.T
        yield from (gram.take(places[:, None] * len(used) + places) for places in used.searchsorted(kept))


def fit_subset(z: Floats, y: Floats, rows: Ints, components: int) -> tuple[Floats, Floats]:
    """VIP and coefficients of the predictors `z[rows]`, with no more components than they can give."""
    return fit_rows(z, rows, y, min(components, len(rows), len(y) - 1))
