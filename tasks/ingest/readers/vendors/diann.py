"""DIA-NN's site matrices, `report.phosphosites_90.tsv` and `_99`, and DIA-NN 2's `site_report.parquet`."""

import polars as pl

from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import (
    SiteTable,
    assume_linear,
    is_phosphorylation,
    place_of,
    run_names,
)


def _rows(grid: Grid, parsed: Parsed) -> pl.DataFrame:
    parsed.organism = organism_in(grid.text("protein_names"))
    columns: dict[str, tuple[str, ...]] = {
        "id": ("protein",),
        "gene": ("gene_names", "genes"),
        "residue": ("residue",),
        "position": ("site",),
    }
    columns["window"] = ("sequence",)
    return pl.DataFrame({name: grid.text(*headings) for name, headings in columns.items()}).with_columns(
        places=place_of()
    )


def read_diann(grid: Grid, parsed: Parsed) -> None:
    table = SiteTable(grid, parsed, _rows(grid, parsed))
    table.keep_confident()
    parsed.results.note("DIA-NN has applied its own localisation threshold, so min_localization is not used")
    table.read(run_names({index: grid.headings[index] for index in grid.take_rest()}))
    assume_linear(parsed)


def read_site_report(grid: Grid, parsed: Parsed) -> None:
    """A row is a precursor's site in one run, occupied or not. As in DIA-NN's matrices, the strongest one counts."""
    runs, channels = grid.text("run"), grid.text("channel")
    paths = runs.drop_nulls().unique().to_list()
    sample = runs.replace(paths, list(run_names(dict(enumerate(paths))).values()))
    quantity = "intensity" if grid.has("intensity") else "fragment_sum"
    rows = _rows(grid, parsed).with_columns(
        sample=sample + " " + channels if channels.n_unique() > 1 else sample,
        probability=grid.numbers("probability"),
        title=grid.text("modification").fill_null(""),
        is_empty=grid.text("occupied").str.to_lowercase().is_in(["0", "false"]),
        quantity=grid.numbers(quantity),
    )
    table = SiteTable(grid, parsed, rows)
    samples = table.rows.select("sample", "row", condition="sample", column=pl.lit("Run"))
    table.drop(table.rows["is_empty"], "sites that are not occupied")
    title, residue = pl.col("title"), pl.col("residue")
    is_wanted = pl.when(title == "").then(residue.is_in(["S", "T", "Y"])).otherwise(is_phosphorylation(title, residue))
    table.drop(table.rows.select(~is_wanted).to_series(), "rows of other modifications")
    table.keep_confident()
    rank = pl.col("quantity").fill_null(0).rank("ordinal", descending=True).over("id", "position", "sample")
    table.drop(table.rows.select(rank > 1).to_series(), "weaker precursors of the same site and run")
    table.read_long(samples, grid.names.index(quantity))
    assume_linear(parsed)


REMEDY = (
    "Use site_report.parquet or report.phosphosites_90.tsv, "
    "which a search with phosphorylation (UniMod:21) and a FASTA file writes."
)
KEYS = keys_named("protein", "protein_names", ("gene_names", "genes"), "residue", "site", "sequence")
RUN_KEYS = keys_named("run", "channel", "probability", "modification", "occupied", ("intensity", "fragment_sum"))
LAYOUTS = (
    Layout(
        "diann_site_report",
        vendor_header("run", "protein", "residue", "site", "probability"),
        read_site_report,
        KEYS + RUN_KEYS,
    ),
    Layout("diann", vendor_header("protein", "protein_names", "residue", "site"), read_diann, KEYS),
    wrong_file(
        vendor_header("protein_group", "protein_names", wanted="protein_group"),
        "DIA-NN's report of precursors or of the whole proteome",
        REMEDY,
    ),
)
