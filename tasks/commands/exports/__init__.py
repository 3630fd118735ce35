"""`phosflow export`: an analysis, a table or a query, as files for other programs."""

import re
from functools import partial
from pathlib import Path

import polars as pl

from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.catalog import all_tables
from phosflow.schemas.errors import PhosflowError, WarehouseError, suggest
from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.ledger import RUN_NOTES, RUNS
from phosflow.tasks.commands.exports import graphs, spreadsheets
from phosflow.tasks.commands.history import find_run
from phosflow.tasks.core.files import write_whole
from phosflow.tasks.core.progress import announce, showing
from phosflow.warehouse.query import query_frame
from phosflow.warehouse.reads import read_frame, read_rows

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


def _tables(warehouse: Path, name: str) -> dict[str, pl.DataFrame]:
    """The main table comes first."""
    try:
        [run] = read_rows(warehouse, RUNS, [find_run(warehouse, name)])
    except WarehouseError:
        if name in all_tables() and all_tables()[name].owner:
            return {name: query_frame(warehouse, f'FROM latest."{name}"')}
        if QUERY.match(name):
            return {"query": query_frame(warehouse, name)}
        raise
    if run["error"]:
        raise PhosflowError(f"The run {run['run_id']} failed, and has no results: {run['error']}")
    frames = {
        table.name: read_frame(warehouse, table, run["run_id"])
        for table in (*parameters_of(run["kind"]).tables, RUN_NOTES)
    }
    return {table: frame for index, (table, frame) in enumerate(frames.items()) if frame.height or not index}


def _with_site_sheet(warehouse: Path, name: str, tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    from phosflow.tasks.commands.exports.annotated import site_sheet
    from phosflow.tasks.report.run import Run

    if tables["differential_sites"].height > spreadsheets.MAX_ROWS:
        announce("differential_sites is too long for Excel. The first sheet has its changes side by side.")
        del tables["differential_sites"]
    return {"sites": site_sheet(Run(warehouse, find_run(warehouse, name)))} | tables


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

        return write_petab(tables, output)
    if style == "xlsx" and "differential_contrasts" in tables and not table:
        tables = _with_site_sheet(warehouse, name, tables)
    if table and table not in tables:
        raise PhosflowError(f"{name} has no rows in {table!r}. {suggest(table, tables)}")
    tables = {table: tables[table]} if table else tables
    if selected:
        tables = {
            key: frame.filter("is_selected") if "is_selected" in frame.columns else frame
            for key, frame in tables.items()
        }
    if style == "xlsx":
        return [write_whole(output, partial(spreadsheets.write_workbook, tables))]
    if style in ("graphml", "cytoscape"):
        edges = tables.get(EDGE_CONFIDENCES.name, next(iter(tables.values())))
        nodes = next((frame for key, frame in tables.items() if key.endswith("_nodes")), None)
        writer = graphs.write_graphml if style == "graphml" else graphs.write_cytoscape
        return [write_whole(output, partial(writer, graphs.graph_of(edges, nodes)))]
    write = partial(spreadsheets.write_csv, exact=exact) if style == "csv" else pl.DataFrame.write_parquet
    if output.is_dir() or not output.suffix:
        return [write_whole(output / f"{key}.{style}", partial(write, frame)) for key, frame in tables.items()]
    main, *others = tables
    if others:
        announce(f"Only {main} is written. Choose one of {', '.join(others)} with --table, or give a folder for all.")
    return [write_whole(output, partial(write, tables[main]))]
