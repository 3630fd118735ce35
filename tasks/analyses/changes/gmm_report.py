"""The mixtures that tell perturbed from control states."""

import numpy as np
import polars as pl

from phosflow.tasks.analyses.logic.inputs import IS_HIT
from phosflow.tasks.report.charts import BLUE, GREY, INK, RED, Spec, bars, colours, layer, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, evenly, left_out, named

MOST_FITS, MOST_CONDITIONS = 12, 30
METHODS = {
    "mixture": "Each feature's fold changes were fitted by Gaussian mixtures of up to {max_components} components, "
    "chosen by BIC as in mclust (Scrucca et al. 2016), and those with two states overlapping by less than "
    "{max_overlap:g} were scored as perturbed or control (Terfve et al. 2015).",
    "p_value": "Features were scored as perturbed or control from their adjusted p-values, at {alpha:g} "
    "(Gjerga et al. 2021).",
    "few_condition": "Features were scored as perturbed or control by the rule for few conditions, at an adjusted p "
    "of {alpha:g}.",
}


def _mixtures(section: Section, run: Run) -> None:
    fits = run["gmm_fits"].filter("is_boolean", method="mixture").sort("overlap", "feature")
    if fits.is_empty():
        return
    parts, features = [], fits["feature"].gather(evenly(fits.height, MOST_FITS))
    scores = run.picked("gmm_scores", lambda part: part.filter(pl.col("feature").is_in(features.implode())))
    for feature in features:
        points = scores.filter(feature=feature).select("feature", "contrast", "log2_fc", "state")
        components = run["gmm_components"].filter(feature=feature)
        for number_, mean, sd, weight in components.select("component", "mean_log2_fc", "sd_log2_fc", "weight").rows():
            grid = np.linspace(-3.5, 3.5, 41)
            curve = {
                "log2_fc": mean + sd * grid,
                "density": weight * np.exp(-(grid**2) / 2) / (sd * np.sqrt(2 * np.pi)),
            }
            parts.append(pl.DataFrame(curve | {"feature": feature, "component": number_}))
        parts.append(points.with_columns(density=0.0))
    at: Spec = {
        "x": number("log2_fc", "log₂ fold change", {"tickCount": 4}),
        "y": number("density", "Density", {"tickCount": 3}),
    }
    colour = colours("state", "Condition's state", {"perturbed": RED, "control": BLUE, "undetermined": GREY})
    layers = [
        layer(
            {"type": "line", "color": INK, "strokeWidth": 1.2},
            "datum.state == null",
            **at,
            detail={"field": "component"},
        ),
        layer(
            {"type": "circle", "size": 40},
            "datum.state != null",
            ("feature", "contrast", "log2_fc"),
            **at,
            color=colour,
        ),
    ]
    frame = pl.concat(parts, how="diagonal_relaxed")
    section.draw(
        "mixtures",
        "Mixture fits",
        panels(frame, "feature", layers, free="xy"),
        "Each curve is a state, and each point a condition.",
        left_out(
            frame["feature"].n_unique(), fits.height, "features with two states", "from the clearest to the least clear"
        ),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Perturbed states"
    fits = run["gmm_fits"]
    hits = run.picked("gmm_scores", lambda part: part.group_by("contrast").agg(features=IS_HIT.sum()))
    hits = hits.group_by("contrast").sum().sort("features", "contrast", descending=[True, False])
    most = named(f"{name} ({n:,})" for name, n in hits.head(3).iter_rows() if n)
    n_hit = run.picked("gmm_scores", lambda part: part.filter(IS_HIT).select("feature").unique()).n_unique()
    section.findings.append(
        f"{n_hit:,} of {counted(fits.height, 'feature')} are called perturbed in some condition"
        + (f", most in {most}." if n_hit else ".")
    )
    _mixtures(section, run)
    if n_hit:
        section.draw(
            "perturbed",
            "Perturbed features",
            bars(hits.head(MOST_CONDITIONS), "contrast", "features", "Features called perturbed"),
            "Calls that the p-value contradicts are not counted.",
            left_out(MOST_CONDITIONS, hits.height, "conditions", "those with the most"),
        )
    section.ranked["gmm_scores"] = run.lowest("gmm_scores", pl.col("score"))
    section.methods += [METHODS[each].format(**run.parameters) for each in METHODS if each in fits["method"]]
