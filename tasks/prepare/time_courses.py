"""The prepared measurements as one time course for each series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.preprocessing import group_means
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import observations, read_treatments, time_steps
from phosflow.tasks.prepare.measurements import Measurements

MIN_TIMES = 3
TOO_FEW_TIMES = f"No condition was measured at {MIN_TIMES} times or more. Give the samples a `time_min`."


@dataclass(frozen=True)
class TimeCourses:
    features: list[str]
    observations: pl.DataFrame
    values: Floats
    """(features, observations): the means of replicates, in log2."""


def chosen_features(measured: Measurements, chosen: Sequence[str] | None) -> Measurements:
    for name in sorted(set(chosen or ()) - set(measured.features)):
        raise AnalysisError(f"The dataset has no feature {name!r}. {suggest(name, measured.features)}")
    return measured.of_features(measured.features.is_in(chosen).to_numpy()) if chosen else measured


def courses_of(rows: pl.DataFrame, inputs: Inputs, results: Results) -> dict[str, Ints]:
    """The observations of each series with enough times, in order. One without the first time borrows it."""
    steps = time_steps(rows, read_treatments(inputs, "dataset"), inputs.control("dataset"))
    parts = steps.with_columns(rows["series"].gather(steps["after"])).partition_by("series", as_dict=True)
    every = {str(name): np.append(own["before"][0], own["after"]) for (name,), own in parts.items()}
    if not (courses := {name: each for name, each in every.items() if len(each) >= MIN_TIMES}):
        raise AnalysisError(TOO_FEW_TIMES)
    unused = np.setdiff1d(np.arange(rows.height), np.concatenate(list(courses.values())))
    results.note_each(
        f"groups that are not part of a course of {MIN_TIMES} times or more, left out", rows["label"].gather(unused)
    )
    return courses


def time_courses(measured: Measurements, chosen: Sequence[str] | None, results: Results) -> TimeCourses:
    """The complete time courses. Features with a gap are left out, and nothing is filled in."""
    measured = chosen_features(measured, chosen)
    results.note_each("samples with no time, left out", measured.samples.filter(pl.col("time_min").is_null())["sample"])
    rows, index = observations(measured.samples)
    is_long = pl.col("time_min").count().over("series") >= MIN_TIMES
    is_kept = rows.select(is_long & pl.col("time_min").is_not_null()).to_series().to_numpy()
    if not is_kept.any():
        raise AnalysisError(TOO_FEW_TIMES)
    short = rows.filter(~is_long).drop_nulls("time_min")["series"].unique(maintain_order=True)
    results.note_each(f"conditions with fewer than {MIN_TIMES} times, left out", short)
    values = group_means(measured.log2, index)[:, is_kept]
    is_complete = np.asarray(np.isfinite(values).all(axis=1))
    results.note_each("features with a gap in a time course, left out", measured.features.filter(~is_complete))
    return TimeCourses(measured.features.filter(is_complete).to_list(), rows.filter(is_kept), values[is_complete])
