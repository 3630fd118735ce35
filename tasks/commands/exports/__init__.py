"""`phosflow export`: an analysis, a table or a query, as files for other programs."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.catalog import all_tables
from phosflow.schemas.errors import PhosflowError, WarehouseError, suggest
from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.ledger import RUN_NOTES
from phosflow.tasks.commands.exports import graphs, spreadsheets
from phosflow.tasks.commands.history import find_run
from phosflow.tasks.core.files import write_whole
from phosflow.tasks.core.progress import announce, showing
from phosflow.tasks.core.results import PART_ROWS
from phosflow.tasks.report.run import Run
from phosflow.warehouse.connection import reading
from phosflow.warehouse.query import query_parts

BY_SUFFIX = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".graphml": "graphml",
    ".cyjs": "cytoscape",
    ".svg": "svg",
    ".yaml": "petab",
    ".h5ad": "h5ad",
}
QUERY = re.compile(r"(?i)\s*\(?\s*(select|with|from|pivot|describe|summarize)\b.")
MAX_SITE_CELLS = 50_000_000
Tables = dict[str, Iterable[pl.DataFrame]]
"""Each comes a part at a time, and only once."""


def _tables(warehouse: Path, name: str) -> Tables:
    """The main table comes first."""
    try:
        run = Run(warehouse, find_run(warehouse, name))
    except WarehouseError:
        if name in all_tables() and all_tables()[name].owner:
            return {name: query_parts(warehouse, f'FROM latest."{name}"', PART_ROWS)}
        if QUERY.match(name):
            return {"query": query_parts(warehouse, name, PART_ROWS)}
        raise
    if run.row["error"]:
        raise PhosflowError(f"The run {run.id} failed, and has no results: {run.row['error']}")
    names = [table.name for table in (*parameters_of(run.kind).tables, RUN_NOTES)]
    with reading(warehouse):
        return {table: run.parts(table) for table in names if table == names[0] or run.height(table)}


def _with_site_sheet(warehouse: Path, name: str, tables: Tables) -> Tables:
    from phosflow.tasks.commands.exports.annotated import site_sheet

    run = Run(warehouse, find_run(warehouse, name))
    n_changes = run.height("differential_sites")
    n_values = run.inputs.version("dataset", "prepared")["n_rows"] if run.inputs.has("dataset", "prepared") else 0
    if 2 * n_changes + n_values > MAX_SITE_CELLS:
        announce(f"The sheet with a row for each site is left out, as it would have over {MAX_SITE_CELLS:,} cells.")
        return tables
    if n_changes > spreadsheets.MAX_ROWS:
        announce("differential_sites is too long for Excel. The first sheet has its changes side by side.")
        del tables["differential_sites"]
    return {"sites": [site_sheet(run)], **tables}


def _whole(tables: Tables) -> dict[str, pl.DataFrame]:
    return {name: pl.concat(parts) for name, parts in tables.items()}


def _selected(part: pl.DataFrame) -> pl.DataFrame:
    return part.filter("is_selected") if "is_selected" in part.columns else part


def _write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (part.to_arrow() for part in parts)
    first = next(tables)
    with ParquetWriter(path, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


@showing("Exporting")
def export(
    warehouse: Path,
    name: str,
    output: Path,
    style: str | None = None,
    table: str | None = None,
    *,
    selected: bool = False,
    exact: bool = False,
) -> list[Path]:
    """Return the files written. For CSV and Parquet, an `output` without a suffix is a folder for every table."""
    style = {"excel": "xlsx"}.get(style or "", style) or BY_SUFFIX.get(output.suffix.lower())
    if style not in BY_SUFFIX.values():
        raise PhosflowError(f"Give --format, or an output that ends in {', '.join(BY_SUFFIX)}.")
    if style == "svg":
        from phosflow.tasks.commands.exports.svg import write_figures

        return write_figures(warehouse, name, output, table)
    if style == "h5ad":
        from phosflow.tasks.commands.exports.annotated import write_anndata

        return [write_whole(output, partial(write_anndata, warehouse, name))]
    tables = _tables(warehouse, name)
    if style == "petab":
        from phosflow.tasks.commands.exports.petab_problem import write_petab

        return write_petab(_whole(tables), output)
    if style == "xlsx" and "differential_contrasts" in tables and not table:
        tables = _with_site_sheet(warehouse, name, tables)
    if table and table not in tables:
        raise PhosflowError(f"{name} has no rows in {table!r}. {suggest(table, tables)}")
    tables = {table: tables[table]} if table else tables
    if selected:
        tables = {key: map(_selected, parts) for key, parts in tables.items()}
    if style == "xlsx":
        return [write_whole(output, partial(spreadsheets.write_workbook, tables))]
    if style in ("graphml", "cytoscape"):
        frames = _whole(tables)
        edges = frames.get(EDGE_CONFIDENCES.name, next(iter(frames.values())))
        nodes = next((frame for key, frame in frames.items() if key.endswith("_nodes")), None)
        writer = graphs.write_graphml if style == "graphml" else graphs.write_cytoscape
        return [write_whole(output, partial(writer, graphs.graph_of(edges, nodes)))]
    write = partial(spreadsheets.write_csv, exact=exact) if style == "csv" else _write_parquet
    if output.is_dir() or not output.suffix:
        return [write_whole(output / f"{key}.{style}", partial(write, parts)) for key, parts in tables.items()]
    main, *others = tables
    if others:
        announce(f"Only {main} is written. Choose one of {', '.join(others)} with --table, or give a folder for all.")
    return [write_whole(output, partial(write, tables[main]))]
