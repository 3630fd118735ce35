"""Which feature of the output carries most information about the input's level."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import describe_feature, describe_simulation, species_names
from phosflow.tasks.report.charts import bars, layer, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, evenly, first_groups, left_out

MOST_FEATURES, MOST_PANELS, MOST_LEVELS = 30, 9, 700


def fill(section: Section, run: Run) -> None:
    section.title = "Dose encoding"
    describe_simulation(section, run)
    ranking = section.ranked["feature_information"] = run["feature_information"].sort("rank")
    settings, best = run.parameters, ranking.row(0, named=True)
    source = species_names(run).get(settings["input"], settings["input"])
    section.findings.append(
        f"In the model, the level of {source} can be read best from {describe_feature(run, best['feature'])} "
        f"({best['information']:.2f} nats, with {best['noise']:.0%} measurement noise)."
    )
    section.doubts.append("The information depends on the noise that is assumed and on the levels that were simulated.")
    section.methods.append(
        f"Mutual information between the input and features of the output was estimated by "
        f"{settings['estimator']} with {settings['neighbours']} neighbours, over {settings['repeats']} "
        f"draws of {best['noise']:.0%} noise (after Kosmidis et al. 2014)."
    )
    shown = ranking.head(MOST_FEATURES).select("feature", "information", "information_sd")
    shown = shown.with_columns(
        meaning=pl.Series([describe_feature(run, each).removeprefix("the ") for each in shown["feature"]])
    )
    shown = shown.unique("meaning", keep="first", maintain_order=True)
    spec = bars(
        shown,
        "meaning",
        "information",
        "Mutual information (nats)",
    )
    spec["encoding"]["y"]["axis"] = {"labelLimit": 380}
    section.draw(
        "information", f"Information on {source}", spec, left_out(shown.height, ranking.height, "features", "the best")
    )
    every = run["output_features"]["level"].unique().sort()
    levels = every.gather(evenly(len(every), MOST_LEVELS))
    curves = shown.select("feature", "meaning").join(
        run["output_features"].filter(pl.col("level").is_in(levels.implode())), on="feature", maintain_order="left"
    )
    x = number(
        "level",
        f"Level of {source}",
        {"format": "~g", "tickCount": 4},
        type="log" if (levels > 0).all() else "linear",
        nice=False,
    )
    line = layer("line", tips=("level", "value"), x=x, y=number("value", "Value (model's units)", {"format": ".3~g"}))
    section.draw(
        "features",
        "Features against the input",
        panels(first_groups(curves, "feature", MOST_PANELS), "meaning", [line], columns=3, free="y"),
        "Without noise, the most informative first.",
        left_out(MOST_PANELS, shown.height, "features", "the best"),
        left_out(len(levels), len(every), "levels", "at even steps"),
    )
