"""`kind: explore`."""

from typing import Any

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.scaling import z_scores
from phosflow.models.exploration.clustering import average_linkage
from phosflow.models.exploration.collinearity import N_BINS, collinearity
from phosflow.models.exploration.subtypes import find_subtypes
from phosflow.schemas.analyses.exploration.explore import (
    COLLINEARITY,
    CORRELATION_HISTOGRAM,
    FEATURE_CORRELATIONS,
    HEAT_MAP_CELLS,
    LEAF_ORDERS,
    LINKAGES,
    SAMPLE_QUALITY,
    SUBTYPE_TESTS,
    Explore,
)
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.exploration.sample_quality import add_components, add_sample_quality, add_variance_shares
from phosflow.tasks.analyses.response.single_predictors import add_single_predictors
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results, conform
from phosflow.tasks.prepare.covariates import sheet_columns
from phosflow.tasks.prepare.panel import MIN_OBSERVATIONS, read_panel, replicate_means, transformed
from phosflow.tasks.prepare.phenotype import by_individual, with_phenotype
from phosflow.tasks.prepare.viability import has_viability
from phosflow.tasks.prepare.wide_panel import WidePanel, widen

ALL_PAIRS_UP_TO = 500
MAX_CORRELATED = 200_000
HEAT_MAP_FEATURES = 100
MAX_SAMPLES = 10_000
FEWEST_FOR_SUBTYPES = 20


def run(parameters: Explore, inputs: Inputs) -> Results:
    results = Results()
    measured = read_panel(parameters, inputs, results)
    if measured.samples.height > MAX_SAMPLES:
        raise AnalysisError(f"explore compares all pairs of samples, of up to {MAX_SAMPLES:,}. Split the dataset.")
    values, uncorrected = transformed(parameters, measured), None
    if measured.samples["batch"].n_unique() > 1:
        uncorrected = transformed(parameters, read_panel(parameters, inputs, Results(), keep_batches=True))
    add_sample_quality(values, measured.samples, results)
    add_components(values, uncorrected, measured.samples["sample"], results)
    add_variance_shares(values, uncorrected, measured.samples, sheet_columns(inputs, measured.samples), results)
    measured = by_individual(parameters, inputs, measured, results)
    if measured.samples["label"].n_unique() < MIN_OBSERVATIONS:
        results.note(f"with under {MIN_OBSERVATIONS} combinations of condition and time, only samples are compared")
        return results

    rows, values = replicate_means(parameters, measured, results)
    if rows["series"].n_unique() < MIN_OBSERVATIONS:
        results.note(f"with under {MIN_OBSERVATIONS} conditions, each time of a condition counts as a condition")
        rows = rows.with_columns(series="label")
    elif parameters.phenotype != "viability":
        rows = with_phenotype(parameters, inputs, measured, rows, results)
    elif has_viability(inputs, "dataset"):
        try:
            rows = with_phenotype(parameters, inputs, measured, rows, results)
        except AnalysisError as refusal:
            results.note(f"correlations with viability were not computed. {refusal}")
    panel = widen(parameters, measured.features, rows, values, results)
    if "phenotype" in panel.units.columns:
        known = panel.units["phenotype"].is_not_null().to_numpy()
        others = (panel.columns["feature"] != parameters.phenotype).to_numpy()
        units = panel.units.filter(known)
        add_single_predictors(panel.columns.filter(others), panel.values[np.ix_(others, known)], units, results)
    _add_clusters(parameters, panel, results)
    _mark_subtypes(measured.samples, results)
    _add_heat_map(measured.features, rows, values, results)
    if 1 < panel.columns.height <= MAX_CORRELATED:
        _add_collinearity(panel, parameters.collinear_r, results)
    else:
        results.note(f"collinearity needs from 2 to {MAX_CORRELATED:,} columns, and is left out", panel.columns.height)
    return results


def _feature_profiles(panel: WidePanel) -> tuple[pl.Series, Floats]:
    """Each feature over all conditions and times. At a time that it lacks, it has its mean."""
    features = panel.columns["feature"].unique(maintain_order=True)
    row = panel.columns["feature"].rle_id().to_numpy()
    time = panel.columns["time_min"].fill_null(-np.inf).rank("dense").to_numpy() - 1
    cube = np.full((len(features), time.max() + 1, panel.units.height), np.nan)
    cube[row, time] = panel.filled
    profiles = cube.reshape(len(features), -1)
    return features, np.where(np.isnan(profiles), np.nanmean(profiles, axis=1, keepdims=True), profiles)


def _add_clusters(parameters: Explore, panel: WidePanel, results: Results) -> None:
    axes = {
        "feature": (*_feature_profiles(panel), parameters.feature_clusters),
        "condition": (panel.units["series"], panel.filled.T, parameters.condition_clusters),
    }
    for item_type, (items, profiles, n_clusters) in axes.items():
        if len(items) < 2:
            continue
        scaled = profiles
        if parameters.standardize:
            scaled = z_scores(profiles) if item_type == "feature" else z_scores(profiles.T).T
        tree = average_linkage(scaled, n_clusters, max_leaves=parameters.max_leaves, priority=profiles.var(axis=1))
        n = len(tree.leaves)
        results.note(
            f"least variable {item_type}s, left out of the tree (see `max_leaves`) and assigned to the nearest cluster",
            len(items) - n,
        )
        groups: dict[str, Any] = {"cluster": tree.clusters}
        if item_type == "condition" and n_clusters is None and len(items) >= FEWEST_FOR_SUBTYPES:
            groups = _subtypes(panel, parameters.seed, results)
        results.add(CLUSTER_ASSIGNMENTS, {"item": items, "item_type": item_type} | groups)
        results.add(
            LEAF_ORDERS, {"item_type": item_type, "item": items.gather(tree.order), "position": range(1, n + 1)}
        )
        merges = pl.DataFrame(tree.merges, ["left", "right", "height", "n_items"], orient="row")
        for side in ("left", "right"):
            code = merges[side].cast(pl.Int64)
            merges = merges.drop(side).with_columns(
                pl.when(code < n).then(items.gather(tree.leaves).gather(code.clip(0, n - 1))).alias(f"{side}_item"),
                pl.when(code >= n).then(code - n + 1).alias(f"{side}_step"),
            )
        results.add(LINKAGES, merges.with_columns(item_type=pl.lit(item_type), step=pl.int_range(1, n)))


def _subtypes(panel: WidePanel, seed: int, results: Results) -> dict[str, Any]:
    found = find_subtypes(panel.filled, seed)
    sizes = np.arange(len(found.p)) + 2
    tests = {"n_groups": sizes, "pac": found.pac, "chance_pac": found.chance_pac, "p": found.p}
    results.add(SUBTYPE_TESTS, tests | {"is_chosen": sizes == found.labels.max()})
    return {"cluster": found.labels, "membership": found.membership}


def _mark_subtypes(samples: pl.DataFrame, results: Results) -> None:
    if SUBTYPE_TESTS in results.tables and results.tables[SUBTYPE_TESTS]["is_chosen"].any():
        found = (
            results.tables[CLUSTER_ASSIGNMENTS].filter(item_type="condition").select(series="item", subtype="cluster")
        )
        own = samples.join(found, "series").select("sample", "subtype")
        results.tables[SAMPLE_QUALITY] = results.tables[SAMPLE_QUALITY].update(own, on="sample")


def _add_heat_map(features: pl.Series, rows: pl.DataFrame, means: Floats, results: Results) -> None:
    leaves = results.tables.get(LEAF_ORDERS, conform(LEAF_ORDERS, [])).filter(item_type="feature")["item"].sort()
    values = means[positions(leaves, features)]
    spread = np.nanstd(values, axis=1, ddof=1)
    shown = np.argsort(-spread, kind="stable")[:HEAT_MAP_FEATURES]
    scores = (values[shown] - np.nanmean(values[shown], axis=1, keepdims=True)) / spread[shown, None]
    groups = rows.select("label", item="series")
    cells = leaves.gather(shown).to_frame("feature").join(groups, how="cross", maintain_order="left_right")
    results.add(HEAT_MAP_CELLS, cells.with_columns(z=scores.ravel()))


def _add_collinearity(panel: WidePanel, threshold: float, results: Results) -> None:
    found, columns = collinearity(panel.filled, threshold), panel.columns.drop("name")
    ends = np.linspace(-1, 1, N_BINS + 1).round(10)
    results.add(CORRELATION_HISTOGRAM, {"r_from": ends[:-1], "r_to": ends[1:], "n_pairs": found.histogram})
    closest = columns[found.closest].rename(lambda name: f"closest_{name}")
    results.add(
        COLLINEARITY, columns.hstack(closest).with_columns(n_collinear=found.n_collinear, closest_r=found.closest_r)
    )
    results.note(
        f"pairs of columns with |r| over {threshold:g}, of {found.histogram.sum():,}", found.n_collinear.sum() // 2
    )
    if columns.height <= ALL_PAIRS_UP_TO:
        first, second = np.triu_indices(columns.height, 1)
        pairs = columns[first].hstack(columns[second].rename({"feature": "feature_2", "time_min": "time_2_min"}))
        results.add(FEATURE_CORRELATIONS, pairs.with_columns(r=np.atleast_2d(np.corrcoef(panel.filled))[first, second]))
