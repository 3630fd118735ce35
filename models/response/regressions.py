"""The regressions that stepwise PLS-VIP is compared with. Predictors `z` are (predictors, rows) z-scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.preprocessing import group_sums
from phosflow.models.response.elastic_net import elastic_net_path

N_PENALTIES = 25
SMALLEST_PENALTY = 0.01


class _ByPath(ABC):
    @abstractmethod
    def path(self, z: Floats, y: Floats) -> Floats: ...

    def predictions(self, z: Floats, responses: Floats, kept: Ints, test: Floats) -> Floats:
        return np.array([self.path(z[rows], y) @ test[rows] for y, rows in zip(responses, kept, strict=True)])


class _Untuned(_ByPath):
    def settings(self, n_predictors: int) -> dict[str, Floats]:
        return {}


class LeastSquares(_Untuned):
    """Ordinary least squares. With more predictors than rows, the solution of the smallest norm."""

    def path(self, z: Floats, y: Floats) -> Floats:
        return np.asarray(np.linalg.lstsq(z.T, y, rcond=1e-10)[0], dtype=float)[None]


class BestSingle(_Untuned):
    """A line through the one predictor that is most correlated with the response."""

    def path(self, z: Floats, y: Floats) -> Floats:
        r = z @ y / (len(y) - 1)
        return np.where(np.arange(len(z)) == np.abs(r).argmax(), r, 0.0)[None]


@dataclass(frozen=True)
class Penalised(_ByPath):
    """Minimise RSS / 2n + penalty (l1_ratio |b|_1 + (1 - l1_ratio) / 2 |b|_2^2), on unit variances (divisor n).

    This is glmnet's objective (Friedman et al. 2010, J. Stat. Softw. 33:1). The default penalties
    start where every coefficient is 0 whatever the data, so they carry nothing from fold to fold.
    """

    l1_ratio: float
    penalties: tuple[float, ...] = ()

    def _grid(self) -> Floats:
        return np.unique(self.penalties or np.geomspace(SMALLEST_PENALTY, 1 / self.l1_ratio, N_PENALTIES))[::-1]

    def settings(self, n_predictors: int) -> dict[str, Floats]:
        return {"penalty": self._grid(), "l1_ratio": np.full(len(self._grid()), self.l1_ratio)}

    def path(self, z: Floats, y: Floats) -> Floats:
        length = np.sqrt(len(y) - 1)
        return elastic_net_path(z / length, y / length, self._grid(), self.l1_ratio)


@dataclass(frozen=True)
class Singles:
    """For each predictor, on the rows where it was observed. NaN where those leave nothing that varies."""

    n: Ints
    r: Floats
    p: Floats
    q2: Floats


def correlation_p(r: Floats, n: Ints) -> Floats:
    """The two-sided p of a correlation among n pairs, from Student's t."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(2 * stdtr(n - 2, -np.abs(r) * np.sqrt((n - 2) / (1 - r**2))))


def single_predictors(x: Floats, y: Floats, strata: Ints | None = None) -> Singles:
    """Regress y on each row of x, which may hold NaN, by itself, with an intercept for each of the `strata`.

    Q2 is leave-one-out, from the residuals e and leverages h: PRESS = sum (e / (1 - h))^2.
    """
    is_observed = ~np.isnan(x)
    strata = np.zeros(len(y), np.int64) if strata is None else strata
    counts = group_sums(is_observed.astype(float), strata)
    n, df = is_observed.sum(axis=1), np.maximum(counts - 1, 0).sum(axis=1) - 1
    together = np.maximum(counts, 1)[:, strata]
    with np.errstate(divide="ignore", invalid="ignore"):
        dx, dy = (np.where(is_observed, each, 0.0) for each in (x, y))
        sizes = [(each**2).sum(axis=1, keepdims=True) for each in (dx, dy)]
        dx, dy = ((each - group_sums(each, strata)[:, strata] / together) * is_observed for each in (dx, dy))
        xx, yy, xy = ((a * b).sum(axis=1, keepdims=True) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
        xy = np.where((xx > 1e-24 * sizes[0]) & (yy > 1e-24 * sizes[1]) & (df[:, None] > 0), xy, np.nan)
        slack = 1 - 1 / together - dx**2 / xx
        # Without a row of leverage 1 the predictor is constant, and the others' mean is all there is to predict by.
        by_mean = dy * together / np.maximum(together - 1, 1)
        errors = np.where(slack < 1e-10, by_mean, (dy - xy / xx * dx) / slack)
        r = np.clip(xy / np.sqrt(xx * yy), -1, 1)[:, 0]
        q2 = 1 - (errors**2).sum(axis=1) / ((by_mean**2).sum(axis=1) if strata.any() else yy[:, 0])
    return Singles(n, r, correlation_p(r, df + 2), np.where(np.isnan(r), np.nan, q2))
