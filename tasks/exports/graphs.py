"""Networks as GraphML, and as Cytoscape's JSON."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl
import polars.selectors as cs

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.exports.spreadsheets import flat

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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


def _xml_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else NOT_XML.sub("\ufffd", str(value))


def write_graphml(graph: Graph, path: Path) -> None:
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    body = ElementTree.Element("graph", edgedefault="directed")
    for tag, frame, own in (("node", graph.nodes, ("id",)), ("edge", graph.edges, ("source", "target"))):
        keys = {name: f"{tag}{index}" for index, name in enumerate(frame.columns) if name not in own}
        for name, key in keys.items():
            dtype = frame[name].dtype
            kind = (
                "boolean"
                if dtype == pl.Boolean
                else "long"
                if dtype.is_integer()
                else "double"
                if dtype.is_float()
                else "string"
            )
            ElementTree.SubElement(
                root, "key", {"id": key, "for": tag, "attr.name": _xml_text(name), "attr.type": kind}
            )
        for row in frame.iter_rows(named=True):
            element = ElementTree.SubElement(body, tag, {name: _xml_text(row[name]) for name in own})
            for name, key in keys.items():
                if row[name] is not None:
                    ElementTree.SubElement(element, "data", key=key).text = _xml_text(row[name])
    root.append(body)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def write_cytoscape(graph: Graph, path: Path) -> None:
    edges = graph.edges
    if "sign" in edges.columns and edges["sign"].dtype.is_numeric():
        sign = pl.col("sign")
        verb = pl.when(sign > 0).then(pl.lit("activates")).when(sign < 0).then(pl.lit("inhibits"))
        edges = edges.with_columns(interaction=verb.otherwise(pl.lit("acts on")))
    elements = {
        key: [
            {"data": {name: value for name, value in row.items() if value is not None}}
            for row in frame.iter_rows(named=True)
        ]
        for key, frame in (("nodes", graph.nodes), ("edges", edges))
    }
    path.write_text(json.dumps({"data": {"name": "phosflow"}, "elements": elements}), encoding="utf-8")
