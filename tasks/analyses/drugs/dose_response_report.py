"""Dose-response curves with their points."""

import numpy as np
import polars as pl

from phosflow.tasks.report.charts import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    chart,
    colours,
    in_order_of,
    layer,
    names,
    number,
    panels,
)
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, evenly, first_groups, left_out, named

MOST_CURVES, MOST_DOTS, MOST_TARGETS, MOST_SERIES = 16, 4000, 25, 6
SERIES = pl.concat_str("agent", "cell_line", pl.format("{} min", "time_min"), separator=" in ", ignore_nulls=True)
CURVE = pl.concat_str("feature", SERIES, separator=", ", ignore_nulls=True).alias("curve")
LINES = {"Hill curve": BLUE, "no effect: the mean": GREY}
DOSES = {"format": "~g", "tickCount": 4}


def _curves(section: Section, run: Run, fits: pl.DataFrame, name: str, heading: str, title: str) -> None:
    best = MOST_CURVES // 2
    shown = pl.concat([fits.head(best), (rest := fits[best:])[evenly(rest.height, best)]])
    points = run["dose_response_points"].with_columns(CURVE, viability=pl.coalesce("viability", "ratio"))
    points = points.filter(pl.col("curve").is_in(shown["curve"].implode()))
    parts = []
    for fit in shown.iter_rows(named=True):
        parts.append(points.filter(pl.col("dose_um") > 0, curve=fit["curve"]).select("curve", "dose_um", "viability"))
        doses = np.geomspace(fit["min_dose_um"], fit["max_dose_um"], 60)
        if fit["is_responsive"]:
            line = fit["e_inf"] + (fit["e0"] - fit["e_inf"]) / (1 + (doses / fit["ec50_um"]) ** fit["hill"])
        else:
            line = np.full_like(doses, parts[-1]["viability"].to_numpy().mean())
        kind = "Hill curve" if fit["is_responsive"] else "no effect: the mean"
        parts.append(pl.DataFrame({"curve": fit["curve"], "dose_um": doses, "fit": line, "line": kind}))
    within = pl.when(~pl.col("is_extrapolated")).then("ec50_um")
    marks = shown.select("curve", dose_um=pl.coalesce(within, "min_dose_um"), is_ec50=within.is_not_null())
    frame = pl.concat([*parts, marks], how="diagonal")
    frame = frame.join(shown.select("curve", "feature", "agent"), "curve", maintain_order="left")
    is_shown = {"condition": {"test": "datum.is_ec50", "value": 1}, "value": 0}
    x = number("dose_um", "Dose (µM)", DOSES, type="log", nice=False, padding=6)
    dots = {"type": "circle", "color": INK, "size": 24}
    layers = [
        layer("line", "datum.fit != null", x=x, y=number("fit", title, zero=True), color=colours("line", None, LINES)),
        layer(dots, "datum.viability != null", ("dose_um", "viability"), x=x, y=number("viability", title, zero=True)),
        layer({"type": "rule", "strokeDash": [4, 3]}, "datum.is_ec50 != null", x=x, opacity=is_shown),
    ]
    controls = points.filter(~pl.col("is_anchor"), dose_um=0).height
    section.draw(
        name,
        heading,
        panels(frame, "curve", layers, free="xy" if fits["feature"].count() else "x"),
        "Each point is one measurement, and the dashed line marks the EC50. Look up any other curve by its name.",
        f"Not drawn: {counted(controls, 'point')} at dose 0, which a log axis cannot hold." * bool(controls),
        left_out(shown.height, fits.height, "curves", f"the {best} strongest, then evenly to the weakest"),
    )


def _potency(section: Section, responsive: pl.DataFrame) -> None:
    measured = responsive.filter(~pl.col("is_extrapolated"))
    if measured.height < 2:
        return
    shown = measured.head(MOST_DOTS).select("curve", "agent", "ec50_um", "e_max")
    style = {"color": names("agent", "Drug")} if shown["agent"].n_unique() <= len(PALETTE) else {}
    x, y = (
        number("ec50_um", "EC50 (µM)", DOSES, type="log"),
        number("e_max", "Viability at the highest dose (fraction)", zero=True),
    )
    section.draw(
        "potency",
        "Potency and efficacy",
        chart(shown, {"type": "circle", "size": 40}, x=x, y=y, **style),
        "Each point is a curve. The lower left is potent and effective.",
        left_out(
            shown.height, responsive.height, "curves with an effect", "the strongest whose EC50 is within the doses"
        ),
    )


def _targets(section: Section, targets: pl.DataFrame) -> None:
    every = first_groups(targets.with_columns(series=SERIES), "series", MOST_SERIES)
    for (series,), own in every.partition_by("series", as_dict=True).items():
        listed = (f"{name} ({dose:.2g} µM)" for name, dose in own["protein", "ec50_um"].rows())
        kills = own["viability_ec50_um"][0]
        section.findings.append(
            f"The leading targets of {series}, with their EC50s, are {named(list(listed)[:5])}."
            + (f" Viability falls with an EC50 of {kills:.2g} µM." if kills else "")
        )
    leading = first_groups(every, "protein", MOST_TARGETS)
    measures = {"own_ec50_um": "its own sites", "substrate_ec50_um": "its substrates", "viability_ec50_um": "viability"}
    shown = leading.unpivot(list(measures), index=["series", "protein", "rank"]).drop_nulls()
    shown = shown.with_columns(ec50_um="value", of=pl.col("variable").replace(measures)).drop("variable", "value")
    x, y = number("ec50_um", "EC50 (µM)", DOSES, type="log"), names("protein", scale=in_order_of(leading["protein"]))
    style = {
        "color": names("of", "EC50 of"),
        **({"shape": names("series", "Series")} if every["series"].n_unique() > 1 else {}),
    }
    section.draw(
        "targets",
        "What is hit, and at what dose",
        chart(shown, {"type": "point", "filled": True, "size": 60}, x=x, y=y, **style) | {"height": {"step": 15}},
        "A target whose EC50 lies far above that of viability is unlikely to be why the cells die.",
        left_out(leading["protein"].n_unique(), targets["protein"].n_unique(), "proteins", "those that rank first"),
    )
    section.doubts.append(
        "A site also falls when a kinase further up is hit, so a potent curve does not prove binding."
    )


def _features(section: Section, run: Run, fits: pl.DataFrame) -> None:
    counts = {way: fits.filter(direction=way).height for way in ("falling", "rising")}
    section.findings.append(
        f"Of {counted(fits.height, 'curve')} of features, {counts['falling']:,} fall and {counts['rising']:,} rise "
        f"with the dose, at a false discovery rate of {run.parameters['alpha']:.0%}."
    )
    if (targets := run["target_potencies"].sort("rank", maintain_order=True)).height:
        section.ranked["target_potencies"] = targets
        _targets(section, targets)
    _curves(section, run, fits, "feature_curves", "Curves of features", "Signal relative to the control")
    section.methods.append(
        "Each feature's ratios to the control were fitted by a Hill curve, which was tested against a flat line by a "
        "moderated F test on the logs, with Benjamini-Hochberg adjustment."
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Dose-response"
    ordered = run["dose_response_fits"].sort(~pl.col("is_responsive"), "is_extrapolated", "auc", maintain_order=True)
    section.ranked["dose_response_fits"] = ordered
    fits, is_viability = ordered.with_columns(CURVE), pl.col("feature").is_null()
    if fits["feature"].count():
        _features(section, run, fits.filter(~is_viability))
    if fits["feature"].has_nulls():
        _viability(section, run, fits.filter(is_viability))
    if outside := fits.filter("is_extrapolated").height:
        section.doubts.append(
            f"The EC50 of {counted(outside, 'curve')} lies outside the tested doses, and is an extrapolation."
        )


def _viability(section: Section, run: Run, fits: pl.DataFrame) -> None:
    responsive = fits.filter("is_responsive")
    potent = responsive.filter(~pl.col("is_extrapolated"), direction="falling").head(3)
    best = named(f"{curve} (EC50 {dose:.2g} µM)" for curve, dose in potent["curve", "ec50_um"].rows())
    section.findings.append(
        f"{responsive.height:,} of {counted(fits.height, 'dose-response curve')} show an effect"
        + (f". By area under the curve, the strongest with a measured EC50 are {best}." if potent.height else ".")
    )
    driven = (
        run["driver_dependence"].filter(section.is_significant, pl.col("rho") > 0)["agent"].unique(maintain_order=True)
    )
    if run["driver_dependence"].height:
        section.findings.append(
            f"Drugs that work significantly better in cell lines with more of the driver: {named(driven)}."
        )
    _curves(section, run, fits, "curves", "Dose-response curves", "Viability (fraction)")
    _potency(section, responsive)
    section.methods.append(
        "Viability was fitted by Hill curves with least squares. A curve shows an effect if an F-test against a "
        f"flat line gives p of at most {run.parameters['alpha']:g} and "
        f"viability moves by at least {run.parameters['min_effect']:g}."
    )
