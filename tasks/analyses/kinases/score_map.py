"""The heat map of scores by contrast that kinases and sets share."""

import polars as pl

from phosflow.tasks.report.charts import data, diverging, in_order_of, largest, layer, names, tiles
from phosflow.tasks.report.section import Section, first_groups, left_out, naturally

MOST_ROWS, MOST_CONTRASTS = 40, 70


def strongest_first(section: Section, scores: pl.DataFrame) -> pl.DataFrame:
    return scores.sort(~section.is_significant, -pl.col("score").abs(), maintain_order=True)


def draw_scores(
    section: Section, name: str, title: str, scores: pl.DataFrame, subject: str, what: str, *tips: str
) -> None:
    """`scores` has the column `subject`, and its strongest rows first. `what` is the plural of a subject."""
    shown = first_groups(first_groups(scores, subject, MOST_ROWS), "contrast", MOST_CONTRASTS)
    order = shown.sort("cell_line", naturally("condition"), "time_min", naturally("contrast"))["contrast"]
    shown = shown.sort(pl.col("score").mean().over(subject), subject, descending=True)
    shown = shown.select(subject, "contrast", "score", "adj_p", *tips)
    dot = {"type": "circle", "size": 28, "color": "black", "stroke": "white", "strokeWidth": 1, "opacity": 1}
    spec = tiles(
        shown,
        names("contrast", axis={"labelAngle": -45 if order.n_unique() <= 32 else -90}, scale=in_order_of(order)),
        names(subject, scale=in_order_of(shown[subject]), axis={"labelLimit": 380}),
        diverging("score", "Score", largest(shown["score"])),
        layer(dot, f"datum.adj_p <= {section.settings.adj_p}"),
    )
    absent = (
        shown.select(subject)
        .unique()
        .join(order.unique().to_frame(), how="cross")
        .join(shown, [subject, "contrast"], how="anti")
    )
    if absent.height:
        cross = layer({"type": "text", "color": "#6b727a"}, text={"value": "\N{MULTIPLICATION SIGN}"})
        spec["layer"].append({"data": data(absent.sort(pl.all()))} | cross)
    section.draw(
        name,
        title,
        spec | {"view": {"fill": "#c9ccd1"}},
        f"A dot marks an adjusted p of {section.settings.adj_p} or less.",
        "A cross on grey was not scored, because too few of its sites were measured.",
        left_out(shown[subject].n_unique(), scores[subject].n_unique(), what, "those with the strongest scores"),
        left_out(order.n_unique(), scores["contrast"].n_unique(), "columns", "those with the strongest scores"),
    )
