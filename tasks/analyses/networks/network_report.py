"""A network inferred from the data, and where its threshold lies."""

from typing import Any

import numpy as np
import polars as pl

from phosflow.tasks.report.charts import BLUE, GREY, Spec, bars, colours, data, guide, layer, number
from phosflow.tasks.report.graph import LEGEND, by_role, graph_figure, nodes_of, surest
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out, named

MOST_NETWORKS, MOST_WEAKER, MOST_MODULES, CURVE_POINTS = 6, 400, 25, 250
METHODS = {
    "blend": "phosflow's default, time-aware method",
    "dionesus": "DIONESUS (Ciaccio et al. 2015), with {components} PLS components",
    "spearman": "Spearman's correlation",
    "genie3": "random forests of {trees} trees as in GENIE3 (Huynh-Thu et al. 2010)",
    "tigress": "stability selection as in TIGRESS (Haury et al. 2012)",
    "inferelator": "an elastic net as in the Inferelator (Greenfield et al. 2010)",
}


def _curve(section: Section, edges: pl.DataFrame, suffix: str, where: str, measure: str) -> None:
    edges = edges.sort("confidence", "is_selected", descending=True).with_row_index("rank", 1)
    n_selected = int(edges["is_selected"].sum())
    ranks = np.union1d(
        np.array([spaced(1, edges.height, CURVE_POINTS) for spaced in (np.geomspace, np.linspace)]).round(),
        np.clip([n_selected, n_selected + 1], 1, edges.height),
    )
    points = edges[ranks.astype(int) - 1].select(
        "rank",
        "source",
        "target",
        "confidence",
        edge=pl.when("is_selected").then(pl.lit("selected")).otherwise(pl.lit("not selected")),
    )
    colour = colours("edge", None, {"selected": BLUE, "not selected": GREY})
    at: Spec = {
        "x": number("rank", "Rank of the edge", type="log" if edges.height > 50 * n_selected else "linear", nice=False),
        "y": number("confidence", measure),
    }
    layers = [layer({"type": "circle", "size": 18, "opacity": 1}, tips=points.columns, **at, color=colour)]
    is_threshold = n_selected > 0 and edges["is_selected"].head(n_selected).all()
    rule = (
        "Edges are selected by the probability of a link in either direction, so there is no threshold on the "
        "confidence."
    ) * bool(n_selected)
    if is_threshold:
        threshold = edges["confidence"][n_selected - 1]
        layers.append(guide(y=threshold))
        rule = f"The dashed line is the threshold, {threshold:.3g}, with {counted(n_selected, 'edge')} at or above it."
    section.draw(
        f"confidence{suffix}",
        f"Confidence of the edges{where}",
        {"data": data(points), "layer": layers},
        rule,
        left_out(points.height, edges.height, "edges", "spread along the axis"),
    )


def _graph(section: Section, edges: pl.DataFrame, suffix: str, where: str) -> None:
    selected = edges.filter("is_selected")
    if selected.is_empty():
        return
    shown = surest(selected)
    nodes = nodes_of(shown)
    among = pl.all_horizontal(pl.col("source", "target").is_in(nodes["node"].implode()))
    weaker = edges.filter(among, ~pl.col("is_selected"))
    weaker = weaker.sort("confidence", "source", "target", descending=True).head(MOST_WEAKER)
    section.draw(
        f"network{suffix}",
        f"Network{where}",
        graph_figure(shown, nodes, by_role(nodes), weaker=weaker),
        LEGEND,
        left_out(shown.height, selected.height, "selected edges", "the most confident"),
        f"The page can add {weaker.height:,} of the {edges.height - selected.height:,} edges that are not selected."
        * bool(weaker.height),
    )


def _modules(section: Section, modules: pl.DataFrame, suffix: str, where: str) -> None:
    if modules.is_empty():
        return
    kinases = [
        f"{kinase} (module {module})" for module, kinase in modules.drop_nulls("kinase")["module", "kinase"].rows()
    ]
    section.findings.append(
        f"{modules['n_features'].sum():,} features{where} move together in {counted(modules.height, 'module')} "
        "that no measured feature clearly drives, as the substrates of an unmeasured kinase do."
        + f" The likely kinases: {named(kinases)}."
        * bool(kinases)
    )
    label = pl.format(
        "{}: {}", "module", pl.coalesce("kinase", pl.col("features").list.head(2).list.join(", ") + ", …")
    )
    shown = modules.head(MOST_MODULES).select("n_features", "mean_r", module=label)
    section.draw(
        f"modules{suffix}",
        f"Modules{where}",
        bars(shown, "module", "n_features", "Features"),
        "A module is named by its likely kinase, or by its first members.",
        "Within it, only edges with a direction are selected.",
        left_out(shown.height, modules.height, "modules", "the largest"),
    )


def _prior(section: Section, edges: pl.DataFrame, fit: dict[str, Any], where: str) -> None:
    if fit["prior_weight"] == 0:
        section.doubts.append(
            f"The prior agrees with the data{where} no better than chance (p = {fit['prior_p']:.2g}), so it was "
            "not used."
        )
    elif fit["prior_weight"]:
        both, data_only, prior_only = (
            edges.filter("is_selected", support=each).height for each in ("both", "data", "prior")
        )
        section.findings.append(
            f"The prior agrees with the data{where} (p = {fit['prior_p']:.2g}) "
            f"and got the weight {fit['prior_weight']:.2f}. "
            f"Of the selected edges, {both:,} have the support of both, {data_only:,} of the data alone, "
            f"and {prior_only:,} need the prior."
        )


def fill(section: Section, run: Run) -> None:
    edges, fits = run["edge_confidences"], run["network_fits"].sort("cell_line")
    section.ranked["edge_confidences"] = edges.sort("is_selected", "confidence", descending=True, maintain_order=True)
    method, modules = run.parameters["method"], run["network_modules"].sort("cell_line", "module")
    section.ranked["network_modules"] = modules
    for index, fit in enumerate(fits.head(MOST_NETWORKS).iter_rows(named=True), 1):
        own = section.ranked["edge_confidences"].filter(pl.col("cell_line").eq_missing(fit["cell_line"]))
        suffix, where = (f"_{index}", f" in {fit['cell_line']}") if fit["cell_line"] else ("", "")
        hubs = own.filter("is_selected", source_type="feature")["source"].value_counts()
        hubs = hubs.sort("count", "source", descending=[True, False]).head(3)
        sources = [f"{node} ({n})" for node, n in hubs.iter_rows()]
        section.findings.append(
            f"The network{where} has {counted(fit['n_selected'], 'selected edge')} among "
            + counted(fit["n_features"], "feature")
            + (f" and {counted(fit['n_cues'], 'cue')}" if fit["n_cues"] else "")
            + (
                ""
                if fit["expected_fdr"] is None
                else f", of which about {fit['expected_fdr']:.0%} are expected to be false"
            )
            + (f". The features with the most outgoing edges: {named(sources)}." if sources else ".")
        )
        _prior(section, own, fit, where)
        _graph(section, own, suffix, where)
        _modules(section, modules.filter(pl.col("cell_line").eq_missing(fit["cell_line"])), suffix, where)
        if own.height:
            _curve(section, own, suffix, where, "Confidence (VIP)" if method == "dionesus" else "Confidence")
    if cut := left_out(MOST_NETWORKS, fits.height, "cell lines' networks", "the first by name"):
        section.findings.append(cut)
    between = edges.filter("is_selected", source_type="feature")
    if between.height and between["is_directed"].is_null().all():
        section.doubts.append(
            f"The method {method} does not test direction: an edge between two features is an association, "
            "and has no arrow."
        )
    elif undirected := between.filter(~pl.col("is_directed")).height:
        section.doubts.append(
            f"The data do not support the direction of {undirected:,} of the {between.height:,} "
            "selected edges between features."
        )
    if between["probability"].count():
        section.doubts.append(
            "The probabilities were calibrated on simulated experiments. An edge may also pass through nodes that "
            "were not measured, so confirm those that matter."
        )
    elif between.height and method == "blend":
        section.doubts.append("Measurement noise and unmeasured nodes also cause edges, so expect many to be indirect.")
    if poor := edges.filter("is_selected", pl.col("target_q2") <= 0).height:
        section.doubts.append(
            f"Edges into features that are predicted no better than by their mean: {poor:,} of those selected."
        )
    rule = (
        f"keeping the best {run.parameters['top_k']} edges"
        if run.parameters["top_k"]
        else f"selecting edges at a false discovery rate of {run.parameters['fdr']:.0%}"
        if edges["probability"].count()
        else "selecting edges automatically"
    )
    transform = fits["transform"][0]
    section.methods.append(
        f"A network was inferred from {'the' if transform == 'none' else f'{transform}-transformed'} measurements "
        f"by {METHODS.get(method, method).format(**run.parameters)}, {rule}."
        + " Known edges served as a prior, with a weight fitted to the data."
        * bool(fits["prior_weight"].count())
    )
