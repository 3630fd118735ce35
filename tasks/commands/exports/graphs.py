"""Networks as GraphML, and as Cytoscape's JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import polars as pl
import polars.selectors as cs

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.commands.exports.spreadsheets import flat

NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


@dataclass(frozen=True)
class Graph:
    nodes: pl.DataFrame
    """`id`, `name` and attributes."""
    edges: pl.DataFrame
    """`source`, `target` and attributes."""


def _attributes(frame: pl.DataFrame) -> pl.DataFrame:
    frame = flat(frame).with_columns(pl.when(cs.float().is_finite()).then(cs.float()))
    return frame.select(each for each in frame if each.count() or each.name in ("source", "target"))


def graph_of(edges: pl.DataFrame, nodes: pl.DataFrame | None) -> Graph:
    if not {"source", "target"} <= set(edges.columns):
        raise PhosflowError("A network needs the columns `source` and `target`. Export this as a table.")
    edges = edges.cast({"source": pl.String, "target": pl.String}).drop_nulls(["source", "target"])
    ends = pl.concat(
        edges.select(id=end, node_type=f"{end}_type" if f"{end}_type" in edges.columns else pl.lit(None, pl.String))
        for end in ("source", "target")
    ).unique("id", keep="first", maintain_order=True)
    # With a network for each cell line, a node has several rows, and they are no attributes of it.
    if nodes is not None and nodes["node"].is_unique().all():
        ends = ends.select("id").join(
            nodes.rename({"node": "id"}), "id", how="full", coalesce=True, maintain_order="left_right"
        )
    return Graph(_attributes(ends.with_columns(name="id")), _attributes(edges))


def _escaped(name: str) -> pl.Expr:
    text = pl.col(name).cast(pl.String).str.replace_all(NOT_XML, "\ufffd")
    return text.str.replace_many(list(XML_ESCAPES), list(XML_ESCAPES.values()))


def _write_lines(file: TextIO, frame: pl.DataFrame, line: pl.Expr, separator: str = "\n") -> None:
    """A network can have millions of edges, so they are formatted by column, a slice at a time."""
    for number, part in enumerate(frame.iter_slices(100_000)):
        file.write(separator * bool(number) + part.select(line.str.join(separator)).item())


def _graphml_type(dtype: pl.DataType) -> str:
    return (
        "boolean"
        if dtype == pl.Boolean
        else "long"
        if dtype.is_integer()
        else "double"
        if dtype.is_float()
        else "string"
    )


def write_graphml(graph: Graph, path: Path) -> None:
    parts = (("node", graph.nodes, ("id",)), ("edge", graph.edges, ("source", "target")))
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, frame, own in parts:
            keys = pl.DataFrame({"name": frame.columns, "type": [*map(_graphml_type, frame.dtypes)]}).with_row_index()
            line = pl.format(
                '<key id="{}{}" for="{}" attr.name="{}" attr.type="{}"/>',
                pl.lit(tag),
                "index",
                pl.lit(tag),
                _escaped("name"),
                "type",
            )
            _write_lines(file, keys.filter(~pl.col("name").is_in(own)), line)
        file.write('\n<graph edgedefault="directed">\n')
        for tag, frame, own in parts:
            ends = [pl.format(f' {name}="{{}}"', _escaped(name)) for name in own]
            if "is_directed" in frame.columns and frame["is_directed"].dtype == pl.Boolean:
                ends.append(pl.when(~pl.col("is_directed")).then(pl.lit(' directed="false"')))
            data = [
                pl.format(f'<data key="{tag}{index}">{{}}</data>', _escaped(name))
                for index, name in enumerate(frame.columns)
                if name not in own
            ]
            _write_lines(
                file,
                frame,
                pl.concat_str(pl.lit(f"<{tag}"), *ends, pl.lit(">"), *data, pl.lit(f"</{tag}>"), ignore_nulls=True),
            )
        file.write("\n</graph></graphml>\n")


def _element(frame: pl.DataFrame) -> pl.Expr:
    """Cytoscape reads a null as 0 or as "null", so an attribute with no value is left out."""
    pairs = (
        pl.when(pl.nth(index).is_not_null()).then(
            pl.struct(pl.nth(index)).struct.json_encode().str.slice(1).str.head(-1)
        )
        for index in range(frame.width)
    )
    return pl.concat_str(pl.lit('{"data":{'), pl.concat_str(pairs, separator=",", ignore_nulls=True), pl.lit("}}"))


def write_cytoscape(graph: Graph, path: Path) -> None:
    edges = graph.edges
    if "sign" in edges.columns and edges["sign"].dtype.is_numeric():
        sign = pl.col("sign")
        verb = pl.when(sign > 0).then(pl.lit("activates")).when(sign < 0).then(pl.lit("inhibits"))
        edges = edges.with_columns(interaction=verb.otherwise(pl.lit("acts on")))
    if "is_directed" in edges.columns and edges["is_directed"].dtype == pl.Boolean:
        directed = pl.col("interaction") if "interaction" in edges.columns else pl.lit("acts on")
        is_directed = pl.col("is_directed").fill_null(True)
        edges = edges.with_columns(
            directed=is_directed, interaction=pl.when(is_directed).then(directed).otherwise(pl.lit("interacts with"))
        )
    with path.open("w", encoding="utf-8") as file:
        file.write('{"data": {"name": "phosflow"}, "elements": {"nodes": [\n')
        _write_lines(file, graph.nodes, _element(graph.nodes), ",\n")
        file.write('\n], "edges": [\n')
        _write_lines(file, edges, _element(edges), ",\n")
        file.write("\n]}}\n")
