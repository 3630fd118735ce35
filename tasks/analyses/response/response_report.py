"""How well the features predict a phenotype, and which do."""

from typing import Any

import polars as pl

from phosflow.tasks.prepare.wide_panel import COLUMN_NAME
from phosflow.tasks.report.charts import BLUE, RED, bars, chart, colours, guide, number
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, left_out, named

MOST_PREDICTORS = 25
METHODS = {
    "pls_vip": "PLS-VIP",
    "lasso": "Lasso",
    "elastic_net": "Elastic net",
    "ridge": "Ridge",
    "ols": "Least squares",
    "single": "Best single feature",
}
CITED = {
    "pls_vip": "stepwise PLS-VIP (Wold et al. 2001; Ciaccio et al. 2015)",
    "lasso": "the lasso (Friedman et al. 2010)",
    "elastic_net": "the elastic net (Friedman et al. 2010)",
    "ridge": "ridge regression",
    "ols": "least squares",
    "single": "the best single feature",
}


def _predictions(section: Section, run: Run, fit: dict[str, Any], fits: pl.DataFrame) -> None:
    points = run["response_predictions"].filter(method=fit["method"])
    points = points.select("observed", "predicted", "condition", *["cell_line"] * bool(points["cell_line"].count()))
    ends = points["observed", "predicted"].to_numpy()
    low, high = float(ends.min()), float(ends.max())
    unit = {"log2": " (log₂)", "fraction": " (fraction of control)"}.get(fit["scale"], "")
    x, y = (
        number(axis, f"{axis.capitalize()} {fit['phenotype']}{unit}", domain=[low, high], nice=True)
        for axis in ("observed", "predicted")
    )
    dots = chart(points, {"type": "circle", "size": 45}, x=x, y=y)
    section.draw(
        "predictions",
        f"Observed against predicted {fit['phenotype']}",
        {"layer": [guide(x=low, y=low, x2=high, y2=high), dots], "width": 340, "height": 340},
        f"{METHODS[fit['method']]}, Q² = {fit['q2']:.2f}. Each condition is predicted by a model that never saw it.",
    )
    scores = fits.select(pl.col("method").replace(METHODS), "q2", "r2", drawn=pl.col("q2").clip(-1))
    section.draw(
        "methods",
        "Methods compared",
        bars(scores, "method", "drawn", "Q², in conditions left out") | {"width": 260, "height": {"step": 26}},
        "1 is perfect, and 0 is no better than the mean.",
        "Bars end at -1." * bool((scores["q2"] < -1).any()),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Response model"
    fits = run["response_fits"]
    main = fits.filter(method="pls_vip") if "pls_vip" in fits["method"] else fits
    fit = main.row(0, named=True)
    predictors = run["response_predictors"].filter(method=fit["method"])
    predictors = predictors.sort(pl.coalesce("vip", pl.col("coefficient").abs()), descending=True, maintain_order=True)
    predictors = predictors.with_columns(predictor=COLUMN_NAME)
    score = f"Q² = {fit['q2']:.2f} in {fit['n_conditions']:,} left-out conditions"
    score += "" if fit["p"] is None else f", permutation p = {fit['p']:.2g}"
    if fit["is_predictive"] is False or fit["q2"] <= 0:
        section.findings.append(f"{METHODS[fit['method']]} does not predict {fit['phenotype']} ({score}).")
        section.doubts.append(
            f"The model of {fit['phenotype']} is no better than chance. Do not interpret its predictors."
        )
    else:
        section.findings.append(
            f"{METHODS[fit['method']]} predicts {fit['phenotype']} ({score}), "
            f"chiefly from {named(predictors['predictor'].head(3))}."
        )
        if fit["p"] is None:
            section.doubts.append(f"The model of {fit['phenotype']} was not tested against chance.")
    _predictions(section, run, fit, fits)
    if predictors.height:
        ways = {f"more {fit['phenotype']}": RED, f"less {fit['phenotype']}": BLUE}
        more, less = map(pl.lit, ways)
        shown = predictors.head(MOST_PREDICTORS).select(
            "predictor", "vip", "coefficient", goes_with=pl.when(pl.col("coefficient") > 0).then(more).otherwise(less)
        )
        value = (
            ("vip", "Importance (VIP)") if fit["method"] == "pls_vip" else ("coefficient", "Coefficient on z-scores")
        )
        section.draw(
            "predictors",
            "Predictors",
            bars(shown, "predictor", *value, color=colours("goes_with", "A high level goes with", ways)),
            f"Kept by {METHODS[fit['method']]} when fitted on all conditions.",
            left_out(shown.height, predictors.height, "predictors", "the most important"),
        )
    section.ranked["response_fits"] = fits
    section.ranked["single_predictors"] = run["single_predictors"].sort("rank")
    section.methods.append(
        f"The phenotype {fit['phenotype']} was regressed on the features "
        f"by {named((CITED[each] for each in fits['method']), 9)}, "
        f"with selection and tuning nested in {run['response_predictions']['fold'].n_unique()}-fold cross-validation"
        + ("." if fit["p"] is None else f"; PLS-VIP was tested against {run.parameters['permutations']} permutations.")
    )
