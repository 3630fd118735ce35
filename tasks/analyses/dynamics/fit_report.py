"""A model beside the data that it was fitted to."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import MODEL_TIME
from phosflow.tasks.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    Spec,
    chart,
    colours,
    data,
    guide,
    largest,
    layer,
    names,
    number,
    panels,
)
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, evenly, first_groups, left_out, named, naturally

MOST_PANELS, MOST_POINTS, MOST_STARTS, MOST_PARAMETERS = 12, 3000, 500, 40
MOST_CONDITIONS = 20
SERIES = ["observable", "series"]


def _draw_courses(section: Section, run: Run) -> None:
    curves, points = run["fitted_trajectories"], run["fit_residuals"].filter(pl.col("time").is_finite())
    if curves.is_empty():
        return
    drawn = curves.select(*SERIES, "experiment").unique(maintain_order=True)
    experiments = drawn["experiment"].unique(maintain_order=True)
    kept = drawn.filter(pl.col("experiment").is_in(experiments.head(len(PALETTE)).implode()))
    label = pl.concat_str(SERIES, separator=", ", ignore_nulls=True)
    kept = kept.with_columns(
        panel=pl.when(pl.col("series").n_unique().over("observable") > 1).then(label).otherwise("observable")
    )
    kept = first_groups(kept, "panel", MOST_PANELS)
    curves, points = (
        kept.join(each, [*SERIES, "experiment"], nulls_equal=True, maintain_order="left_right")
        for each in (curves, points)
    )
    shown = points[evenly(points.height, MOST_POINTS)]
    rows = pl.concat(
        [
            curves.select("panel", "experiment", "time", "value", part=pl.lit("fitted")),
            shown.select("panel", "experiment", "time", value="measured", part=pl.lit("measured")),
        ]
    )
    unit = run.parameters.get("time_unit")
    at: Spec = {
        "x": number("time", f"Time ({unit})" if unit else MODEL_TIME, {"tickCount": 4}, nice=False),
        "y": number("value", "Measured value", {"format": ".3~g", "tickCount": 4}, zero=True),
        "color": names("experiment", "Condition", legend={"columns": 4}),
    }
    dots = layer({"type": "circle", "size": 22}, "datum.part == 'measured'", ("experiment", "time", "value"), **at)
    section.draw(
        "courses",
        "Data and fitted curves",
        panels(
            rows,
            "panel",
            [layer({"type": "line", "strokeWidth": 1.4}, "datum.part == 'fitted'", **at), dots],
            columns=3,
            free="xy",
        ),
        "Points are measurements, and lines are the best fit.",
        left_out(kept.height, drawn.height, "curves", "those of the first conditions and observables"),
        left_out(shown.height, points.height, "points", "at even steps"),
    )


def _draw_conditions(section: Section, run: Run) -> None:
    """Dose responses and steady states, which have no course in time."""
    key, rows = [*SERIES, "experiment"], run["fit_residuals"]
    timed = rows.filter(pl.col("time").is_finite()).join(run["fitted_trajectories"], key, "semi", nulls_equal=True)
    rows = rows.join(timed, "row_number", "anti").sort("observable", naturally("experiment"), "row_number")
    if rows.is_empty():
        return
    shown = first_groups(first_groups(rows, "observable", MOST_PANELS), "experiment", MOST_CONDITIONS).head(MOST_POINTS)
    shown, x = shown.select("observable", "experiment", "time", "measured", "fitted"), names("experiment")
    measured, fitted = (
        number(name, "Measured value", {"format": ".3~g"}, zero=True) for name in ("measured", "fitted")
    )
    dots = layer({"type": "circle", "size": 22}, tips=shown.columns, x=x, y=measured)
    section.draw(
        "conditions",
        "Data and fit, by condition",
        panels(shown, "observable", [layer({"type": "tick", "color": ORANGE}, x=x, y=fitted), dots], 3, "xy"),
        "These were measured at only one time. Points are measurements, and dashes are the best fit.",
        left_out(shown.height, rows.height, "measurements", "of the first observables and conditions"),
    )


def _draw_residuals(section: Section, run: Run) -> None:
    rows = run["fit_residuals"].select("observable", "experiment", "time", "measured", "fitted", "residual")
    shown = first_groups(rows, "observable", MOST_PANELS)
    shown = shown[evenly(shown.height, MOST_POINTS)]
    x, y = (
        number("fitted", "Fitted value", {"format": ".3~g", "tickCount": 3}),
        number("residual", "Residual", zero=True),
    )
    section.draw(
        "residuals",
        "Residuals",
        panels(
            shown,
            "observable",
            [layer({"type": "circle", "size": 22}, tips=rows.columns, x=x, y=y)],
            columns=3,
            free="x",
        ),
        "Measured minus fitted, in units of the noise. Under a good fit they scatter evenly between about -2 and 2.",
        left_out(shown.height, rows.height, "measurements", "of the first observables"),
    )


def _draw_starts(section: Section, run: Run, best: float) -> None:
    ended = run["fit_starts"].drop_nulls("objective").sort("rank")
    result = pl.when("is_converged").then(pl.lit("reached the best value")).otherwise(pl.lit("ended above it"))
    shown = ended.head(MOST_STARTS).select("rank", "start", above=pl.col("objective") - best, result=result)
    y = number(
        "above",
        "Objective above the best",
        {"values": [0, *(10**power for power in range(13))]},
        type="symlog",
        domainMin=0,
        domainMax=max(10, largest(shown["above"])),
    )
    colour = colours("result", "The start", {"reached the best value": BLUE, "ended above it": GREY})
    section.draw(
        "starts",
        "The starts, from best to worst",
        chart(shown, "circle", x=number("rank", "Rank", {"tickMinStep": 1}), y=y, color=colour),
        "A level stretch at the left means that the best fit was found again and again.",
        left_out(shown.height, run["fit_starts"].height, "starts", "the best that could be simulated"),
    )


def _draw_intervals(section: Section, run: Run, profiled: pl.DataFrame) -> None:
    ends = {"low": pl.coalesce("low", "lower_bound"), "high": pl.coalesce("high", "upper_bound")}
    kind = pl.when("is_identified").then(pl.lit("has both ends")).otherwise(pl.lit("is open, up to the bound"))
    shown = profiled.filter(pl.col("value") > 0).head(MOST_PARAMETERS)
    relative = {name: (end / pl.col("value")).clip(1e-3, 1e3) for name, end in ends.items()}
    shown = shown.select(
        "parameter", "value", "low", "high", interval=kind, start=relative["low"], end=relative["high"]
    )
    colour = colours("interval", "The interval", {"has both ends": BLUE, "is open, up to the bound": ORANGE})
    x = number("start", "Relative to the estimate", {"format": "~g"}, type="log", nice=False)
    bar = layer(
        {"type": "rule", "strokeWidth": 6},
        tips=shown.columns[:4],
        y=names("parameter"),
        x=x,
        x2={"field": "end"},
        color=colour,
    )
    if shown.height:
        section.draw(
            "intervals",
            "95% intervals",
            {"layer": [{"data": data(shown)} | bar, guide(x=1)], "height": {"step": 17}},
            "An open interval means that the data do not identify the parameter. Bars are cut at a factor of 1,000.",
            left_out(shown.height, profiled.height, "parameters", "the first that are above 0"),
        )


def _describe_parameters(section: Section, run: Run) -> None:
    estimates = run["fitted_parameters"].sort("is_dynamic", descending=True, maintain_order=True)
    section.ranked["fitted_parameters"] = estimates
    if (pressed := estimates.filter("is_at_bound", "is_dynamic")).height and run.parameters["starts"]:
        section.doubts.append(f"The estimate lies on a bound for {named(pressed['parameter'])}.")
    if (profiled := estimates.drop_nulls("is_identified")).is_empty():
        if run.parameters["starts"]:
            section.doubts.append("Other values may fit as well. `profile: true` gives each parameter its interval.")
        return
    section.methods.append("Intervals are 95% profile-likelihood intervals (Raue et al. 2009).")
    if (closed := profiled.filter("is_identified", "is_dynamic")).height:
        rows = closed["parameter", "value", "low", "high"].rows()
        said = named(f"{name} = {value:.3g} ({low:.3g} to {high:.3g})" for name, value, low, high in rows)
        section.findings.append(f"The data determine {said}, with 95% intervals.")
    if (unsettled := profiled.filter(~pl.col("is_identified"))).height:
        section.findings.append(f"The data do not identify {named(unsettled['parameter'])}: the interval is open.")
    _draw_intervals(section, run, profiled)


def fill(section: Section, run: Run) -> None:
    section.title = "Model fit"
    fit = run.only("ode_fits")
    size = f"{counted(fit['n_parameters'], 'parameter')} and {counted(fit['n_measurements'], 'measurement')}"
    score = f"a log likelihood of {fit['log_likelihood']:.2f} and a chi-square of {fit['chi2']:.4g}"
    section.findings.append(f"With {size}, the {'best fit has' if fit['n_starts'] else 'nominal values have'} {score}.")
    if not fit["is_adequate"]:
        section.findings.append("The model does not describe these data.")
    if (fit["explained"] or 0) > 0:
        section.findings.append(f"It explains {fit['explained']:.0%} of the variation within the observables.")
    if "dataset" in run.inputs.ids:
        output = "the model's output" + " plus a background" * run.parameters["background"]
        section.methods.append(f"Each feature was taken as a multiple of {output}, with log-normal noise.")
    for note in run["run_notes"].filter(pl.col("note").str.starts_with("warning: ")).iter_rows(named=True):
        said = note["note"].removeprefix("warning: ") + (f": {note['examples']}" if note["examples"] else "")
        section.doubts.append(f"{said[0].upper()}{said[1:]}.")
    _draw_courses(section, run)
    _draw_conditions(section, run)
    _draw_residuals(section, run)
    if fit["n_starts"]:
        section.findings.append(f"{fit['n_converged']:,} of {counted(fit['n_starts'], 'start')} reached that value.")
        section.methods.append(
            f"The model was fitted by maximum {'posterior density' if fit['log_prior'] else 'likelihood'} from "
            f"{counted(fit['n_starts'], 'starting point')}, by trust-region steps with gradients from "
            f"{'forward sensitivities' if fit['gradients'] == 'sensitivities' else 'central differences'}."
        )
        _draw_starts(section, run, fit["objective"])
    _describe_parameters(section, run)
    section.ranked |= {name: run[name] for name in ("ode_fits", "fit_starts", "fit_residuals")}
    section.ranked["fit_problems"] = run["fit_problems"].select(pl.all().str.head(60) + " ...")
