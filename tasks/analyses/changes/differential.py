"""`kind: differential`."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phosflow.models.changes.comparisons import Comparison, plan_comparisons
from phosflow.models.changes.design import Design, build_design
from phosflow.models.changes.differential import Changes, assess_significance, correct_for_proteins, estimate_changes
from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.preprocessing import group_means
from phosflow.schemas.analyses.changes.differential import (
    DIFFERENTIAL_CONTRASTS,
    DIFFERENTIAL_FEATURES,
    DIFFERENTIAL_FITS,
    DIFFERENTIAL_SITES,
    NOTABLE_INFLATION,
    Differential,
)
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import choose_terms
from phosflow.tasks.prepare.design import groups_of, observations
from phosflow.tasks.prepare.fold_changes import cell_rows, refuse_too_many
from phosflow.tasks.prepare.measurements import read_measurements, read_proteins
from phosflow.tasks.prepare.sites import measured_sites, protein_rows

NOTABLE_VARIANCE_RATIO = 1.1
FDR = 0.05


def run(parameters: Differential, inputs: Inputs) -> Results:
    results = Results()
    measured = read_measurements(inputs, "dataset", results, parameters.normalize, keep_batches=True)
    results.note("values of 0, taken as not detected", measured.is_zero.sum())
    is_used = (~np.isnan(measured.log2)).sum(axis=0) > 0
    results.note_each("samples with no value, left out", measured.samples["sample"].filter(~is_used))
    if not is_used.any():
        raise AnalysisError("No value is above 0, so none has a log. Check the dataset's `scale`.")
    samples, values = measured.samples.filter(is_used), measured.log2[:, is_used]

    comparisons = _comparisons(parameters, samples, inputs.control("dataset"), results)
    refuse_too_many(len(values), len(comparisons))
    terms = choose_terms(parameters.covariates, parameters.covariate_types, inputs, samples, results)
    units = np.arange(samples.height) if terms.injections is None else terms.injections
    firsts = np.unique(units, return_index=True)[1]
    covariates, samples = {name: each[firsts] for name, each in terms.covariates.items()}, samples[firsts]
    design = build_design(groups_of(samples), comparisons, covariates, terms.blocks[firsts])

    def averaged(logs: Floats) -> Floats:
        return logs if terms.injections is None else group_means(logs, units)

    values = averaged(values)
    changes = estimate_changes(values, design, parameters.variance, parameters.block_correlation)
    sites = measured_sites(inputs, "dataset", measured.features, results).sort(FEATURE_SITES.key)
    details: dict[str, NDArray[Any]] = {"is_protein_corrected": np.zeros(changes.estimates.shape, dtype=bool)}
    if inputs.has("dataset", "proteins"):
        proteins = read_proteins(inputs, "dataset", measured)
        rows, abundances = protein_rows(measured.features, sites, proteins.features), proteins.log2[:, is_used]
        of_proteins = estimate_changes(averaged(abundances), design, parameters.variance, parameters.block_correlation)
        details["uncorrected_log2_fc"] = changes.estimates
        details["protein_log2_fc"] = np.where(rows[:, None] >= 0, of_proteins.estimates[rows], np.nan)
        changes, details["is_protein_corrected"] = correct_for_proteins(changes, of_proteins, rows)
        results.note(
            "changes left uncorrected, for want of their protein's",
            (~np.isnan(changes.estimates) & ~details["is_protein_corrected"]).sum(),
        )

    _note_variance(changes, parameters, design, samples, results)
    _add_changes(measured.features, comparisons, design, values, changes, details, results)
    _add_features(measured.features, changes, results)
    found = changes.correlation_estimates
    fit = {
        "covariates": ";".join(covariates) or None,
        "normalization": measured.choice.normalization,
        "keeps_global_shift": measured.choice.keeps_global_shift,
        "variance_source": changes.variance_source,
        "block_correlation": changes.correlation,
        "limma_correlation": found and found.consensus,
        "unbiased_correlation": found and found.unbiased,
        "prior_variance": changes.moderation.prior_variance,
        "prior_df": changes.moderation.prior_df,
    }
    results.add(DIFFERENTIAL_FITS, [fit])
    results.add(ANALYSED_SITES, sites)
    return results


def _comparisons(
    parameters: Differential, samples: pl.DataFrame, control: str | None, results: Results
) -> list[Comparison]:
    rows = observations(samples)[0]
    labels = dict(zip(groups_of(rows), rows["label"], strict=True))
    comparisons = plan_comparisons(labels, control, parameters.contrasts)
    compared = {group for comparison in comparisons for group in comparison.weights}
    results.note_each(
        "groups with no control or baseline in their cell line, not compared",
        (label for group, label in labels.items() if group not in compared and group.condition != control),
    )
    return comparisons


def _note_variance(
    changes: Changes, parameters: Differential, design: Design, samples: pl.DataFrame, results: Results
) -> None:
    if changes.variance_source == "technical":
        results.note("no condition has a second block, so p-values reflect technical variance only")
    elif changes.variance_source == "none":
        results.note("there are no replicates to estimate variance from, so t and p are NULL")
    spans = samples.with_columns(group=design.groups).drop_nulls("block").group_by("block")
    results.note_each(
        "blocks that span conditions or times, taken as one biological sample each",
        spans.agg(pl.col("group").n_unique()).filter(pl.col("group") > 1)["block"].sort(),
    )
    found = changes.correlation_estimates
    if found and parameters.variance == "limma" and changes.correlation != found.unbiased:
        ratio = found.variance_ratio
        if max(ratio, 1 / ratio) > NOTABLE_VARIANCE_RATIO:
            results.note(
                f"limma's block correlation is {found.consensus:.2f} and the unbiased one {found.unbiased:.2f}, so "
                f"p-values run {'low' if ratio > 1 else 'high'}. `variance: auto` mends that"
            )


def _add_features(features: pl.Series, changes: Changes, results: Results) -> None:
    adj_p, presence_fdr = benjamini_hochberg(changes.overall_p[:, None])[:, 0], changes.presence.feature_fdr
    # A bound that the protein's change has brought to 0 is no finding.
    presence_fdr = np.where(
        np.nan_to_num(changes.presence.bounds).any(axis=1) | np.isnan(presence_fdr), presence_fdr, 1
    )
    tests = {"f": changes.f, "p": changes.overall_p, "adj_p": adj_p, "presence_fdr": presence_fdr}
    results.add(DIFFERENTIAL_FEATURES, {"feature": features, "is_changed": np.fmin(adj_p, presence_fdr) <= FDR} | tests)


def _add_changes(
    features: pl.Series,
    comparisons: list[Comparison],
    design: Design,
    values: Floats,
    changes: Changes,
    details: dict[str, NDArray[Any]],
    results: Results,
) -> None:
    weights = design.contrasts[design.groups]
    sides = [(weights > 0).astype(np.float32), (weights < 0).astype(np.float32)]
    observed = (~np.isnan(values)).astype(np.float32)
    seen, seen_reference = ((observed @ side).astype(np.int64) for side in sides)
    contrasts = pl.DataFrame(
        [
            {"contrast": each.name, **asdict(each.subject), "reference": each.reference, "is_named": each.is_named}
            for each in comparisons
        ],
        infer_schema_length=None,
    ).with_columns(
        n_samples=sides[0].sum(axis=0), n_samples_reference=sides[1].sum(axis=0), inflation=design.inflation()
    )
    contrasts = contrasts.with_columns(relative_noise=np.sqrt(changes.noise @ sides[0] / sides[0].sum(axis=0)))
    results.note_each(
        "warning: comparisons that a covariate nearly follows, so that adjusting for it can hide real changes",
        contrasts.filter(pl.col("inflation") > NOTABLE_INFLATION)["contrast"],
    )

    significance = assess_significance(changes)
    rows = cell_rows(
        features.to_frame("feature"),
        contrasts,
        np.ones(seen.shape, dtype=bool),
        log2_fc=changes.estimates,
        standard_error=changes.errors,
        t=significance.t,
        p=significance.p,
        adj_p=significance.adjusted_p,
        log2_fc_bound=changes.presence.bounds,
        presence_p=changes.presence.p,
        presence_fdr=changes.presence.fdr,
        n_observed=seen,
        n_observed_reference=seen_reference,
        **details,
    )
    presence = (
        pl.when(n_observed=0, n_observed_reference=0)
        .then(None)
        .when(n_observed_reference=0)
        .then(pl.lit("appears"))
        .when(n_observed=0)
        .then(pl.lit("disappears"))
        .otherwise(pl.lit("both"))
    )
    results.add(DIFFERENTIAL_CONTRASTS, contrasts)
    results.add(
        DIFFERENTIAL_SITES,
        rows.with_columns(presence=presence, variance_source=pl.lit(changes.variance_source)),
    )
    results.note("changes seen on neither side, which are NULL", (seen + seen_reference == 0).sum())
    results.note("changes seen on one side only (`presence`)", ((seen > 0) != (seen_reference > 0)).sum())
    results.note(
        "other changes that the observed samples cannot estimate, which are NULL",
        (np.isnan(changes.estimates) & (seen > 0) & (seen_reference > 0)).sum(),
    )
