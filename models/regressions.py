"""The regressions that stepwise PLS-VIP is compared with. Predictors `z` are (predictors, rows) z-scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from phosflow.models.arrays import Floats, Ints
from phosflow.models.errors import ModelError

N_PENALTIES = 25
SMALLEST_PENALTY = 0.01
FINAL_SWEEPS = 200_000


class _Untuned:
    def settings(self, n_predictors: int) -> dict[str, Floats]:
        return {}

    def path(self, z: Floats, y: Floats) -> Floats:
        return self.final(z, y, 0)[None]

    def final(self, z: Floats, y: Floats, candidate: int) -> Floats:
        raise NotImplementedError


class LeastSquares(_Untuned):
    """Ordinary least squares. With more predictors than rows, the solution of the smallest norm."""

    def final(self, z: Floats, y: Floats, candidate: int) -> Floats:
        return np.asarray(np.linalg.lstsq(z.T, y, rcond=1e-10)[0], dtype=float)


class BestSingle(_Untuned):
    """A line through the one predictor that is most correlated with the response."""

    def final(self, z: Floats, y: Floats, candidate: int) -> Floats:
        r = z @ y / (len(y) - 1)
        return np.where(np.arange(len(z)) == np.abs(r).argmax(), r, 0.0)


@dataclass(frozen=True)
class Penalised:
    """Minimise RSS / 2n + penalty (l1_ratio |b|_1 + (1 - l1_ratio) / 2 |b|_2^2), on unit variances (divisor n).

    This is glmnet's objective (Friedman et al. 2010, J. Stat. Softw. 33:1), solved by scikit-learn. The default
    penalties start where every coefficient is 0 whatever the data, so they carry nothing from fold to fold.
    """

    l1_ratio: float
    penalties: tuple[float, ...] = ()

    def _grid(self) -> Floats:
        return np.unique(self.penalties or np.geomspace(SMALLEST_PENALTY, 1 / self.l1_ratio, N_PENALTIES))[::-1]

    def settings(self, n_predictors: int) -> dict[str, Floats]:
        return {"penalty": self._grid(), "l1_ratio": np.full(len(self._grid()), self.l1_ratio)}

    def _solve(self, z: Floats, y: Floats, penalties: Floats, tolerance: float) -> Floats:
        from sklearn.linear_model import enet_path

        to_divisor_n = np.sqrt(len(y) / (len(y) - 1))
        _, path, _, sweeps = enet_path(
            np.asfortranarray(z.T * to_divisor_n),
            y * to_divisor_n,
            l1_ratio=self.l1_ratio,
            alphas=penalties,
            precompute=False,
            tol=tolerance,
            max_iter=FINAL_SWEEPS,
            check_input=False,
            return_n_iter=True,
        )
        if max(sweeps) >= FINAL_SWEEPS:
            raise ModelError("A penalised fit did not converge. Give larger `penalties`, or leave out that method.")
        return np.asarray(path.T)

    def path(self, z: Floats, y: Floats) -> Floats:
        return self._solve(z, y, self._grid(), 1e-4) if y.any() else np.zeros((len(self._grid()), len(z)))

    def final(self, z: Floats, y: Floats, candidate: int) -> Floats:
        return np.asarray(self._solve(z, y, self._grid()[: candidate + 1], 1e-8)[-1])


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


def single_predictors(x: Floats, y: Floats) -> Singles:
    """Regress y on each row of x, which may hold NaN, by itself.

    Q2 is leave-one-out, from the residuals e and leverages h: PRESS = sum (e / (1 - h))^2.
    """
    is_observed = ~np.isnan(x)
    n = is_observed.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        dx, dy = (np.where(is_observed, each, 0.0) for each in (x, y))
        sizes = [(each**2).sum(axis=1, keepdims=True) for each in (dx, dy)]
        dx, dy = ((each - each.sum(axis=1, keepdims=True) / n) * is_observed for each in (dx, dy))
        xx, yy, xy = ((a * b).sum(axis=1, keepdims=True) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
        xy = np.where((xx > 1e-24 * sizes[0]) & (yy > 1e-24 * sizes[1]) & (n > 2), xy, np.nan)
        slack = 1 - 1 / n - dx**2 / xx
        # Without a row of leverage 1 the predictor is constant, and the others' mean is all there is to predict by.
        errors = np.where(slack < 1e-10, dy * n / (n - 1), (dy - xy / xx * dx) / slack)
        r = np.clip(xy / np.sqrt(xx * yy), -1, 1)[:, 0]
        q2 = 1 - (errors**2).sum(axis=1) / yy[:, 0]
    return Singles(n[:, 0], r, correlation_p(r, n[:, 0]), np.where(np.isnan(r), np.nan, q2))
