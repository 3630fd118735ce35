"""What the sections on ODE models share: names, time courses, the reaction graph and the words on solving."""

from itertools import product
from typing import Any

import polars as pl

from phosflow.schemas.catalog import all_tables
from phosflow.tasks.report.charts import Spec, layer, number
from phosflow.tasks.report.graph import graph_figure
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out

MOST_SPECIES, MOST_LINKS = 150, 600
MODEL_TIME = "Time (model's unit)"
BAND = "A band spans the fits that are equally good."
FEATURES = {
    "auc": "the area under the curve",
    "auc_sum": "the area under the curve",
    "maxrate": "the fastest rise",
    "maxrate_either": "the fastest rise",
    "t_maxrate": "the time of the fastest rise",
    "t_min_either": "the earlier time of fastest rise",
}
SOLVERS = {
    "batched": "a Rosenbrock method (Rodas5P, Steinebach 2023)",
    "roadrunner": "libRoadRunner (Welsh et al. 2023)",
}


def _model_table(run: Run, name: str) -> pl.DataFrame:
    """Of the run's model, or of the model behind the fit that it used."""
    inputs = run.earlier("model").inputs if run.inputs.has("model", "run") else run.inputs
    return inputs.table("petab" if "petab" in inputs.ids else "model", all_tables()[name])


def species_names(run: Run) -> dict[str, str]:
    """The readable name of each id, with the id where species share a name."""
    if "model" not in run.inputs.ids:
        return {}
    species = _model_table(run, "model_species")
    name = pl.when(pl.col("name").is_unique()).then("name").otherwise(pl.format("{} ({})", "name", "species"))
    return dict(species.select("species", label=name).iter_rows())


def describe_simulation(section: Section, run: Run) -> None:
    if run.inputs.has("model", "run"):
        section.methods.append("The model's constants were those of the best fit.")
        fit = run.earlier("model")
        if not fit.only("ode_fits")["is_adequate"]:
            section.doubts.append("This is predicted from a fit that does not describe its data.")
        if fit["fitted_models"]["variant"].n_unique() < 2:
            section.doubts.append("This rests on one fit alone. Give the fit `profile: true` to find others as good.")
    for job in run["simulation_jobs"].iter_rows(named=True):
        section.methods.append(
            f"The model was integrated to time {run.parameters['duration']:g} by {SOLVERS[job['solver']]}, "
            f"at a relative tolerance of {run.parameters['tolerance']:g}."
        )
        if job["n_failed"]:
            section.doubts.append(
                f"{job['n_failed']:,} of {counted(job['n_runs'], 'simulation')} failed, and are left out."
            )


def course_lines(time_title: str, value_title: str, detail: str, **style: Any) -> Spec:
    at: Spec = {
        "x": number("time", time_title, {"tickCount": 4}, nice=False),
        "y": number("value", value_title, {"format": ".3~g", "tickCount": 4}, zero=True),
    }
    return layer(
        {"type": "line", "strokeWidth": 1.3}, tips=(detail, "time", "value"), **at, detail={"field": detail}, **style
    )


def range_band(lines: Spec, column: str) -> Spec:
    """A band behind lines, between the ends of a column's range."""
    encoding = {key: value for key, value in lines["encoding"].items() if key != "tooltip"}
    ends = {"y": encoding["y"] | {"field": f"{column}_low"}, "y2": {"field": f"{column}_high"}}
    return layer({"type": "area", "opacity": 0.2}, **encoding | ends)


def draw_reactions(section: Section, run: Run, title: str, values: pl.DataFrame, style: Spec, caption: str) -> None:
    """`values` has `node` and what `style` encodes. Its first rows stay when the model is too large to draw."""
    parts = _model_table(run, "reaction_species")
    links = sorted(
        {
            (source, target)
            for reaction in parts.partition_by("reaction")
            for source, target in product(
                reaction.filter(pl.col("role") != "product")["species"], reaction.filter(role="product")["species"]
            )
            if source != target
        }
    )
    labels = species_names(run)
    linked = {end for link in links for end in link} & labels.keys()
    kept = [node for node in dict.fromkeys([*values["node"], *labels]) if node in linked][:MOST_SPECIES]
    shown = [link for link in links if set(link) <= set(kept)][:MOST_LINKS]
    if not shown:
        return
    edges = pl.DataFrame(shown, ["source", "target"], orient="row").with_columns(
        confidence=pl.lit(None, pl.Float64), sign=pl.lit(None, pl.Int64), is_directed=True
    )
    nodes = pl.DataFrame({"node": kept, "label": [labels[node] for node in kept]})
    section.draw(
        "reactions",
        title,
        graph_figure(edges, nodes.join(values, on="node", how="left", maintain_order="left"), style),
        "An arrow leads from each reactant or modifier of a reaction to each product.",
        caption,
        left_out(len({end for link in shown for end in link}), len(labels), "species", "those that reactions link"),
        left_out(len(shown), len(links), "links", "those among them"),
    )


def with_names(frame: pl.DataFrame, column: str, labels: dict[str, str]) -> pl.DataFrame:
    """The frame with each id's name beside it, where the model has names."""
    if all(key == label for key, label in labels.items()):
        return frame
    return frame.select(pl.col(column).replace(labels).alias("name"), pl.all())


def describe_feature(run: Run, feature: str = "") -> str:
    """A feature of the outputs, in words. By default, the one that the run scores."""
    labels = species_names(run)
    measure, _, one = (feature or run.parameters["feature"]).partition(":")
    outputs = [labels.get(each, each) for each in ([one] if one else run.parameters["outputs"])]
    return f"{FEATURES.get(measure, measure)} of {(' + ' if measure == 'auc_sum' else ' or ').join(outputs)}"
