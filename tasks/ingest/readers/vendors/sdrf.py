"""SDRF-Proteomics, as a sample sheet. A row is one file and label, so the fractions of a sample are merged."""

import polars as pl

from phosflow.schemas.inputs import SAMPLES
from phosflow.tasks.core.cells import as_text
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet
from phosflow.tasks.ingest.readers.vendors.site_table import run_name

UNKNOWN = ("not available", "not applicable")


def _known(cells: pl.Series) -> pl.Series:
    """Terms are not case-sensitive in SDRF, so each takes the spelling that it first has."""
    text = as_text(cells, optional=True).to_frame("term")
    lower = pl.col("term").str.to_lowercase().str.replace_all(r"\s+", " ")
    return text.select(pl.when(~lower.is_in(UNKNOWN)).then(pl.col("term").first().over(lower))).to_series()


def read_sdrf(grid: Grid, parsed: Parsed) -> None:
    grid.refuse_short_rows()
    factors = [_known(grid.cells[str(index)]) for index in grid.take_matching(r"factor value\s*\[.*")]
    varying = [factor for factor in factors if factor.n_unique() > 1] or factors
    rows = grid.cells.select(
        "row",
        stated=grid.text("sample"),
        source=grid.text("source_name"),
        label=_known(grid.text("comment_label")).str.replace(r"^.*NT=([^;]+).*$", "$1"),
        file=pl.Series([run_name(name or "") for name in grid.text("comment_data_file")]),
        repeat=grid.text("comment_technical_replicate").fill_null("1"),
        cell_line=_known(grid.text("characteristics_cell_line")),
        condition=pl.concat_str([pl.lit(None, pl.String), *map(pl.lit, varying)], separator=" + ", ignore_nulls=True),
    )
    has_labels = rows["label"].n_unique() > 1
    source, unit = pl.col("source"), ("source", "label", "repeat")
    labelled = (
        pl.when(pl.col("label").n_unique().over(source) > 1).then(pl.format("{} {}", source, "label")).otherwise(source)
    )
    rows = rows.with_columns(block=labelled.fill_null(pl.col("stated")))
    name = (
        pl.when(pl.col("repeat").n_unique().over("block") > 1)
        .then(pl.format("{} {}", "block", "repeat"))
        .otherwise("block")
    )
    # Where a sample is one raw file, that is what search engines call it.
    is_one_file = not has_labels and not rows.select(unit).is_duplicated().any() and (rows["file"] != "").all()
    rows = rows.with_columns(
        sample=pl.coalesce("stated", "file" if is_one_file else name),
        batch=pl.col("file").min().over(unit) if has_labels else None,
    ).with_columns(
        condition=pl.col("condition").replace("", "not available" if factors else None).fill_null(pl.col("sample")),
        block=pl.when(pl.col("repeat").n_unique().over("block") > 1).then("block"),
    )
    samples = rows.unique(["sample", "condition"], keep="first", maintain_order=True)
    parsed.results.note("rows that are further fractions of a sample, merged", rows.height - samples.height)
    headings = {"sample": "source name", "condition": "factor value"}
    parsed.sheets.append(Sheet(SAMPLES, samples, headings, names=("sample", "condition")))


SDRF = Layout(
    "sdrf", Header("the columns of SDRF", lambda cells: {"assay_name", "comment_data_file"} <= set(cells)), read_sdrf
)
