"""`kind: dynamic_clusters` with `method: shapes`: the features that change in time, grouped by how they do."""

from itertools import pairwise

import numpy as np
import polars as pl

from phosflow.models.changes.comparisons import Comparison
from phosflow.models.changes.differential import estimate_changes
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.preprocessing import group_means
from phosflow.models.exploration.shapes import find_shapes, trend_p, unit_profiles
from phosflow.schemas.analyses.dynamics.dynamic_clusters import (
    CLUSTER_PROFILES,
    CLUSTER_REPRESENTATIVES,
    CLUSTER_STABILITY,
    GROUPED_COURSES,
    DynamicClusters,
)
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import choose_terms
from phosflow.tasks.prepare.design import groups_of, observations
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow.tasks.prepare.time_courses import MIN_TIMES, chosen_features, courses_of


def _p_of_change(
    parameters: DynamicClusters, inputs: Inputs, courses: list[Ints], values: list[Floats], results: Results
) -> Floats:
    """The F test of `differential`, over the times of every course."""
    measured = read_measurements(inputs, "dataset", Results(), parameters.normalize, keep_batches=True)
    measured = chosen_features(measured, parameters.species)
    groups = groups_of(observations(measured.samples)[0])
    steps = [
        Comparison(f"step {before} to {after}", groups[after], "", {groups[after]: 1.0, groups[before]: -1.0})
        for course in courses
        for before, after in pairwise(course)
    ]
    if measured.samples.height > len(groups):
        terms = choose_terms(None, {}, inputs, measured.samples, results)
        changes = estimate_changes(terms.averaged(measured.log2), terms.design(measured.samples, steps)[0])
        if changes.variance_source == "technical":
            results.note("only injections are replicated, so more features are called changing than really do change")
        if changes.variance_source != "none":
            return changes.overall_p[:, 0]
    results.note("there are no replicates, so a feature changes if a smooth curve fits it better than a flat line")
    return trend_p(values)


def group_by_shape(parameters: DynamicClusters, inputs: Inputs, results: Results) -> None:
    measured = chosen_features(read_measurements(inputs, "dataset", results, parameters.normalize), parameters.species)
    (rows, index), features = observations(measured.samples), measured.features
    courses, means = courses_of(rows, inputs, results), group_means(measured.log2, index)
    values = [means[:, course] for course in courses.values()]
    n_seen = np.array([(~np.isnan(each)).sum(axis=1) for each in values])
    is_kept = (n_seen.max(axis=0) >= MIN_TIMES) & (2 * n_seen.sum(axis=0) >= sum(map(len, courses.values())))
    results.note_each("features that were seen at under half of the times, in no group", features.filter(~is_kept))
    if parameters.fdr < 1 and not parameters.species:
        p = np.where(is_kept, _p_of_change(parameters, inputs, list(courses.values()), values, results), np.nan)
        is_kept = benjamini_hochberg(p[:, None])[:, 0] <= parameters.fdr
        results.note(f"features that change at a false discovery rate of {parameters.fdr:g}", is_kept.sum())
    values = [each[is_kept] for each in values]
    results.note("gaps in the courses, filled from the neighbouring times", sum(np.isnan(v).sum() for v in values))
    profiles = unit_profiles(values)
    shapes = find_shapes(profiles, parameters.max_groups, parameters.seed, parameters.groups)
    results.note("changing features that fit no group", (shapes.labels == 0).sum())

    members = features.filter(is_kept).to_frame("item").with_columns(cluster=shapes.labels, fit=shapes.fit)
    members = members.with_columns(membership=shapes.membership).filter(pl.col("cluster") > 0)
    every = features.to_frame("item").join(members.drop("fit"), "item", how="left", maintain_order="left")
    results.add(CLUSTER_ASSIGNMENTS, every.with_columns(pl.col("cluster").fill_null(0), item_type=pl.lit("feature")))
    if members.is_empty():
        return
    groups = members.group_by("cluster").agg(size=pl.len(), correlation=pl.col("fit").mean()).sort("cluster")
    results.add(CLUSTER_STABILITY, groups.with_columns(stability=shapes.stability[groups["cluster"].to_numpy() - 1]))
    rank, distance = (
        pl.col("fit").rank("ordinal", descending=True).over("cluster"),
        (2 - 2 * pl.col("fit")).clip(0).sqrt(),
    )
    results.add(CLUSTER_REPRESENTATIVES, members.select("item", "cluster", rank=rank, distance_to_mean=distance))

    is_member = shapes.labels > 0
    times = pl.concat(rows[course].select(condition=pl.lit(name), time="time_min") for name, course in courses.items())
    cells = members.select("item", "cluster").join(times, how="cross", maintain_order="left_right")
    z = profiles[is_member].ravel() * np.sqrt(profiles.shape[1])
    cells = cells.with_columns(value=np.hstack(values)[is_member].ravel(), z=z)
    results.add(GROUPED_COURSES, cells.drop("cluster", "z").drop_nans("value"))
    spread = {name: pl.col("z").quantile(share, "linear") for name, share in (("low", 0.1), ("high", 0.9))}
    key = ["cluster", "condition", "time"]
    results.add(CLUSTER_PROFILES, cells.group_by(key).agg(mean=pl.col("z").mean(), **spread).sort(key))
