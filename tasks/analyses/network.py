"""`kind: network`."""

import numpy as np
import polars as pl

from phosflow.models.dionesus import condition_folds, cross_validated_q2, infer_edges
from phosflow.models.threshold import elbow
from phosflow.schemas.analyses.network import ELIMINATED_EDGES, NETWORK_FITS, NETWORK_NODES, Network
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.results import EDGE_CONFIDENCES
from phosflow.tasks.inputs import Inputs
from phosflow.tasks.panel import prepare_cues, prepare_panel
from phosflow.tasks.results import Results

ALL_EDGES_UP_TO_NODES = 500
PARENTS_ON_LARGE_PANELS = 50
MAX_EDGES = 50_000_000


def run(parameters: Network, inputs: Inputs) -> Results:
    results = Results()
    panel = prepare_panel(parameters, inputs, results)
    cues, cue_values = prepare_cues(parameters, inputs, panel, results)
    variables, n_features = np.vstack([panel.values, cue_values]), len(panel.features)
    max_parents = parameters.max_parents
    if max_parents is None and len(variables) > ALL_EDGES_UP_TO_NODES:
        max_parents = PARENTS_ON_LARGE_PANELS
    if n_features * min(max_parents or len(variables), len(variables)) > MAX_EDGES:
        raise AnalysisError(f"The network could have over {MAX_EDGES:,} edges. Lower max_parents.")

    found = infer_edges(
        variables,
        n_features,
        components=parameters.components,
        refit=parameters.refit,
        max_parents=max_parents,
    )
    results.note(f"edges past the best {max_parents} parents of a target (max_parents), left out", found.n_past_cap)
    folds = condition_folds(panel.observations["condition"].rank("dense").to_numpy(), parameters.seed)
    q2 = cross_validated_q2(variables, folds, panel.is_observed, components=parameters.components)
    if np.isnan(q2).all():
        results.note("there are too few conditions to cross-validate, so no target has a Q2")
    results.note_each("targets predicted no better than by their mean (Q2 <= 0)", np.array(panel.features)[q2 <= 0])

    nodes = pl.DataFrame(
        {
            "node": panel.features + cues,
            "node_type": ["feature"] * n_features + ["cue"] * len(cues),
            "q2": np.pad(q2, (0, len(cues)), constant_values=np.nan),
            "n_filled": np.pad((~panel.is_observed).sum(axis=1), (0, len(cues))),
        }
    )
    pairs = pl.DataFrame(
        {
            "source": nodes["node"].gather(found.source),
            "target": nodes["node"].gather(found.target),
            "confidence": found.confidence,
            "sign": np.sign(found.coefficient),
            "source_type": nodes["node_type"].gather(found.source),
            "target_type": "feature",
            "coefficient": found.coefficient,
            "vip_first": found.vip_first,
            "target_q2": q2[found.target],
        }
    )
    edges = pairs.filter(pl.col("confidence") > 0).sort("confidence", descending=True, maintain_order=True)
    if edges.is_empty():
        raise AnalysisError("No variable is correlated with any feature, so there is no edge.")
    confidence = edges["confidence"].to_numpy()
    n_selected = min(parameters.top_k or int((confidence >= elbow(confidence)).sum()), edges.height)

    results.add(EDGE_CONFIDENCES, edges.with_columns(is_selected=pl.int_range(pl.len()) < n_selected))
    results.add(ELIMINATED_EDGES, pairs.filter(confidence=0).select("source", "target", "vip_first"))
    results.add(NETWORK_NODES, nodes)
    fit = {
        "method": parameters.method,
        "transform": panel.transform,
        "n_observations": panel.observations.height,
        "n_features": n_features,
        "n_cues": len(cues),
        "n_edges": edges.height,
        "n_selected": n_selected,
        "threshold": confidence[n_selected - 1],
        "mean_q2": q2.mean(),
    }
    results.add(NETWORK_FITS, [fit])
    return results
