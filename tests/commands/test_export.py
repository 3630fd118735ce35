import json

import fastexcel
import networkx as nx
import openpyxl
import polars as pl
import pytest

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.commands.exports import export
from phosflow.tasks.commands.exports.spreadsheets import write_workbook
from support.small_study import MEASUREMENTS, study

FORMULA = "=1+1&<b>'x'"
EDGES = "SELECT source, target, confidence, sign FROM latest.edge_confidences"


@pytest.fixture(scope="module")
def lab(module_lab):
    module_lab.run(study(module_lab, measurements=MEASUREMENTS.replace("15_3", FORMULA)))
    return module_lab


def written(lab, name, file, *arguments, **options):
    return export(lab.warehouse, name, lab.folder / file, *arguments, **options)


def test_csv_and_parquet_hold_the_rows(lab):
    expected = lab.sql(EDGES)
    assert lab.command("export", "net", "--format", "parquet", "--output", "all").returncode == 0
    assert pl.read_parquet(lab.folder / "all/edge_confidences.parquet").select(expected.columns).equals(expected)
    assert (lab.folder / "all/network_nodes.parquet").exists()
    assert pl.read_csv(*written(lab, EDGES, "e.csv", exact=True)).equals(expected)
    assert f"'{FORMULA}" in pl.read_csv(*written(lab, "small/net", "e.csv"))["source"]
    assert pl.read_csv(*written(lab, "measurements", "m.csv")).height == 23


def test_columns_of_one_name_are_numbered(lab):
    assert written(lab, "SELECT 1 AS a, 2 AS a", "twice.csv")[0].read_text() == "a,a_1\n1,2\n"


def test_a_span_of_time_comes_as_text(lab):
    query = """SELECT TIMESTAMP '2027-01-03' - TIMESTAMP '2027-01-01' AS "a ""long"" wait", 1 AS n"""
    assert pl.read_csv(*written(lab, query, "span.csv")).rows() == lab.sql(query).rows() == [("2 days", 1)]


def test_in_excel_formulas_dates_and_digits_stay_text(lab):
    book = openpyxl.load_workbook(*written(lab, "net", "net.xlsx"))
    names = {row[0].value: row[0].data_type for row in book["network_nodes"].iter_rows(min_row=2)}
    assert names.items() >= {FORMULA: "s", "SEPT2": "s", "007": "s"}.items()
    assert book["edge_confidences"]["C2"].value == pytest.approx(lab.sql(EDGES)[0, "confidence"], rel=1e-14)
    odd = openpyxl.load_workbook(*written(lab, "SELECT [1, 2] AS l, 'inf'::DOUBLE AS i, 1.5 AS d, NULL AS n", "q.xlsx"))
    assert list(odd.active.values)[1] == ("[1, 2]", "inf", 1.5, None)


def test_a_workbook_reads_back_as_it_was_written(lab):
    texts = [" a & <b> ", "_x0041_", "bell\x07", "two\r\nlines", "{} {0}", "$0 \N{GREEK SMALL LETTER BETA}", None]
    numbers = [1e-300, -2.5e21, 0.1 + 0.2, 0.0, None, 7.0, 1e15]
    frame = pl.DataFrame({"B": texts, "row": numbers, "A": [True, False, None] * 2 + [True], "^.*$": range(7)})
    frame = pl.concat([frame] * 20_000)
    write_workbook({"first": [frame[:3], frame[3:]], "none": [frame.clear()]}, path := lab.folder / "back.xlsx")
    assert fastexcel.read_excel(path).load_sheet("first").to_polars().rows() == frame.rows()
    book = openpyxl.load_workbook(path, read_only=True)
    assert (book["first"].calculate_dimension(), list(book["none"].values)) == ("A1:D140001", [tuple(frame.columns)])
    assert [book["first"][cell].number_format for cell in ("A2", "B2")] == ["@", "General"]


def test_networks_keep_their_attributes(lab):
    expected = {(source, target): (confidence, sign) for source, target, confidence, sign in lab.sql(EDGES).rows()}
    [graphml], [cyjs] = written(lab, "net", "n.graphml"), written(lab, "net", "n.json", "cytoscape")
    elements = json.loads(cyjs.read_text())
    for node in elements["elements"]["nodes"]:
        node["data"]["value"] = node["data"]["id"]
    for graph in (nx.read_graphml(graphml), nx.cytoscape_graph(elements | {"directed": True})):
        assert {(a, b): (each["confidence"], each["sign"]) for a, b, each in graph.edges(data=True)} == expected
        assert (graph.nodes["drugA"]["node_type"], graph.nodes[FORMULA]["node_type"]) == ("cue", "feature")
    assert len(nx.read_graphml(*written(lab, "net", "n.graphml", selected=True)).edges) == lab.count(
        "edge_confidences WHERE is_selected"
    )


@pytest.mark.parametrize(
    ("name", "file", "options", "message"),
    [
        ("net", "warehouse.duckdb", {"style": "csv"}, "is not overwritten"),
        ("net", "kept.txt", {}, "Give --format"),
        ("net", "kept.csv", {"table": "network_node"}, "Did you mean 'network_nodes'"),
        ("nothing", "kept.csv", {}, "No runs match"),
        ("samples", "kept.graphml", {}, "needs the columns `source` and `target`"),
        ("FROM range(1048576)", "kept.xlsx", {}, "than Excel holds"),
    ],
)
def test_a_refusal_leaves_the_output_as_it_was(lab, name, file, options, message):
    before = (lab.folder / file if file == lab.warehouse.name else lab.write(file, "earlier")).read_bytes()
    with pytest.raises(PhosflowError, match=message):
        written(lab, name, file, **options)
    assert (lab.folder / file).read_bytes() == before
