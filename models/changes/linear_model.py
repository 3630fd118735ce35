"""Generalised least squares for each feature, on the samples in which it was observed."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, vstack

from phosflow.models.changes.elimination import Elimination
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks

Matrix = Floats | csr_array | csc_array


@dataclass(frozen=True)
class LinearFit:
    """Contrasts and residual variances.

    Attributes:
        estimates, unscaled_errors: (features, contrasts); NaN where the observed samples cannot estimate it.
        variances: (features,); NaN without residual degrees of freedom.
        residual_df: (features,).
        deviance: (features,) minus twice the restricted log likelihood, but for a term that is the same at any
            correlation other than 0 and 1.
    """

    estimates: Floats
    unscaled_errors: Floats
    variances: Floats
    residual_df: Ints
    deviance: Floats

    @property
    def residual_squares(self) -> Floats:
        return np.asarray(np.nan_to_num(self.variances) * self.residual_df)


def indicators(labels: Ints) -> csr_array:
    """(samples, levels) with a 1 at each sample's level. The levels are the labels that occur, in their order."""
    levels = np.unique(labels, return_inverse=True)[1]
    return csr_array((np.ones(len(levels)), levels, np.arange(len(levels) + 1)))


def fit_linear_models(
    values: Floats,
    design: Matrix,
    contrasts: Matrix | None = None,
    blocks: Ints | None = None,
    correlation: float | Floats = 0.0,
) -> LinearFit:
    """Fit y = X b + e to each feature, where errors in one block have the given correlation.

    A contrast c is estimated as c' b, with unscaled error sqrt(c' (X' V^-1 X)^- c) from that feature's own
    observed rows. limma (Smyth, Stat. Appl. Genet. Mol. Biol. 3:3, 2004) differs twice where values are
    missing: its `contrasts.fit` borrows the complete design's correlations, and it reports a number for a
    contrast that the missing values have confounded with a covariate.

    Blocks are further columns with the ridge (1 - r) / r, which are Henderson's mixed model equations.

    Args:
        values: (features, samples), NaN for missing.
        design: (samples, columns); need not have full rank.
        contrasts: (columns, contrasts).
        blocks: (samples,) labels; by default every sample is its own block.
        correlation: one for all features, or one other than 0 for each. With 1, each block has a mean of its own, and
            only differences within blocks are fitted.
    """
    joint, asked = csr_array(design), csr_array((design.shape[1], 0) if contrasts is None else contrasts)
    r = np.broadcast_to(correlation if blocks is not None else 0.0, len(values))
    if blocks is not None and r.any():
        joint = hstack([joint, indicators(blocks)], format="csr")
        asked = vstack([asked, csr_array((joint.shape[1] - design.shape[1], asked.shape[1]))], format="csr")
    order = np.argsort(np.bincount(joint.indices, minlength=joint.shape[1]), kind="stable")
    elimination, ordered, is_block = Elimination(joint[:, order]), asked[order].tocsc(), order >= design.shape[1]
    ridge, within = (1 - r) / np.where(r == 0, 1, r), np.where(r == 1, 1, 1 - r)
    n_penalised = is_block.sum() * (r != 1)

    def fit(rows: slice) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        factors = elimination.factorize(values[rows], is_block[:, None] * ridge[rows])
        estimates, variances = elimination.solve(factors, ordered)
        is_independent, squares = factors.inverse_pivots != 0, factors.residual_squares
        df = (~np.isnan(values[rows])).sum(axis=1) - is_independent.sum(axis=0) + n_penalised[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            deviance = df * np.log(squares) - n_penalised[rows] * np.log(np.abs(ridge[rows]))
            deviance -= np.log(np.abs(factors.inverse_pivots) + ~is_independent).sum(axis=0)
        errors = np.sqrt(variances * within[rows])
        return estimates.T, errors.T, squares / within[rows] / np.where(df > 0, df, np.nan), df, deviance

    parts = map_blocks(fit, elimination.feature_slices(len(values)), "Linear models")
    return LinearFit(*(np.ascontiguousarray(np.concatenate(part)) for part in zip(*parts, strict=True)))
