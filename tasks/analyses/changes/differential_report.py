"""Volcano plots."""

import polars as pl

from phosflow.schemas.analyses.changes.differential import NOTABLE_INFLATION
from phosflow.tasks.report.charts import BLUE, GREY, RED, Spec, colours, guide, largest, layer, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import ALPHA, Section, counted, first_groups, left_out, named, naturally

MOST_CONTRASTS, MOST_POINTS = 12, 12_000
CHANGED = pl.col("adj_p") <= ALPHA
VARIANCE = {
    "technical": "Only injections are replicated, so the p-values reflect technical variance alone and overstate the "
    "evidence. Repeat the experiment before you trust a change.",
    "none": "Nothing is replicated, so the changes have no tests.",
}


def _volcanoes(section: Section, sites: pl.DataFrame, contrasts: pl.DataFrame) -> None:
    shown = first_groups(contrasts, "contrast", MOST_CONTRASTS).sort(naturally("contrast")).select("contrast")
    every = shown.join(sites, on="contrast", maintain_order="left_right")
    tested = every.drop_nulls(["log2_fc", "p"]).with_columns(y=-pl.col("p").clip(1e-300).log10())
    # Points hide each other where they are dense, so thinning keeps one in each cell of a grid, and the outline.
    points, cells = tested, 400
    while points.height > MOST_POINTS:
        cell = [(pl.col(axis) / largest(tested[axis]) * cells).round() for axis in ("log2_fc", "y")]
        points = tested.filter(pl.struct("contrast", *cell, CHANGED).is_first_distinct())
        cells = cells * 3 // 4
    rank = pl.col("p").rank("ordinal").over("contrast", pl.col("log2_fc") > 0)
    change = pl.when(~CHANGED).then(pl.lit("not significant")).when(pl.col("log2_fc") > 0).then(pl.lit("up"))
    label = pl.when(CHANGED, rank == 1).then("feature")
    points = points.select(
        "contrast", "feature", "log2_fc", "y", "adj_p", change=change.otherwise(pl.lit("down")), label=label
    )
    limit = largest(points["log2_fc"]) * 1.05
    at: Spec = {
        "x": number("log2_fc", "log₂ fold change", domain=[-limit, limit]),
        "y": number("y", "-log₁₀ p", domain=[0, largest(points["y"]) * 1.1]),
    }
    colour = colours("change", f"Adjusted p ≤ {ALPHA}", {"up": RED, "down": BLUE, "not significant": GREY})
    text = {
        "type": "text",
        "fontSize": 10,
        "dy": -8,
        "limit": 100,
        "align": {"expr": "datum.log2_fc > 0 ? 'left' : 'right'"},
    }
    layers = [
        layer({"type": "circle", "size": 18, "opacity": 0.7}, tips=("feature", "log2_fc", "adj_p"), **at, color=colour),
        layer(text | {"color": "black"}, "datum.label != null", **at, text={"field": "label"}),
        guide(x=0),
    ]
    section.draw(
        "volcano",
        "Volcano plots",
        panels(points, "contrast", layers, columns=3 if shown.height <= 9 else 4),
        "The most significant rise and fall are named.",
        left_out(shown.height, contrasts.height, "comparisons", "those with the most changes"),
        left_out(points.height, tested.height, "tests", "one for each spot where points cover each other"),
        f"Without a test, as when seen on one side only, and not drawn: {every.height - tested.height:,}."
        * (every.height > tested.height),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Changed features"
    sites = run["differential_sites"].sort("p", pl.col("log2_fc").abs(), descending=[False, True], nulls_last=True)
    section.ranked["differential_sites"] = sites
    fit = run.only("differential_fits")
    contrasts = sites.group_by("contrast").agg(n=CHANGED.sum()).sort("n", "contrast", descending=[True, False])
    features = section.ranked["differential_features"] = run["differential_features"].sort("p", nulls_last=True)
    if features["p"].count():
        changed = features.filter("is_changed")
        most = named(f"{name} ({n:,})" for name, n in contrasts.filter(pl.col("n") > 0).head(3).rows())
        one_sided = changed.filter(pl.col("presence_fdr") <= ALPHA).height
        section.findings.append(
            f"{changed.height:,} of {counted(features.height, 'feature')} change at a false discovery rate of "
            f"{ALPHA:.0%}"
            + f", in one test over {contrasts.height:,} comparisons. Most change in {most}"
            * bool(changed.height and contrasts.height > 1 and contrasts["n"].any())
            + f". Of the changed features, {one_sided:,} appear or disappear" * bool(one_sided)
            + "."
        )
    series = section.ranked["differential_series"] = run["differential_series"].sort("p", nulls_last=True)
    if series["series"].n_unique() > 1 and series["p"].count():
        counts = series.group_by("series").agg(n=CHANGED.sum()).sort("n", "series", descending=[True, False])
        listed = named(f"{n:,} in {name}" for name, n in counts.rows())
        section.findings.append(f"Over the times or doses of each series, this many change: {listed}.")
    if sites["p"].count():
        _volcanoes(section, sites, contrasts)
    if (followed := run["differential_contrasts"].filter(pl.col("inflation") > NOTABLE_INFLATION)).height:
        section.doubts.append(
            f"What is adjusted for ({named(fit['covariates'].split(';'))}) nearly follows the condition in "
            f"{named(followed['contrast'])}, and can hide real changes there."
        )
    if fit["variance_source"] in VARIANCE:
        section.doubts.append(VARIANCE[fit["variance_source"]])
    normalized = (fit["normalization"] or run.parameters["normalize"]).replace("_", "-")
    section.methods.append(
        f"Changes were estimated by a moderated linear model as in limma (Ritchie et al. 2015), "
        f"{'without' if normalized == 'none' else f'after {normalized}'} normalisation"
        + ", with variances that follow intensity and may differ between groups"
        * (run.parameters.get("variance") == "auto")
        + (f", adjusting for {named(fit['covariates'].split(';'), 20)}" if fit["covariates"] else "")
        + (f", with a correlation of {fit['block_correlation']:.2f} within blocks" if fit["block_correlation"] else "")
        + (", less the protein's own change where it was measured" if sites["is_protein_corrected"].any() else "")
        + ("; p-values were adjusted by Benjamini-Hochberg within each comparison." if sites["p"].count() else ".")
    )
