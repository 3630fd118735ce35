"""Networks against each other, and against a prior."""

import polars as pl

from phosflow.tasks.report.charts import BLUE, GREY, bars, colours
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import ALPHA, Section, left_out, named

MOST_SENTENCES, MOST_PAIRS = 3, 15


def fill(section: Section, run: Run) -> None:
    section.title = "Networks compared"
    overlaps = section.ranked["network_overlaps"] = run["network_overlaps"].sort("p", maintain_order=True)
    accuracy = section.ranked["network_accuracy"] = run["network_accuracy"].sort("p", maintain_order=True)
    for row in overlaps.head(MOST_SENTENCES).iter_rows(named=True):
        section.findings.append(
            "The networks {first_network} and {second_network} share {n_shared:,} edges, where chance gives "
            "{n_expected:.1f} (p = {p:.2g}).".format(**row)
        )
    for row in accuracy.head(MOST_SENTENCES).iter_rows(named=True):
        section.findings.append(
            "The prior holds {n_known:,} of {n_selected:,} edges of {network} (p = {p:.2g}).".format(**row)
            + " That network was given part or all of this prior." * bool(row["n_given"])
        )
    if (circular := accuracy.filter(pl.col("n_given") > 0)).height:
        section.doubts.append(
            f"The prior is not a fair test of {named(circular['network'])}, because its edges were an input to "
            "the inference. To judge the data alone, compare a network that has no `prior`."
        )
    if (weak := accuracy.filter(pl.col("p") > ALPHA)).height:
        section.doubts.append(f"No more edges are known than chance would give in {named(weak['network'])}.")
    if (weak := overlaps.filter(pl.col("p") > ALPHA)).height:
        section.doubts.append(
            f"Pairs of networks that agree no better than chance: {weak.height} of {overlaps.height}."
        )
    section.methods.append("Overlaps between sets of edges were tested with the exact hypergeometric distribution.")
    if overlaps.height:
        pair = pl.format("{} and {}", "first_network", "second_network")
        counts = overlaps.head(MOST_PAIRS).select(pair=pair, observed="n_shared", chance="n_expected")
        counts = counts.unpivot(index="pair", variable_name="overlap", value_name="edges")
        colour = colours("overlap", None, {"observed": BLUE, "chance": GREY})
        section.draw(
            "overlaps",
            "Shared edges",
            bars(
                counts,
                "pair",
                "edges",
                "Edges in both networks",
                color=colour,
                yOffset={"field": "overlap", "sort": None},
            ),
            left_out(MOST_PAIRS, overlaps.height, "pairs", "the most significant"),
        )
