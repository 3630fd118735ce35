"""What a network predicts for interventions."""

import polars as pl

from phosflow.tasks.report.charts import diverging, largest, names, tiles
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, first_groups, left_out, named

MOST_NODES, MOST_INTERVENTIONS = 40, 40


def fill(section: Section, run: Run) -> None:
    section.title = "Predictions"
    effects = run["predicted_effects"].sort(pl.col("log2_change").abs(), descending=True, maintain_order=True)
    section.ranked["predicted_effects"] = effects
    section.methods.append(
        "Interventions were predicted from the network, and checked on conditions left out of its inference."
    )
    scored = run["prediction_accuracy"].filter(model="network", conditions="all").drop_nulls("q2")
    for node_type, q2 in scored["node_type", "q2"].rows():
        what = "the features" if node_type == "feature" else "viability"
        section.findings.append(f"In left-out conditions the network predicts {what} with Q² = {q2:.2f}.")
        if q2 <= 0:
            section.doubts.append(f"Predictions of {what} are no better than the mean. Do not rely on them.")
    if scored.is_empty():
        section.doubts.append("The predictions could not be checked on left-out conditions.")
    pairs = run["prediction_accuracy"].filter(conditions="combinations").drop_nulls("q2").sort("q2", descending=True)
    if "sum_of_singles" in pairs.unique("node_type", keep="first")["model"]:
        section.doubts.append(
            "Adding up the single agents' effects predicts some combinations' outcomes better than the network."
        )
    lethal = effects.filter(~pl.col("is_tested"), pl.col("log2_change") < 0, node_type="phenotype").head(3)
    if lethal.height:
        best = named(f"{name} ({change:.2f} log₂)" for name, change in lethal["intervention", "log2_change"].rows())
        section.findings.append(f"Of the untested interventions, viability is predicted to fall most under {best}.")
    peaks = effects.unique(["intervention", "node"], keep="first", maintain_order=True)
    shown = first_groups(first_groups(peaks, "node", MOST_NODES), "intervention", MOST_INTERVENTIONS)
    if shown.height:
        colour = diverging("log2_change", "Predicted change (log₂)", largest(shown["log2_change"]))
        section.draw(
            "effects",
            "Predicted effects",
            tiles(
                shown.drop("node_type"),
                names("intervention", "Agent given, or feature inhibited", axis={"labelAngle": -45}),
                names("node", "Responding node"),
                colour,
            ),
            "Against no treatment; in a time course, at the time of the largest change.",
            left_out(shown["node"].n_unique(), peaks["node"].n_unique(), "nodes", "those that change most"),
            left_out(
                shown["intervention"].n_unique(), peaks["intervention"].n_unique(), "interventions", "the strongest"
            ),
        )
