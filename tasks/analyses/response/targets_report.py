"""Ranked targets, and the paths from the driver through them to the phenotype."""

from functools import partial

import polars as pl

from phosflow.tasks.report.charts import BLUE, GREY, RED, bars, colours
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
        sign=pl.when(pl.col("action").is_not_null()).then(pl.coalesce("r", "coefficient").sign().cast(pl.Int64)),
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
        "This shows the network's edges below the driver, the drugs and stimuli that act on it or on a "
        "predictor, and the predictors of the phenotype. The filter never hides the predictors.",
        LEGEND,
        left_out(shown.height, near.height + outcome.height, "such edges", "the most confident"),
        left_out(MOST_TARGETS, targets.height, "targets", "the best"),
        left_out(MOST_OTHERS, len(general), "predictors outside the ranking", "the most important"),
    )


def _moves(targets: pl.DataFrame) -> list[str]:
    """Each candidate that has an action, as `inhibit A or B (stability 0.95)`."""
    moves = []
    for members in targets.drop_nulls("action").partition_by("rank"):
        parts = members.group_by("action", maintain_order=True).agg("feature").rows()
        move = " or ".join(f"{action} {named(features, 3).replace(' and ', ' or ')}" for action, features in parts)
        remarks = ["the data cannot tell them apart"] * (members.height > 1)
        remarks += [f"stability {share:.2f}" for share in members["stability"].drop_nulls().head(1)]
        moves.append(move + f" ({'; '.join(remarks)})" * bool(remarks))
    return moves


def _kinases(section: Section, kinases: pl.DataFrame, aim: str) -> None:
    section.ranked["kinase_targets"] = kinases
    section.methods.append("Kinases were ranked by their known substrates among the predictors.")
    moves = [
        f"{action} {kinase} ({f'hit by {named(drugs, 3)}' if drugs else 'no drug of the study hits it'})"
        for action, kinase, drugs in kinases.drop_nulls("action")["action", "kinase", "drugs"].rows()
    ]
    section.findings.append(
        f"Among the kinases that act on the predictors, the data suggest: {named(moves, 3)}."
        if moves
        else f"The evidence names no action for the kinases that act on the predictors: {named(kinases['kinase'])}."
    )
    _ranking(section, "kinases", "Kinases that act on the predictors", kinases, "kinase", "score", "Score", aim)


def _ranking(
    section: Section, name: str, title: str, rows: pl.DataFrame, item: str, size: str, axis: str, aim: str
) -> None:
    shown = rows.head(MOST_TARGETS).select(item, size, "rank", pl.col("action").fill_null("no action"))
    colour = colours("action", f"To {aim}", {"inhibit": BLUE, "activate": RED, "no action": GREY})
    cut = left_out(shown.height, rows.height, f"{item}s", "the best")
    section.draw(name, title, bars(shown, item, size, axis, color=colour), "The best is at the top.", cut)


def fill(section: Section, run: Run) -> None:
    section.title = "Drug targets"
    summary, targets = run.only("drug_target_summaries"), run["drug_targets"].sort("rank", maintain_order=True)
    general, drivers = run["general_targets"].sort("rank", maintain_order=True), summary["drivers"].split(";")
    aim, below = f"{summary['goal']} {summary['phenotype']}", f"downstream of {named(drivers, 3)}"
    section.ranked |= {"drug_targets": targets, "general_targets": general}
    section.methods.append(
        f"Targets are the predictors of {summary['phenotype']} within "
        f"{counted(run.parameters['depth'], 'network edge')} {below} (Ciaccio et al. 2015)."
        + " Those that the data cannot tell apart are one candidate, and an action is named only for a candidate that "
        "adds to the better ones and is stable under resampling."
        * bool(targets["candidate"].count() + general["candidate"].count())
    )
    if not summary["is_predictive"]:
        section.findings.append(
            f"No target is ranked, because the model of {summary['phenotype']} is no better than chance."
        )
        return
    if moves := _moves(targets):
        section.findings.append(f"To {aim} {below}, the data suggest, best first: {named(moves)}.")
        section.doubts.append("Targets are hypotheses from association. Confirm each by perturbing it.")
    elif targets.height:
        section.findings.append(f"No feature {below} has enough evidence of its own to name an action.")
    else:
        section.findings.append(
            f"No feature {below} predicts {summary['phenotype']}, of the {summary['n_downstream']:,} that the "
            "network has there."
        )
    if others := _moves(general):
        section.findings.append(f"At the driver or elsewhere in the network, they suggest: {named(others, 3)}.")
    if (passive := targets.filter(pl.col("action").is_null(), "is_consistent")).height:
        section.doubts.append(
            f"No action is named for {named(passive['feature'])}, because better candidates explain what they "
            "predict, or resampling does not confirm it."
        )
    if (mixed := targets.filter(~pl.col("is_consistent"))).height:
        section.doubts.append(f"The evidence disagrees on whether to inhibit or activate {named(mixed['feature'])}.")
    if (ranked := targets if targets.height else general).height:
        title = "Ranked targets" if targets.height else "Predictors that are not downstream of the driver"
        size = (
            ("stability", "Stability under resampling") if ranked["stability"].count() else ("vip", "Importance (VIP)")
        )
        _ranking(section, "ranking", title, ranked, "feature", *size, aim)
    if (kinases := run["kinase_targets"].sort("rank")).height:
        _kinases(section, kinases, aim)
    _paths(section, run, drivers)
