"""Z-scores."""

import numpy as np

from phosflow.models.arrays import Bools, Floats


def is_constant(variables: Floats) -> Bools:
    """For each row, whether its values differ by no more than rounding."""
    return np.asarray(np.ptp(variables, axis=1) <= 1e-12 * np.abs(variables).max(axis=1))


def z_scores(variables: Floats, fitted_on: Bools | None = None) -> Floats:
    """Each row less its mean, over its standard deviation (divisor n - 1). A constant row becomes zeros.

    With `fitted_on`, mean and deviation are those of the marked columns, as inside a fold.
    """
    fitted = variables if fitted_on is None else variables[:, fitted_on]
    deviation = np.where(is_constant(fitted), np.inf, fitted.std(axis=1, ddof=1))
    return np.ascontiguousarray((variables - fitted.mean(axis=1, keepdims=True)) / deviation[:, None])
