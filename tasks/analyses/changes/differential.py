"""`kind: differential`."""

from dataclasses import asdict

import numpy as np
import polars as pl

from phosflow.models.changes.comparisons import Comparison, plan_comparisons
from phosflow.models.changes.design import Design, build_design
from phosflow.models.changes.differential import Changes, assess_significance, correct_for_proteins, estimate_changes
from phosflow.models.core.arrays import Bools, Floats
from phosflow.schemas.analyses.changes.differential import (
    DIFFERENTIAL_CONTRASTS,
    DIFFERENTIAL_FITS,
    DIFFERENTIAL_SITES,
    Differential,
)
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import biological_samples, choose_covariates
from phosflow.tasks.prepare.design import groups_of, observations
from phosflow.tasks.prepare.fold_changes import cell_rows, refuse_too_many
from phosflow.tasks.prepare.measurements import read_measurements, read_proteins
from phosflow.tasks.prepare.sites import measured_sites, protein_rows

NOTABLE_VARIANCE_RATIO = 1.1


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
    covariates = choose_covariates(parameters, inputs, samples, results)
    design = build_design(groups_of(samples), comparisons, covariates, biological_samples(samples).to_numpy())
    changes = estimate_changes(values, design, parameters.block_correlation)
    sites = measured_sites(inputs, "dataset", measured.features, results).sort(FEATURE_SITES.key)
    is_corrected = np.zeros(changes.estimates.shape, dtype=bool)
    if inputs.has("dataset", "proteins"):
        proteins = read_proteins(inputs, "dataset", measured)
        rows = protein_rows(measured.features, sites, proteins.features)
        protein_changes = estimate_changes(proteins.log2[:, is_used], design, parameters.block_correlation)
        changes, is_corrected = correct_for_proteins(changes, protein_changes, rows)
        results.note(
            "changes left uncorrected, for want of their protein's",
            (~np.isnan(changes.estimates) & ~is_corrected).sum(),
        )

    _note_variance(changes, design, samples, results)
    _add_changes(measured.features, comparisons, design, values, changes, is_corrected, results)
    found = changes.correlation_estimates
    fit = {
        "covariates": ";".join(covariates) or None,
        "normalization": measured.choice.normalization,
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


def _note_variance(changes: Changes, design: Design, samples: pl.DataFrame, results: Results) -> None:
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
    if found and max(found.variance_ratio, 1 / found.variance_ratio) > NOTABLE_VARIANCE_RATIO:
        lean = "low" if found.variance_ratio > 1 else "high"
        results.note(
            f"limma's block correlation is {found.consensus:.2f} and the unbiased one {found.unbiased:.2f}"
            + (
                ", which was used"
                if changes.correlation == found.unbiased
                else f", so p-values run {lean}. `block_correlation: unbiased` mends that"
            )
        )


def _add_changes(
    features: pl.Series,
    comparisons: list[Comparison],
    design: Design,
    values: Floats,
    changes: Changes,
    is_corrected: Bools,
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
    ).with_columns(n_samples=sides[0].sum(axis=0), n_samples_reference=sides[1].sum(axis=0))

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
        is_protein_corrected=is_corrected,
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
