"""The clustered heat map of an `explore` run, with its two trees."""

import warnings

import numpy as np
import polars as pl

from phosflow.schemas.analyses.exploration.explore import Explore
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.panel import prepare_samples, replicate_means
from phosflow.tasks.prepare.wide_panel import labels
from phosflow.tasks.report.charts import INK, Spec, chart, data, diverging, layer, names
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, left_out

MOST_FEATURES, MOST_COLUMNS, WIDTH, TREE = 100, 120, 820, 50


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
    """A run stores its trees and not its values, which are prepared again from the same inputs."""
    parameters = Explore.model_validate(run.parameters | {"kind": run.kind, "dataset": "dataset"})
    matrix, _ = prepare_samples(parameters, run.inputs, Results())
    observations, values = replicate_means(parameters, matrix, Results())
    leaves = {
        kind: dict(run["leaf_orders"].filter(item_type=kind).select("item", "position").iter_rows())
        for kind in ("feature", "condition")
    }
    columns = labels(observations, "condition").to_list()
    units = labels(observations.drop("time_min"), "condition").to_list()
    units = units if leaves["condition"].keys() & units else columns
    features = matrix.features.to_list()
    # A feature with no value has no mean, and is in no tree.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        spread = np.nanstd(values, axis=1, ddof=1)
        scores = (values - np.nanmean(values, axis=1, keepdims=True)) / spread[:, None]
    rows = [row for row in np.argsort(-spread, kind="stable") if features[row] in leaves["feature"]][:MOST_FEATURES]
    rows.sort(key=lambda row: leaves["feature"][features[row]])
    if not rows:
        return
    kept = sorted(np.argsort(-np.nansum(scores[rows] ** 2, axis=0), kind="stable")[:MOST_COLUMNS])
    kept.sort(key=lambda column: leaves["condition"].get(units[column], len(units) + 1))
    cells = pl.DataFrame(
        {
            "feature": [features[row] for row in rows for _ in kept],
            "condition": [columns[column] for _ in rows for column in kept],
            "z": scores[np.ix_(rows, kept)].round(2).ravel(),
        }
    )
    width, height = min(WIDTH, 26 * len(kept)), len(rows) * (10 if len(rows) > 40 else 16)
    colour = diverging("z", "z-score", 3) | {"condition": {"test": "datum.z == null", "value": "#9aa0a6"}}
    plain = {"ticks": False, "domain": False, "labelLimit": 170}
    x = names("condition", axis=plain | {"labelFontSize": min(11, width / len(kept))})
    y = names("feature", axis=plain | {"labelFontSize": 9 if len(rows) > 40 else 11, "orient": "right"})
    cell_map = chart(cells, {"type": "rect", "invalid": None}, x=x, y=y, color=colour) | {
        "width": width,
        "height": height,
    }
    at = pl.DataFrame({"unit": [units[column] for column in kept]}).with_row_index().group_by("unit").mean()
    merges = run["linkages"]
    top = _tree(
        merges.filter(item_type="condition"), {unit: i + 0.5 for unit, i in at.iter_rows()}, "x", len(kept), width
    )
    side = {features[row]: index + 0.5 for index, row in enumerate(rows)}
    left = _tree(merges.filter(item_type="feature"), side, "y", len(rows), height)
    corner = {"data": {"values": []}, "mark": "point", "width": TREE, "height": TREE}
    colour["legend"] = {"orient": "bottom", "direction": "horizontal", "gradientLength": 180}
    section.draw(
        "heat_map",
        "Clustered heat map",
        {"concat": [corner, top, left, cell_map], "columns": 2, "spacing": 2},
        "Means of replicates, as z-scores within each feature. Grey: not measured.",
        left_out(len(rows), len(features), "features", "the most variable of those clustered"),
        left_out(len(kept), len(columns), "columns", "those furthest from the mean"),
    )
