"""`kind: differential`."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csc_array

from phosflow.models.changes.comparisons import Comparison
from phosflow.models.changes.design import Design
from phosflow.models.changes.differential import Changes, assess_significance, correct_for_proteins, estimate_changes
from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.schemas.analyses.changes.differential import (
    DIFFERENTIAL_CONTRASTS,
    DIFFERENTIAL_FEATURES,
    DIFFERENTIAL_FITS,
    DIFFERENTIAL_SERIES,
    DIFFERENTIAL_SITES,
    NOTABLE_INFLATION,
    Differential,
)
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.analyses.changes.planned_tests import plan_tests
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.fold_changes import cell_rows, refuse_too_many
from phosflow.tasks.prepare.measurements import read_measurements, read_proteins
from phosflow.tasks.prepare.sites import measured_sites, protein_rows

NOTABLE_VARIANCE_RATIO = 1.1
FDR = 0.05


def run(parameters: Differential, inputs: Inputs) -> Results:
    results = Results()
    measured = read_measurements(inputs, "dataset", results, parameters.normalize, keep_batches=True, keep_bridges=True)
    results.note("values of 0, taken as not detected", measured.is_zero.sum())
    is_used = (~np.isnan(measured.log2)).sum(axis=0) > 0
    results.note_each("samples with no value, left out", measured.samples["sample"].filter(~is_used))
    if not is_used.any():
        raise AnalysisError("No value is above 0, so none has a log. Check the dataset's `scale`.")
    plan = plan_tests(parameters, inputs, measured, is_used, results)
    comparisons, terms, is_used = plan.comparisons, plan.terms, plan.is_used
    refuse_too_many(len(measured.log2), len(comparisons))
    design, samples = terms.design(plan.samples, comparisons)

    def estimated(logs: Floats) -> Changes:
        families = list(plan.families.values())
        return estimate_changes(logs, design, parameters.variance, parameters.block_correlation, families)

    values = terms.averaged(measured.log2 if is_used.all() else measured.log2.compress(is_used, axis=1))
    changes = estimated(values)
    sites = measured_sites(inputs, "dataset", measured.features, results).sort(FEATURE_SITES.key)
    details: dict[str, NDArray[Any]] = {"is_protein_corrected": np.zeros(changes.estimates.shape, dtype=bool)}
    if inputs.has("dataset", "proteins"):
        proteins = read_proteins(inputs, "dataset", measured)
        rows, abundances = protein_rows(measured.features, sites, proteins.features), proteins.log2[:, is_used]
        of_proteins = estimated(terms.averaged(abundances))
        details["uncorrected_log2_fc"] = changes.estimates
        details["protein_log2_fc"] = np.where(rows[:, None] >= 0, of_proteins.estimates[rows], np.nan)
        changes, details["is_protein_corrected"] = correct_for_proteins(changes, of_proteins, rows)
        results.note(
            "changes left uncorrected, because their protein has no estimate",
            (~np.isnan(changes.estimates) & ~details["is_protein_corrected"]).sum(),
        )

    _note_variance(changes, parameters, design, samples, results)
    _add_changes(measured.features, comparisons, design, values, changes, details, results)
    _add_features(measured.features, list(plan.families), changes, results)
    found = changes.correlation_estimates
    fit = {
        "covariates": ";".join(name for name in terms.covariates if name not in {each.slope for each in comparisons})
        or None,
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


def _note_variance(
    changes: Changes, parameters: Differential, design: Design, samples: pl.DataFrame, results: Results
) -> None:
    if changes.variance_source == "technical":
        results.note("each condition is only one biological sample, so p-values reflect technical variance only")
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
                f"limma's block correlation is {found.consensus:.2f} and the unbiased one {found.unbiased:.2f}, "
                f"so p-values run {'low' if ratio > 1 else 'high'}. `variance: auto` corrects that"
            )


def _add_features(features: pl.Series, families: list[str], changes: Changes, results: Results) -> None:
    adj_p, presence_fdr = benjamini_hochberg(changes.overall_p), changes.presence.feature_fdr
    # A bound that the protein's change has brought to 0 is no finding.
    presence_fdr = np.where(
        np.nan_to_num(changes.presence.bounds).any(axis=1) | np.isnan(presence_fdr), presence_fdr, 1
    )
    tests = [
        {"feature": features, "f": changes.f[:, place], "p": changes.overall_p[:, place], "adj_p": adj_p[:, place]}
        for place in range(len(changes.families))
    ]
    is_changed = np.fmin(adj_p[:, 0], presence_fdr) <= FDR
    results.add(DIFFERENTIAL_FEATURES, tests[0] | {"presence_fdr": presence_fdr, "is_changed": is_changed})
    for name, columns in zip(families, tests[1:], strict=True):
        results.add(DIFFERENTIAL_SERIES, columns | {"series": name})


def _add_changes(
    features: pl.Series,
    comparisons: list[Comparison],
    design: Design,
    values: Floats,
    changes: Changes,
    details: dict[str, NDArray[Any]],
    results: Results,
) -> None:
    weights, is_seen = design.contrasts[design.groups], ~np.isnan(values)
    sides: list[Any] = [csc_array(side, dtype=np.int32) for side in (weights > 0, weights < 0)]
    seen, seen_reference = (is_seen @ side for side in sides)
    n_samples, n_reference = (side.sum(axis=0) for side in sides)
    # All samples have a part in a slope.
    is_slope = n_samples + n_reference == 0
    seen[:, is_slope], n_samples[is_slope] = is_seen.sum(axis=1)[:, None], len(design.groups)
    noise = np.where(is_slope, changes.noise.sum(), changes.noise @ sides[0]) / n_samples
    contrasts = pl.DataFrame(
        [
            {"contrast": each.name, **asdict(each.subject), "reference": each.reference, "is_named": each.is_named}
            for each in comparisons
        ],
        infer_schema_length=None,
    ).with_columns(
        n_samples=n_samples,
        n_samples_reference=n_reference,
        inflation=design.inflation(),
        relative_noise=np.sqrt(noise),
    )
    results.note_each(
        "warning: comparisons in which a covariate nearly follows the condition, so that adjusting for it can "
        "hide real changes",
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
        has_reference=np.broadcast_to(has_reference := n_reference > 0, seen.shape),
        **details,
    )
    presence = (
        pl.when(n_observed=0, n_observed_reference=0)
        .then(None)
        .when(n_observed_reference=0, has_reference=True)
        .then(pl.lit("appears"))
        .when(n_observed=0)
        .then(pl.lit("disappears"))
        .otherwise(pl.lit("both"))
    )
    results.add(DIFFERENTIAL_CONTRASTS, contrasts)
    results.add(
        DIFFERENTIAL_SITES,
        rows.with_columns(presence=presence, variance_source=pl.lit(changes.variance_source)).drop("has_reference"),
    )
    results.note(
        "features seen on neither side of a contrast, whose change is NULL", (seen + seen_reference == 0).sum()
    )
    results.note(
        "features seen on only one side of a contrast (see `presence`)",
        (((seen > 0) != (seen_reference > 0)) & has_reference).sum(),
    )
    results.note(
        "other changes that the observed samples cannot estimate, which are NULL",
        (np.isnan(changes.estimates) & (seen > 0) & ((seen_reference > 0) | ~has_reference)).sum(),
    )
