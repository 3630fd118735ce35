"""The clustered heat map, and the samples' quality."""

import polars as pl

from phosflow.schemas.inputs import SAMPLES
from phosflow.tasks.analyses.exploration.heat_map import draw_heat_map
from phosflow.tasks.core.text import printable
from phosflow.tasks.prepare.covariates import sheet_columns
from phosflow.tasks.report.charts import INK, PALETTE, Spec, chart, data, in_order_of, layer, names, number
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_FACTORS, MOST_COLOURS = 15, 16
FOUND = "subtype found"
MORE_COLOURS = [*PALETTE, "#882255", "#999933", "#332288", "#88ccaa", "#aa7744", "#ee99aa", "#117733", "#999999"]


def _components(section: Section, run: Run, name: str, title: str, prefix: str, by: str) -> None:
    scores = run["sample_components"].select(
        "sample", "component", score=f"{prefix}score", share=f"{prefix}variance_share"
    )
    shares = dict(scores.select("component", "share").drop_nulls().unique().iter_rows())
    if 2 not in shares:
        return
    points = scores.filter(pl.col("component") <= 2).pivot("component", index="sample", values="score")
    flags = run["sample_quality"].select(
        "sample", "subtype", replicates=pl.when("is_outlier").then(pl.lit("far")).otherwise(pl.lit("not far"))
    )
    points = points.rename({"1": "pc1", "2": "pc2"}).join(flags, on="sample", maintain_order="left")
    sheet = points.select("sample").join(
        run.inputs.table("dataset", SAMPLES), "sample", how="left", maintain_order="left"
    )
    sheet = sheet.update(run["sample_quality"].select("sample", "batch"), on="sample")
    columns = {name: sheet[name] for name in sheet.columns} | sheet_columns(run.inputs, sheet)
    columns |= {FOUND: "Subtype " + points["subtype"].cast(pl.String)}
    columns = {name: cells for name, cells in columns.items() if cells.count() and cells.n_unique() > 1}
    # The sheet's headings stay labels, and the fields get plain names.
    fields = {name: f"column_{place}" for place, name in enumerate(columns)}
    points = points.with_columns(cells.cast(pl.String).alias(fields[name]) for name, cells in columns.items())
    choices = {"input": "select", "options": ["", *fields.values()], "labels": ["nothing", *map(printable, fields)]}
    usual = (by, FOUND, "time_min")
    few = [fields[name] for name in usual if name in columns and 1 < columns[name].n_unique() <= MOST_COLOURS]
    params = [
        {"name": "colour_by", "value": few[0] if few else "", "bind": choices | {"name": "Colour by "}},
        {"name": "label_by", "value": "", "bind": choices | {"name": "Label by "}},
    ]
    legend = {"symbolLimit": MOST_COLOURS}
    style: Spec = {"color": names("colour", scale={"range": MORE_COLOURS}, legend=legend, sort="ascending")}
    if "far" in points["replicates"]:
        shapes = {"domain": ["not far", "far"], "range": ["circle", "cross"]}
        style["shape"] = names("replicates", "From its replicates", scale=shapes)
    x, y = (number(f"pc{n}", f"Principal component {n} ({shares[n]:.0%} of the variance)") for n in (1, 2))
    spec = {
        "data": data(points),
        "params": params,
        "transform": [
            {"calculate": "datum[colour_by] || 'samples'", "as": "colour"},
            {"calculate": "datum[label_by] || ''", "as": "label"},
        ],
        "layer": [
            layer({"type": "point", "filled": True, "size": 55}, tips=("sample", "colour"), x=x, y=y, **style),
            layer({"type": "text", "dy": -9, "fontSize": 10, "color": INK}, x=x, y=y, text={"field": "label"}),
        ],
    }
    section.draw(name, title, spec, "Principal components of the centred features. Each point is a sample.")


def _variance(section: Section, shares: pl.DataFrame) -> None:
    for name, share, left in shares.filter("is_flagged")["factor", "share", "corrected_share"].rows():
        if name == "batch":
            section.doubts.append(f"The batch holds {share:.0%} of the variance, and {left:.0%} after its removal.")
        else:
            section.doubts.append(
                f"{share:.0%} of the variance follows {name}, which differs among replicates. If it is a batch, "
                "call that column `batch`. Otherwise consider listing it under `covariates`."
            )
    if shares.is_empty():
        return
    stages = {"share": "as measured", "corrected_share": "without the batch effect", "chance_share": "by chance"}
    shown = shares.head(MOST_FACTORS).unpivot(list(stages), index="factor").drop_nulls()
    shown = shown.select("factor", share="value", stage=pl.col("variable").replace(stages))
    x, y = number("share", "Share of the variance", domain=[0, 1]), names("factor", scale=in_order_of(shown["factor"]))
    marks = {"type": "point", "filled": True, "size": 70}
    section.draw(
        "variance",
        "What the variance follows",
        chart(shown, marks, x=x, y=y, color=names("stage"), shape=names("stage")) | {"height": {"step": 22}},
        "Each column of the sample sheet is taken by itself, so the shares need not add up.",
        left_out(shown["factor"].n_unique(), shares.height, "columns", "those furthest above chance"),
    )


def _subtypes(section: Section, run: Run) -> None:
    if (tests := run["subtype_tests"]).is_empty():
        return
    sizes = run["cluster_assignments"].filter(item_type="condition")["cluster"].value_counts().sort("cluster")["count"]
    if (chosen := tests.filter("is_chosen")).height:
        found = f"fall into {len(sizes)} subtypes, of {named(map(str, sizes), 6)} (p = {chosen['p'][0]:.2g})"
    else:
        found = "show no stable subtypes"
    section.findings.append(f"The {sizes.sum():,} conditions or individuals {found}.")
    section.methods.append(
        "Subtypes were sought by consensus clustering (Monti et al. 2003), and tested against simulated normal "
        "data with the same principal components (John et al. 2020)."
    )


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
    _components(section, run, "uncorrected", "Samples, before the batch effect is removed", "uncorrected_", "batch")
    _components(section, run, "samples", "Samples", "", "condition")
    _variance(section, run["variance_shares"].sort(pl.col("chance_share") - pl.col("share"), "factor"))
    _subtypes(section, run)
    if (bins := run["correlation_histogram"]).height:
        x, y = number("r_from", "Pearson's r", domain=[-1, 1]), number("n_pairs", "Pairs", zero=True)
        spec = chart(bins, "rect", x=x, x2={"field": "r_to"}, y=y, y2={"datum": 0})
        caption = "Features that are strongly correlated can stand in for each other in any model."
        section.draw("correlations", "Correlations between features", spec, caption)
    section.ranked["sample_quality"] = quality.sort("is_outlier", "missing_share", descending=True, nulls_last=True)
    section.ranked["single_predictors"] = run["single_predictors"].sort("rank")
