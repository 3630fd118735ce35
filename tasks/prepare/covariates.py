"""Decide which columns of a sample sheet enter a linear model, and whether as numbers or as categories."""

import re
from typing import Any

import polars as pl
from numpy.typing import NDArray

from phosflow.schemas.analyses.changes.differential import Differential
from phosflow.schemas.errors import AnalysisError, InputError, listing, suggest
from phosflow.schemas.inputs import SAMPLE_COVARIATES
from phosflow.tasks.core.cells import as_numbers
from phosflow.tasks.core.inputs import Inputs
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


def sheet_columns(inputs: Inputs, samples: pl.DataFrame) -> dict[str, pl.Series]:
    """The sample sheet's other columns as text, in the order of `samples`."""
    parts = inputs.table("dataset", SAMPLE_COVARIATES).partition_by("covariate", as_dict=True)
    return {
        str(name): samples.join(rows, "sample", how="left", maintain_order="left")["value"]
        for (name,), rows in sorted(parts.items())
    }


def sheet_numbers(inputs: Inputs, name: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column of the sample sheet as numbers, read as any other number of that file; and its cells that are none."""
    decimal = inputs.version("dataset", "samples")["options"].get("decimal")
    try:
        read = as_numbers(pl.int_range(len(cells), eager=True), [cells], [name], decimal)
    except InputError as error:
        raise AnalysisError(f"In the sample sheet's column {name!r}, {error}") from None
    return read["value"], cells.filter(read["text"].is_not_null() | read["value"].is_infinite())


def choose_covariates(
    parameters: Differential, inputs: Inputs, samples: pl.DataFrame, results: Results
) -> dict[str, NDArray[Any]]:
    """Floats for a number and text for a category, in the order of `samples`."""
    columns = {"batch": samples["batch"]} if samples["batch"].count() else {}
    columns |= sheet_columns(inputs, samples)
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
        numbers = _as_numbers(name, values, shared_by, parameters.covariate_types.get(name), inputs)
        is_chosen_for_user = parameters.covariates is None and name != "batch"
        if numbers is None and is_chosen_for_user and shared_by.max() == 1:
            results.note(f"the column {name!r} only names the samples, and is no covariate")
            continue
        chosen[name] = (values if numbers is None else numbers).to_numpy()
        kind = f"a category with {values.n_unique()} levels" if numbers is None else "a number"
        results.note(f"adjusted for {name!r}, as {kind}")
    return chosen


def _as_numbers(
    name: str, values: pl.Series, shared_by: pl.Series, stated: str | None, inputs: Inputs
) -> pl.Series | None:
    """Unless told, whole numbers of which most recur are labels, as is any column with a label's heading."""
    if stated == "category" or (not stated and LABEL_HEADING.search(name)):
        return None
    numbers, words = sheet_numbers(inputs, name, values)
    if len(words) or numbers.has_nulls():
        if not stated:
            return None
        raise AnalysisError(
            f"The covariate {name!r} holds {[*words, *values.filter(numbers.is_null())][0]!r}, which is no number. "
            "Mend it, or make the covariate a category."
        )
    if stated:
        return numbers
    recurs = 2 * (shared_by > 1).sum() > len(shared_by)
    return None if recurs and (numbers == numbers.round()).all() else numbers
