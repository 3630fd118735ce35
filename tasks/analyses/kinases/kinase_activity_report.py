"""Kinase activities."""

import polars as pl

from phosflow.tasks.report.charts import diverging, in_order_of, largest, layer, names, tiles
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import ALPHA, Section, counted, first_groups, left_out, named, naturally

MOST_KINASES, MOST_CONTRASTS, FEW_SUBSTRATES = 40, 45, 5


def fill(section: Section, run: Run) -> None:
    scores = run["kinase_activities"].sort(pl.col("score").abs(), descending=True, maintain_order=True)
    section.title = "Kinases"
    section.ranked["kinase_activities"] = scores
    changed = scores.filter(pl.col("adj_p") <= ALPHA)
    for word, side in (("falls", pl.col("score") < 0), ("rises", pl.col("score") > 0)):
        best = changed.filter(side).unique("kinase", keep="first", maintain_order=True)
        if listed := [
            f"{kinase} (z = {z:.1f} in {where})" for kinase, z, where in best["kinase", "score", "contrast"].rows()
        ]:
            section.findings.append(f"Activity {word} for {named(listed, 4)}.")
    n_kinases = scores["kinase"].n_unique()
    if changed.is_empty():
        section.findings.append(f"No kinase changes at an adjusted p of {ALPHA} or less, of {n_kinases:,} scored.")
    if (few := changed.filter(pl.col("n_substrates") < FEW_SUBSTRATES)).height:
        section.doubts.append(
            f"Some scores of {named(few['kinase'].unique(maintain_order=True))} "
            f"rest on under {FEW_SUBSTRATES} substrates."
        )
    if changed.height:
        section.doubts.append(
            "Activities are inferred from substrates, so kinases that share substrates rise and fall together; "
            f"the data and the prior allow only {counted(n_kinases, 'kinase')} to be scored."
        )
    source = run.earlier("contrasts") if run.inputs.has("contrasts", "run") else None
    if source and source.only("differential_fits")["variance_source"] != "biological":
        section.doubts.append("The changes behind these scores have no biological replicates.")
    section.methods.append(
        "Kinase activities are z-scores of their substrates' fold changes (Müller-Dott et al. 2025), for kinases with "
        f"at least {run.parameters['min_substrates']} measured substrates, "
        f"{'including' if run.parameters['use_predicted'] else 'excluding'} predicted records."
    )
    if scores.is_empty():
        return
    shown = first_groups(first_groups(scores, "kinase", MOST_KINASES), "contrast", MOST_CONTRASTS)
    in_order = shown.sort("cell_line", naturally("condition"), "time_min")["contrast"].unique(maintain_order=True)
    shown = shown.sort(pl.col("score").mean().over("kinase"), "kinase", descending=True)
    shown = shown.select("kinase", "contrast", "score", "n_substrates", "adj_p")
    dot = {"type": "circle", "size": 28, "color": "black", "stroke": "white", "strokeWidth": 1, "opacity": 1}
    spec = tiles(
        shown,
        names("contrast", axis={"labelAngle": -45}, scale=in_order_of(in_order)),
        names("kinase", scale=in_order_of(shown["kinase"])),
        diverging("score", "Activity (z-score)", largest(shown["score"])),
        layer(dot, f"datum.adj_p <= {ALPHA}"),
    )
    section.draw(
        "activities",
        "Kinase activities",
        spec,
        f"Against the reference. A dot marks an adjusted p of {ALPHA} or less; a gap, too few substrates.",
        left_out(shown["kinase"].n_unique(), n_kinases, "kinases", "those with the strongest scores"),
        left_out(len(in_order), scores["contrast"].n_unique(), "comparisons", "those with the strongest scores"),
    )
