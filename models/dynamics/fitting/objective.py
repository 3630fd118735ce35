"""The negative log likelihood with the priors, its gradient, and the Fisher information in place of its Hessian.

For a measurement m, an output y and noise sigma, r = (h(m) - h(y)) / sigma, where h is the identity or a logarithm.
Normal noise costs r^2 / 2 + log(2 pi sigma^2) / 2 - log h'(m), and Laplace noise |r| + log(2 sigma) - log h'(m).
"""

import math
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.dynamics.fitting.direct import Direct
from phosflow.models.dynamics.fitting.engines import Accuracy, IntegrationError
from phosflow.models.dynamics.fitting.priors import bounds_of, prior_terms
from phosflow.models.dynamics.fitting.problem import LOG_BASES, FitProblem
from phosflow.models.dynamics.fitting.simulator import Simulator, unroll

SEARCH, POLISH, SCORE = Accuracy(1e-5, 2_000, 1e-2), Accuracy(1e-8, 200_000), Accuracy(1e-10, 500_000, 1e-6)
# |r| has no curvature. Reweighted least squares gives it 1 / |r|, down to this residual.
SMALLEST_RESIDUAL = 1e-3
_building = threading.Lock()


@dataclass(frozen=True)
class Point:
    x: Floats
    """The estimated parameters, on their scales."""
    objective: float
    log_likelihood: float
    gradient: Floats
    curvature: Floats
    residuals: Floats
    """r, for each measurement."""
    fitted: Floats
    """h(y), where h is the natural logarithm if it is one."""
    noises: Floats


class Objective:
    def __init__(self, problem: FitProblem) -> None:
        self.problem, self.parameters = problem, problem.estimated
        self.unrolled, self.engine = unroll(problem)
        graph, observables = self.unrolled.graph, {each.id: each for each in problem.observables}
        kinds = [observables[row.observable] for row in problem.measurements]
        self.is_logged = np.array([each.transformation != "lin" for each in kinds])
        self.is_laplace = np.array([each.distribution == "laplace" for each in kinds])
        self.measured = np.array([row.value for row in problem.measurements])
        self.measured[self.is_logged] = np.log(self.measured[self.is_logged])
        self._constant = np.where(self.is_laplace, math.log(2), math.log(2 * math.pi) / 2).sum()
        self._constant += self.measured[self.is_logged].sum()
        self._has_laplace = self.is_laplace.any()
        self._bases = np.array([LOG_BASES[each.scale] for each in self.parameters])
        self._is_plain = self._bases == 0
        self.low, self.high = np.array([bounds_of(each) for each in self.parameters]).reshape(-1, 2).T.copy()
        priors = [
            prior_terms(graph, each, each.prior, graph.variable(index), problem.version > 1)
            for index, each in enumerate(self.parameters)
            if each.prior
        ]
        outputs = zip(self.unrolled.outputs, self.is_logged, strict=True)
        roots = [*(graph("log", node) if is_logged else node for node, is_logged in outputs), *self.unrolled.noises]
        roots += [graph.fold("add", (each[0] for each in priors), graph.zero), *(each[1] for each in priors)]
        self._simulator = Simulator(self.unrolled, self.engine, roots, with_slopes=True)
        self.direct = Direct(self.unrolled, self.measured, self.is_logged, self.is_laplace)
        self.is_dynamic = np.zeros(len(self.parameters), bool)
        self.is_dynamic[[index for leg in self.unrolled.legs.values() for index in leg.directions]] = True
        # A decade on a log scale counts as much as a tenth of the range on a linear one.
        width = np.where(np.isfinite(self.high - self.low) & (self.high > self.low), self.high - self.low, 10)
        self.units = np.where(self._is_plain, width / 10, math.log(10) / np.where(self._is_plain, 1, self._bases))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the machine code, which cannot be sent. A worker compiles its own, once."""
        return objective_of, (self.problem,)

    def plain(self, x: Floats) -> Floats:
        return np.where(self._is_plain, x, np.exp(x * self._bases))

    def _with_slopes(self, values: Floats) -> tuple[Floats, Floats]:
        return values, values * self._bases + self._is_plain

    def at(self, x: Floats, accuracy: Accuracy, bounds: tuple[Floats, Floats] | None = None) -> Point:
        """With `bounds`, scales and noise take their best values within them. Raises `IntegrationError`."""
        n_rows, is_direct = len(self.measured), self.direct.is_direct
        with np.errstate(all="ignore"):
            values = self.plain(x)
            memory = self._simulator.integrated(*self._with_slopes(values), accuracy)
            if bounds and self.direct.any:
                values[is_direct] = 1
                table = self._simulator.roots(memory, *self._with_slopes(values))
                low, high = self.plain(np.array(bounds))
                self.direct.solve(values, table[:n_rows, 0], table[n_rows : 2 * n_rows, 0], low, high)
                solved = np.where(self._is_plain, values, np.log(values) / self._bases)
                x = np.where(
                    is_direct, np.where(values <= low, bounds[0], np.where(values >= high, bounds[1], solved)), x
                )
            point = self._point(x, self._simulator.roots(memory, *self._with_slopes(values)))
        if not math.isfinite(point.objective):
            raise IntegrationError(self._fault(point))
        return point

    def _point(self, x: Floats, table: Floats) -> Point:
        n_rows = len(self.measured)
        fitted, noises, prior = table[:n_rows, 0], table[n_rows : 2 * n_rows, 0], table[2 * n_rows]
        residuals = (self.measured - fitted) / noises
        by_output, by_noise = table[: 2 * n_rows, 1:].reshape(2, n_rows, len(x)) / noises[:, None]
        pulls, cost, weighted = residuals, residuals @ residuals / 2, by_output
        if self._has_laplace:
            sizes = np.abs(residuals)
            pulls = np.where(self.is_laplace, np.sign(residuals), residuals)
            cost = np.where(self.is_laplace, sizes, sizes**2 / 2).sum()
            weighted = by_output / np.where(self.is_laplace, np.maximum(sizes, SMALLEST_RESIDUAL), 1)[:, None]
        cost += np.log(noises).sum() + self._constant
        gradient = (1 - pulls * residuals) @ by_noise - pulls @ by_output + prior[1:]
        standards = table[2 * n_rows + 1 :, 1:]
        curvature = by_output.T @ weighted + 2 * (by_noise.T @ by_noise) + standards.T @ standards
        return Point(x, float(cost + prior[0]), -float(cost), gradient, curvature, residuals, fitted, noises)

    def _fault(self, point: Point) -> str:
        faults = {"is undefined, or not above 0 on a log scale": ~np.isfinite(point.fitted)}
        for fault, rows in (faults | {"has a noise that is not above 0": ~(point.noises > 0)}).items():
            if rows.any():
                row = self.problem.measurements[rows.argmax()]
                return f"{row.observable!r} in {row.experiment!r} at time {row.time:g} {fault}"
        return "the likelihood or a prior is 0"

    def nominal(self) -> Floats:
        """NaN where there is none."""
        return np.array([math.nan if each.nominal is None else each.scaled(each.nominal) for each in self.parameters])


_cached = lru_cache(maxsize=2)(Objective)


def objective_of(problem: FitProblem) -> Objective:
    with _building:
        return _cached(problem)
