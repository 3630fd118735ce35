"""`kind: targets`."""

from math import prod
from typing import Any

import polars as pl

from phosflow.models.response.paths import Route, downstream
from phosflow.schemas.analyses.networks.network import NETWORK_NODES
from phosflow.schemas.analyses.response.response import (
    RESPONSE_CANDIDATES,
    RESPONSE_FITS,
    RESPONSE_PREDICTORS,
    SINGLE_PREDICTORS,
)
from phosflow.schemas.analyses.response.targets import (
    CUE_TARGETS,
    DRUG_TARGET_SUMMARIES,
    DRUG_TARGETS,
    GENERAL_TARGETS,
    NEGATIVE_CONTROLS,
    Targets,
)
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.response.kinase_targets import action_for, add_kinase_targets
from phosflow.tasks.analyses.response.response import SELECTING
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import read_treatments
from phosflow.tasks.prepare.feature_links import feature_enzymes
from phosflow.tasks.prepare.matching import match_proteins, match_sites
from phosflow.tasks.prepare.prior import as_enzymes, read_prior, trusted
from phosflow.tasks.prepare.sites import features_named, measured_sites

ARROWS = {1: "->", -1: "-|"}
RANK, SHARED_RANK = pl.int_range(1, pl.len() + 1), pl.col("candidate").rank("dense")


def run(parameters: Targets, inputs: Inputs) -> Results:
    results = Results()
    fits = inputs.table("response", RESPONSE_FITS).filter(method="pls_vip")
    if fits.is_empty():
        raise AnalysisError(f"Targets are ranked by VIP. Add pls_vip to the `methods` of {parameters.response}.")
    fit = fits.row(0, named=True)
    if inputs.run("network")["parameters"]["by_cell_line"]:
        raise AnalysisError(
            f"{parameters.network} is a network for each cell line. Choose one there, with `cell_line`."
        )
    nodes = inputs.table("network", NETWORK_NODES, ["node", "node_type", "q2"])
    singles = inputs.table("response", SINGLE_PREDICTORS)
    if set(nodes["node"]).isdisjoint(singles["feature"]):
        raise AnalysisError(f"{parameters.network} and {parameters.response} share no feature. Use the same dataset.")
    sites = measured_sites(inputs, "dataset", nodes["node"], results)
    drivers = sorted({node for name in parameters.driver for node in features_named(name, nodes["node"], sites)})

    edges = _trusted_edges(parameters.min_confidence, nodes, inputs, results)
    paths = downstream(edges.iter_rows(), drivers, parameters.depth)
    cues = nodes.filter(node_type="cue")["node"]
    prior = trusted(read_prior(inputs, "prior"), results) if parameters.prior else None
    declared = _declared_targets(inputs, prior)
    _add_cue_targets(edges.filter(pl.col("source").is_in(cues.implode())), sites, prior, declared, results)

    n_targets = 0
    if fit["is_predictive"]:
        predictors = inputs.table("response", RESPONSE_PREDICTORS)
        ranked = _ranked(inputs.table("response", RESPONSE_CANDIDATES), predictors, parameters.goal)
        n_targets = _add_targets(ranked.drop("direction", "n_alike"), paths, drivers, fit["phenotype"], results)
        if prior is not None:
            enzymes = feature_enzymes(singles["feature"].unique(), sites, prior)
            add_kinase_targets(ranked, singles, enzymes, declared, parameters.goal, results)
        _add_controls(predictors, singles.join(ranked, "feature", how="anti"), list(paths), results)
        if not n_targets:
            results.note(
                f"none of the driver's {len(paths)} downstream features predicts {fit['phenotype']}. "
                "See general_targets, raise `depth`, or set a lower `min_confidence`"
            )
    else:
        results.note(
            f"{parameters.response} predicts {fit['phenotype']} no better than chance "
            f"(Q2 {fit['q2']:.2f}, p {fit['p']:.2g}), so no target is ranked"
        )
    summary = {
        "drivers": ";".join(drivers),
        "goal": parameters.goal,
        "n_downstream": len(paths),
        "n_targets": n_targets,
    }
    results.add(DRUG_TARGET_SUMMARIES, [summary | {key: fit[key] for key in ("phenotype", "q2", "p", "is_predictive")}])
    return results


def _trusted_edges(min_confidence: float | None, nodes: pl.DataFrame, inputs: Inputs, results: Results) -> pl.DataFrame:
    """By default the selected edges and each feature's best parent, but no edge into a feature that is unpredictable.

    Parents that resemble each other share a feature's confidence, so one cut for the whole network can leave a
    well-predicted feature with none. A feature of pure noise still has parents, which may pass that cut.
    """
    columns = ["source", "target", "confidence", "sign"]
    edges, confidence = inputs.table("network", EDGE_CONFIDENCES, [*columns, "is_selected"]), pl.col("confidence")
    if min_confidence is not None:
        return edges.filter(confidence >= min_confidence).select(columns)
    edges = edges.join(nodes.select("q2", target="node"), "target", how="left", maintain_order="left")
    is_noise = (pl.col("q2") <= 0).fill_null(False)
    # A method without a Q2 shows that a feature is predictable by selecting some parent for it.
    is_predictable = pl.col("q2").is_not_null() | pl.col("is_selected").any().over("target")
    is_best = (confidence == confidence.max().over("target")) & (confidence > 0) & is_predictable
    results.note(
        "selected edges into features with a Q2 of 0 or less, not followed",
        edges.filter("is_selected", is_noise).height,
    )
    return edges.filter(pl.col("is_selected") | is_best, ~is_noise).select(columns)


def _ranked(candidates: pl.DataFrame, predictors: pl.DataFrame, goal: str) -> pl.DataFrame:
    """The candidates' features, best first, each at its most important time."""
    kept = predictors.filter(method="pls_vip").drop("method")
    return (
        candidates.join(kept, ["feature", "time_min"], how="left", nulls_equal=True)
        .with_columns(action=action_for(pl.col("direction"), goal), n_alike=pl.len().over("candidate"))
        .sort("candidate", -pl.col("r").abs(), "feature")
    )


def _described(path: Route, phenotype: str, row: dict[str, Any]) -> dict[str, Any]:
    last = row["action"] and (1 if row["r"] > 0 else -1)
    steps = zip((*path.signs, last), (*path.nodes[1:], phenotype), strict=True)
    return {
        "path": path.nodes[0] + "".join(f" {ARROWS.get(sign or 0, '--')} {node}" for sign, node in steps),
        "path_nodes": [*path.nodes, phenotype],
        "depth": len(path.signs),
        "path_confidence": path.confidence,
        "driver_effect": prod(sign or 0 for sign in path.signs) or None,
    }


def _add_targets(
    ranked: pl.DataFrame, paths: dict[str, Route], drivers: list[str], phenotype: str, results: Results
) -> int:
    is_downstream = pl.col("feature").is_in(list(paths))
    specific = ranked.filter(is_downstream).with_columns(rank=SHARED_RANK).to_dicts()
    results.add(DRUG_TARGETS, [row | _described(paths[row["feature"]], phenotype, row) for row in specific])
    general = ranked.filter(~is_downstream).with_columns(rank=SHARED_RANK, is_driver=pl.col("feature").is_in(drivers))
    results.add(GENERAL_TARGETS, general)
    doubtful = [row["feature"] for row in specific if not row["action"]]
    results.note_each(
        "targets with no action, because they add nothing to better ones or their evidence disagrees", doubtful
    )
    return len(specific)


def _add_controls(predictors: pl.DataFrame, singles: pl.DataFrame, below: list[str], results: Results) -> None:
    """Add the negative controls. A feature that was dropped for repeating another still predicts, and is not one."""
    size = pl.col("r").abs()
    controls = (
        singles.join(predictors.filter(pl.col("method").is_in(SELECTING)), "feature", how="anti")
        .filter(pl.col("q2").max().over("feature") <= 0)
        .sort(size, "feature")
        .unique("feature", keep="last", maintain_order=True)
    )
    results.add(
        NEGATIVE_CONTROLS, controls.select("feature", "r", rank=RANK, is_downstream=pl.col("feature").is_in(below))
    )


def _declared_targets(inputs: Inputs, prior: pl.DataFrame | None) -> dict[str, set[str]]:
    """Each agent's targets, as the study names them and as the prior does."""
    declared: dict[str, set[str]] = {}
    for agent, targets in read_treatments(inputs, "dataset").select("agent", "targets").drop_nulls().rows():
        declared.setdefault(agent, set()).update(targets)
    if prior is None:
        return declared
    return {agent: {*targets, *as_enzymes(prior, targets)} for agent, targets in declared.items()}


def _add_cue_targets(
    edges: pl.DataFrame,
    sites: pl.DataFrame,
    prior: pl.DataFrame | None,
    declared: dict[str, set[str]],
    results: Results,
) -> None:
    proteins = _names_by_feature(sites, "protein", "accession")
    enzymes: dict[str, set[str]] = {}
    if prior is not None:
        enzymes = _names_by_feature(match_sites(sites, prior, results).join(prior, "site"), "enzyme")
        for feature, protein in match_proteins(sites, prior).iter_rows():
            proteins[feature].add(protein.upper())

    def relation(cue: str, feature: str) -> str | None:
        known = {target.upper() for target in declared.get(cue.removesuffix(" (cue)"), ())}
        if known & {feature.upper(), *proteins.get(feature, ())}:
            return "target"
        if known & enzymes.get(feature, set()):
            return "substrate"
        return "off_target" if known and feature in enzymes else None

    rows = edges.rename({"source": "cue", "target": "feature"}).sort("cue", -pl.col("confidence"), "feature")
    relations = pl.Series([relation(*pair) for pair in rows.select("cue", "feature").iter_rows()], dtype=pl.String)
    results.add(CUE_TARGETS, rows.with_columns(rank=RANK.over("cue"), relation=relations))


def _names_by_feature(rows: pl.DataFrame, *columns: str) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for feature, *each in rows.select("feature", *columns).iter_rows():
        names.setdefault(feature, set()).update(name.upper() for name in each if name)
    return names
