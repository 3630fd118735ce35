"""Volcano plots."""

import polars as pl

from phosflow.schemas.analyses.changes.differential import NOTABLE_INFLATION
from phosflow.tasks.report.charts import (
    BLUE,
    GREY,
    RED,
    Spec,
    colours,
    guide,
    largest,
    layer,
    names,
    number,
    panel_size,
    panels,
)
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named, naturally

MOST_CONTRASTS, MOST_POINTS = 12, 12_000
MOST_LABELS, PIXELS_PER_LETTER, LABEL_HEIGHT, LONGEST_LABEL = 6, 6, 11, 14
DRAWN = ("feature", "contrast", "cell_line", "time_min", "^(log2_fc|presence_).*$", "p", "adj_p")
CHANGED = pl.col("is_changed")
VARIANCE = {
    "technical": "Only injections are replicated, so the p-values reflect technical variance alone and overstate the "
    "evidence. Repeat the experiment before you trust a change.",
    "none": "Nothing is replicated, so the changes have no tests.",
}


def _labels(points: pl.DataFrame, limit: float, x_pixels: float, y_pixels: float) -> list[tuple[str | None, bool]]:
    """The strongest points of a panel, as far as their names do not cover each other.

    With each name comes whether it stands to the left of its point. It points outwards where there is room.
    """
    labels: list[tuple[str | None, bool]] = [(None, False)] * points.height
    boxes: list[tuple[float, float, float]] = []
    strongest = points.with_row_index().filter(CHANGED).sort("y", descending=True).head(10 * MOST_LABELS)
    for index, name, change, y in strongest["index", "feature", "log2_fc", "y"].rows():
        # PhosR's names start with an accession, and end with a window.
        text = " ".join(name.split(";")[1:3]) if name.count(";") == 3 else name
        text = text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
        length = len(text) * PIXELS_PER_LETTER + 4
        is_left = (change < 0) == (length < (limit - abs(change)) * x_pixels)
        box = change * x_pixels - length * is_left, change * x_pixels + length * (not is_left), y * y_pixels
        is_free = all(box[1] < start or end < box[0] or abs(box[2] - at) > LABEL_HEIGHT for start, end, at in boxes)
        if is_free and len(boxes) < MOST_LABELS:
            boxes.append(box)
            labels[index] = text, is_left
    return labels


def _volcanoes(section: Section, every: pl.DataFrame, shown: pl.DataFrame, contrasts: pl.DataFrame) -> None:
    order = every.unique("contrast", keep="first").sort("cell_line", "time_min", naturally("contrast"), nulls_last=True)
    every = order.select("contrast").join(every, "contrast", maintain_order="left_right")
    tested = every.with_columns(
        seen=pl.when(pl.col("log2_fc").is_null()).then(pl.lit("on one side")).otherwise(pl.lit("on both sides")),
        log2_fc=pl.coalesce("log2_fc", pl.col("log2_fc_bound").replace(0, None)),
        y=-pl.coalesce("p", "presence_p").clip(1e-300).log10(),
        adj_p=pl.coalesce("adj_p", "presence_fdr"),
    ).drop_nulls(["log2_fc", "y"])
    # Points hide each other where they are dense, so thinning keeps one in each cell of a grid, and the outline.
    points, cells = tested, 400
    while points.height > MOST_POINTS:
        cell = [(pl.col(axis) / largest(tested[axis]) * cells).round() for axis in ("log2_fc", "y")]
        points = tested.filter(pl.struct("contrast", *cell, CHANGED).is_first_distinct())
        cells = cells * 3 // 4
    change = pl.when(~CHANGED).then(pl.lit("not significant")).when(pl.col("log2_fc") > 0).then(pl.lit("up"))
    limit, top, columns = largest(points["log2_fc"]) * 1.05, largest(points["y"]) * 1.1, 3
    width, height = panel_size(shown.height, columns)
    labels = [
        each for own in points.partition_by("contrast") for each in _labels(own, limit, width / 2 / limit, height / top)
    ]
    points = points.select(
        "contrast", "feature", "log2_fc", "y", "adj_p", "seen", change=change.otherwise(pl.lit("down"))
    )
    points = points.hstack(pl.DataFrame(labels, {"label": pl.String, "left": pl.Boolean}, orient="row"))
    at: Spec = {
        "x": number("log2_fc", "log₂ fold change", domain=[-limit, limit]),
        "y": number("y", "-log₁₀ p", domain=[0, top]),
    }
    colour = colours(
        "change", f"Adjusted p ≤ {section.settings.adj_p:g}", {"up": RED, "down": BLUE, "not significant": GREY}
    )
    text = {
        "type": "text",
        "fontSize": 10,
        "dx": {"expr": "datum.left ? -4 : 4"},
        "align": {"expr": "datum.left ? 'right' : 'left'"},
    }
    sides = {"domain": ["on both sides", "on one side"], "range": ["circle", "triangle-up"]}
    has_bounds = "on one side" in points["seen"]
    style: Spec = {
        "color": colour,
        "shape": names("seen", "Seen", scale=sides, **({} if has_bounds else {"legend": None})),
    }
    dots = {"type": "point", "filled": True, "size": 22, "opacity": 0.7}
    layers = [
        layer(dots, tips=("feature", "log2_fc", "adj_p"), **at, **style),
        layer(text | {"color": "black"}, "datum.label != null", **at, text={"field": "label"}),
        guide(x=0),
    ]
    section.draw(
        "volcano",
        "Volcano plots",
        panels(points, "contrast", layers, columns),
        "The strongest changes are named.",
        "A triangle is a feature that appears or disappears, drawn at the smallest change that this implies."
        * has_bounds,
        left_out(shown.height, contrasts.height, "comparisons", "those with the most changes"),
        left_out(points.height, tested.height, "tests", "one for each spot where points cover each other"),
        f"With too few values for a test, and not drawn: {every.height - tested.height:,}."
        * (every.height > tested.height),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Changed features"
    alpha, least = section.settings.adj_p, section.settings.log2_fc
    size, p = pl.coalesce("log2_fc", "log2_fc_bound").abs(), pl.coalesce("p", "presence_p")
    sites, fit = run.lowest("differential_sites", p, -size), run.only("differential_fits")
    section.ranked["differential_sites"] = sites.drop("standard_error", "variance_source")
    is_changed = ((pl.coalesce("adj_p", "presence_fdr") <= alpha) & (size >= least) & (size > 0)).fill_null(False)
    counts = run.picked("differential_sites", lambda part: part.group_by("contrast").agg(n=is_changed.sum()))
    contrasts = counts.group_by("contrast").sum().sort("n", "contrast", descending=[True, False])
    features = section.ranked["differential_features"] = run["differential_features"].sort("p", nulls_last=True)
    if features["p"].count():
        changed = features.filter(pl.min_horizontal("adj_p", "presence_fdr") <= alpha)
        large = run.picked("differential_sites", lambda part: part.filter(size >= least).select("feature").unique())
        changed = changed.join(large, "feature", how="semi")
        most = named(f"{name} ({n:,})" for name, n in contrasts.filter(pl.col("n") > 0).head(3).rows())
        one_sided = changed.filter(pl.col("presence_fdr") <= alpha).height
        section.findings.append(
            f"{changed.height:,} of {counted(features.height, 'feature')} change at a false discovery rate of "
            f"{100 * alpha:g}%"
            + f", by at least {2**least:.3g}-fold" * bool(least)
            + f", in one test over {contrasts.height:,} comparisons. Most change in {most}"
            * bool(changed.height and contrasts.height > 1 and contrasts["n"].sum())
            + f". Of the changed features, {one_sided:,} appear or disappear" * bool(one_sided)
            + "."
        )
    series = section.ranked["differential_series"] = run["differential_series"].sort("p", nulls_last=True)
    if series["series"].n_unique() > 1 and series["p"].count():
        per_series = (
            series.group_by("series").agg(n=section.is_significant.sum()).sort("n", "series", descending=[True, False])
        )
        listed = named(f"{n:,} in {name}" for name, n in per_series.rows())
        section.findings.append(f"The number that change over the times or doses of each series is: {listed}.")
    if sites["p"].count():
        shown = contrasts.head(MOST_CONTRASTS)
        is_shown = pl.col("contrast").is_in(shown["contrast"].implode())
        drawn = run.picked(
            "differential_sites", lambda part: part.filter(is_shown).select(*DRAWN, is_changed=is_changed)
        )
        _volcanoes(section, drawn.sort(p, -size, nulls_last=True), shown, contrasts)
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
        + (", minus the protein's own change where it was measured" if sites["is_protein_corrected"].any() else "")
        + ("; p-values were adjusted by Benjamini-Hochberg within each comparison." if sites["p"].count() else ".")
    )
