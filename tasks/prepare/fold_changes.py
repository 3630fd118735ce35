"""Fold changes as matrices, whether a file gave them or a `differential` run did."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.preprocessing import group_means
from phosflow.schemas.analyses.changes.differential import (
    DIFFERENTIAL_CONTRASTS,
    DIFFERENTIAL_FITS,
    DIFFERENTIAL_SITES,
)
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES, CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import CONTRASTS, FEATURE_SITES
from phosflow.tasks.core.arrays import codes, positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow.tasks.prepare.normalization import are_tyrosine_enrichments
from phosflow.tasks.prepare.sites import measured_sites

MAX_CELLS = 40_000_000
LARGE_CHANGE = 0.95


@dataclass(frozen=True)
class FoldChanges:
    """The matrices are (features, contrasts), with NaN for missing."""

    features: pl.Series
    contrasts: pl.DataFrame
    """`CONTRAST_COLUMNS` and `is_named`."""
    sites: pl.DataFrame
    """Rows of `feature_sites`."""
    log2_fc: Floats
    adj_p: Floats
    is_bound: Bools
    """Where the feature appears or disappears: `log2_fc` is its bound, and `adj_p` its `presence_p`."""
    keeps_global_shift: Bools
    """(contrasts,): whether a move of all sites together is real, and not a remainder of unequal loading."""


def read_fold_changes(parameters: FromFoldChanges, inputs: Inputs, results: Results) -> FoldChanges:
    if inputs.has("contrasts", "run"):
        cells = _differential_cells(parameters, inputs, results)
        contrasts = inputs.table("contrasts", DIFFERENTIAL_CONTRASTS)
        sites = inputs.table("contrasts", ANALYSED_SITES)
    else:
        cells = _stated_cells(inputs, results)
        contrasts = cells.select(pl.col("contrast").unique().sort()).with_columns(
            condition="contrast", time_min=None, cell_line=None, is_named=False
        )
        sites = measured_sites(inputs, "contrasts", cells["feature"].unique(), results)
    if cells.is_empty():
        raise AnalysisError(f"{parameters.contrasts!r} has no fold change. See its notes for why.")
    features = cells["feature"].unique().sort()
    refuse_too_many(len(features), contrasts.height)
    places = positions(cells["feature"], features), positions(cells["contrast"], contrasts["contrast"])

    def matrix(column: str, missing: float | bool) -> NDArray[Any]:
        values = np.full((len(features), contrasts.height), missing)
        values[places] = cells[column].to_numpy()
        return values

    changes, sites = matrix("log2_fc", np.nan), sites.sort(FEATURE_SITES.key)
    if inputs.has("contrasts", "run"):
        is_real = np.full(contrasts.height, bool(inputs.table("contrasts", DIFFERENTIAL_FITS)["keeps_global_shift"][0]))
    else:
        is_real = are_tyrosine_enrichments(~np.isnan(changes), features, sites)
    return FoldChanges(features, contrasts, sites, changes, matrix("adj_p", np.nan), matrix("is_bound", False), is_real)


def sample_changes(inputs: Inputs, results: Results) -> FoldChanges:
    """Each sample of the slot `dataset` as a contrast, against its cell line's control or else the mean sample."""
    measured = read_measurements(inputs, "dataset", results)
    samples, is_control = measured.samples, pl.col("condition").eq_missing(inputs.control("dataset"))
    refuse_too_many(len(measured.features), samples.height)
    has_control = is_control.any().over("cell_line")
    lines = codes(samples.select(line=pl.when(has_control).then(pl.col("cell_line").fill_null(""))), "line")
    is_reference = samples.select(is_control | ~has_control).to_series().to_numpy()
    changes = measured.log2
    if not measured.are_ratios:
        changes = changes - group_means(changes[:, is_reference], lines[is_reference])[:, lines]
        # A lone value is its own mean, which says nothing.
        changes[(~np.isnan(measured.log2)).sum(axis=1) < 2] = np.nan
        reference = "the control" if samples.select(is_control.any()).item() else "the mean of all samples"
        results.note(f"each sample is compared with {reference}")
    sites = measured_sites(inputs, "dataset", measured.features, results).sort(FEATURE_SITES.key)
    contrasts = samples.select("condition", "time_min", "cell_line", contrast="sample", is_named=False)
    unknown, keeps_shift = np.full(changes.shape, np.nan), np.full(samples.height, measured.choice.keeps_global_shift)
    return FoldChanges(
        measured.features, contrasts, sites, changes, unknown, np.zeros(changes.shape, bool), keeps_shift
    )


def _stated_cells(inputs: Inputs, results: Results) -> pl.DataFrame:
    """Read a file's fold changes. An infinite one is set to a large finite change of its contrast, but not the
    largest.
    """
    change = pl.col("log2_fc")
    cells = inputs.table("contrasts", CONTRASTS).with_columns(contrast="condition", is_bound=change.is_infinite())
    results.note(
        f"infinite changes, of features that appear or disappear, set to their contrast's {LARGE_CHANGE:.0%} quantile",
        int(cells["is_bound"].sum()),
    )
    large = change.filter(change.is_finite()).abs().quantile(LARGE_CHANGE, "linear").over("contrast").fill_null(1)
    return cells.with_columns(log2_fc=pl.when("is_bound").then(change.sign() * large).otherwise(change))


def _differential_cells(parameters: FromFoldChanges, inputs: Inputs, results: Results) -> pl.DataFrame:
    columns = ["feature", "contrast", "log2_fc", "adj_p", "log2_fc_bound", "presence_p", "presence_fdr"]
    is_bound = (pl.col("log2_fc_bound") != 0) & (pl.col("presence_fdr") <= parameters.presence_fdr)
    cells = inputs.table("contrasts", DIFFERENTIAL_SITES, columns).with_columns(is_bound=is_bound.fill_null(False))
    n_bounds = int(cells["is_bound"].sum())
    results.note("features that appear or disappear in a contrast, used with their bound as the change", n_bounds)
    results.note(
        "features that appear or disappear in a contrast with too little evidence (presence_fdr over "
        f"{parameters.presence_fdr:g}, or no bound), left out",
        cells["log2_fc_bound"].count() - n_bounds,
    )
    if inputs.table("contrasts", DIFFERENTIAL_FITS)["variance_source"].item() == "technical":
        results.note("the changes come from one biological sample of each condition")
    return cells.with_columns(
        log2_fc=pl.when("is_bound").then("log2_fc_bound").otherwise("log2_fc"),
        adj_p=pl.when("is_bound").then("presence_p").otherwise("adj_p"),
    ).drop_nulls("log2_fc")


def refuse_too_many(features: int, contrasts: int) -> None:
    if features * contrasts > MAX_CELLS:
        raise AnalysisError(
            f"{features:,} features in {contrasts:,} contrasts are over the limit of {MAX_CELLS:,} changes. "
            "Split the dataset."
        )


def cell_rows(
    subjects: pl.DataFrame, contrasts: pl.DataFrame, is_kept: Bools, **matrices: NDArray[Any]
) -> pl.DataFrame:
    """A row for each kept cell of some (subjects, contrasts) matrices, with the labels of both."""
    (rows, columns), is_all = (each.astype(np.uint32) for each in np.nonzero(is_kept)), is_kept.all()
    labels = contrasts.select(column.name for column in CONTRAST_COLUMNS)
    values = pl.DataFrame({name: matrix.ravel() if is_all else matrix[is_kept] for name, matrix in matrices.items()})
    return subjects[rows].hstack(labels[columns]).hstack(values)
