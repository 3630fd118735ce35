"""Measurements with their annotations, a row for each feature: for a spreadsheet, or as AnnData."""

from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.errors import PhosflowError, listing
from phosflow.tasks.core.inputs import Inputs, current_dataset
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import sheet_columns
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow.tasks.prepare.sites import measured_sites
from phosflow.tasks.report.run import Run
from phosflow.warehouse.connection import reading
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.reads import read_state

SIDE_BY_SIDE = ("log2_fc", "adj_p", "log2_fc_bound", "presence_fdr")


def _annotations(features: pl.Series, sites: pl.DataFrame) -> pl.DataFrame:
    """A feature with several sites lists them, and their windows, with `;`."""
    windows = pl.when(pl.col("window").count() > 0).then(pl.col("window").fill_null("").str.join(";"))
    rows = (
        sites.sort("site")
        .group_by("feature")
        .agg(
            pl.col("site").str.join(";").alias("sites"),
            pl.col("protein").unique(maintain_order=True).str.join(";").alias("gene"),
            pl.col("accession", "description").drop_nulls().first(),
            window=windows,
            localization=pl.col("localization").min(),
        )
    )
    return features.to_frame("feature").join(rows, "feature", how="left", maintain_order="left")


def site_sheet(run: Run) -> pl.DataFrame:
    """A `differential` run with one row for each feature: every contrast side by side, then the prepared values."""
    cells = run["differential_sites"]
    sheet = _annotations(cells["feature"].unique(maintain_order=True), run["analysed_sites"])
    tests = run["differential_features"].select("feature", "is_changed", overall_adj_p="adj_p")
    sheet = sheet.join(tests, "feature", how="left", maintain_order="left")
    for (contrast,), own in cells.partition_by("contrast", as_dict=True).items():
        sheet = sheet.hstack([own[name].alias(f"{contrast}: {name}") for name in SIDE_BY_SIDE if own[name].count()])
    if run.inputs.has("dataset", "prepared"):
        measured = read_measurements(run.inputs, "dataset", Results(), run.parameters["normalize"])
        names = [f"{name}: log2 value" for name in measured.samples["sample"]]
        values = pl.DataFrame(measured.log2, names, orient="row", nan_to_null=True).with_columns(
            feature=measured.features
        )
        sheet = sheet.join(values, "feature", how="left", maintain_order="left")
    return sheet.sort("overall_adj_p", nulls_last=True, maintain_order=True)


def _dataset(warehouse: Path, name: str) -> Inputs:
    query = "SELECT study, name FROM latest.pointers WHERE section = 'dataset' AND role = 'prepared'"
    known = query_rows(warehouse, query)[1]
    found = [(study, each) for study, each in known if name in (each, f"{study}/{each}")]
    if len(found) != 1:
        choices = listing(f"{study}/{each}" for study, each in known) or "none"
        raise PhosflowError(
            f"AnnData is written from one dataset with measurements, and {name!r} does not name one. Choose from: "
            f"{choices}."
        )
    return current_dataset(warehouse, read_state(warehouse, found[0][0]), found[0][1])


def _as_pandas(frame: pl.DataFrame, index: str) -> Any:
    """HDF5 holds text with gaps only as categories."""
    table = frame.select(each for each in frame if each.count()).to_pandas().set_index(index)
    table.index = table.index.astype(object)
    for name in (name for name in table.columns if frame.schema[name] == pl.String):
        table[name] = table[name].astype("category")
        table[name] = table[name].cat.rename_categories(table[name].cat.categories.astype(object))
    return table.rename(columns=lambda name: name.replace("/", " per "))


def write_anndata(warehouse: Path, name: str, path: Path) -> None:
    """X holds the prepared log2 values, with the samples as rows."""
    import anndata

    with reading(warehouse):
        inputs = _dataset(warehouse, name)
        measured = read_measurements(inputs, "dataset", Results(), keep_bridges=True)
        sites = measured_sites(inputs, "dataset", measured.features, Results())
        samples = measured.samples.select("sample", "condition", "time_min", "cell_line", "batch", "block")
        samples = samples.with_columns(**sheet_columns(inputs, samples))
    features = _as_pandas(_annotations(measured.features, sites), "feature")
    about = {"scale": "log2", "normalization": measured.choice.normalization}
    anndata.AnnData(measured.log2.T, _as_pandas(samples, "sample"), features, about).write_h5ad(path)
