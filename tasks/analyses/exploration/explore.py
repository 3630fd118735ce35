"""`kind: explore`."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.scaling import z_scores
from phosflow.models.exploration.clustering import average_linkage
from phosflow.models.exploration.collinearity import N_BINS, collinearity
from phosflow.models.exploration.sample_quality import principal_components, replicate_agreement
from phosflow.schemas.analyses.exploration.explore import (
    COLLINEARITY,
    CORRELATION_HISTOGRAM,
    FEATURE_CORRELATIONS,
    HEAT_MAP_CELLS,
    LEAF_ORDERS,
    LINKAGES,
    SAMPLE_COMPONENTS,
    SAMPLE_QUALITY,
    Explore,
)
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.response.single_predictors import add_single_predictors
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results, conform
from phosflow.tasks.prepare.design import observations
from phosflow.tasks.prepare.panel import MIN_OBSERVATIONS, read_panel, replicate_means, transformed
from phosflow.tasks.prepare.phenotype import with_phenotype
from phosflow.tasks.prepare.viability import has_viability
from phosflow.tasks.prepare.wide_panel import WidePanel, widen

ALL_PAIRS_UP_TO = 500
MAX_CORRELATED = 200_000
HEAT_MAP_FEATURES = 100
MAX_SAMPLES = 5000


def run(parameters: Explore, inputs: Inputs) -> Results:
    results = Results()
    measured = read_panel(parameters, inputs, results)
    if measured.samples.height > MAX_SAMPLES:
        raise AnalysisError(f"explore compares all pairs of samples, of up to {MAX_SAMPLES:,}. Split the dataset.")
    _add_sample_quality(transformed(parameters, measured), measured.samples, results)
    if measured.samples["label"].n_unique() < MIN_OBSERVATIONS:
        results.note(f"with under {MIN_OBSERVATIONS} combinations of condition and time, only samples are compared")
        return results

    rows, values = replicate_means(parameters, measured, results)
    if rows["series"].n_unique() < MIN_OBSERVATIONS:
        results.note(f"with under {MIN_OBSERVATIONS} conditions, each time of a condition is taken as one")
        rows = rows.with_columns(series="label")
    elif parameters.phenotype != "viability":
        rows = with_phenotype(parameters, inputs, measured, rows, results)
    elif has_viability(inputs, "dataset"):
        try:
            rows = with_phenotype(parameters, inputs, measured, rows, results)
        except AnalysisError as refusal:
            results.note(f"nothing is correlated with viability. {refusal}")
    panel = widen(parameters, measured.features, rows, values, results)
    if "phenotype" in panel.units.columns:
        known = panel.units["phenotype"].is_not_null().to_numpy()
        others = (panel.columns["feature"] != parameters.phenotype).to_numpy()
        units = panel.units.filter(known)
        add_single_predictors(panel.columns.filter(others), panel.values[np.ix_(others, known)], units, results)
    _add_clusters(parameters, panel, results)
    _add_heat_map(measured.features, rows, values, results)
    if 1 < panel.columns.height <= MAX_CORRELATED:
        _add_collinearity(panel, parameters.collinear_r, results)
    else:
        results.note(f"collinearity needs from 2 to {MAX_CORRELATED:,} columns, and is left out", panel.columns.height)
    return results


def _add_sample_quality(values: Floats, samples: pl.DataFrame, results: Results) -> None:
    names = samples["sample"]
    found = replicate_agreement(values, observations(samples)[1])
    has_replicate = pl.Series(~np.isnan(found.replicate_distance))
    n_missing = np.isnan(values).sum(axis=0)
    quality = samples.select(
        "sample",
        "condition",
        n_missing=n_missing,
        missing_share=n_missing / len(values),
        shift=found.shift,
        replicate_r=found.replicate_r,
        replicate_distance=found.replicate_distance,
        closest_other=pl.when(pl.Series(~np.isnan(found.other_distance))).then(names.gather(found.closest_other)),
        other_distance=found.other_distance,
        is_outlier=pl.when(has_replicate).then(pl.Series(found.is_outlier)),
        is_likely_swap=pl.when(has_replicate).then(pl.Series(found.is_likely_swap)),
    )
    results.add(SAMPLE_QUALITY, quality)
    swaps = quality.filter("is_likely_swap").select(pl.format("{} is like {}", "sample", "closest_other"))
    results.note_each("samples that are likely swapped or mislabelled", swaps.to_series())
    results.note_each("other samples far from their replicates", names.filter(found.is_outlier & ~found.is_likely_swap))
    for component, (scores, share) in enumerate(zip(*principal_components(values), strict=True), 1):
        results.add(
            SAMPLE_COMPONENTS, {"sample": names, "component": component, "score": scores, "variance_share": share}
        )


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
            f"least variable {item_type}s, not in the tree (max_leaves), given the nearest cluster", len(items) - n
        )
        results.add(CLUSTER_ASSIGNMENTS, {"item": items, "item_type": item_type, "cluster": tree.clusters})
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
