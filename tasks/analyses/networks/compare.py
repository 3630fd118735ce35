"""`kind: compare`."""

from itertools import combinations

import polars as pl

from phosflow.models.logic.comparison import Anatomy, dissect
from phosflow.models.networks.overlap import overlap_p
from phosflow.schemas.analyses.logic.logic import LOGIC_EDGES, LOGIC_NODES
from phosflow.schemas.analyses.networks.compare import (
    EDGE_DIFFERENCES,
    LOGIC_CORES,
    LOGIC_OVERLAPS,
    NETWORK_OVERLAPS,
    Compare,
)
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.networks.known_edges import check_against_prior
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

ENDS = ["source", "target"]
MOST_NETWORKS = 100


def _networks(parameters: Compare, inputs: Inputs, place: int) -> dict[str, pl.DataFrame]:
    """An analysis's edges by name: one network, or one for each cell line."""
    name = parameters.networks[place]
    edges = inputs.table(
        f"networks.{place}", EDGE_CONFIDENCES, [*ENDS, "confidence", "sign", "is_selected", "cell_line"]
    )
    if parameters.top_k:
        edges = edges.sort("confidence", *ENDS, descending=[True, False, False]).with_columns(
            is_selected=(pl.int_range(pl.len()).over("cell_line") < parameters.top_k) & (pl.col("confidence") > 0)
        )
    if not edges["is_selected"].any():
        raise AnalysisError(f"{name} selects no edge, so there is nothing to compare. Give `top_k`.")
    parts = edges.sort("cell_line", maintain_order=True).partition_by("cell_line", as_dict=True)
    return {name if line is None else f"{name}/{line}": part for (line,), part in parts.items()}


def _add_differences(names: tuple[str, str], first: pl.DataFrame, second: pl.DataFrame, results: Results) -> None:
    ours, theirs = pl.col("is_selected").fill_null(False), pl.col("is_selected_right").fill_null(False)
    difference = (
        pl.when(ours & ~theirs)
        .then(pl.lit("first_only"))
        .when(theirs & ~ours)
        .then(pl.lit("second_only"))
        .when(ours & (pl.col("sign") != pl.col("sign_right")))
        .then(pl.lit("sign"))
    )
    rows = first.join(second, ENDS, how="full", coalesce=True).select(
        *ENDS,
        first_network=pl.lit(names[0]),
        second_network=pl.lit(names[1]),
        difference=difference,
        first_confidence=pl.col("confidence").fill_null(0),
        second_confidence=pl.col("confidence_right").fill_null(0),
    )
    results.add(EDGE_DIFFERENCES, rows.drop_nulls("difference").sort(ENDS))


def run(parameters: Compare, inputs: Inputs) -> Results:
    results = Results()
    edges: dict[str, pl.DataFrame] = {}
    anatomies, unforced = {}, {}
    for place, name in enumerate(parameters.networks):
        slot = f"networks.{place}"
        edges |= (networks := _networks(parameters, inputs, place))
        if (kind := inputs.run(slot)["kind"]) == "logic":
            anatomies[name] = _anatomy(edges[name], inputs.table(slot, LOGIC_NODES))
            unforced[name] = inputs.table(slot, LOGIC_EDGES).filter(~pl.col("is_forced"))
        if parameters.prior and kind == "network":
            check_against_prior(networks, inputs, place, parameters.directed, results)
        elif parameters.prior:
            results.note(f"{name} is of kind {kind}, and only those of kind network are checked against the prior")
    if not 1 + (parameters.prior is None) <= len(edges) <= MOST_NETWORKS:
        raise AnalysisError(f"There are {len(edges)} networks. List 2 to {MOST_NETWORKS}, or one and a `prior`.")

    for first, second in combinations(edges, 2):
        _add_differences((first, second), edges[first], edges[second], results)
        backgrounds = [unforced[name] for name in (first, second) if name in unforced]
        overlap = _overlap(edges[first], edges[second], backgrounds)
        results.add(NETWORK_OVERLAPS, [{"first_network": first, "second_network": second} | overlap])
        if not overlap["n_possible"]:
            results.note(f"{first} and {second} have no possible edge in common; do they name their nodes alike?")
    if len(anatomies) > 1:
        _add_cores(anatomies, results)
    return results


def _overlap(first: pl.DataFrame, second: pl.DataFrame, backgrounds: list[pl.DataFrame]) -> dict[str, float]:
    """Chance picks among the edges open to both networks.

    Those join a source of both to a target of both. A logic network can only pick from its background, so
    counting every such pair would make any two of them look alike beyond chance. So would its forced edges.
    """
    sources, targets = (set(first[end].unique()) & set(second[end].unique()) for end in ENDS)
    is_open = pl.col("source").is_in(list(sources)) & pl.col("target").is_in(list(targets))
    is_open &= pl.col("source") != pl.col("target")

    def open_edges(edges: pl.DataFrame) -> pl.DataFrame:
        for background in backgrounds:
            edges = edges.join(background, ENDS, how="semi")
        return edges.filter(is_open)

    possible = (
        open_edges(backgrounds[0]).height if backgrounds else len(sources) * len(targets) - len(sources & targets)
    )
    ours, theirs = first.filter("is_selected"), second.filter("is_selected")
    shared = ours.join(theirs, ENDS, how="semi")
    open_shared, open_ours, open_theirs = (open_edges(each).height for each in (shared, ours, theirs))
    return {
        "n_first": ours.height,
        "n_second": theirs.height,
        "n_shared": shared.height,
        "jaccard": shared.height / max(ours.height + theirs.height - shared.height, 1),
        "n_possible": possible,
        "n_expected": open_ours * open_theirs / max(possible, 1),
        "p": overlap_p(open_shared, open_ours, open_theirs, possible),
    }


def _anatomy(edges: pl.DataFrame, nodes: pl.DataFrame) -> Anatomy:
    kinds = (pl.col("node_type") == "site", pl.col("is_target"), pl.col("is_perturbed"))
    sites, targets, perturbed = (set(nodes.filter(kind)["node"]) for kind in kinds)
    return dissect(edges.filter("is_selected").select(ENDS).rows(), sites, targets, perturbed)


def _add_cores(anatomies: dict[str, Anatomy], results: Results) -> None:
    everywhere = frozenset.intersection(*(each.kinases | each.sites for each in anatomies.values()))
    members = [
        {"network": name, "node": node, "node_type": kind, "is_core": node in core, "is_shared": node in everywhere}
        for name, each in anatomies.items()
        for kind, nodes, core in (("kinase", each.kinases, each.core_kinases), ("site", each.sites, each.core_sites))
        for node in sorted(nodes)
    ]
    results.add(LOGIC_CORES, members)
    for (first_name, first), (second_name, second) in combinations(anatomies.items(), 2):
        kinases = first.core_kinases & second.core_kinases
        row = {
            "first_network": first_name,
            "second_network": second_name,
            "n_first_sites": len(first.sites),
            "n_second_sites": len(second.sites),
            "n_shared_sites": len(first.sites & second.sites),
            "n_first_core_sites": len(first.core_sites),
            "n_second_core_sites": len(second.core_sites),
            "n_shared_core_sites": len(first.core_sites & second.core_sites),
            "n_shared_kinases": len(first.kinases & second.kinases),
            "shared_core_kinases": ";".join(sorted(kinases)) or None,
            "first_core_share": first.share_under(kinases),
            "second_core_share": second.share_under(kinases),
        }
        results.add(LOGIC_OVERLAPS, [row])
