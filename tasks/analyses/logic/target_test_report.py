"""Which candidate target explains a drug's effects best."""

import polars as pl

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
        section.findings.append(f"The best candidate target for {best['condition']} is {named(leaders)}.{declared}")
        if own.filter("is_shuffled", pl.col("rank") <= best["rank"]).height:
            section.doubts.append(f"For {best['condition']}, a shuffled prior does as well as the best candidate.")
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
    if cut := left_out(MOST_CONDITIONS, len(groups), "conditions", "the first by name"):
        section.findings.append(cut)
    section.methods.append(
        "Candidate targets were ranked by the mean score of logic networks trained from each (Terfve et al. 2015), "
        f"against {counted(run.parameters['shuffles'], 'shuffled prior')}."
    )
