"""The clusters of measured time courses, by their shapes."""

import polars as pl

from phosflow.tasks.report.charts import layer, names, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, first_groups, left_out, named

MOST_CONDITIONS = 8


def describe_shapes(section: Section, run: Run) -> None:
    section.title = "Clusters of time courses"
    groups, every = run["cluster_stability"].sort("cluster"), run["cluster_assignments"]
    section.methods.append(
        "The features that change over time were scaled to z-scores and grouped by k-means, with as many clusters as "
        "resampling finds again (Hennig 2007)."
    )
    if groups.is_empty():
        section.findings.append(f"The time courses of {counted(every.height, 'feature')} form no stable cluster.")
        return
    section.ranked["cluster_representatives"] = run["cluster_representatives"].sort("rank", "cluster")
    leaders = run["cluster_representatives"].filter(rank=1).sort("cluster")["item"]
    section.findings.append(
        f"{groups['size'].sum():,} of {counted(every.height, 'feature')} change in time and fall into "
        f"{counted(groups.height, 'cluster')}, best represented by {named(leaders, 12)}."
    )
    profiles = run["cluster_profiles"].join(groups, "cluster").sort("cluster", "condition", "time")
    shown = first_groups(profiles, "condition", MOST_CONDITIONS).select(
        "condition",
        "time",
        pl.col("mean", "low", "high").round(3),
        group=pl.format("Cluster {} ({} features)", "cluster", "size"),
    )
    x = number("time", "Time (min)", zero=True, type="sqrt")
    colour = names("condition", "Condition")
    band = layer({"type": "area", "opacity": 0.2}, x=x, y=number("low", "z-score"), y2={"field": "high"}, color=colour)
    line = layer({"type": "line", "point": True}, tips=("time", "mean"), x=x, y=number("mean", "z-score"), color=colour)
    section.draw(
        "profiles",
        "The profile of each cluster",
        panels(shown, "group", [band, line], columns=3),
        "The line is the mean of the scaled courses, and the band holds 80% of them. The time axis is stretched "
        "at early times.",
        left_out(shown["condition"].n_unique(), profiles["condition"].n_unique(), "conditions", "the first"),
    )
