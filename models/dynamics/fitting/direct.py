"""Scale factors and noise levels whose best values have a closed form, and so need no search.

With weights w = 1 / sigma^2, a factor on plain outputs is sum(w m y) / sum(w y^2), and the logarithm of a factor on
logged outputs is the weighted mean of log m - log y. A factor on the noise is the root mean square of its residuals.
"""

import numpy as np

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.dynamics.batched.expressions import Graph
from phosflow.models.dynamics.fitting.unrolled import Unrolled

LEAST_NOISE = 1e-100


def _is_factor(graph: Graph, node: int, variable: int) -> bool:
    while graph.operations[node] in ("multiply", "divide", "negative"):
        holding = [each for each in graph.operands[node] if variable in graph.variables[each]]
        if len(holding) > 1 or (graph.operations[node] == "divide" and holding[0] != graph.operands[node][0]):
            return False
        node = holding[0]
    return node == graph.variable(variable)


def _rows_of(graph: Graph, nodes: list[int]) -> dict[int, list[int]]:
    rows: dict[int, list[int]] = {}
    for row, node in enumerate(nodes):
        for variable in graph.variables[node]:
            rows.setdefault(variable, []).append(row)
    return rows


class Direct:
    def __init__(self, unrolled: Unrolled, measured: Floats, is_logged: Bools, is_laplace: Bools) -> None:
        graph, parameters = unrolled.graph, unrolled.problem.estimated
        barred = {index for index, each in enumerate(parameters) if each.prior}
        barred |= {index for leg in unrolled.legs.values() for index in leg.directions}
        in_outputs, in_noises = _rows_of(graph, unrolled.outputs), _rows_of(graph, unrolled.noises)
        # For each row, its parameter of either kind. One past the last stands for none.
        none = len(parameters)
        self._noises, self._scales = np.full((2, len(measured)), none)
        for owners, nodes, own, other in (
            (self._noises, unrolled.noises, in_noises, in_outputs),
            (self._scales, unrolled.outputs, in_outputs, in_noises),
        ):
            for index, rows in sorted(own.items(), key=lambda each: (len(each[1]), each[0])):
                if index in barred or index in other or is_laplace[rows].any() or (owners[rows] < none).any():
                    continue
                is_alike = len(set(zip(self._noises[rows], is_logged[rows], strict=True))) == 1
                if (is_alike or owners is self._noises) and all(_is_factor(graph, nodes[row], index) for row in rows):
                    owners[rows] = index
        self._measured, self._is_logged = measured, is_logged
        self._counts = np.bincount(self._noises, minlength=none + 1)[:-1]
        self._is_noise, self._is_scale = self._counts > 0, np.isin(np.arange(none), self._scales)
        self._is_logged_scale = np.isin(np.arange(none), self._scales[is_logged])
        self._has_scales = self._is_scale.any()
        self.is_direct = self._is_noise | self._is_scale
        self.any = bool(self.is_direct.any())

    def solve(self, values: Floats, fitted: Floats, noises: Floats, low: Floats, high: Floats) -> None:
        """Put the best values into `values`. `fitted` and `noises` are those with each of these parameters at 1."""
        size, weights, is_logged = len(values) + 1, noises**-2.0, self._is_logged
        if self._has_scales:
            above = weights * np.where(is_logged, self._measured - fitted, self._measured * fitted)
            below = weights * np.where(is_logged, 1, fitted * fitted)
            ratios = (np.bincount(self._scales, above, size) / np.bincount(self._scales, below, size))[:-1]
            best = np.where(self._is_logged_scale, np.exp(ratios), np.where(np.isnan(ratios), 1, ratios))
            np.copyto(values, np.minimum(np.maximum(best, low), high), where=self._is_scale)
            factors = np.append(values, 1)[self._scales]
            fitted = np.where(is_logged, fitted + np.log(factors), fitted * factors)
        squares = np.bincount(self._noises, weights * (self._measured - fitted) ** 2, size)[:-1]
        best = np.sqrt(squares / self._counts) + LEAST_NOISE
        np.copyto(values, np.minimum(np.maximum(best, low), high), where=self._is_noise)
