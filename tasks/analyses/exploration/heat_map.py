"""The clustered heat map of an `explore` run, with its two trees."""

import polars as pl

from phosflow.tasks.report.charts import INK, Spec, chart, data, diverging, layer, names
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, left_out

MOST_COLUMNS, WIDTH, TREE = 120, 820, 50


def _tree(merges: pl.DataFrame, leaves: dict[str, float], along: str, n: int, length: int) -> Spec:
    """The part of the tree that joins the leaves shown, which lie at places from 0 to `n`."""
    joints: dict[int, tuple[float, float]] = {}
    lines = []
    for merge in merges.sort("step").iter_rows(named=True):
        sides = [
            (leaves[merge[f"{side}_item"]], 0.0)
            if merge[f"{side}_item"] in leaves
            else joints.get(merge[f"{side}_step"])
            for side in ("left", "right")
        ]
        if len(shown := [side for side in sides if side]) == 2:
            (left, left_height), (right, right_height), top = *shown, merge["height"]
            lines += [(left, left_height, left, top), (left, top, right, top), (right, right_height, right, top)]
            joints[merge["step"]] = ((left + right) / 2, top)
        elif shown:
            joints[merge["step"]] = shown[0]
    across = "y" if along == "x" else "x"
    frame = pl.DataFrame(lines, dict.fromkeys((along, across, f"{along}2", f"{across}2"), pl.Float64), orient="row")
    scales: Spec = {along: {"domain": [0, n], "nice": False}, across: {"nice": False}}
    encoding: Spec = {
        axis: {"field": axis, "type": "quantitative", "axis": None, "scale": scale | {"reverse": along == "y"}}
        for axis, scale in scales.items()
    }
    size = {"width": length, "height": TREE} if along == "x" else {"width": TREE, "height": length}
    mark = {"type": "rule", "color": INK, "strokeWidth": 0.7}
    return {"data": data(frame)} | layer(mark, **encoding, x2={"field": "x2"}, y2={"field": "y2"}) | size


def draw_heat_map(section: Section, run: Run) -> None:
    if (every := run["heat_map_cells"]).is_empty():
        return
    leaves = {
        kind: dict(run["leaf_orders"].filter(item_type=kind).select("item", "position").iter_rows())
        for kind in ("feature", "condition")
    }
    columns = every.group_by("label", "item", maintain_order=True).agg(size=(pl.col("z") ** 2).sum())
    place = pl.col("item").replace_strict(leaves["condition"], default=columns.height + 1)
    kept = columns.filter((-pl.col("size")).rank("ordinal") <= MOST_COLUMNS).sort(place, maintain_order=True)
    rows = sorted(set(every["feature"]), key=leaves["feature"].__getitem__)
    cells = pl.DataFrame({"feature": rows}).join(kept.select("label"), how="cross", maintain_order="left_right")
    cells = cells.join(every, ["feature", "label"], maintain_order="left")
    cells = cells.select("feature", pl.col("z").round(2), condition="label")
    width, height = min(WIDTH, 26 * len(kept)), len(rows) * (10 if len(rows) > 40 else 16)
    colour = diverging("z", "z-score", 3) | {"condition": {"test": "datum.z == null", "value": "#9aa0a6"}}
    plain = {"ticks": False, "domain": False, "labelLimit": 170}
    x = names("condition", axis=plain | {"labelFontSize": min(11, width / len(kept))})
    y = names("feature", axis=plain | {"labelFontSize": 9 if len(rows) > 40 else 11, "orient": "right"})
    cell_map = chart(cells, {"type": "rect", "invalid": None}, x=x, y=y, color=colour) | {
        "width": width,
        "height": height,
    }
    at = kept.select("item").with_row_index().group_by("item").mean()
    merges = run["linkages"]
    top = _tree(
        merges.filter(item_type="condition"), {unit: i + 0.5 for unit, i in at.iter_rows()}, "x", len(kept), width
    )
    side = {feature: index + 0.5 for index, feature in enumerate(rows)}
    left = _tree(merges.filter(item_type="feature"), side, "y", len(rows), height)
    corner = {"data": {"values": []}, "mark": "point", "width": TREE, "height": TREE}
    colour["legend"] = {"orient": "bottom", "direction": "horizontal", "gradientLength": 180}
    section.draw(
        "heat_map",
        "Clustered heat map",
        {"concat": [corner, top, left, cell_map], "columns": 2, "spacing": 2},
        "Means of replicates, as z-scores within each feature. Grey: not measured.",
        left_out(len(rows), len(leaves["feature"]), "clustered features", "the most variable"),
        left_out(len(kept), len(columns), "columns", "those furthest from the mean"),
    )
