"""Which species the output cannot do without."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import (
    describe_feature,
    describe_simulation,
    draw_reactions,
    species_names,
    with_names,
)
from phosflow.tasks.report.charts import BLUE, RED, bars, colours, diverging
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_FALLS, MOST_RISES, LEAST_PERCENT, SILENCED_PERCENT = 45, 10, 1, 99


def fill(section: Section, run: Run) -> None:
    section.title = "Knock-outs"
    describe_simulation(section, run)
    labels, feature, change = species_names(run), describe_feature(run), pl.col("percent_change")
    effects = run["knockout_effects"].sort("rank", "species")
    section.ranked["knockout_effects"] = with_names(effects, "species", labels)
    removed = pl.concat_str(pl.col("species", "species_2").replace(labels), separator=" + ", ignore_nulls=True)
    effects = effects.with_columns(removed=removed)
    silenced = effects.filter(change <= -SILENCED_PERCENT)
    falls, rises = effects.filter(change <= -LEAST_PERCENT), effects.filter(change >= LEAST_PERCENT).reverse()
    section.findings.append(
        f"In the model, {silenced.height:,} of {counted(effects.height, 'knock-out')} cut {feature} "
        f"by {SILENCED_PERCENT}% or more" + (f": {named(silenced['removed'])}." if silenced.height else ".")
    )
    if (staying := effects.filter("is_unresponsive")).height:
        section.findings.append(f"Without {named(staying['removed'])}, the output stops responding but is not gone.")
    for word, rows in (
        ("lowered", falls.join(silenced, on="removed", how="anti", maintain_order="left")),
        ("raised", rises),
    ):
        if rows.height:
            most = named(
                f"{name} ({percent:+.0f}%)" for name, percent in rows["removed", "percent_change"].head(3).rows()
            )
            section.findings.append(
                f"{'Short of that, it' if word == 'lowered' else 'It'} is {word} most by removing {most}."
            )
    section.doubts.append(
        "Knock-outs are predictions of the model, and are only as good as its reactions and constants."
    )
    section.methods.append(
        f"Species were removed {'alone and in pairs' if run.parameters['pairwise'] else 'one at a time'} (mode: "
        f"{run.parameters['mode']}), and scored by {feature} (after Kosmidis et al. 2014)."
    )
    shown = pl.concat([falls.head(MOST_FALLS), rises.head(MOST_RISES).reverse()])
    if shown.height:
        shown = shown.select(
            "removed", "percent_change", output=pl.when(change < 0).then(pl.lit("falls")).otherwise(pl.lit("rises"))
        )
        colour = colours("output", "The output", {"falls": BLUE, "rises": RED})
        section.draw(
            "ranking",
            "Knock-out ranking",
            bars(shown, "removed", "percent_change", "Change from the intact model (%)", color=colour)
            | {"height": {"step": 14}},
            f"The output is {feature}.",
            left_out(
                shown.height, effects.height, "knock-outs", f"the largest falls and rises of {LEAST_PERCENT}% or more"
            ),
        )
    values = effects.filter(pl.col("species_2").is_null()).sort(change.abs(), descending=True, maintain_order=True)
    fill_by = diverging("percent_change", "Change (%)", 100) | {
        "condition": {"test": "datum.percent_change == null", "value": "#9aa0a6"}
    }
    caption = "Colour is the change in the output when the species is removed, up to ±100%. Grey: not removed."
    draw_reactions(
        section,
        run,
        "Reaction graph, by knock-out effect",
        values.select("percent_change", node="species"),
        {"fill": fill_by},
        caption,
    )
