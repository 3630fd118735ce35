"""Decide which columns of a sample sheet enter a linear model, and whether as numbers or as categories."""

import re
from typing import Any

import polars as pl
from numpy.typing import NDArray

from phosflow.schemas.analyses.changes.differential import Differential
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import OBSERVATION

# Columns whose numbers are names: donor 4 is not twice donor 2.
LABEL_HEADING = re.compile(
    r"batch|donor|patient|subject|individual|animal|mouse|pair|plate|plex|rep(licate)?($|[^a-z])|(^|[^a-z])id$",
    re.IGNORECASE,
)


def biological_samples(samples: pl.DataFrame) -> pl.Series:
    """A label for each sample, which those of one block share."""
    labels = pl.coalesce(pl.format("block {}", "block"), pl.format("sample {}", "sample"))
    return samples.select(labels).to_series()


def choose_covariates(
    parameters: Differential, samples: pl.DataFrame, cells: pl.DataFrame, results: Results
) -> dict[str, NDArray[Any]]:
    """Floats for a number and text for a category, in the order of `samples`. `cells`: `sample_covariates`."""
    columns = {"batch": samples["batch"]} if samples["batch"].count() else {}
    for (name,), rows in sorted(cells.partition_by("covariate", as_dict=True).items()):
        columns[str(name)] = samples.join(rows, "sample", how="left", maintain_order="left")["value"]
    for name in (*(parameters.covariates or ()), *parameters.covariate_types):
        if name not in columns:
            raise AnalysisError(f"The sample sheet has no covariate {name!r}. {suggest(name, columns)}")

    units = samples.select(OBSERVATION).with_columns(unit=biological_samples(samples))
    chosen = {}
    for name in columns if parameters.covariates is None else parameters.covariates:
        values = columns[name]
        if values.n_unique() == 1:
            continue
        if values.has_nulls():
            raise AnalysisError(
                f"The covariate {name!r} is empty for {listing(samples['sample'].filter(values.is_null()))}. "
                "Fill it in, or list under `covariates` only the columns to adjust for."
            )
        # How many biological samples have each value.
        shared_by = units.with_columns(value=values).unique()["value"].unique_counts()
        numbers = _as_numbers(name, values, shared_by, parameters)
        is_chosen_for_user = parameters.covariates is None and name != "batch"
        if numbers is None and is_chosen_for_user and shared_by.max() == 1:
            results.note(f"the column {name!r} only names the samples, and is no covariate")
            continue
        chosen[name] = (values if numbers is None else numbers).to_numpy()
        kind = f"a category with {values.n_unique()} levels" if numbers is None else "a number"
        results.note(f"adjusted for {name!r}, as {kind}")
    return chosen


def _as_numbers(name: str, values: pl.Series, shared_by: pl.Series, parameters: Differential) -> pl.Series | None:
    """Unless told, whole numbers of which most recur are labels, as is any column with a label's heading."""
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
    is_number = numbers.is_finite().fill_null(False)
    stated = parameters.covariate_types.get(name)
    if stated == "number" and not is_number.all():
        raise AnalysisError(
            f"The covariate {name!r} holds {values.filter(~is_number)[0]!r}, which is no number. "
            "Mend it, or make the covariate a category."
        )
    if stated:
        return numbers if stated == "number" else None
    if not is_number.all() or LABEL_HEADING.search(name):
        return None
    recurs = 2 * (shared_by > 1).sum() > len(shared_by)
    return None if recurs and (numbers == numbers.round()).all() else numbers
