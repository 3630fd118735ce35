"""Z-scores, ranks and residuals of the rows of a matrix."""

import numpy as np

from phosflow.models.core.arrays import Bools, Floats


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


def unit_rows(variables: Floats) -> Floats:
    """Rows centred and of length 1, so that their inner products are correlations. A constant row becomes zeros."""
    return np.asarray(z_scores(variables) / np.sqrt(variables.shape[1] - 1))


def ranks(variables: Floats) -> Floats:
    """Ranks within each row, from 0, with ties given their mean. (`scipy.stats` takes half a second to import.)"""
    ordered = np.sort(variables, axis=1)
    pairs = zip(ordered, variables, strict=True)
    return np.array([(row.searchsorted(each, "left") + row.searchsorted(each, "right") - 1) / 2 for row, each in pairs])


def unexplained_by(variables: Floats, predictors: Floats) -> Floats:
    """The rows of `variables`, less their regression on the rows of `predictors` and a constant."""
    design = np.vstack([predictors, np.ones(variables.shape[1])]).T
    rest = variables - (design @ np.linalg.lstsq(design, variables.T)[0]).T
    # What rounding leaves of a row that is wholly explained must not pass for data.
    return np.where(np.ptp(rest, axis=1, keepdims=True) > 1e-9 * np.ptp(variables, axis=1, keepdims=True), rest, 0.0)
