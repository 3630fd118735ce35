"""Moderated tests of each feature's change between conditions."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtr

from phosflow.models.changes.block_correlation import BlockCorrelation, estimate_block_correlation
from phosflow.models.changes.design import Design
from phosflow.models.changes.linear_model import fit_linear_models
from phosflow.models.changes.moderation import Moderation, moderate_variances
from phosflow.models.changes.presence import Presence, assess_presence
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg

VarianceSource = Literal["biological", "technical", "none"]
CorrelationRule = Literal["auto", "limma", "unbiased"]
TOLERATED_VARIANCE_RATIO = 1.25


@dataclass(frozen=True)
class Changes:
    """The arrays are (features, comparisons), with NaN where the samples cannot estimate a value.

    Attributes:
        variance_source: `technical` where blocks are replicated but conditions are not, so that tests say
            nothing of biological variation; `none` where nothing is replicated, and there are no tests.
        correlation: within blocks, as used.
        correlation_estimates: what it was chosen from, if it was estimated.
    """

    estimates: Floats
    errors: Floats
    df: Floats
    presence: Presence
    variance_source: VarianceSource
    correlation: float
    correlation_estimates: BlockCorrelation | None
    moderation: Moderation


@dataclass(frozen=True)
class Significance:
    """Moderated t, its two-sided p, and p adjusted within each comparison; all (features, comparisons)."""

    t: Floats
    p: Floats
    adjusted_p: Floats


def estimate_changes(values: Floats, design: Design, correlation: CorrelationRule | float = "auto") -> Changes:
    """Fit the linear model to normalised logs, (features, samples), and moderate its standard errors.

    Args:
        correlation: within blocks, or which estimate of it to use. `auto` is limma's, so that results agree
            with published ones, unless the unbiased one makes a block's variance over a quarter larger.
            Unlike limma we raise a negative consensus to zero: replicates of one sample cannot be less alike
            than different samples, and errors would come out too small.
    """
    samples = len(design.blocks)
    has_blocks = len(np.unique(design.blocks)) < samples
    consensus, found = np.nan, None
    if has_blocks and isinstance(correlation, str):
        found = estimate_block_correlation(values, design.matrix, design.blocks)
        is_too_low = correlation == "auto" and found.variance_ratio > TOLERATED_VARIANCE_RATIO
        consensus = found.unbiased if is_too_low or correlation == "unbiased" else found.consensus
    elif has_blocks:
        consensus = float(correlation)
    used = consensus if consensus > 0 else 0.0

    fit = fit_linear_models(values, design.matrix, design.contrasts, design.blocks, used)
    moderation = moderate_variances(fit.variances, fit.residual_df)
    source: VarianceSource = "technical" if has_blocks and np.isnan(consensus) else "biological"
    return Changes(
        estimates=fit.estimates,
        errors=fit.unscaled_errors * np.sqrt(moderation.variances)[:, None],
        df=np.where(np.isnan(fit.estimates), np.nan, moderation.df[:, None]),
        presence=assess_presence(values, design, np.arange(samples) if np.isnan(consensus) else design.blocks),
        variance_source=source if fit.residual_df.any() else "none",
        correlation=used,
        correlation_estimates=found,
        moderation=moderation,
    )


def assess_significance(changes: Changes) -> Significance:
    """Test each change against zero."""
    t = changes.estimates / changes.errors
    p = 2 * stdtr(changes.df, -np.abs(t))
    return Significance(t, p, benjamini_hochberg(p))


def correct_for_proteins(sites: Changes, proteins: Changes, protein_rows: Ints) -> tuple[Changes, Bools]:
    """Subtract from each site's change its protein's, and add the protein's uncertainty to the site's.

    Squared errors add, with Satterthwaite's degrees of freedom, as in MSstatsPTM (Kohler et al., Mol. Cell.
    Proteomics 22:100477, 2023). That treats the two as independent, which is conservative where they were
    measured in the same samples. A presence bound moves by the protein's change, less two of its standard
    errors, and stops at zero.

    Args:
        protein_rows: (features,), each site's row in `proteins`, or -1.

    Returns:
        The changes, and (features, comparisons) flags of those corrected. The rest are left as they were.
    """
    shift, error, df = (array[protein_rows] for array in (proteins.estimates, proteins.errors, proteins.df))
    direction = sites.presence.direction
    is_corrected = (protein_rows >= 0)[:, None] & ~np.isnan(shift)
    is_corrected &= ~np.isnan(sites.estimates) | (direction != 0)

    variance = sites.errors**2 + error**2
    combined_df = variance**2 / (sites.errors**4 / sites.df + error**4 / df)
    size = np.abs(sites.presence.bounds)
    size = np.where(size > 0, np.maximum(size - direction * shift - 2 * np.nan_to_num(error), 0), size)
    weakest: tuple[VarianceSource, ...] = ("none", "technical", "biological")
    corrected = replace(
        sites,
        estimates=np.where(is_corrected, sites.estimates - shift, sites.estimates),
        errors=np.where(is_corrected, np.sqrt(variance), sites.errors),
        df=np.where(is_corrected, combined_df, sites.df),
        presence=replace(sites.presence, bounds=np.where(is_corrected, direction * size + 0.0, sites.presence.bounds)),
        variance_source=min(sites.variance_source, proteins.variance_source, key=weakest.index),
    )
    return corrected, is_corrected
