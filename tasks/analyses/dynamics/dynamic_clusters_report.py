"""Clusters of time courses: their shapes, their place in the model, and how they change with the input."""

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from phosflow.tasks.analyses.dynamics.measured_shapes_report import describe_shapes
from phosflow.tasks.analyses.dynamics.model_report import (
    MODEL_TIME,
    course_lines,
    describe_simulation,
    draw_reactions,
    species_names,
    with_names,
)
from phosflow.tasks.report.charts import GREY, PALETTE, Spec, chart, colours, names, number, panels, tiles
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, evenly, left_out, named, naturally

MOST_LINES, MOST_MOVERS, MOST_COURSES = 30, 50, 45
OTHER = "Other or none"
GROUP = (
    pl.when(pl.col("cluster").is_between(1, len(PALETTE)))
    .then(pl.format("Cluster {}", "cluster"))
    .otherwise(pl.lit(OTHER))
    .alias("group")
)


def _by_group(frame: pl.DataFrame) -> Spec:
    every = {f"Cluster {index}": colour for index, colour in enumerate(PALETTE, 1)} | {OTHER: GREY}
    return colours("group", None, {group: colour for group, colour in every.items() if group in frame["group"]})


def _trajectories(section: Section, run: Run, consensus: pl.DataFrame) -> None:
    if (courses := run["grouped_courses"]).is_empty():
        return
    members = consensus.filter(pl.int_range(pl.len()).over("group") < MOST_LINES).select("item", "group")
    if is_model := "model" in run.inputs.ids:
        name = run.parameters["input"]
        where = f"with {species_names(run).get(name, name)} at {courses['level'][0]:g}"
    else:
        longest = courses["condition"].mode().sort()[0]
        courses, where = courses.filter(condition=longest), f"in {longest}"
    courses = courses.select("item", "time", "value")
    value = pl.col("value")
    scaled = ((value - value.min()) / (value.max() - value.min())).over("item").fill_nan(0).round(3)
    courses = members.join(courses.with_columns(scaled), on="item", maintain_order="left_right")
    courses = courses.with_columns(pl.col("item").replace(species_names(run)))
    colour = _by_group(courses) | {"legend": None}
    lines = course_lines(
        MODEL_TIME if is_model else "Time (min)", "Share of own range", "item", color=colour, opacity={"value": 0.6}
    )
    section.draw(
        "trajectories",
        "Trajectories by cluster",
        panels(courses, "group", [lines], columns=3),
        f"The consensus clusters, {where}. Each course is scaled from its lowest to its highest value.",
        left_out(courses["item"].n_unique(), consensus.height, "courses", "the most central of each cluster"),
    )


def _map(section: Section, run: Run, by: str, title: str) -> None:
    points = (
        run["grouping_map"]
        .drop_nulls(by)
        .select(by, "n_clusters", "vi_to_consensus", x="consensus_mds_1", y="consensus_mds_2")
    )
    centre = run["grouping_map"].filter(pl.col(by).is_null()).select(x="consensus_mds_1", y="consensus_mds_2")
    every = pl.concat([points["x", "y"], centre]).to_numpy()
    middle, half = (every.min(axis=0) + every.max(axis=0)) / 2, 0.6 * float(np.ptp(every, axis=0).max()) or 1
    at: Spec = {
        axis: number(axis, f"MDS coordinate {index} (nats)", domain=[float(mean - half), float(mean + half)])
        for index, (axis, mean) in enumerate(zip("xy", middle, strict=True), 1)
    }
    dots = {"type": "circle", "size": 70, "opacity": 0.9}
    if by == "level":
        kind = "log" if (points[by] > 0).all() else "linear"
        path = chart(points, {"type": "line", "color": GREY, "strokeWidth": 1}, **at, order={"field": by})
        layers = [path, chart(points, dots, **at, color=number(by, title, scheme="viridis", type=kind))]
    else:
        layers = [chart(points, dots, **at), chart(points, {"type": "text", "dy": -10}, **at, text={"field": by})]
    layers.append(chart(centre, {"type": "point", "shape": "cross", "color": "black", "size": 130}, **at))
    caption = "Each point is one grouping, and the cross the consensus. Distance is the variation of information."
    section.draw(
        "grouping_map",
        "Map of groupings",
        {"layer": layers, "width": 340, "height": 340},
        caption,
        "Equal groupings cover each other.",
    )


def _matched(grouping: pl.DataFrame, consensus: pl.DataFrame) -> pl.DataFrame:
    """Give each cluster the number of the consensus cluster that it overlaps most, so that renumbering is not a
    change.
    """
    own, common = grouping.join(consensus, on="item")["cluster", "cluster_right"].to_numpy().T
    shared = np.zeros((own.max() + 1, max(own.max(), common.max()) + 1))
    np.add.at(shared, (own, common), 1)
    numbers = np.array([0, *(linear_sum_assignment(shared[1:, 1:], maximize=True)[1] + 1)])
    return grouping.with_columns(cluster=numbers[grouping["cluster"].to_numpy()])


def _changes(section: Section, run: Run, by: str, title: str, consensus: pl.DataFrame) -> None:
    moves = run["cluster_changes"].group_by("item").agg(n=pl.col("has_moved").sum()).filter(pl.col("n") > 0)
    section.findings.append(f"{moves.height:,} of them change cluster between {by}s.")
    if moves.is_empty():
        return
    movers = moves.sort("n", "item", descending=[True, False]).head(MOST_MOVERS)
    movers = consensus.join(movers, on="item", how="semi", maintain_order="left").select("item")
    order = naturally(by) if by == "condition" else pl.col(by)
    every = run["cluster_assignments"].select(by).drop_nulls().unique().sort(order)[by]
    courses = every.gather(evenly(len(every), MOST_COURSES))
    groupings = run["cluster_assignments"].filter(pl.col(by).is_in(courses.implode())).sort(order).partition_by(by)
    cells = movers.join(
        pl.concat(_matched(each, consensus) for each in groupings), on="item", maintain_order="left_right"
    )
    cells = cells.select(pl.col("item").replace(species_names(run)), by, GROUP)
    section.draw(
        "group_changes",
        "Cluster changes",
        tiles(cells, names(by, title, axis={"labelOverlap": True}), names("item"), _by_group(cells)),
        f"The cluster of each item that moves. At each {by}, a cluster takes the colour of the consensus cluster that "
        "it overlaps most.",
        left_out(movers.height, moves.height, "items that move", "those that move most often"),
        left_out(len(courses), len(every), f"{by}s", "at even steps"),
    )


def fill(section: Section, run: Run) -> None:
    if run.parameters.get("method") == "shapes":
        describe_shapes(section, run)
        return
    section.title = "Dynamic clusters"
    describe_simulation(section, run)
    is_model, labels = "model" in run.inputs.ids, species_names(run)
    by = "level" if is_model else "condition"
    title = f"Level of {labels.get(run.parameters['input'], run.parameters['input'])}" if is_model else "Condition"
    consensus = run["cluster_assignments"].filter(pl.col(by).is_null()).with_columns(GROUP)
    consensus = consensus.sort("group", "membership", "item", descending=[False, True, False], nulls_last=True)
    leaders = run["cluster_representatives"].filter(rank=1).sort("cluster")["item"].replace(labels)
    items = counted(consensus.height, "species", "species") if is_model else counted(consensus.height, "feature")
    section.findings.append(
        f"The time courses of {items} form {counted(len(leaders), 'cluster')}, best represented by {named(leaders)}."
    )
    if (weak := run["cluster_cohesiveness"].filter(pl.col(by).is_null(), "is_below_chance")).height:
        section.doubts.append(f"No more cohesive than chance: {named(f'cluster {each}' for each in weak['cluster'])}.")
    _trajectories(section, run, consensus)
    if run["grouping_distances"].height:
        _map(section, run, by, title)
        _changes(section, run, by, title, consensus)
    if is_model:
        style = {"fill": _by_group(consensus) | {"condition": {"test": "datum.group == null", "value": "white"}}}
        values = consensus.select("group", node="item")
        draw_reactions(section, run, "Reaction graph, by cluster", values, style, "White species were not grouped.")
    section.ranked["cluster_representatives"] = with_names(run["cluster_representatives"], "item", labels)
    rules = run.only("grouping_rules")
    section.doubts.append(f"The clusters depend on the rules that find them: here the setting {rules['setting']}.")
    section.methods.append(
        f"Time courses were grouped as dominant sets (Pavan and Pelillo 2007; after Kosmidis et al. 2014) with "
        f"the setting {rules['setting']}, in each of {counted(run['grouping_map'].height - 1, by)}, and the groupings "
        "compared by their variation of information (Meila 2007)."
    )
