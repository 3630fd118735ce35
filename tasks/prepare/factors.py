"""Columns of the sample sheet whose effects are asked for: crossed factors, and variables such as age."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phosflow.models.changes.comparisons import Comparison, Group, factorial_comparisons
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.controls import likely_control
from phosflow.tasks.prepare.covariates import sheet_columns, sheet_numbers
from phosflow.tasks.prepare.design import groups_of, with_names

OWN_COLUMNS = ("condition", "cell_line")


def named_columns(names: Sequence[str], inputs: Inputs, samples: pl.DataFrame) -> dict[str, pl.Series]:
    columns = {name: samples[name] for name in OWN_COLUMNS if samples[name].count()} | sheet_columns(inputs, samples)
    for name in names:
        if name not in columns:
            raise AnalysisError(f"The sample sheet has no column {name!r}. {suggest(name, columns)}")
    return {name: columns[name] for name in names}


def _reference_level(cells: pl.Series, is_control: pl.Series) -> str:
    """The control's level; else one that is named like a control; else the first in the alphabet."""
    levels = (cells.filter(is_control) if is_control.any() else cells).unique().sort().to_list()
    return str(likely_control(levels) or levels[0])


def split_by_factors(samples: pl.DataFrame, factors: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Separate the samples by a factor that `condition` does not include, such as a genotype, as if by cell line."""
    for cells in factors.values():
        if samples.select("label", level=cells).n_unique() > samples["label"].n_unique():
            line = pl.concat_str("cell_line", pl.lit(cells), separator=" ", ignore_nulls=True)
            samples = with_names(samples.with_columns(cell_line=line).drop("series", "label"))
    return samples


def crossed(samples: pl.DataFrame, factors: Mapping[str, pl.Series], control: str | None) -> list[Comparison]:
    """The main effects of two factors, and their interactions."""
    first, second = factors.values()
    is_control = samples["condition"].eq_missing(control)
    levels = dict(zip(groups_of(samples), zip(first, second, strict=True), strict=True))
    reference = _reference_level(first, is_control), _reference_level(second, is_control)
    by_levels = samples.select("cell_line", first=first, second=second)
    is_line_a_factor = by_levels.n_unique() == by_levels.n_unique(["first", "second"])
    if not (found := factorial_comparisons(levels, reference, across_lines=is_line_a_factor)):
        raise AnalysisError(
            f"The factors {' and '.join(map(repr, factors))} are not crossed. Each needs two levels, and all four "
            f"combinations must have samples, including {reference[0]!r} with {reference[1]!r}."
        )
    return found


def as_one_cohort(samples: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Treat all samples as one group if each is its own condition. A mean for each would leave no effect to find."""
    if 4 * samples["label"].n_unique() < 3 * samples.height:
        return samples
    results.note("most conditions have one sample, so all samples are taken as one cohort")
    return with_names(samples.with_columns(condition=pl.lit("cohort")).drop("series", "label"))


def effect_terms(
    columns: Mapping[str, pl.Series], types: Mapping[str, str], inputs: Inputs
) -> tuple[dict[str, NDArray[Any]], list[Comparison]]:
    """A slope for each column of numbers. A column of words has one for each level but its reference."""
    terms, comparisons = {}, []
    for name, cells in columns.items():
        if cells.n_unique() < 2:
            raise AnalysisError(f"All samples have the same {name!r}, so it has no effect to test.")
        numbers, words = sheet_numbers(inputs, name, cells)
        if (
            len(words)
            and (types.get(name) == "number" or 2 * len(words) < len(cells))
            and types.get(name) != "category"
        ):
            raise AnalysisError(
                f"The column {name!r} holds {words[0]!r} among numbers. Correct or empty that cell, or make the "
                "column a category in `covariate_types`."
            )
        if len(words) or types.get(name) == "category":
            base = _reference_level(cells, cells.is_null())
            found = {f"{name} {level}": (cells == level, f"{name} {base}") for level in sorted(set(cells) - {base})}
        else:
            found = {name: (numbers, f"one unit less of {name}")}
        for title, (values, reference) in found.items():
            terms[title] = values.to_numpy().astype(np.float64)
            comparisons.append(Comparison(title, Group(title), reference, {}, is_named=True, slope=title))
    return terms, comparisons
