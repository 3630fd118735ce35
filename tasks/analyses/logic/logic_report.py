"""A logic network by distance from the drug's targets, and how the search went."""

from functools import partial

import polars as pl

from phosflow.schemas.analyses.logic.search import SMALL_P
from phosflow.tasks.report.charts import BLUE, ORANGE, bars, chart, colours, number
from phosflow.tasks.report.graph import by_role, graph_figure, nodes_of, surest
from phosflow.tasks.report.layout import by_distance
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_GENERATIONS = 300
REASONS = {
    "not_in_prior": "not in the prior",
    "only_predicted": "only predicted enzymes",
    "unreachable": "no path from a target",
    "other_site": "explained at another site",
    "outweighed": "outweighed by unperturbed sites",
}


def _graph(section: Section, run: Run, roots: list[str]) -> None:
    selected = run["edge_confidences"].filter("is_selected")
    if selected.is_empty():
        return
    shown = surest(selected).with_columns(is_directed=True)
    placed = run["logic_placements"].filter("is_placed")["enzyme", "site"].rows()
    changes = run["logic_sites"].group_by(node="site").agg(pl.col("log2_fc").mean())
    role = (
        pl.when(pl.col("node").is_in(roots))
        .then(pl.lit("drug target"))
        .when(role="protein")
        .then(pl.lit("kinase"))
        .when(pl.col("log2_fc") > 0)
        .then(pl.lit("site, up"))
        .when(pl.col("log2_fc") < 0)
        .then(pl.lit("site, down"))
    )
    nodes = nodes_of(shown).join(changes, on="node", how="left", maintain_order="left")
    nodes = nodes.with_columns(
        role=role.otherwise("role"), label=pl.col("node").str.replace("_HUMAN", "", literal=True)
    )
    section.draw(
        "network",
        "Routes from the drug's targets",
        graph_figure(
            shown,
            nodes,
            by_role(nodes),
            arrange=partial(by_distance, roots=roots),
            beyond=placed + selected["source", "target"].rows(),
        ),
        "From left to right by distance from the targets. An enzyme points at its sites, and a site at the enzyme that "
        "carries it. Triangles are perturbed sites, by their mean change; grey sites are not measured, or not "
        "perturbed.",
        left_out(shown.height, selected.height, "edges of the consensus", "the most confident"),
    )


def _training(section: Section, generations: pl.DataFrame) -> None:
    step = -(-generations["generation"].n_unique() // MOST_GENERATIONS)
    shown = generations.filter((pl.col("generation") - 1) % step == 0)
    lines = shown.select("restart", "generation", mean="mean_score", best="best_score").unpivot(
        index=["restart", "generation"], variable_name="models", value_name="score"
    )
    spec = chart(
        lines,
        {"type": "line", "strokeWidth": 1.3, "opacity": 0.8},
        x=number("generation", "Generation", {"tickMinStep": 1}),
        y=number("score", "Score (lower is better)"),
        color=colours("models", "Of the models", {"mean": BLUE, "best": ORANGE}),
        detail={"field": "restart"},
    )
    section.draw(
        "training",
        "Training curves",
        spec | {"width": 360},
        "A pair of lines for each restart.",
        left_out(shown.height, generations.height, "generations", "at even steps"),
    )


def fill(section: Section, run: Run) -> None:
    section.title = "Logic network"
    fit, sites, settings = run.only("logic_fits"), run["logic_sites"], run.parameters
    roots = run["logic_nodes"].filter("is_target")["node"].sort().to_list()
    carriers = run["edge_confidences"].filter("is_selected", ~pl.col("source").is_in(roots), source_type="protein")
    carriers = carriers["source"].value_counts().sort("count", "source", descending=[True, False])
    section.findings.append(
        f"Routes from {named(roots)} explain {fit['n_explained']:,} of {counted(fit['n_perturbed'], 'perturbed site')}"
        + ", counted once for each set of targets" * (sites["condition"].n_unique() > 1)
        + ("" if fit["p"] is None else f" (p = {fit['p']:.2g} against randomly placed hits)")
        + (f"; the consensus runs through {named(carriers['source'])}." if carriers.height else ".")
    )
    if fit["p"] is None:
        section.doubts.append("The network was not tested against chance, and a prior can explain many random hits.")
    elif fit["p"] > SMALL_P:
        section.doubts.append(
            "Routes from the targets fit randomly placed hits about as well as the real ones (p = "
            f"{fit['p']:.2g}). The network is not evidence that the effect travels this way."
        )
    if fit["n_explained"] < fit["n_perturbed"] / 2:
        section.doubts.append(
            f"The logic network leaves {1 - fit['n_explained'] / fit['n_perturbed']:.0%} of the perturbed sites "
            "unexplained. It can use only the edges that the prior holds."
        )
    if not fit["is_converged"]:
        section.doubts.append("The search did not converge, or did not prove its optimum. A better network may exist.")
    _graph(section, run, roots)
    if run["logic_generations"].height:
        _training(section, run["logic_generations"])
    if sites.height:
        fates = sites.group_by(outcome=pl.col("reason").replace(REASONS).fill_null("explained")).len("sites")
        fates = fates.sort("sites", "outcome", descending=True)
        spec = bars(fates, "outcome", "sites", "Perturbed sites") | {"width": 260, "height": {"step": 26}}
        section.draw("sites", "Why sites are unexplained", spec, "A site counts once for each set of targets.")
    section.ranked["logic_sites"] = sites.sort(
        "is_explained", "path_confidence", descending=True, nulls_last=True, maintain_order=True
    )
    section.ranked["edge_confidences"] = run["edge_confidences"].sort(
        "confidence", descending=True, maintain_order=True
    )
    search = (
        f"an exact integer program ({counted(fit['n_models'], 'solution')})"
        if fit["solver"] == "exact"
        else f"sampling {settings['models']:,} models a generation in {counted(settings['restarts'], 'restart')} "
        f"(update rule: {settings['update']})"
    )
    section.methods.append(
        f"A logic network was trained after PHONEMeS (Terfve et al. 2015) on a background of {fit['n_edges']:,} edges, "
        f"by {search}, with a size penalty of {settings['size_penalty']:g}."
    )
