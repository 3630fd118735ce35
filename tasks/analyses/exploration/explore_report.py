"""The clustered heat map, and the samples' quality."""

import polars as pl

from phosflow.tasks.analyses.exploration.heat_map import draw_heat_map
from phosflow.tasks.report.charts import PALETTE, chart, names, number
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, named


def _components(section: Section, run: Run) -> None:
    scores = run["sample_components"]
    shares = dict(scores.select("component", "variance_share").unique().iter_rows())
    if 2 not in shares:
        return
    points = scores.filter(pl.col("component") <= 2).pivot("component", index="sample", values="score")
    points = points.rename({"1": "pc1", "2": "pc2"}).join(
        run["sample_quality"].select(
            "sample", "condition", replicates=pl.when("is_outlier").then(pl.lit("far")).otherwise(pl.lit("not far"))
        ),
        on="sample",
        maintain_order="left",
    )
    style = {"color": names("condition", "Condition")} if points["condition"].n_unique() <= len(PALETTE) else {}
    if "far" in points["replicates"]:
        shapes = {"domain": ["not far", "far"], "range": ["circle", "cross"]}
        style["shape"] = names("replicates", "From its replicates", scale=shapes)
    x, y = (number(f"pc{n}", f"Component {n} ({shares[n]:.0%} of the variance)") for n in (1, 2))
    spec = chart(points, {"type": "point", "filled": True, "size": 55}, x=x, y=y, **style)
    section.draw("samples", "Samples", spec, "Principal components of the centred features. Each point is a sample.")


def fill(section: Section, run: Run) -> None:
    section.title = "Overview"
    quality = run["sample_quality"]
    missing = quality["missing_share"].to_numpy().mean()
    share = f"{missing:.2%} of" if missing else "no"
    section.findings.append(f"There are {counted(quality.height, 'sample')}, in which {share} values are missing.")
    if (swaps := quality.filter("is_likely_swap")).height:
        section.doubts.append(f"These samples may be swapped or mislabelled: {named(swaps['sample'])}.")
    if (far := quality.filter("is_outlier", ~pl.col("is_likely_swap"))).height:
        section.doubts.append(f"These samples are unusually far from their replicates: {named(far['sample'])}.")
    if run["leaf_orders"].height:
        draw_heat_map(section, run)
        values = "z-scores" if run.parameters["standardize"] else "values"
        section.methods.append(
            f"Features and conditions were clustered by average linkage on the Euclidean distances of their {values}."
        )
    _components(section, run)
    if (bins := run["correlation_histogram"]).height:
        x, y = number("r_from", "Pearson's r", domain=[-1, 1]), number("n_pairs", "Pairs", zero=True)
        spec = chart(bins, "rect", x=x, x2={"field": "r_to"}, y=y, y2={"datum": 0})
        caption = "Features that are strongly correlated can stand in for each other in any model."
        section.draw("correlations", "Correlations between features", spec, caption)
    section.ranked["sample_quality"] = quality.sort("is_outlier", "missing_share", descending=True, nulls_last=True)
    section.ranked["single_predictors"] = run["single_predictors"].sort("rank")
