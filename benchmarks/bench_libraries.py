"""The writers of text tables, of GraphML and of a workbook's rows, beside the libraries that could take their place."""

import io
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import xlsxwriter
from harness import show, time_call
from rich.console import Console
from rich.table import Table

from phosflow.tasks.commands.exports.graphs import graph_of, write_graphml
from phosflow.tasks.commands.exports.spreadsheets import write_workbook
from phosflow.tasks.core.text import as_table

N_ROWS, N_EDGES = 20_000, 500_000


def with_rich(names, rows):
    table = Table(*names, box=None)
    for row in rows:
        table.add_row(*map(str, row))
    Console(file=io.StringIO(), width=200, markup=False).print(table)


def with_networkx(edges, path):
    graph = nx.MultiDiGraph()
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in edges.iter_rows(named=True))
    nx.write_graphml(graph, path)


def with_xlsxwriter(frame, path):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        writers = [sheet.write_string if dtype == pl.String else sheet.write_number for dtype in frame.dtypes]
        for row, values in enumerate(frame.iter_rows()):
            for column, value in enumerate(values):
                writers[column](row, column, value)


def main(path):
    rng = np.random.default_rng(0)
    ends = {end: [f"P{each}_S1" for each in rng.integers(2000, size=N_EDGES)] for end in ("source", "target")}
    edges = pl.DataFrame(ends | {"confidence": rng.random(N_EDGES), "sign": rng.choice([-1, 1], N_EDGES)})
    rows = edges.head(N_ROWS).rows()
    for label, call in {
        f"{N_ROWS:,} rows as a text table, phosflow": lambda: as_table(edges.columns, rows),
        "  Rich": lambda: with_rich(edges.columns, rows),
        f"{N_EDGES:,} edges as GraphML, phosflow": lambda: write_graphml(graph_of(edges, None), path),
        "  NetworkX": lambda: with_networkx(edges, path),
        "The same as a workbook, phosflow": lambda: write_workbook({"edges": [edges]}, path),
        "  XlsxWriter": lambda: with_xlsxwriter(edges, path),
    }.items():
        show(label, time_call(call, 1)[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "edges")
