"""`kind: network`."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.dionesus import condition_folds, cross_validated_q2
from phosflow.models.networks.extensions import find_interactions
from phosflow.models.networks.inference import infer_network, stability
from phosflow.schemas.analyses.networks.network import (
    EDGE_INTERACTIONS,
    ELIMINATED_EDGES,
    NETWORK_FITS,
    NETWORK_NODES,
    NETWORK_PRIOR_EDGES,
    Network,
)
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.inputs import FEATURES
from phosflow.tasks.analyses.networks.inputs import Prepared, prepare_networks
from phosflow.tasks.analyses.networks.modules import add_modules
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.feature_links import feature_enzymes, feature_links
from phosflow.tasks.prepare.prior import read_prior, trusted
from phosflow.tasks.prepare.sites import measured_sites

SUPPORT = pl.Series([None, "data", "prior", "both"])


def run(parameters: Network, inputs: Inputs) -> Results:
    results = Results()
    links, enzymes = _knowledge(inputs, results) if parameters.prior else (None, None)
    for prepared in prepare_networks(parameters, inputs, results):
        _add_network(parameters, prepared if links is None else prepared.knowing(links), enzymes, results)
    return results


def _knowledge(inputs: Inputs, results: Results) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The prior's edges between features, and each feature's enzymes."""
    features = inputs.table("dataset", FEATURES)["feature"].sort()
    sites, prior = measured_sites(inputs, "dataset", features, results), trusted(read_prior(inputs, "prior"), results)
    links = feature_links(features, sites, prior, results)
    results.add(NETWORK_PRIOR_EDGES, links)
    results.note("pairs of features that the prior joins", links.height)
    if links.is_empty():
        results.note("the prior joins no two measured features, so it serves only to name the kinases of modules")
    return links, feature_enzymes(features, sites, prior)


def _q2(parameters: Network, prepared: Prepared, results: Results) -> Floats:
    experiment, panel = prepared.experiment, prepared.panel
    if parameters.method != "dionesus" or parameters.lags:
        return np.full(len(panel.features), np.nan)
    folds = condition_folds(experiment.conditions, parameters.seed)
    q2 = cross_validated_q2(experiment.variables, folds, panel.is_observed, components=parameters.components)
    if np.isnan(q2).all():
        results.note("there are too few conditions to cross-validate, so no target has a Q2")
    results.note_each("targets predicted no better than by their mean (Q2 <= 0)", np.array(panel.features)[q2 <= 0])
    return q2


def _add_network(parameters: Network, prepared: Prepared, enzymes: pl.DataFrame | None, results: Results) -> None:
    panel, experiment, n_cues = prepared.panel, prepared.experiment, len(prepared.cues)
    found, q2 = infer_network(experiment, prepared.method), _q2(parameters, prepared, results)
    results.note("edges that are not among their target's best parents (max_parents), left out", found.n_left_out)
    findings = found.findings
    if findings.prior_weight == 0:
        results.note(
            f"the prior agrees with the data no better than chance (p {findings.prior_p:.2g}), so it was not used"
        )
    modules = np.zeros(len(panel.features), np.int64) if findings.modules is None else findings.modules
    add_modules(modules, prepared, enzymes, results)
    if (findings.same_time_weight or 0) > 0.5:
        cause = "signalling is faster than the sampling" if experiment.has_time else "there is no time course"
        results.note(f"{cause}, so an edge between features has a direction only where `is_directed` says so")
    if not found.is_selected.any():
        results.note("no edge stands out from chance, so none is selected (`top_k` selects the best ones anyway)")
    loading_sd = found.loading_sd * prepared.ln_per_unit
    if loading_sd:
        results.note(f"a loading error of about {loading_sd:.0%} between samples was removed (correct_loading)")

    line = pl.lit(prepared.cell_line, pl.String)
    nodes = pl.DataFrame(
        {
            "node": prepared.nodes,
            "node_type": ["feature"] * len(panel.features) + ["cue"] * n_cues,
            "q2": np.pad(q2, (0, n_cues), constant_values=np.nan),
            "n_filled": np.pad((~panel.is_observed).sum(axis=1), (0, n_cues)),
            "module": np.pad(modules, (0, n_cues)),
        }
    ).with_columns(pl.col("module").replace(0, None), cell_line=line)
    columns = {
        "source": nodes["node"].gather(found.source),
        "target": nodes["node"].gather(found.target),
        "confidence": found.confidence,
        "sign": np.where(found.sign == 0, np.nan, found.sign),
        "is_selected": found.is_selected,
        "source_type": nodes["node_type"].gather(found.source),
        "target_type": "feature",
        "target_q2": q2[found.target],
        "stability": stability(experiment, prepared.method, found, parameters.resamples)
        if parameters.resamples
        else None,
    }
    pairs = pl.DataFrame(columns | found.details).with_columns(cell_line=line)
    if "support" in found.details:
        pairs = pairs.with_columns(support=SUPPORT.gather(found.details["support"]))
    results.add(EDGE_CONFIDENCES, pairs.filter(pl.col("confidence") > 0))
    if "vip_first" in found.details:
        results.add(ELIMINATED_EDGES, pairs.filter(confidence=0).select("source", "target", "vip_first", "cell_line"))
    results.add(NETWORK_NODES, nodes)
    fit = {
        "method": parameters.method,
        "transform": parameters.transformed_by,
        "n_observations": panel.observations.height,
        "n_features": len(panel.features),
        "n_cues": n_cues,
        "n_edges": int((found.confidence > 0).sum()),
        "n_selected": int(found.is_selected.sum()),
        "threshold": found.confidence[found.is_selected].min() if found.is_selected.any() else None,
        "mean_q2": q2.mean(),
        "expected_fdr": pairs.select((1 - pl.col("probability")).filter("is_selected").mean()).item()
        if "probability" in found.details
        else None,
        "same_time_weight": findings.same_time_weight,
        "prior_weight": findings.prior_weight,
        "prior_p": findings.prior_p,
        "loading_sd": loading_sd if prepared.method.corrects_loading else None,
        "cell_line": prepared.cell_line,
    }
    results.add(NETWORK_FITS, [fit])
    if parameters.interactions:
        _add_interactions(parameters, prepared, results)


def _add_interactions(parameters: Network, prepared: Prepared, results: Results) -> None:
    found = find_interactions(
        prepared.experiment, components=parameters.components, lags=parameters.lags, seed=parameters.seed
    )
    names = prepared.nodes
    rows = [
        {
            "target": names[each.target],
            "first_source": names[each.first],
            "second_source": names[each.second],
            "coefficient": each.coefficient,
            "q2_gain": each.q2_gain,
            "cell_line": prepared.cell_line,
        }
        for each in found
    ]
    results.add(EDGE_INTERACTIONS, rows)
