"""Which candidate target explains a drug's effects best."""

import polars as pl

from phosflow.schemas.analyses.logic.search import SMALL_P
from phosflow.tasks.report.charts import BLUE, GREY, ORANGE, chart, colours, names, number
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_CONDITIONS, MOST_CANDIDATES = 6, 30


def fill(section: Section, run: Run) -> None:
    section.title = "Candidate targets"
    rankings = section.ranked["target_rankings"] = run["target_rankings"].sort("condition", "rank", "candidate")
    groups = rankings.partition_by("condition", maintain_order=True)
    for index, own in enumerate(groups[:MOST_CONDITIONS], 1):
        best = own.filter(~pl.col("is_shuffled")).row(0, named=True)
        leaders = own.filter(~pl.col("is_shuffled"), rank=best["rank"])["candidate"]
        declared = " These are the declared targets." * best["is_declared"] if len(leaders) == 1 else " They tie."
        p = "" if best["p"] is None else f" (p = {best['p']:.2g})"
        section.findings.append(f"The best candidate target for {best['condition']} is {named(leaders)}{p}.{declared}")
        role = pl.when("is_shuffled").then(pl.lit("shuffled prior")).when("is_declared").then(pl.lit("declared target"))
        shown = own.head(MOST_CANDIDATES).select(
            "candidate", "targets", "mean_score", "sd_mean_score", role=role.otherwise(pl.lit("other candidate"))
        )
        spec = chart(
            shown,
            {"type": "circle", "size": 90, "opacity": 1},
            x=number("mean_score", "Mean score (lower is better)", padding=12),
            y=names("candidate", axis={"grid": True}),
            color=colours("role", None, {"declared target": ORANGE, "other candidate": BLUE, "shuffled prior": GREY}),
        )
        section.draw(
            "ranking" + f"_{index}" * (len(groups) > 1),
            f"Candidates for {best['condition']}",
            spec | {"height": {"step": 22}},
            "A true target should beat both the other candidates and the shuffled priors.",
            left_out(shown.height, own.height, "candidates", "the best"),
        )
    firsts = rankings.filter(~pl.col("is_shuffled")).unique("condition", keep="first", maintain_order=True)
    if (weak := firsts.filter(pl.col("p") > SMALL_P)).height:
        section.doubts.append(
            f"For {named(weak['condition'])}, the best candidate does no better than the best candidate for "
            f"randomly placed hits (p above {SMALL_P}). Do not take it for the target."
        )
    if firsts["p"].has_nulls():
        section.doubts.append("The ranking was not tested against chance, and some candidate always comes first.")
    if cut := left_out(MOST_CONDITIONS, len(groups), "conditions", "the first by name"):
        section.findings.append(cut)
    section.methods.append(
        "Candidate targets were ranked by the mean score of logic networks trained from each (Terfve et al. 2015), "
        f"against {counted(run.parameters['shuffles'], 'shuffled prior')}."
        + " For p, the choice among all candidates was repeated on permuted hits."
        * (not firsts["p"].has_nulls())
    )
