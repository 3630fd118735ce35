"""The pieces of Vega-Lite that the figures share. Users' text goes into data and titles, never into an expression."""

import math
from typing import Any

import polars as pl

from phosflow.tasks.core.text import printable

Spec = dict[str, Any]

# Okabe and Ito's colours, which stay apart with the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#f0e442",
)
GREY, INK = "#b4b9bf", "#22272e"
PALETTE = [BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, INK]
DIVERGING = ["#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f"]
TEXT = {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "labelLimit": 340, "titleLimit": 0}
CONFIG = {
    "aria": False,
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None, "continuousWidth": 420, "continuousHeight": 280},
    "axis": TEXT | {"grid": False},
    "axisQuantitative": {"tickCount": 6},
    "legend": TEXT,
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "labelLimit": 290, "labelPadding": 4, "title": None},
    "mark": {"color": BLUE},
    "range": {"category": PALETTE},
}


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return printable(value) if isinstance(value, str) else value


def plain_rows(frame: pl.DataFrame) -> list[list[Any]]:
    """Rows that JSON and XML can hold, with five digits."""
    return [[_plain(value) for value in row] for row in frame.iter_rows()]


def data(frame: pl.DataFrame) -> Spec:
    names = frame.columns
    return {"values": [dict(zip(names, row, strict=True)) for row in plain_rows(frame)]}


def number(field: str, title: str | None, axis: Spec | None = None, **scale: Any) -> Spec:
    scale = scale if scale.get("type") == "log" else {"zero": False} | scale
    channel = {"field": field, "type": "quantitative", "title": _plain(title), "scale": scale}
    return channel | ({"axis": axis} if axis else {})


def names(field: str, title: str | None = None, **more: Any) -> Spec:
    """Categories, in the order of the rows."""
    return {"field": field, "type": "nominal", "title": _plain(title), "sort": None} | more


def colours(field: str, title: str | None, choices: dict[str, str]) -> Spec:
    return names(field, title, scale={"domain": list(choices), "range": list(choices.values())})


def diverging(field: str, title: str, limit: float) -> Spec:
    """Blue below 0 and red above, saturating at the limit."""
    stops = [limit * share for share in (-1, -0.5, 0, 0.5, 1)]
    return number(field, title, domain=stops, range=DIVERGING, clamp=True, interpolate="lab")


def largest(values: pl.Series) -> float:
    """The largest size among the values, or 1 if they have none."""
    return float(abs(values.drop_nulls().to_numpy()).max(initial=0)) or 1.0


def layer(mark: str | Spec, where: str = "", tips: tuple[str, ...] | list[str] = (), **encoding: Any) -> Spec:
    """One kind of mark, for the rows that pass the expression `where`."""
    if tips:
        encoding["tooltip"] = [{"field": field, "title": field.replace("_", " ")} for field in tips]
    return {"mark": mark, "encoding": encoding} | ({"transform": [{"filter": where}]} if where else {})


def chart(frame: pl.DataFrame, mark: str | Spec, **encoding: Any) -> Spec:
    """One kind of mark, with every column in its tooltip."""
    return {"data": data(frame)} | layer(mark, tips=frame.columns, **encoding)


def guide(**position: float) -> Spec:
    """A dashed line at an `x` or a `y`, or from there to `x2` and `y2`."""
    rule = {"type": "rule", "color": "#6b727a", "strokeDash": [4, 3]}
    return {"data": {"values": [{}]}, "mark": rule, "encoding": {axis: {"datum": at} for axis, at in position.items()}}


def bars(frame: pl.DataFrame, label: str, value: str, title: str, **encoding: Any) -> Spec:
    spec = chart(frame, "bar", y=names(label), x=number(value, title, zero=True), **encoding)
    return spec | {"height": {"step": 17}, "width": 380}


def tiles(frame: pl.DataFrame, x: Spec, y: Spec, colour: Spec, *above: Spec) -> Spec:
    """A heat map whose cells shrink to fit the page."""
    columns, rows = frame[x["field"]].n_unique(), frame[y["field"]].n_unique()
    return {
        "data": data(frame),
        "encoding": {"x": x, "y": y},
        "layer": [layer("rect", tips=frame.columns, color=colour), *above],
        "width": min(720, columns * (44 if columns < 10 else 22)),
        "height": rows * (26 if rows < 12 else 15),
    }


def panel_size(n_panels: int, columns: int) -> tuple[int, int]:
    return (380, 290) if n_panels <= 2 else (780 // columns - 10, 560 // columns + 10)


def panels(frame: pl.DataFrame, by: str, layers: list[Spec], columns: int = 4, free: str = "") -> Spec:
    """A small plot for each value of `by`, in the order of the rows. `free` names the axes that differ."""
    order = {value: index for index, value in enumerate(frame[by].unique(maintain_order=True))}
    width, height = panel_size(len(order), columns)
    # A long title would widen its panel, so it goes on over further lines.
    letters = width // 8
    line = f"regexp('(.{{{letters // 2},{letters}}}[ _]|.{{{letters}}})(?=.)', 'g')"
    wrapped = f"split(replace('' + datum.value, {line}, '$1\\n'), '\\n')"
    wrapped = f"length('' + datum.value) <= {letters} ? datum.value : {wrapped}"
    return {
        "data": data(frame.with_columns(at=pl.col(by).replace_strict(order, return_dtype=pl.Int64))),
        "facet": {
            "field": by,
            "type": "nominal",
            "sort": {"field": "at", "op": "min"},
            "header": {"labelExpr": wrapped},
        },
        "columns": min(columns, len(order)),
        "spec": {"layer": layers, "width": width, "height": height},
        "resolve": {"scale": dict.fromkeys(free, "independent"), "axis": dict.fromkeys("xy", "independent")},
        "config": {"legend": TEXT | {"orient": "bottom"}, "axisYQuantitative": {"labelFlush": True, "minExtent": 36}},
    }


def finished(spec: Spec) -> Spec:
    return spec | {"config": CONFIG | spec.get("config", {}), "background": "white", "padding": 8}


def in_order_of(values: pl.Series) -> Spec:
    """A scale of categories, where the rows cannot give the order."""
    return {"domain": [_plain(value) for value in values.unique(maintain_order=True)]}
