"""`kind: dynamic_clusters`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from phosflow.models.core.parallel import map_blocks
from phosflow.models.dynamics.dominant_sets import Setting
from phosflow.models.dynamics.functional_groups import Consensus, Grouped, find_consensus, group_courses
from phosflow.models.dynamics.partitions import classical_mds, has_moved, variation_matrix
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Job, simulate
from phosflow.schemas.analyses.dynamics.dynamic_clusters import (
    CLUSTER_CHANGES,
    CLUSTER_COHESIVENESS,
    CLUSTER_REPRESENTATIVES,
    GROUPED_COURSES,
    GROUPING_DISTANCES,
    GROUPING_MAP,
    MAX_COURSES,
    REDUCED_PANELS,
    DynamicClusters,
)
from phosflow.schemas.analyses.dynamics.simulating import expanded
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.analyses.dynamics.measured_shapes import group_by_shape
from phosflow.tasks.analyses.dynamics.simulating import (
    experiment_of,
    grouped_species,
    reported,
    require_groupable,
    setting_of,
)
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow.tasks.prepare.time_courses import time_courses

MEASURED_ROUND_OFF = 1e-12
STORED_TIMES = 201


@dataclass(frozen=True)
class _Source:
    items: list[str]
    item_type: str
    courses: pl.Series
    """Named `level` or `condition`."""
    parts: Iterable[Grouped]


def _simulated(parameters: DynamicClusters, inputs: Inputs, setting: Setting, results: Results) -> _Source:
    experiment = experiment_of(parameters, parameters.duration or 0, inputs)
    species, levels = grouped_species(parameters, experiment.model, parameters.input), expanded(parameters.levels or ())
    job = Job(experiment, species, Runs(set={str(parameters.input): levels}))
    group = partial(
        group_courses,
        setting=setting,
        tolerance=parameters.tolerance,
        shuffles=parameters.level_shuffles,
        seed=parameters.seed,
    )

    def parts() -> Iterator[Grouped]:
        yield from job.reduced(lambda batch: group(zip(batch.runs, batch.values, batch.absolute_errors, strict=True)))
        reported(job.report, lambda run: f"level {levels[run]!r}", results)
        level = max(each for run, each in enumerate(levels) if run not in job.report.failures)
        drawn = replace(experiment, points=STORED_TIMES)
        [values] = simulate(drawn, species, Runs(set={str(parameters.input): [level]})).values
        cells = {"item": np.tile(species, STORED_TIMES), "time": drawn.times.repeat(len(species)), "level": level}
        results.add(GROUPED_COURSES, cells | {"value": values.ravel()})

    return _Source(species, "species", pl.Series("level", levels), parts())


def _measured(parameters: DynamicClusters, inputs: Inputs, setting: Setting, results: Results) -> _Source:
    found = time_courses(
        read_measurements(inputs, "dataset", results, parameters.normalize), parameters.species, results
    )
    require_groupable(len(found.features))
    series = found.observations["series"].unique().sort()
    if len(series) > MAX_COURSES:
        raise AnalysisError(f"Every pair of conditions is compared, so there may be {MAX_COURSES:,} at most.")
    group = partial(
        group_courses,
        setting=setting,
        tolerance=MEASURED_ROUND_OFF,
        shuffles=parameters.level_shuffles,
        seed=parameters.seed,
    )
    cells = pl.DataFrame({"item": found.features}).join(
        found.observations.select(condition="series", time="time_min"), how="cross", maintain_order="left_right"
    )
    results.add(GROUPED_COURSES, cells.with_columns(value=found.values.ravel()))
    courses = (found.values[:, (found.observations["series"] == name).to_numpy()].T for name in series)
    blocks = [[(index, values, 0.0)] for index, values in enumerate(courses)]
    parts = map_blocks(group, blocks, "Grouping")
    return _Source(found.features, "feature", series.alias("condition"), parts)


def _add_groupings(source: _Source, courses: pl.Series, found: Consensus, results: Results) -> None:
    assignments, groups = [], []
    every = [*((each.grouping, each.chance) for each in found.courses), (found.grouping, found.chance)]
    for course, (grouping, chance) in zip([*courses, None], every, strict=True):
        place = pl.lit(course, courses.dtype).alias(courses.name)
        items = {"item": source.items, "cluster": grouping.labels, "membership": grouping.membership}
        assignments.append(pl.DataFrame(items).with_columns(place, item_type=pl.lit(source.item_type)))
        sets = {
            "cluster": np.arange(len(grouping.cohesiveness)) + 1,
            "size": np.bincount(grouping.labels)[1:],
            "cohesiveness": grouping.cohesiveness,
            "weighted_cohesiveness": grouping.weighted_cohesiveness,
            "whole_graph": grouping.whole_graph,
            "chance": chance,
        }
        groups.append(pl.DataFrame(sets).with_columns(place))
    results.add(CLUSTER_ASSIGNMENTS, pl.concat(assignments))
    is_below = pl.col("cohesiveness") < pl.col("chance").fill_nan(None)
    results.add(CLUSTER_COHESIVENESS, pl.concat(groups).with_columns(is_below_chance=is_below))


def _add_comparisons(
    source: _Source, courses: pl.Series, found: Consensus, between: Iterable[tuple[float, float]], results: Results
) -> None:
    labels = np.array([*(each.grouping.labels for each in found.courses), found.grouping.labels])
    variation, first_name, second_name = variation_matrix(labels), courses.name, f"{courses.name}_2"
    alone, together = np.vstack([classical_mds(variation[:-1, :-1]), [np.nan] * 2]), classical_mds(variation)
    points = {
        first_name: courses.extend_constant(None, 1),
        "n_clusters": labels.max(axis=1),
        "n_flat": [*(int(each.is_flat.sum()) for each in found.courses), None],
        "vi_to_previous": np.pad(np.diag(variation, 1)[:-1], 1, constant_values=np.nan),
        "vi_to_consensus": variation[-1],
        **{f"mds_{axis + 1}": alone[:, axis] for axis in range(2)},
        **{f"consensus_mds_{axis + 1}": together[:, axis] for axis in range(2)},
    }
    results.add(GROUPING_MAP, points)
    rows, columns = np.triu_indices(len(courses), 1)
    distances = {first_name: courses.gather(rows), second_name: courses.gather(columns), "vi": variation[rows, columns]}
    results.add(GROUPING_DISTANCES, distances)
    places = {course: index for index, course in enumerate(courses)}
    changes = []
    for first, second in dict.fromkeys([*pairwise(courses), *(pair for pair in between if places.keys() >= {*pair})]):
        before, after = labels[places[first]], labels[places[second]]
        items = {"item": source.items, "cluster": before, "cluster_2": after, "has_moved": has_moved(before, after)}
        changes.append(pl.DataFrame(items | {first_name: first, second_name: second}))
    results.add(CLUSTER_CHANGES, pl.concat(changes) if changes else [])


def _add_panel(source: _Source, found: Consensus, results: Results) -> None:
    labels = found.grouping.labels
    items = {"item": source.items, "cluster": labels, "rank": found.ranks, "distance_to_mean": found.distance_to_mean}
    results.add(CLUSTER_REPRESENTATIVES, pl.DataFrame(items).filter(labels > 0).sort("cluster", "rank"))
    if np.isnan(found.panel_r2):
        results.note(
            "the reduced panel has no score, which needs at least two levels or conditions and some profiles to predict"
        )
        return
    panel = {
        "n_items": int(labels.max()),
        "r2": found.panel_r2,
        "random_median_r2": float(np.nanmedian(found.random_r2)),
        "share_of_random_better": float((found.random_r2 >= found.panel_r2).mean()),
    }
    results.add(REDUCED_PANELS, [panel])


def run(parameters: DynamicClusters, inputs: Inputs) -> Results:
    results = Results()
    if parameters.method == "shapes":
        group_by_shape(parameters, inputs, results)
        return results
    setting = setting_of(parameters, results)
    source = (_measured if parameters.dataset else _simulated)(parameters, inputs, setting, results)
    by_membership = parameters.representatives == "membership"
    found = find_consensus(
        source.parts, setting, shuffles=parameters.shuffles, seed=parameters.seed, by_membership=by_membership
    )
    courses = source.courses.gather([each.index for each in found.courses])
    is_flat = np.any([each.is_flat for each in found.courses], axis=0)
    results.note_each(
        "profiles that are flat in some run, and count as zeros there", pl.Series(source.items).filter(is_flat)
    )
    n_whole = sum(bool((each.grouping.labels == 1).all()) for each in found.courses)
    results.note("groupings with a single group", n_whole)
    _add_groupings(source, courses, found, results)
    _add_comparisons(source, courses, found, parameters.between, results)
    _add_panel(source, found, results)
    return results
