"""Ranked targets, and the paths from the driver through them to the phenotype."""

from functools import partial

import polars as pl

from phosflow.tasks.report.charts import BLUE, RED, bars, colours
from phosflow.tasks.report.graph import LEGEND, by_role, graph_figure, nodes_of, surest
from phosflow.tasks.report.layout import in_columns
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_TARGETS, MOST_OTHERS = 25, 5


def _paths(section: Section, run: Run, drivers: list[str]) -> None:
    network = run.earlier("network")["edge_confidences"]
    lowest = run.parameters["min_confidence"]
    network = network.filter("is_selected" if lowest is None else pl.col("confidence") >= lowest)
    reached, steps = drivers, []
    for _ in range(run.parameters["depth"]):
        steps.append(network.filter(pl.col("source").is_in(reached), ~pl.col("target").is_in(reached)))
        if steps[-1].is_empty():
            break
        reached = [*reached, *steps[-1]["target"]]
    targets, general = (run[table].sort("rank") for table in ("drug_targets", "general_targets"))
    ranked = pl.concat([targets.head(MOST_TARGETS), general.head(MOST_OTHERS)], how="diagonal")
    predictors = ranked["feature"].to_list()
    steps.append(network.filter(pl.col("target").is_in([*drivers, *predictors]), source_type="cue"))
    near = pl.concat(steps).sort("confidence").unique(["source", "target"], keep="last", maintain_order=True)
    outcome = ranked.select(
        source="feature",
        target=pl.lit(run.only("drug_target_summaries")["phenotype"]),
        sign=pl.col("coefficient").sign().cast(pl.Int64),
        source_type=pl.lit("feature"),
        target_type=pl.lit("phenotype"),
    )
    shown = pl.concat([surest(near), outcome], how="diagonal")
    shown = shown.filter(pl.col("source") != pl.col("target"))
    if shown.is_empty():
        return
    roles = dict.fromkeys(targets["feature"], "ranked target") | dict.fromkeys(drivers, "driver")
    nodes = nodes_of(shown).with_columns(role=pl.col("node").replace_strict(roles, default=pl.col("role")))
    depths = {node: depth for depth, step in enumerate(steps[:-1], 1) for node in step["target"]}
    ends = {"cue": -1, "driver": 0, "phenotype": len(steps) + 1}
    columns = {node: ends.get(role, depths.get(node, max(1, len(steps) - 1))) for node, role in nodes.iter_rows()}
    section.draw(
        "paths",
        "From the driver to the phenotype",
        graph_figure(shown, nodes, by_role(nodes), arrange=partial(in_columns, columns=columns)),
        "The network's edges below the driver, the cues that act on it or on a predictor, and the predictors of the "
        "phenotype, which the filter leaves in place.",
        LEGEND,
        left_out(shown.height, near.height + outcome.height, "such edges", "the most confident"),
        left_out(MOST_TARGETS, targets.height, "targets", "the best"),
        left_out(MOST_OTHERS, len(general), "predictors outside the ranking", "the most important"),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Drug targets"
    summary, targets = run.only("drug_target_summaries"), run["drug_targets"].sort("rank")
    general, drivers = run["general_targets"].sort("rank"), summary["drivers"].split(";")
    aim, below = f"{summary['goal']} {summary['phenotype']}", f"downstream of {named(drivers, 3)}"
    section.ranked |= {"drug_targets": targets, "general_targets": general}
    section.methods.append(
        f"Targets are the predictors of {summary['phenotype']} within "
        f"{counted(run.parameters['depth'], 'network edge')} {below}, ranked by VIP (Ciaccio et al. 2015)."
    )
    if not summary["is_predictive"]:
        section.findings.append(
            f"No target is ranked, because the model of {summary['phenotype']} is no better than chance."
        )
        return
    steps = [f"({rank}) {action} {feature}" for rank, action, feature in targets["rank", "action", "feature"].rows()]
    section.findings.append(
        f"To {aim} {below}, the ranked targets are: {named(steps)}."
        if steps
        else f"No feature {below} predicts {summary['phenotype']}; the network has {summary['n_downstream']:,} there."
    )
    if (others := general.filter(~pl.col("is_driver"))).height:
        moves = (f"{action} {feature}" for action, feature in others["action", "feature"].rows())
        section.findings.append(f"Elsewhere in the network, the model suggests: {named(moves, 3)}.")
    if steps:
        section.doubts.append("Targets are hypotheses from association. Confirm each by perturbing it.")
    if (mixed := targets.filter(~pl.col("is_consistent"))).height:
        section.doubts.append(f"The evidence disagrees on whether to inhibit or activate {named(mixed['feature'])}.")
    ranked = targets if steps else general
    if ranked.height:
        shown = ranked.head(MOST_TARGETS).select("feature", "action", "vip", "coefficient")
        colour = colours("action", f"To {aim}", {"inhibit": BLUE, "activate": RED})
        section.draw(
            "ranking",
            "Ranked targets" if steps else "Predictors that are not downstream of the driver",
            bars(shown, "feature", "vip", "Importance (VIP)", color=colour),
            f"From a response model with Q² = {summary['q2']:.2f}.",
            left_out(shown.height, ranked.height, "features", "the most important"),
        )
    _paths(section, run, drivers)
