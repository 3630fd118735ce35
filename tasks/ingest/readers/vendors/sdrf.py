"""SDRF-Proteomics, as a sample sheet. A row is one file and label, so the fractions of a sample are merged."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import SAMPLES
from phosflow.tasks.core.cells import as_text, loose_numbers
from phosflow.tasks.core.units import MINUTES
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_named
from phosflow.tasks.ingest.readers.vendors.site_table import run_name

UNKNOWN = ("not available", "not applicable")


def _known(cells: pl.Series) -> pl.Series:
    """Terms are not case-sensitive in SDRF, so each takes the spelling that it first has."""
    text = as_text(cells, optional=True).to_frame("term")
    lower = pl.col("term").str.to_lowercase().str.replace_all(r"\s+", " ")
    return text.select(pl.when(~lower.is_in(UNKNOWN)).then(pl.col("term").first().over(lower))).to_series()


def _minutes(grid: Grid) -> pl.Series:
    """The factor time, whose cells are written like `30 minute`."""
    found = grid.take_matching(r"factor value\s*\[\s*((sampling|treatment|exposure) )?time( ?point)?\s*\]")
    if not found:
        return pl.repeat(None, grid.cells.height, dtype=pl.Float64, eager=True)
    index = next(iter(found))
    cells = _known(grid.cells[str(index)])
    amounts = loose_numbers(cells.str.extract(r"^(-?[\d.,]+)"))
    units = cells.str.to_lowercase().str.extract(r"^-?[\d.,]+\s*([a-z]+)$")
    minutes = (amounts * units.replace_strict(MINUTES, default=None, return_dtype=pl.Float64)).set(
        amounts.eq_missing(0), 0
    )
    for place in (minutes.is_null() & cells.is_not_null()).arg_true().head(1):
        problem, remedy = f"The time {cells[place]!r} has no known unit.", "Write it like `30 minute`."
        raise InputError(problem, remedy, grid.cells["row"][place], grid.headings[index])
    return minutes


def _told_apart(name: str, by: str) -> pl.Expr:
    """`name`, followed by `by` where that varies within it."""
    return pl.when(pl.col(by).n_unique().over(name) > 1).then(pl.format("{} {}", name, by)).otherwise(name)


def read_sdrf(grid: Grid, parsed: Parsed) -> None:
    grid.refuse_short_rows()
    minutes = _minutes(grid)
    factors = [_known(grid.cells[str(index)]) for index in grid.take_matching(r"factor value\s*\[.*")]
    varying = [factor for factor in factors if factor.n_unique() > 1] or factors
    rows = grid.cells.select(
        "row",
        stated=grid.text("sample"),
        block=grid.text("source_name"),
        label=_known(grid.text("comment_label").str.replace(r"^.*NT=([^;]+).*$", "$1")),
        file=pl.Series([run_name(name or "") for name in grid.text("comment_data_file")]),
        replicate=grid.text("characteristics_biological_replicate").fill_null("1"),
        repeat=grid.text("comment_technical_replicate").fill_null("1"),
        fraction=_known(grid.text("comment_fraction_identifier")),
        cell_line=_known(grid.text("characteristics_cell_line")),
        condition=pl.concat_str([pl.lit(None, pl.String), *map(pl.lit, varying)], separator=" + ", ignore_nulls=True),
        time_min=minutes,
    )
    has_labels = rows["label"].n_unique() > 1
    for by in ("label", "replicate", "time_min"):
        rows = rows.with_columns(block=_told_apart("block", by).str.strip_suffix(".0").fill_null(pl.col("stated")))
    # A fraction that comes again is another run of the sample, as a reference's is in each plex.
    run = pl.col("file").rank("dense").over("block", "repeat", "fraction")
    rows = rows.with_columns(
        name=_told_apart("block", "repeat"), run=pl.when(pl.col("fraction").is_not_null()).then(run).otherwise(1)
    )
    rows = rows.with_columns(name=_told_apart("name", "run"))
    # Where a sample is one raw file, that is what search engines call it.
    is_one_file = not has_labels and rows["name"].is_unique().all() and (rows["file"] != "").all()
    unstated = "not available" if factors else "time course" if minutes.count() else None
    rows = rows.with_columns(
        sample=pl.coalesce("stated", "file" if is_one_file else "name"),
        batch=pl.col("file").min().over("name") if has_labels else None,
    ).with_columns(
        condition=pl.col("condition").replace("", unstated).fill_null(pl.col("sample")),
        block=pl.when(pl.col("name").n_unique().over("block") > 1).then("block"),
    )
    samples = rows.unique(["sample", "condition"], keep="first", maintain_order=True)
    parsed.results.note("rows that are further fractions of a sample, merged", rows.height - samples.height)
    headings = {"sample": "source name", "condition": "factor value"}
    parsed.sheets.append(Sheet(SAMPLES, samples, headings, names=("sample", "condition")))


KEYS = keys_named(
    "sample",
    "source_name",
    "assay_name",
    "comment_data_file",
    "comment_label",
    "comment_fraction_identifier",
    "comment_technical_replicate",
    "characteristics_biological_replicate",
    "characteristics_cell_line",
)
SDRF = Layout(
    "sdrf",
    Header("the columns of SDRF", lambda cells: {"assay_name", "comment_data_file"} <= set(cells)),
    read_sdrf,
    KEYS,
)
