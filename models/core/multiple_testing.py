"""False discovery rates."""

import numpy as np

from phosflow.models.core.arrays import Floats


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust each column of (tests, families), counting only the p-values that are not NaN.

    The k-th smallest of m becomes the minimum over j >= k of p_(j) m / j (Benjamini and Hochberg,
    J. R. Stat. Soc. B 57:289, 1995). SciPy's takes no NaN, and `scipy.stats` takes half a second to import.
    """
    adjusted = np.full(p_values.shape, np.nan)
    for family, column in enumerate(p_values.T):
        tested = np.flatnonzero(~np.isnan(column))
        order = tested[np.argsort(column[tested])]
        rates = column[order] * len(order) / np.arange(1, len(order) + 1)
        adjusted[order, family] = np.minimum.accumulate(rates[::-1])[::-1]
    return adjusted
