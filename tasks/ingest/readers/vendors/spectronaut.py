"""Spectronaut's PTM site report, long or pivoted."""

from collections.abc import Sequence

import polars as pl

from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.measurements import stacked
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import (
    SiteTable,
    assume_linear,
    is_phosphorylation,
    options,
    place_of,
    run_names,
)

# Spectronaut writes 1 for a site that it found and could not quantify.
FLOOR = 1
PIVOTED = r"(?:\[\d+\] )?(.+)\.PTM\.{}"


def read_spectronaut(grid: Grid, parsed: Parsed) -> None:
    for name in ("ptm_proteinid", "ptm_siteaa", "ptm_sitelocation", "ptm_modificationtitle"):
        if name not in grid.names:
            grid.require(name)
    is_long = "ptm_quantity" in grid.names
    columns = {
        "id": "ptm_proteinid",
        "gene": "pg_genes",
        "residue": "ptm_siteaa",
        "position": "ptm_sitelocation",
        "title": "ptm_modificationtitle",
        "multiplicity": "ptm_multiplicity",
        "sample": "r_filename",
        "condition": "r_condition",
    }
    rows = pl.DataFrame({name: grid.text(heading) for name, heading in columns.items()}).with_columns(
        # A protein group's genes are not in the order of the site's own protein.
        gene=pl.when(~pl.col("gene").str.contains(";")).then("gene"),
        places=place_of(),
        suffix=pl.format("_M{}", "multiplicity") if options(grid).multiplicity else pl.lit(None, pl.String),
    )
    if is_long:
        rows = rows.with_columns(probability=grid.numbers("ptm_siteprobability"))
    elif by_run := grid.take_matching(PIVOTED.format("SiteProbability")):
        best = stacked(grid, list(by_run)).group_by("row", maintain_order=True).agg(pl.col("value").max())
        rows = rows.with_columns(probability=best["value"])
    else:
        parsed.results.note("the report has no PTM.SiteProbability, so min_localization is not used")
    parsed.organism = organism_in("OS=" + grid.text("pg_organisms"), grid.text("pg_proteinnames"))
    table = SiteTable(grid, parsed, rows)
    table.drop(
        rows.select(~is_phosphorylation(pl.col("title"), pl.col("residue"))).to_series(), "rows of other modifications"
    )
    if is_long:
        _read_long(table)
    else:
        found = grid.take_matching(PIVOTED.format("Quantity"))
        table.read(run_names({index: match[1] for index, match in found.items()}), merge=True, floor=FLOOR)
    assume_linear(parsed)


def _read_long(table: SiteTable) -> None:
    grid = table.grid
    if table.rows["sample"].null_count() == table.rows.height:
        grid.require("r_filename")
    condition = pl.coalesce(pl.col("condition").replace("Not Defined", None), "sample")
    samples = table.rows.select("sample", "row", condition=condition, column=pl.lit("R.FileName"))
    table.keep_confident()
    table.read_long(samples, grid.require("ptm_quantity"), FLOOR)


def _is_other_report(cells: Sequence[str]) -> bool:
    return any(cell in ("pg_proteingroups", "pg_proteinaccessions", "eg_precursorid") for cell in cells)


KEYS = keys_named(
    "ptm_proteinid",
    "ptm_siteaa",
    "ptm_sitelocation",
    "ptm_modificationtitle",
    "ptm_multiplicity",
    "ptm_siteprobability",
    "ptm_quantity",
    "r_filename",
    "r_condition",
    "pg_genes",
    "pg_organisms",
    "pg_proteinnames",
)
LAYOUTS = (
    Layout(
        "spectronaut",
        Header(None, lambda cells: "ptm_sitelocation" in cells or "ptm_collapsekey" in cells),
        read_spectronaut,
        KEYS,
    ),
    wrong_file(
        Header(None, _is_other_report), "Spectronaut's report of precursors or proteins", "Export its PTM site report."
    ),
)
