"""A dataset's measurements as one time course for each condition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.preprocessing import group_means
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.tasks.core.inputs import Matrix
from phosflow.tasks.core.results import Results

MIN_TIMES = 3


@dataclass(frozen=True)
class TimeCourses:
    features: list[str]
    courses: dict[str, Floats]
    """(times, features) by condition, which follows its cell line if there are several."""


def time_courses(matrix: Matrix, chosen: Sequence[str] | None, results: Results) -> TimeCourses:
    """Replicates are averaged on the file's scale. Nothing is filled in."""
    for name in sorted(set(chosen or ()) - set(matrix.features)):
        raise AnalysisError(f"The dataset has no feature {name!r}. {suggest(name, matrix.features)}")
    is_chosen = matrix.features.is_in(chosen).to_numpy() if chosen else np.ones(len(matrix.features), bool)
    values, features, samples = matrix.values[is_chosen], matrix.features.filter(is_chosen), matrix.samples
    results.note_each("samples with no time, left out", samples.filter(pl.col("time_min").is_null())["sample"])
    parts = ["cell_line", "condition"] if samples["cell_line"].n_unique() > 1 else ["condition"]
    samples = samples.with_row_index().with_columns(course=pl.concat_str(parts, separator=": ", ignore_nulls=True))
    courses, short = {}, []
    for (course,), rows in (
        samples.drop_nulls("time_min").sort("course", "index").group_by("course", maintain_order=True)
    ):
        times, which = np.unique(rows["time_min"].to_numpy(), return_inverse=True)
        if len(times) < MIN_TIMES:
            short.append(course)
        else:
            courses[str(course)] = group_means(values[:, rows["index"].to_numpy()], which, len(times)).T
    if not courses:
        raise AnalysisError(f"No condition was measured at {MIN_TIMES} times or more. Give the samples a `time_min`.")
    results.note_each(f"conditions with fewer than {MIN_TIMES} times, left out", short)
    is_complete = np.asarray(np.isfinite(np.vstack(list(courses.values()))).all(axis=0))
    results.note_each("features with a gap in a time course, left out", features.filter(~is_complete))
    return TimeCourses(
        features.filter(is_complete).to_list(), {key: one[:, is_complete] for key, one in courses.items()}
    )
