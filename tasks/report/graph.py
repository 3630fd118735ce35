"""The figure of a graph, to pan, zoom, search and filter by confidence."""

import math
from collections.abc import Callable, Iterable

import networkx as nx
import polars as pl

from phosflow.tasks.report import layout
from phosflow.tasks.report.charts import BLUE, GREEN, INK, ORANGE, PINK, RED, SKY, Spec, colours, data, layer, names

MOST_EDGES, MOST_NODES, LINE = 250, 130, 22
ROLES = {
    "cue": (ORANGE, "diamond"),
    "drug target": (ORANGE, "diamond"),
    "driver": (INK, "cross"),
    "ranked target": (GREEN, "triangle-up"),
    "kinase": (GREEN, "square"),
    "feature": (SKY, "circle"),
    "site": ("#d5d9de", "circle"),
    "site, up": (RED, "triangle-up"),
    "site, down": (SKY, "triangle-down"),
    "phenotype": (PINK, "square"),
}
EFFECTS = {"activates": RED, "inhibits": BLUE, "no sign": "#8a9099"}
# Each head is drawn about the target's centre, pointing up at it, and is then turned.
ARROW, BAR = "M0,1L-0.5,2.3L0.5,2.3Z", "M-0.7,1.15H0.7V1.5H-0.7Z"
PASSES = "(datum.confidence == null || datum.confidence >= cutoff) && (!datum.weaker || unselected)"
FINDING = [
    {"calculate": "indexof(lower(datum.key), lower(search)) >= 0 ? 1 : 0", "as": "is_found"},
    {"joinaggregate": [{"op": "max", "field": "is_found", "as": "any_found"}]},
]
IS_LIT = "datum.is_found || !datum.any_found"
LEGEND = (
    "An arrow activates and a bar inhibits. Thicker edges are more confident. A dashed edge's direction was not "
    "tested, or is not supported."
)


def surest(edges: pl.DataFrame) -> pl.DataFrame:
    """The most confident edges, up to the number that stays legible."""
    edges = edges.sort("confidence", "source", "target", descending=[True, False, False]).head(MOST_EDGES)
    seen: set[str] = set()
    for count, ends in enumerate(edges.select("source", "target").iter_rows()):
        seen.update(ends)
        if len(seen) > MOST_NODES:
            return edges.head(count)
    return edges


def nodes_of(edges: pl.DataFrame) -> pl.DataFrame:
    """Each node, with its type as its role."""
    ends = [edges.select(node=end, role=f"{end}_type") for end in ("source", "target")]
    return pl.concat(ends).unique("node", keep="first", maintain_order=True)


def by_role(nodes: pl.DataFrame) -> Spec:
    used = {role: style for role, style in ROLES.items() if role in nodes["role"]}
    return {
        "fill": colours("role", "Node", {role: colour for role, (colour, _) in used.items()}),
        "shape": names("role", "Node", scale={"domain": list(used), "range": [shape for _, shape in used.values()]}),
    }


def _placed(edges: pl.DataFrame, places: layout.Places) -> pl.DataFrame:
    # An edge with no direction is drawn from the same end both ways round, so that the dashes coincide.
    pairs = edges.select("source", "target", "is_directed").iter_rows()
    ends = [
        (*places[a], *places[b]) if is_directed or a < b else (*places[b], *places[a]) for a, b, is_directed in pairs
    ]
    return edges.select(
        "source",
        "target",
        "confidence",
        effect=pl.col("sign").replace_strict({1: "activates", -1: "inhibits"}, default="no sign"),
        width=0.6 + 1.4 * (pl.col("confidence") / pl.col("confidence").max()).fill_nan(None).fill_null(0.5),
        directed=pl.col("is_directed").fill_null(False),
        angle=pl.Series([math.degrees(math.atan2(x2 - x, y2 - y)) % 360 for x, y, x2, y2 in ends]),
    ).hstack(pl.DataFrame(ends, ["x", "y", "x2", "y2"], orient="row"))


def _controls(links: pl.DataFrame) -> list[Spec]:
    search = {"name": "search", "value": "", "bind": {"input": "search", "name": "Find a node "}}
    cutoff: Spec = {"name": "cutoff", "value": 0}
    if len(known := links["confidence"].drop_nulls().to_numpy()):
        low, high = (math.floor(value * 1000) / 1000 for value in (known.min(), known.max()))
        slider = {"input": "range", "min": low, "max": high, "step": 0.001, "name": "Minimum confidence "}
        cutoff |= {"value": low} | ({"bind": slider} if high > low else {})
    box = {"bind": {"input": "checkbox", "name": "Edges not selected "}} if links["weaker"].any() else {}
    return [search, cutoff, {"name": "unselected", "value": False} | box]


def graph_figure(
    edges: pl.DataFrame,
    nodes: pl.DataFrame,
    style: Spec,
    *,
    arrange: Callable[[list[tuple[str, str]]], layout.Layout] | None = None,
    weaker: pl.DataFrame | None = None,
    beyond: Iterable[tuple[str, str]] = (),
) -> Spec:
    """`edges` has `source`, `target`, `confidence`, `sign` and `is_directed`; one with no confidence always shows.

    `nodes` has `node`, perhaps a `label`, and what `style` encodes. `weaker` edges appear on request.
    `arrange` lays the graph out from left to right, with the labels of its ends beside them. A search then lights up
    the whole route to a node, or to a name that an undrawn edge of `beyond` leads to.
    """
    label = pl.col("label" if "label" in nodes.columns else "node")
    tips = nodes.columns
    short = pl.when(label.str.len_chars() > 2 * LINE).then(label.str.head(2 * LINE - 1) + "…").otherwise(label)
    aside = ~pl.col("node").is_in(edges["source"].implode()) & (arrange is not None)
    broken = short.str.replace(rf"^(.{{9,{LINE}}}[-_ ]|.{{{LINE}}})(.{{3,}})$", "${1}\n${2}")
    text_lines = pl.when(aside | (short.str.len_chars() <= LINE)).then(short).otherwise(broken)
    nodes = nodes.with_columns(text=text_lines, aside=aside, key=pl.concat_str("node", label, separator=" "))
    pairs = edges.select("source", "target").rows()
    places, height = arrange(pairs) if arrange else layout.by_closeness(pairs, dict(nodes["node", "text"].rows()))
    nodes = nodes.filter(pl.col("node").is_in(list(places)))
    nodes = nodes.hstack(pl.DataFrame([places[node] for node in nodes["node"]], ["x", "y"], orient="row"))
    links = _placed(edges if weaker is None else pl.concat([edges, weaker]), places)
    links = links.with_columns(weaker=pl.int_range(pl.len()) >= edges.height)

    graph = nx.DiGraph([*pairs, *beyond] if arrange else [])
    keys = dict(nodes["node", "key"].rows())
    onwards = {node: " ".join(keys.get(each, each) for each in sorted(nx.descendants(graph, node))) for node in graph}
    nodes = nodes.with_columns(
        key=pl.concat_str("key", pl.col("node").replace_strict(onwards, default=""), separator=" ")
    )
    ends = ("target",) if arrange else ("source", "target")
    key = pl.concat_str((pl.col(end).replace(dict(nodes["node", "key"].rows())) for end in ends), separator=" ")
    links = links.with_columns(key=key)

    def axis(field: str, size: int) -> Spec:
        return {"field": field, "type": "quantitative", "axis": None, "scale": {"domain": [0, size], "nice": False}}

    at: Spec = {"x": axis("x", layout.WIDTH), "y": axis("y", height)}
    effects = {effect: colour for effect, colour in EFFECTS.items() if effect in links["effect"]}
    colour = colours("effect", "Edge", effects) | ({"legend": None} if list(effects) == ["no sign"] else {})
    faded = {"condition": {"test": IS_LIT, "value": 0.7}, "value": 0.06}
    lit = {"condition": {"test": IS_LIT, "value": 1}, "value": 0.3}
    lines = layer(
        "rule",
        tips=("source", "target", "effect", "confidence"),
        **at,
        x2={"field": "x2"},
        y2={"field": "y2"},
        color=colour,
        opacity=faded,
        strokeWidth={"field": "width", "type": "quantitative", "scale": None},
        strokeDash={"condition": {"test": "datum.directed", "value": [1, 0]}, "value": [4, 3]},
    )
    heads = layer(
        {"type": "point", "filled": True, "size": 190, "strokeWidth": 0},
        "datum.directed",
        x=axis("x2", layout.WIDTH),
        y=axis("y2", height),
        angle={"field": "angle", "type": "quantitative", "scale": None},
        shape={"condition": {"test": "datum.effect == 'inhibits'", "value": BAR}, "value": ARROW},
        color=colour,
        opacity=faded,
    )
    dots = layer(
        {"type": "point", "size": 130, "invalid": None, "stroke": INK, "strokeWidth": 0.6},
        tips=tips,
        **at,
        opacity=lit,
        **style,
    )
    moves = {"type": "interval", "zoom": "wheel![event.shiftKey || event.ctrlKey]"}
    dots["params"] = [{"name": "view", "select": moves, "bind": "scales"}]
    beside = {
        "align": "datum.aside ? 'left' : 'center'",
        "dx": "datum.aside ? 12 : 0",
        "dy": "datum.aside ? 0 : indexof(datum.text, '\\n') < 0 ? -14 : -25",
    }
    text = {"type": "text", "fontSize": 11, "color": INK, "lineBreak": "\n", "lineHeight": 11}
    text |= {key: {"expr": rule} for key, rule in beside.items()}
    halo = {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "strokeOpacity": 0.85}
    labels = [layer(mark, **at, text={"field": "text"}, opacity=lit) for mark in (text | halo, text)]
    return {
        "width": layout.WIDTH,
        "height": height,
        "params": _controls(links),
        "layer": [
            {"data": data(links), "transform": [*FINDING, {"filter": PASSES}], "layer": [lines, heads]},
            {"data": data(nodes), "transform": FINDING, "layer": [dots, *labels]},
        ],
    }
