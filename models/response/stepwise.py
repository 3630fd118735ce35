"""Stepwise PLS-VIP (Ciaccio et al. 2015, Integr. Biol. 7:776): fit, remove the lowest VIP, and fit again.

The VIP is recomputed after every removal. The paper removes one predictor at a time from 180; so do we, from
`ONE_AT_A_TIME` down. Above that a tenth goes at each step, which keeps the cost linear in the predictors.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel
from phosflow.models.core.pls import fit_rows, padded

ONE_AT_A_TIME = 200


@kernel()
def _eliminate(z: Floats, y: Floats, sizes: Ints, components: Ints, path: Floats) -> None:
    """Fill `path`, which is (sizes, components, predictors). `sizes` rises to the number of predictors."""
    for a in range(len(components)):
        rows = np.arange(len(z))
        for step in range(len(sizes) - 1, -1, -1):
            size = sizes[step]
            vip, coefficients = fit_rows(z, rows[:size], y, min(components[a], size))
            for j in range(size):
                path[step, a, rows[j]] = coefficients[j]
            while step > 0 and size > sizes[step - 1]:
                weakest = 0
                for j in range(size):
                    if vip[j] <= vip[weakest]:
                        weakest = j
                size -= 1
                rows[weakest], vip[weakest] = rows[size], vip[size]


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
        sizes, components = _sizes(len(z), self.n_kept or 1), np.minimum(sorted(self.components), len(y) - 1)
        path = np.zeros((len(sizes), len(components), len(z)))
        _eliminate(padded(z), padded(y[None])[0], sizes, components, path)
        return (path if self.n_kept is None else path[:1]).reshape(-1, len(z))


def fit_subset(z: Floats, y: Floats, rows: Ints, components: int) -> tuple[Floats, Floats]:
    """VIP and coefficients of the predictors `z[rows]`, with no more components than they can give."""
    return fit_rows(z, rows, y, min(components, len(rows), len(y) - 1))
