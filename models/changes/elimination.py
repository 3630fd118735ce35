"""Normal equations that are solved for many features at once, without the zeros of the design.

Columns are eliminated from the left. One that few samples have, such as a donor's or that of one cell line's group,
touches few others, so it is absorbed at a cost that does not depend on how many of its kind there are. Features differ
only in their missing values. They share the pattern of the factor, and lie side by side in every inner loop.
"""

from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel, slices

# A column depends on earlier ones when they leave less than this share of its sum of squares.
DEPENDENT = 1e-10
# A residual sum of squares under this share of the values' own is rounding error.
ROUNDING = 1e-14
MAX_ENTANGLED = 1500
BLOCK_BYTES = 2_000_000

Lists = tuple[Ints, Ints]
"""Where each list starts, and the members of all."""


@dataclass(frozen=True)
class Factors:
    """X'X = U' D^-1 U, with U upper triangular and D its diagonal. The last axis of each array is the feature.

    Attributes:
        entries: those of U, row by row.
        inverse_pivots: (columns, features) 1 / D, or 0 for a column that depends on earlier ones.
        responses: (columns, features) what the elimination leaves of X'y.
    """

    entries: Floats
    inverse_pivots: Floats
    responses: Floats
    residual_squares: Floats


def _lists(matrix: csr_array | csc_array) -> Lists:
    matrix.sort_indices()
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


class Elimination:
    """Which entries of the factor of a design, (samples, columns), can differ from zero."""

    def __init__(self, design: csr_array) -> None:
        self.samples, self.columns = _lists(design), _lists(design.tocsc())
        self.weights = design.data.astype(np.float64)
        touched = [{column} for column in range(design.shape[1])]
        members = design.indices.tolist()
        for start, end in pairwise(design.indptr.tolist()):
            if start < end:
                touched[members[start]].update(members[start:end])
        rows = []
        for each in touched:
            rows.append(row := sorted(each))
            if len(row) > MAX_ENTANGLED:
                raise ModelError(
                    f"More than {MAX_ENTANGLED:,} groups, covariate levels and blocks overlap in the design, "
                    "which is the limit. Split the dataset, or use fewer `covariates`."
                )
            if len(row) > 1:
                touched[row[1]].update(row[1:])
        starts, places = np.cumsum([0, *map(len, rows)]), np.fromiter(chain.from_iterable(rows), np.int64)
        self.rows: Lists = starts, places
        self.above = _lists(csr_array((np.ones(len(places), bool), places, starts), (len(rows), len(rows))).tocsc())

    def feature_slices(self, features: int) -> list[slice]:
        """Runs of features that are long enough for vector instructions, and short enough for the cache."""
        return slices(
            features, 32 * int(np.clip(BLOCK_BYTES // (256 * (len(self.rows[1]) + len(self.weights) + 1)), 1, 32))
        )

    def factorize(self, values: Floats, ridges: Floats | None = None) -> Factors:
        """Factor the equations of each row of `values` on its observed samples, plus (columns, features) `ridges`."""
        is_seen = ~np.isnan(values.T)
        seen, known = (np.ascontiguousarray(each, np.float64) for each in (is_seen, np.where(is_seen, values.T, 0)))
        shape = (len(self.rows[0]) - 1, len(values))
        entries, inverses, responses = np.empty((len(self.rows[1]), len(values))), np.empty(shape), np.zeros(shape)
        diagonal = np.zeros(shape) if ridges is None else np.ascontiguousarray(ridges)
        design = (self.samples, self.columns, self.weights)
        _factorize(seen, known, *design, self.rows, self.above, diagonal, entries, inverses, responses)
        total = np.einsum("sf,sf->f", known, known)
        left = total - np.einsum("kf,kf->f", responses, responses * inverses)
        return Factors(entries, inverses, responses, np.where(left > ROUNDING * total, left, 0.0))

    def solve(self, factors: Factors, contrasts: csc_array) -> tuple[Floats, Floats]:
        """Estimates and unscaled variances, (contrasts, features); NaN outside the row space of the observed X."""
        found = np.zeros((2, contrasts.shape[1], factors.entries.shape[1]))
        if contrasts.shape[1]:
            solved = (factors.entries, factors.inverse_pivots, factors.responses)
            _solve(_lists(contrasts), contrasts.data.astype(np.float64), self.rows, *solved, found[0], found[1])
        return found[0], found[1]


@kernel(fastmath={"contract"})
def _factorize(
    seen: Floats,
    values: Floats,
    samples: Lists,
    columns: Lists,
    weights: Floats,
    rows: Lists,
    above: Lists,
    ridges: Floats,
    entries: Floats,
    inverses: Floats,
    responses: Floats,
) -> None:
    """Gather each row of U from the samples that have its column, and from the earlier rows that have it."""
    features = seen.shape[1]
    work, factor, floor = np.zeros(inverses.shape), np.zeros(features), np.zeros(features)
    next_weight, next_entry = samples[0].copy(), rows[0].copy()
    for k in range(len(inverses)):
        for sample in columns[1][columns[0][k] : columns[0][k + 1]]:
            first = next_weight[sample]
            next_weight[sample] += 1
            weight = weights[first]
            for f in range(features):
                responses[k, f] += weight * values[sample, f]
            for place in range(first, samples[0][sample + 1]):
                other, product = samples[1][place], weight * weights[place]
                for f in range(features):
                    work[other, f] += product * seen[sample, f]
        for f in range(features):
            floor[f] = DEPENDENT * max(work[k, f], 1.0)
            work[k, f] += ridges[k, f]
        for row in above[1][above[0][k] : above[0][k + 1] - 1]:
            next_entry[row] += 1
            first = next_entry[row]
            for f in range(features):
                factor[f] = entries[first, f] * inverses[row, f]
            for f in range(features):
                work[k, f] -= factor[f] * entries[first, f]
            for f in range(features):
                responses[k, f] -= factor[f] * responses[row, f]
            for place in range(first + 1, rows[0][row + 1]):
                other = rows[1][place]
                for f in range(features):
                    work[other, f] -= factor[f] * entries[place, f]
        for f in range(features):
            inverses[k, f] = 1 / work[k, f] if abs(work[k, f]) > floor[f] else 0.0
        for place in range(rows[0][k], rows[0][k + 1]):
            other = rows[1][place]
            for f in range(features):
                entries[place, f] = work[other, f]
                work[other, f] = 0.0


@kernel(fastmath={"contract"})
def _solve(
    contrasts: Lists,
    weights: Floats,
    rows: Lists,
    entries: Floats,
    inverses: Floats,
    responses: Floats,
    estimates: Floats,
    variances: Floats,
) -> None:
    """Carry each contrast through the rows that it reaches, as in Davis, Direct Methods for Sparse Linear Systems."""
    columns, features = inverses.shape
    work, factor, unreached = np.zeros(inverses.shape), np.zeros(features), np.zeros(features)
    visitor, reach = np.full(columns, -1), np.empty(columns, np.int64)
    for contrast in range(len(estimates)):
        top, largest = columns, 0.0
        for place in range(contrasts[0][contrast], contrasts[0][contrast + 1]):
            k, length, largest = contrasts[1][place], 0, max(largest, abs(weights[place]))
            for f in range(features):
                work[k, f] = weights[place]
            while visitor[k] != contrast:
                visitor[k], reach[length] = contrast, k
                length += 1
                k = rows[1][min(rows[0][k] + 1, rows[0][k + 1] - 1)]
            for step in range(length - 1, -1, -1):
                top -= 1
                reach[top] = reach[step]
        for k in reach[top:]:
            for f in range(features):
                factor[f] = work[k, f] * inverses[k, f]
                unreached[f] += abs(work[k, f]) * (inverses[k, f] == 0)
            for f in range(features):
                estimates[contrast, f] += factor[f] * responses[k, f]
            for f in range(features):
                variances[contrast, f] += factor[f] * work[k, f]
                work[k, f] = 0.0
            for place in range(rows[0][k] + 1, rows[0][k + 1]):
                other = rows[1][place]
                for f in range(features):
                    work[other, f] -= factor[f] * entries[place, f]
        for f in range(features):
            if unreached[f] > 1e-7 * largest:
                estimates[contrast, f] = variances[contrast, f] = np.nan
            unreached[f] = 0.0
