"""Bayesian variable selection for many small regressions, by Gibbs sampling.

With Zellner's g-prior and g = n, a set of k predictors that leaves the share u of the output's variance
unexplained has the evidence (1 + g)^(-k/2) (1 + g u)^(-(n - 2)/2). A predictor's score is the mean, over
sweeps, of its probability given the others, which varies far less than a count of inclusions.
"""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import kernel

BURN_IN = 10
SWEEPS = 150
MOST_PARENTS = 15
COLLINEAR = 1e-8


@kernel(fastmath={"reassoc", "contract"})
def _factorise(gram: Floats, active: Ints, k: int, start: int, rows: Floats, left: Floats, inverse: Floats) -> None:
    """Renew, from `start` on, the Cholesky `rows` of the active predictors and the `inverse` of their triangle.

    `left[0]` and `left[1]` become what remains of each variable's variance, and of its covariance with the output.
    """
    m = len(gram)
    for a in range(start, k):
        row, pivot = rows[a], active[a]
        for j in range(m):
            row[j] = gram[pivot, j]
        for b in range(a):
            weight = rows[b, pivot]
            for j in range(m):
                row[j] -= weight * rows[b, j]
        scale = 1 / np.sqrt(row[pivot])
        for j in range(m):
            row[j] *= scale
        inverse[a, a] = scale
        for c in range(a):
            total = 0.0
            for b in range(c, a):
                total += inverse[c, b] * rows[b, pivot]
            inverse[c, a] = -total * scale
    for j in range(m):
        left[0, j], left[1, j] = gram[j, j], gram[m - 1, j]
    for a in range(k):
        output = rows[a, m - 1]
        for j in range(m):
            left[0, j] -= rows[a, j] * rows[a, j]
            left[1, j] -= output * rows[a, j]


@kernel(fastmath={"contract"})
def sample_inclusions(gram: Floats, prior: Floats, n: float, uniforms: Floats) -> tuple[Floats, Floats]:
    """Each predictor's probability, and its coefficient averaged over the models that hold it.

    `gram` holds the inner products of the predictors and, last, of the output, each of length 1 or 0. `uniforms`
    is (sweeps, predictors).
    """
    m = len(gram) - 1
    most = min(MOST_PARENTS, max(1, int(n) // 3))
    active, place = np.zeros(most, np.int64), np.full(m, -1)
    rows, left, inverse = np.zeros((most, m + 1)), np.zeros((2, m + 1)), np.zeros((most, most))
    odds = np.zeros(m)
    for j in range(m):
        odds[j] = prior[j] / (1 - prior[j]) / np.sqrt(1 + n)
    probability, coefficient = np.zeros(m), np.zeros(m)
    k = 0
    _factorise(gram, active, k, 0, rows, left, inverse)
    for sweep in range(len(uniforms)):
        for j in range(m):
            a, unexplained = place[j], max(left[0, m], 0.0)
            if a >= 0:
                beta, variance = 0.0, 0.0
                for b in range(a, k):
                    beta += inverse[a, b] * rows[b, m]
                    variance += inverse[a, b] * inverse[a, b]
                without, within = unexplained + beta * beta / variance, unexplained
            elif left[0, j] > COLLINEAR and k < most and odds[j] > 0:
                beta = left[1, j] / left[0, j]
                without, within = unexplained, max(unexplained - beta * left[1, j], 0.0)
            else:
                continue
            chance = odds[j] / (odds[j] + np.sqrt((1 + n * within) / (1 + n * without)) ** (int(n) - 2))
            if sweep >= BURN_IN:
                probability[j] += chance
                coefficient[j] += chance * beta
            if (uniforms[sweep, j] < chance) == (a >= 0):
                continue
            if a >= 0:
                k -= 1
                place[j] = -1
                for b in range(a, k):
                    active[b] = active[b + 1]
                    place[active[b]] = b
            else:
                active[k], place[j], a = j, k, k
                k += 1
            _factorise(gram, active, k, a, rows, left, inverse)
    for j in range(m):
        coefficient[j] /= max(probability[j], 1e-300)
        probability[j] /= len(uniforms) - BURN_IN
    return probability, coefficient
