"""How much two sets of edges overlap, and whether chance would do as well."""

import numpy as np
from scipy.special import gammaln, logsumexp

from phosflow.models.core.arrays import Floats, Ints


def overlap_p(shared: int, first: int, second: int, possible: int) -> float:
    """The chance that random sets of `first` and `second` edges, out of `possible`, share `shared` or more.

    This is the exact upper tail of the hypergeometric distribution. It is summed here because importing
    `scipy.stats` takes longer than a whole comparison.
    """
    counts = np.arange(max(shared, first + second - possible), min(first, second) + 1)
    ways = _log_choose(first, counts) + _log_choose(possible - first, second - counts)
    return min(float(np.exp(logsumexp(ways) - _log_choose(possible, np.array(second)))), 1.0)


def _log_choose(total: int, chosen: Ints) -> Floats:
    ways: Floats = gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
    return ways
