"""`kind: compare`."""

from itertools import combinations

import polars as pl

from phosflow.models.logic.comparison import Anatomy, dissect
from phosflow.models.overlap import overlap_p
from phosflow.schemas.analyses.compare import LOGIC_CORES, LOGIC_OVERLAPS, NETWORK_OVERLAPS, Compare
from phosflow.schemas.analyses.logic import LOGIC_NODES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.results import EDGE_CONFIDENCES
from phosflow.tasks.inputs import Inputs
from phosflow.tasks.results import Results

ENDS = ["source", "target"]


def run(parameters: Compare, inputs: Inputs) -> Results:
    results = Results()
    edges, anatomies = {}, {}
    for place, name in enumerate(parameters.networks):
        slot = f"networks.{place}"
        edges[name] = inputs.table(slot, EDGE_CONFIDENCES, [*ENDS, "is_selected"])
        if not edges[name]["is_selected"].any():
            raise AnalysisError(f"{name} selects no edge, so there is nothing to compare. Loosen its threshold.")
        if inputs.run(slot)["kind"] == "logic":
            anatomies[name] = _anatomy(edges[name], inputs.table(slot, LOGIC_NODES))

    for first, second in combinations(parameters.networks, 2):
        backgrounds = [edges[name] for name in (first, second) if name in anatomies]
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
    counting every such pair would make any two of them look alike beyond chance.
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
        "jaccard": shared.height / (ours.height + theirs.height - shared.height),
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
