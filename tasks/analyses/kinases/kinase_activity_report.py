"""Kinase activities."""

import polars as pl

from phosflow.tasks.analyses.kinases.score_map import draw_scores, strongest_first
from phosflow.tasks.report.charts import layer, names, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, first_groups, left_out, named

FEW_SUBSTRATES, MOST_COURSES, FEWEST_TIMES = 3, 12, 3
TERMS = {
    "motif_score": "the sites that fit a motif learned from the prior",
    "library_score": "the sites that fit the given kinase matrices",
    "own_score": "the kinase's own sites",
    "downstream_score": "the kinases that it phosphorylates",
}


def _courses(section: Section, scores: pl.DataFrame) -> None:
    timed = scores.drop_nulls("time_min").filter(pl.col("sample").is_null())
    if timed["time_min"].n_unique() < FEWEST_TIMES:
        return
    series = pl.concat_str("cell_line", "condition", separator=" ", ignore_nulls=True)
    shown = first_groups(timed.select("kinase", "time_min", "score", "adj_p", series=series), "kinase", MOST_COURSES)
    shown = first_groups(shown, "series", 8)
    x, y = number("time_min", "Time (min)", zero=True), number("score", "Activity score", zero=True)
    lines = layer({"type": "line", "point": True}, tips=shown.columns, color=names("series"), x=x, y=y)
    section.draw(
        "courses",
        "Kinase activities over time",
        panels(shown, "kinase", [lines]),
        left_out(shown["kinase"].n_unique(), timed["kinase"].n_unique(), "kinases", "those with the strongest scores"),
    )


def fill(section: Section, run: Run) -> None:
    scores = section.ranked["kinase_activities"] = strongest_first(section, run["kinase_activities"])
    section.title = "Kinases"
    changed, n_kinases = scores.filter(section.is_significant), scores["kinase"].n_unique()
    if n_samples := scores["sample"].drop_nulls().n_unique():
        varying = (
            scores.group_by("kinase")
            .agg(sd=pl.col("score").std())
            .sort("sd", "kinase", descending=True, nulls_last=True)
        )
        section.findings.append(
            f"Each of {counted(n_samples, 'sample')} has scores for up to {counted(n_kinases, 'kinase')}. "
            f"Those that vary most are {named(varying['kinase'].head(5))}."
        )
    else:
        # A kinase that shares a few substrates with the real one follows it, so the surest come first.
        is_backed = (pl.col("n_substrates") >= FEW_SUBSTRATES) | pl.col("support").eq_missing("motif")
        direct = changed.filter(pl.col("support").ne_missing("indirect"), is_backed | ~is_backed.any())
        headlines = direct.filter(pl.col("p") <= 10 * pl.col("p").min().over("contrast")).sort("p", maintain_order=True)
        # Among many comparisons, any kinase leads a few by chance.
        n_led = pl.len().over("kinase", pl.col("score") > 0)
        headlines = headlines.filter(10 * n_led >= n_led.max())
        for word, side in (("falls", pl.col("score") < 0), ("rises", pl.col("score") > 0)):
            best = headlines.filter(side).unique("kinase", keep="first", maintain_order=True)
            if listed := [f"{name} (in {where})" for name, where in best["kinase", "contrast"].rows()]:
                section.findings.append(f"Activity {word} for {named(listed[:3])}.")
        if changed.height:
            section.findings.append(
                f"In all, {changed['kinase'].n_unique():,} of {counted(n_kinases, 'kinase')} change."
            )
        else:
            section.findings.append(
                f"No kinase changes at an adjusted p of {section.settings.adj_p} or less, of {n_kinases:,} scored."
            )
    strongest = changed.unique("kinase", keep="first", maintain_order=True)
    if (by_motif := strongest.filter(support="motif")).height:
        section.doubts.append(
            f"The scores of {named(by_motif['kinase'])} rest on a motif alone, which names a family of kinases and not "
            "one member."
        )
    if (few := strongest.filter(pl.col("n_substrates") < FEW_SUBSTRATES, pl.col("support").ne_missing("motif"))).height:
        section.doubts.append(
            f"The scores of {named(few['kinase'])} rest on under {FEW_SUBSTRATES} curated substrates."
        )
    if changed.height:
        section.doubts.append("Activities are inferred, so kinases that share substrates rise and fall together.")
    source = run.earlier("contrasts") if run.inputs.has("contrasts", "run") else None
    if source and source.only("differential_fits")["variance_source"] != "biological":
        section.doubts.append("The changes behind these scores have no biological replicates.")
    added = [words for column, words in TERMS.items() if scores[column].count()]
    was_predicted = "predicted records of the prior, used" in run["run_notes"]["note"]
    section.methods.append(
        "Kinase activities are z-scores of their substrates' fold changes (Müller-Dott et al. 2025), "
        f"{'including' if was_predicted or run.parameters['use_predicted'] else 'excluding'} predicted records"
        + (f", plus weighted scores of {named(added)}." if added else ".")
    )
    draw_scores(section, "activities", "Kinase activities", scores, "kinase", "kinases", "n_substrates", "support")
    _courses(section, scores)
    section.ranked["site_kinases"] = run["site_kinases"].sort("percentile", descending=True, maintain_order=True)
