"""Whether a fitted model describes its data.

Estimated noise grows to cover any misfit, so chi-square tells only where the noise was given. Otherwise the residuals
are compared with the scatter of replicates, or else with their neighbours in time.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.dynamics.fitting.objective import Objective, Point

MISFIT_P, SIGNAL_P = 1e-3, 1e-2
FEWEST_NEIGHBOURS = 8


@dataclass(frozen=True)
class Adequacy:
    explained: float | None
    signal_p: float | None
    misfit_p: float | None

    @property
    def is_adequate(self) -> bool:
        return (self.misfit_p is None or self.misfit_p >= MISFIT_P) and (self.signal_p or 0) <= SIGNAL_P


def _codes(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys])


def _f_test(above: float, n_above: int, below: float, n_below: int) -> float | None:
    if min(n_above, n_below) < 1 or not below > 0:
        return None
    return float(special.fdtrc(n_above, n_below, max(above, 0) / n_above / (below / n_below)))


def _neighbour_test(means: Floats, series: Ints) -> float | None:
    """Test whether residuals that follow each other in time have the same sign more often than noise would."""
    products = (means[1:] * means[:-1])[series[1:] == series[:-1]]
    if len(products) < FEWEST_NEIGHBOURS or not products.any():
        return None
    return float(special.ndtr(-products.sum() / np.sqrt(products @ products)))


def adequacy(objective: Objective, point: Point) -> Adequacy:
    rows, graph, residuals = objective.problem.measurements, objective.unrolled.graph, point.residuals
    n_fitted = len(frozenset().union(*(graph.variables[node] for node in objective.unrolled.outputs)))
    tails = -special.ndtri_exp(-np.abs(residuals) - np.log(2))
    scores = np.where(objective.is_laplace, np.sign(residuals) * tails, residuals)
    keys = [(row.observable, row.fillers, row.experiment, row.time) for row in rows]
    groups = {key: index for index, key in enumerate(sorted(set(keys)))}
    group = np.array([groups[key] for key in keys])
    sizes = np.bincount(group)
    means = np.bincount(group, scores) / sizes
    scatter = float(((scores - means[group]) ** 2).sum())
    tests = [_f_test(float(sizes @ means**2), len(groups) - n_fitted, scatter, len(rows) - len(groups))]
    if tests[0] is None or len(rows) < 1.5 * len(groups):
        tests.append(_neighbour_test(means * np.sqrt(sizes), _codes(key[:3] for key in groups)))
    if not any(graph.variables[node] for node in objective.unrolled.noises):
        tests.append(float(special.chdtrc(max(len(rows) - n_fitted, 1), scores @ scores)))
    done = [each for each in tests if each is not None]

    kind, weights = _codes(key[:2] for key in keys), point.noises**-2.0
    levels = np.bincount(kind, weights * objective.measured) / np.bincount(kind, weights)
    total, left = weights @ (objective.measured - levels[kind]) ** 2, float(residuals @ residuals)
    signal_p = _f_test(total - left, max(n_fitted - len(levels), 1), left, len(rows) - max(n_fitted, len(levels) + 1))
    return Adequacy(1 - left / total if total > 0 else None, signal_p, min(min(done) * len(done), 1) if done else None)
