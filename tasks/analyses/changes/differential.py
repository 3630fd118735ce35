"""`kind: differential`."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import polars as pl

from phosflow.models.changes.comparisons import Comparison, Group, label_groups, plan_comparisons
from phosflow.models.changes.design import Design, build_design
from phosflow.models.changes.differential import Changes, assess_significance, correct_for_proteins, estimate_changes
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.normalization import normalize_median_ratios, normalize_medians, normalize_quantiles
from phosflow.models.core.preprocessing import to_log2
from phosflow.schemas.analyses.changes.differential import (
    DIFFERENTIAL_CONTRASTS,
    DIFFERENTIAL_FITS,
    DIFFERENTIAL_SITES,
    Differential,
)
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES, PROTEINS, SAMPLE_COVARIATES
from phosflow.tasks.core.inputs import Inputs, Matrix
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import biological_samples, choose_covariates
from phosflow.tasks.prepare.fold_changes import cell_rows, refuse_too_many
from phosflow.tasks.prepare.sites import measured_sites

NORMALIZERS: dict[str, Callable[[Floats], Floats]] = {
    "median_ratio": normalize_median_ratios,
    "quantile": normalize_quantiles,
    "median": normalize_medians,
}
# With fewer features, those that change can be the majority that normalisation holds still.
FEWEST_TO_NORMALIZE = 50
NOTABLE_SHIFT = 0.5
NOTABLE_VARIANCE_RATIO = 1.1


def run(parameters: Differential, inputs: Inputs) -> Results:
    results = Results()
    matrix = inputs.matrix("dataset")
    logs = _logs(matrix, "values", results)
    is_used = (~np.isnan(logs)).sum(axis=0) > 0
    results.note_each("samples with no value, left out", matrix.samples["sample"].filter(~is_used))
    if not is_used.any():
        raise AnalysisError("No value is above 0, so none has a log. Check the dataset's `scale`.")
    samples, logs = matrix.samples.filter(is_used), logs[:, is_used]

    groups = [Group(*row) for row in samples.select("condition", "time_min", "cell_line").iter_rows()]
    comparisons = _comparisons(parameters, groups, inputs.control("dataset"), results)
    refuse_too_many(len(logs), len(comparisons))
    covariates = choose_covariates(parameters, samples, inputs.table("dataset", SAMPLE_COVARIATES), results)
    design = build_design(groups, comparisons, covariates, biological_samples(samples).to_numpy())

    values = _normalized(parameters, logs, design, results)
    changes = estimate_changes(values, design, parameters.block_correlation)
    sites = measured_sites(inputs, "dataset", matrix.features, results).sort(FEATURE_SITES.key)
    is_corrected = np.zeros(changes.estimates.shape, dtype=bool)
    if inputs.has("dataset", "proteins"):
        proteins = inputs.matrix("dataset", PROTEINS)
        rows = _protein_rows(matrix.features, sites, proteins.features)
        abundances = _normalized(parameters, _logs(proteins, "protein values", results)[:, is_used], design)
        protein_changes = estimate_changes(abundances, design, parameters.block_correlation)
        changes, is_corrected = correct_for_proteins(changes, protein_changes, rows)
        results.note(
            "changes left uncorrected, for want of their protein's",
            (~np.isnan(changes.estimates) & ~is_corrected).sum(),
        )

    _note_variance(changes, design, samples, results)
    _add_changes(matrix.features, comparisons, design, values, changes, is_corrected, results)
    found = changes.correlation_estimates
    fit = {
        "covariates": ";".join(covariates) or None,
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


def _logs(matrix: Matrix, what: str, results: Results) -> Floats:
    if matrix.scale == "linear":
        results.note(f"{what} of 0 or less, taken as not detected", (matrix.values <= 0).sum())
    return to_log2(matrix.values, matrix.scale)


def _comparisons(
    parameters: Differential, groups: list[Group], control: str | None, results: Results
) -> list[Comparison]:
    ordered = sorted(set(groups), key=lambda g: (g.cell_line or "", g.condition, g.time_min or 0, repr(g)))
    comparisons = plan_comparisons(ordered, control, parameters.contrasts)
    compared = {group for comparison in comparisons for group in comparison.weights}
    labels = label_groups(ordered)
    results.note_each(
        "groups with no control or baseline in their cell line, not compared",
        (labels[group] for group in ordered if group not in compared and group.condition != control),
    )
    return comparisons


def _normalized(parameters: Differential, logs: Floats, design: Design, results: Results | None = None) -> Floats:
    if parameters.normalize == "none":
        return logs
    values = NORMALIZERS[parameters.normalize](logs)
    if results is not None:
        shifts = np.nanmean(logs - values, axis=0)
        by_group = np.bincount(design.groups, shifts) / np.bincount(design.groups)
        largest = np.abs(by_group @ design.contrasts[: len(by_group)]).max()
        if len(logs) < FEWEST_TO_NORMALIZE or largest > NOTABLE_SHIFT:
            results.note(
                f"normalisation moved a contrast by {largest:.2f} log2. It assumes that most features do not "
                "change; if they do, use `normalize: none`"
            )
    return values


def _protein_rows(features: pl.Series, sites: pl.DataFrame, proteins: pl.Series) -> Ints:
    """Each feature's row among the proteins, or -1: by accession, else by name, else by its own name."""
    members = (
        pl.DataFrame({"name": proteins.str.split(";")})
        .with_row_index("row")
        .with_columns(size=pl.col("name").list.len())
        .explode("name")
        .with_columns(pl.col("name").str.strip_chars())
    )
    names = pl.concat(
        [
            sites.select("feature", name="accession", rank=0),
            sites.select("feature", name="protein", rank=1),
            features.to_frame("feature").with_columns(name="feature", rank=2),
        ]
    )
    best = names.join(members, "name").sort("rank", "size", "row").unique("feature", keep="first")
    if best.is_empty():
        example = sites["protein"][0] if sites.height else features[0]
        raise AnalysisError(
            f"No feature's protein is in `proteins`: the sites have {example!r}, and it has {proteins[0]!r}. "
            "Use the same names or accessions in both, or set `correct_for_proteins: false`."
        )
    rows = features.to_frame("feature").join(best, "feature", how="left", maintain_order="left")["row"]
    return rows.cast(pl.Int64).fill_null(-1).to_numpy()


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
