"""The EM iteration for one-dimensional Gaussian mixtures, run on many features at once.

A feature has some twenty values, too few to fill a vector register. So `LANES` features advance side by
side, every inner loop runs across them, and a lane takes the next feature when its own has converged. Lanes
never interact: a result does not depend on its neighbours.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.polynomial import Chebyshev, Polynomial

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel

LANES = 32
TOLERANCE = 1e-5
SMALLEST_VARIANCE = 2.0**-52
SMALLEST_TOTAL = 2.0**-26
# Of more values than this, one can lie beyond the range of `_exp2`, so its densities are scaled by the nearest's.
UNSHIFTED_POINTS = 1000
MEAN, VARIANCE, WEIGHT = 0, 1, 2

# The polynomial closest to 2^x on [-1/2, 1/2], highest power first.
_SERIES = tuple(Chebyshev.interpolate(np.exp2, 8, (-0.5, 0.5)).convert(kind=Polynomial).coef[::-1])
_ROUNDER = 1.5 * 2.0**52 + 1023
_HALF_LOG2_E = 0.5 / math.log(2)


@kernel(fastmath={"contract"})
def _exp2(x: float) -> float:
    """2^x for x <= 0, to 12 digits, in arithmetic that vectorises where a call to libm does not.

    It stops falling at 2^-900, which keeps later products clear of slow subnormal numbers. That is 35
    standard deviations, and none of n values lies over about sqrt(n) from the component that holds it.
    """
    x = x if x > -900.0 else -900.0
    # The sum rounds x to a whole number, and leaves that number's biased exponent in the low bits.
    rounded = np.float64(x + _ROUNDER)
    fraction = x - (rounded - _ROUNDER)
    series = _SERIES[0]
    for coefficient in _SERIES[1:]:
        series = series * fraction + coefficient
    return series * np.int64(rounded.view(np.int64) << 52).view(np.float64)  # type: ignore[no-any-return]


@kernel(inline="always")
def _lanes(rows: int, fields: int) -> Floats:
    """Zeros of shape (rows, fields, LANES), laid out for the vectoriser.

    They start on a cache line, and constant strides let the compiler see that fields never overlap.
    """
    spare = np.zeros(rows * fields * LANES + 8)
    start = -np.int64(spare.ctypes.data // 8) % 8
    return as_strided(spare[start:], (rows, fields, LANES), (8 * fields * LANES, 8 * LANES, 8))


@kernel(fastmath={"contract"})
def run_em(
    values: Floats, sizes: Ints, is_pooled: bool, parameters: Floats, log_likelihoods: Floats, updated: Floats
) -> None:
    """Iterate until the log likelihood L moves by at most `TOLERANCE` (1 + |L|).

    Args:
        values: (features, points); a row's first `sizes` entries count, and the rest must be finite.
        is_pooled: whether the components share one variance.
        parameters: (features, 3, components), the start; overwritten with those that gave the last L.
        log_likelihoods: (features,), filled in; NaN where a component collapsed.
        updated: like `parameters`, filled in with the result of one more M step.
    """
    features, points, components = len(values), values.shape[1], parameters.shape[2]
    by_point, by_component, by_lane = _lanes(points, 2), _lanes(components, 9), _lanes(1, 10)[0]
    x, present = by_point[:, 0], by_point[:, 1]
    mean, variance, weight = by_component[:, 0], by_component[:, 1], by_component[:, 2]
    height, steepness, density = by_component[:, 3], by_component[:, 4], by_component[:, 5]
    total, first, second = by_component[:, 6], by_component[:, 7], by_component[:, 8]
    mixed, product, powers, previous = by_lane[0], by_lane[1], by_lane[2], by_lane[3]
    owner, size, is_done, pooled, inverse = by_lane[4], by_lane[5], by_lane[6], by_lane[7], by_lane[8]
    lanes, nearest = np.uint64(LANES), by_lane[9]
    for lane in range(lanes):
        owner[lane] = -1
    waiting = 0
    while True:
        is_busy = False
        for lane in range(lanes):
            if owner[lane] < 0 and waiting < features:
                owner[lane], size[lane], previous[lane] = waiting, sizes[waiting], np.inf
                for i in range(points):
                    x[i, lane], present[i, lane] = values[waiting, i], i < sizes[waiting]
                for k in range(components):
                    mean[k, lane] = parameters[waiting, MEAN, k]
                    variance[k, lane] = parameters[waiting, VARIANCE, k]
                    weight[k, lane] = parameters[waiting, WEIGHT, k]
                waiting += 1
            is_busy |= owner[lane] >= 0
            product[lane], powers[lane], pooled[lane] = 1.0, 0.0, 0.0
        if not is_busy:
            return

        # E step, gathering each component's moments about its current mean as it goes.
        for k in range(components):
            for lane in range(lanes):
                precision = 1 / variance[k, lane]
                height[k, lane] = weight[k, lane] * np.sqrt(precision / (2 * np.pi))
                steepness[k, lane] = -_HALF_LOG2_E * precision
                total[k, lane] = first[k, lane] = second[k, lane] = 0.0
        for i in range(points):
            if points > UNSHIFTED_POINTS:
                for k in range(components):
                    for lane in range(lanes):
                        gap = x[i, lane] - mean[k, lane]
                        nearest[lane] = max(nearest[lane] if k else -np.inf, steepness[k, lane] * gap * gap)
                for lane in range(lanes):
                    nearest[lane] = min(nearest[lane] + 1, 0.0) * present[i, lane]
                    powers[lane] += nearest[lane]
            for k in range(components):
                for lane in range(lanes):
                    gap = x[i, lane] - mean[k, lane]
                    density[k, lane] = height[k, lane] * _exp2(steepness[k, lane] * gap * gap - nearest[lane])
                    mixed[lane] += density[k, lane]
            for lane in range(lanes):
                # The likelihood is kept as product x 2^powers, with the product brought back into [1, 2).
                bits = np.float64(product[lane] * (mixed[lane] if present[i, lane] else 1.0)).view(np.int64)
                product[lane] = np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
                powers[lane] += (bits >> 52) - 1023
                inverse[lane], mixed[lane] = present[i, lane] / mixed[lane], 0.0
            for k in range(components):
                for lane in range(lanes):
                    share, gap = density[k, lane] * inverse[lane], x[i, lane] - mean[k, lane]
                    total[k, lane] += share
                    first[k, lane] += share * gap
                    second[k, lane] += share * gap * gap

        for lane in range(lanes):
            likelihood = np.log(product[lane]) + powers[lane] * np.log(2.0)
            is_done[lane] = not abs(likelihood - previous[lane]) > TOLERANCE * (1 + abs(likelihood))
            previous[lane] = likelihood
            if is_done[lane] and owner[lane] >= 0:
                for k in range(components):
                    parameters[int(owner[lane]), MEAN, k] = mean[k, lane]
                    parameters[int(owner[lane]), VARIANCE, k] = variance[k, lane]
                    parameters[int(owner[lane]), WEIGHT, k] = weight[k, lane]

        # M step.
        for k in range(components):
            for lane in range(lanes):
                shift = first[k, lane] / total[k, lane]
                mean[k, lane] += shift
                second[k, lane] -= shift * first[k, lane]
                pooled[lane] += second[k, lane]
        for k in range(components):
            for lane in range(lanes):
                weight[k, lane] = total[k, lane] / size[lane]
                variance[k, lane] = pooled[lane] / size[lane] if is_pooled else second[k, lane] / total[k, lane]
        for lane in range(lanes):
            feature = int(owner[lane])
            if feature >= 0 and is_done[lane]:
                log_likelihoods[feature], owner[lane] = previous[lane], -1
                for k in range(components):
                    updated[feature, MEAN, k] = mean[k, lane]
                    updated[feature, VARIANCE, k] = variance[k, lane]
                    updated[feature, WEIGHT, k] = weight[k, lane]
            elif feature >= 0:
                for k in range(components):
                    if not (variance[k, lane] > SMALLEST_VARIANCE and total[k, lane] > SMALLEST_TOTAL):
                        log_likelihoods[feature], owner[lane] = np.nan, -1
