"""The common entry point of all network methods, and the stability of the edges that they select."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.scaling import is_constant
from phosflow.models.dionesus import infer_edges
from phosflow.models.networks import comparators
from phosflow.models.networks.blend import infer_blend
from phosflow.models.networks.extensions import lagged_dionesus
from phosflow.models.networks.loading import without_loading
from phosflow.models.networks.observations import Findings, Observations, Scores, TimeSteps, best_columns
from phosflow.models.networks.threshold import elbow
from phosflow.models.networks.trust import KnownEdges

ALL_EDGES_UP_TO_NODES = 500
PARENTS_ON_LARGE_PANELS = 50
MAX_EDGES = 10_000_000
MAX_NODES_OF_SLOW_METHODS = 3000
RESAMPLED_SHARE = 0.8


@dataclass(frozen=True)
class Method:
    name: str = "blend"
    corrects_loading: bool = False
    is_log: bool = False
    """Whether the values are logarithms, which only the correction for loading needs to know."""
    components: int = 3
    refit: bool = True
    lags: bool = False
    trees: int = 100
    max_parents: int | None = None
    top_k: int | None = None
    seed: int = 0
    fdr: float = 0.2
    known: KnownEdges | None = None


@dataclass(frozen=True)
class InferredNetwork:
    """One entry for each scored pair, by falling confidence. Nodes are the features, then the cues."""

    source: Ints
    target: Ints
    confidence: Floats
    sign: Floats
    is_selected: Bools
    details: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What else the method says of each pair."""
    n_left_out: int = 0
    """Edges past a cap on parents, or pairs that were not shortlisted."""
    findings: Findings = field(default_factory=Findings)
    loading_sd: float = 0.0

    def matrix(self, n_features: int) -> Floats:
        """The confidence between features, as (sources, targets)."""
        matrix, between = np.zeros((n_features, n_features)), self.source < n_features
        matrix[self.source[between], self.target[between]] = self.confidence[between]
        return matrix


def _scores(experiment: Observations, method: Method, most: int | None) -> Scores:
    if method.name == "blend":
        return infer_blend(experiment, method.seed, method.fdr, method.known)
    if method.name == "dionesus":
        return lagged_dionesus(experiment, most, method.components, method.refit)
    if method.name == "spearman":
        return comparators.spearman(experiment, most)
    if len(experiment.values) > MAX_NODES_OF_SLOW_METHODS:
        raise ModelError(f"{method.name} takes up to {MAX_NODES_OF_SLOW_METHODS:,} features. Use the default method.")
    if method.name == "genie3":
        return comparators.genie3(experiment, most, method.trees, method.seed)
    return {"tigress": comparators.tigress, "inferelator": comparators.inferelator}[method.name](
        experiment, most, method.seed
    )


def infer_network(experiment: Observations, method: Method) -> InferredNetwork:
    """Selected are the `top_k` best edges; else those that the method finds supported; else those above the elbow."""
    n_features, n_nodes = len(experiment.values), len(experiment.values) + len(experiment.cues)
    most = method.max_parents or (PARENTS_ON_LARGE_PANELS if n_nodes > ALL_EDGES_UP_TO_NODES else None)
    if n_features * min(most or n_nodes, n_nodes) > MAX_EDGES:
        raise ModelError(f"The network could have over {MAX_EDGES:,} edges. Lower max_parents.")
    loading_sd, findings = 0.0, Findings()
    if method.corrects_loading:
        experiment, loading_sd = without_loading(experiment, is_log=method.is_log)
    columns: dict[str, Any]
    if method.name == "dionesus" and not method.lags:
        edges = infer_edges(
            experiment.variables, n_features, components=method.components, refit=method.refit, max_parents=most
        )
        columns = vars(edges) | {"sign": np.sign(edges.coefficient)}
        n_left_out = columns.pop("n_past_cap")
    else:
        scores = _scores(experiment, method, most)
        arrays: dict[str, Any] = {
            "sources": scores.sources,
            "confidence": scores.confidence,
            "sign": scores.sign,
        } | scores.details
        kept = best_columns(scores.confidence + arrays.get("is_selected", 0), most or n_nodes)
        columns = {name: np.take_along_axis(each, kept, axis=1).ravel() for name, each in arrays.items()}
        findings = scores.findings
        columns |= {"source": columns.pop("sources"), "target": np.repeat(np.arange(n_features), kept.shape[1])}
        n_left_out = n_features * (n_nodes - 1) - kept.size
    order = np.argsort(-columns["confidence"], kind="stable")
    columns = {name: each[order] for name, each in columns.items()}
    source, target, confidence, sign = (columns.pop(name) for name in ("source", "target", "confidence", "sign"))
    if not confidence[0] > 0:
        raise ModelError("No variable is correlated with any feature, so there is no edge.")
    is_selected = columns.pop("is_selected", None)
    if method.top_k:
        is_selected = np.arange(len(order)) < method.top_k
    elif is_selected is None:
        is_selected = confidence >= elbow(confidence[confidence > 0])
    return InferredNetwork(
        source, target, confidence, sign, is_selected & (confidence > 0), columns, n_left_out, findings, loading_sd
    )


def selected_in(experiment: Observations, is_kept: Bools, method: Method) -> tuple[Ints, Ints]:
    """The sources and targets that some of the observations select. A node that is constant in them has no edge."""
    part = experiment.only(is_kept)
    features, cues = ~is_constant(part.values), ~is_constant(part.cues)
    steps = TimeSteps(part.steps.before, part.steps.after, part.steps.minutes, part.steps.cues[cues])
    method = replace(method, known=method.known.among(features) if method.known else None)
    network = infer_network(Observations(part.values[features], part.cues[cues], part.conditions, steps), method)
    nodes = np.flatnonzero(np.concatenate([features, cues]))
    return nodes[network.source[network.is_selected]], nodes[network.target[network.is_selected]]


def stability(experiment: Observations, method: Method, network: InferredNetwork, resamples: int) -> Floats:
    """For each pair, how often it is selected from a random 80% of the conditions.

    They are drawn without replacement, because a repeated condition would count as evidence.
    """
    conditions, generator = np.unique(experiment.conditions), np.random.default_rng(method.seed)
    if len(conditions) < 5:
        raise ModelError(f"Resampling needs 5 conditions, and there are {len(conditions)}. Drop `resamples`.")
    n_features, counts = len(experiment.values), np.zeros(len(network.source))
    for _ in range(resamples):
        chosen = generator.choice(conditions, round(RESAMPLED_SHARE * len(conditions)), replace=False)
        source, target = selected_in(experiment, np.isin(experiment.conditions, chosen), method)
        counts += np.isin(network.source * n_features + network.target, source * n_features + target)
    return counts / resamples
