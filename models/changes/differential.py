"""Moderated tests of each feature's change between conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc, stdtr

from phosflow.models.changes.block_correlation import BlockCorrelation, estimate_block_correlation
from phosflow.models.changes.design import Design
from phosflow.models.changes.linear_model import fit_linear_models
from phosflow.models.changes.moderation import Moderation, moderate_variances
from phosflow.models.changes.presence import Presence, assess_presence
from phosflow.models.changes.variance import Variances, adaptive_variances, noise_factors, well_observed
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.preprocessing import group_means

VarianceSource = Literal["biological", "technical", "none"]
CorrelationRule = Literal["limma", "unbiased"]
# The adaptive variances hardly depend on the correlation, so a few features serve to estimate it.
CORRELATION_FEATURES = 300


@dataclass(frozen=True)
class Changes:
    """The arrays are (features, comparisons), with NaN where the samples cannot estimate a value.

    Attributes:
        variance_source: `technical` where blocks are replicated but conditions are not, so that tests say
            nothing of biological variation; `none` where nothing is replicated, and there are no tests.
        correlation: within blocks, as used.
        correlation_estimates: what it was chosen from, if it was estimated.
        families: the sets of comparisons that were tested together. The first is all of them.
        f, overall_p: (features, families) the moderated F test that these changes are all 0.
        noise: (samples,) each one's variance, relative to the typical sample's.
    """

    estimates: Floats
    errors: Floats
    df: Floats
    presence: Presence
    variance_source: VarianceSource
    correlation: float
    correlation_estimates: BlockCorrelation | None
    moderation: Moderation
    families: list[Ints]
    f: Floats
    overall_p: Floats
    noise: Floats


@dataclass(frozen=True)
class Significance:
    """Moderated t, its two-sided p, and p adjusted within each comparison; all (features, comparisons)."""

    t: Floats
    p: Floats
    adjusted_p: Floats


def estimate_changes(
    values: Floats,
    design: Design,
    variance: Literal["auto", "limma"] = "auto",
    correlation: CorrelationRule | float | None = None,
    families: Sequence[Ints] = (),
) -> Changes:
    """Fit the linear model to normalised logs, (features, samples), and moderate its standard errors.

    Args:
        variance: `auto` is the model of `variance.py`.
        correlation: within blocks, or which estimate of it to use; by default limma's with its variance, and else
            the unbiased one. Unlike limma we raise a negative consensus to zero: replicates of one sample cannot be
            less alike than different samples, and errors would come out too small.
    """
    samples = len(design.blocks)
    has_blocks = len(np.unique(design.blocks)) < samples
    consensus, found = np.nan, None
    if has_blocks and not isinstance(correlation, int | float):
        some = values if variance == "limma" else well_observed(values, CORRELATION_FEATURES)
        found = estimate_block_correlation(some, design.matrix, design.blocks)
        consensus = found.consensus if (correlation or variance) == "limma" else found.unbiased
    elif has_blocks:
        consensus = float(correlation or 0)
    used = consensus if consensus > 0 else 0.0
    presence = assess_presence(values, design, np.arange(samples) if np.isnan(consensus) else design.blocks)

    noise = np.ones(samples) if variance == "limma" else noise_factors(values, design, used)
    scale = noise[:, None] ** -0.5
    weighted, matrix = values * scale.T, csr_array(design.matrix * scale)
    fit = fit_linear_models(weighted, matrix, design.contrasts, design.blocks, used)
    if variance == "limma":
        moderation = moderate_variances(fit.variances, fit.residual_df)
        moderated = Variances(moderation.variances[:, None], moderation.df[:, None], moderation)
    else:
        levels = group_means(values, np.zeros(samples, np.int64))[:, 0]
        # The mean of ratios is the change itself, and says nothing about the intensity.
        levels *= np.abs(design.contrasts[: design.groups.max() + 1].sum(axis=0)).max() < 1e-9
        moderated = adaptive_variances(weighted, matrix, design, fit, levels, None if np.isnan(consensus) else used)

    def f_test(chosen: Ints) -> tuple[Floats, Floats]:
        null = fit_linear_models(weighted, csr_array(design.without_changes(chosen) * scale), None, design.blocks, used)
        n_tested = np.where(null.residual_df > fit.residual_df, null.residual_df - fit.residual_df, np.nan)
        gain = np.maximum(null.variances * null.residual_df - fit.residual_squares, 0)
        own = chosen if moderated.variances.shape[1] > 1 else [0]
        f = gain / n_tested / moderated.variances[:, own].mean(axis=1)
        return f, fdtrc(n_tested, moderated.df[:, own].min(axis=1), f)

    tested = [np.arange(design.contrasts.shape[1]), *families]
    f, overall_p = np.stack([f_test(each) for each in tested], axis=-1)
    source: VarianceSource = "technical" if has_blocks and np.isnan(consensus) else "biological"
    return Changes(
        estimates=fit.estimates,
        errors=fit.unscaled_errors * np.sqrt(moderated.variances),
        df=np.where(np.isnan(fit.estimates), np.nan, moderated.df),
        presence=presence,
        variance_source=source if fit.residual_df.any() else "none",
        correlation=used,
        correlation_estimates=found,
        moderation=moderated.moderation,
        families=tested,
        f=f,
        overall_p=overall_p,
        noise=noise,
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
    errors, and stops at zero. A corrected site's overall p is that of Simes (1986, Biometrika 73:751).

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
    p = assess_significance(corrected).p
    is_any = np.column_stack([is_corrected[:, each].any(axis=1) for each in sites.families])
    simes = np.column_stack([np.fmin.reduce(benjamini_hochberg(p[:, each].T), axis=0) for each in sites.families])
    f, overall_p = np.where(is_any, np.nan, sites.f), np.where(is_any, simes, sites.overall_p)
    return replace(corrected, f=f, overall_p=overall_p), is_corrected
