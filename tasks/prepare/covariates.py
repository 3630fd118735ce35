"""What the sample sheet's other columns mean: which are adjusted for, and which samples belong together."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phosflow.models.changes.comparisons import Comparison
from phosflow.models.changes.design import Design, build_design
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.batches import linked_sets
from phosflow.models.core.preprocessing import group_means
from phosflow.schemas.errors import AnalysisError, InputError, listing, suggest
from phosflow.schemas.inputs import SAMPLE_COVARIATES
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.cells import as_numbers
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import groups_of


def _heading(words: str) -> re.Pattern[str]:
    """Matches a heading without its punctuation, if it is one of these words and perhaps `id` or the like."""
    return re.compile(rf"(characteristics|comment)?({words})(id|no|nr|num|number|name|code)?")


_REPLICATE = "(r|rep|repl|replicate|replicates)"
INDIVIDUAL = _heading("donor|patient|subject|individual|participant|volunteer|animal|mouse|rat|pair")
INJECTION = _heading(f"(t|tech|technical|analytical|ms|injection){_REPLICATE}|tech|technical|inj|injection|shot")
REPLICATE = _heading(f"(b|bio|biol|biological){_REPLICATE}|bio|rep|repl|replicate|exp|experiment|biosample|sourcename")
# Their numbers are names: plate 4 is not twice plate 2.
LABEL = re.compile(r".*(batch|plate|plex|set|centre|center|site|cage|litter|id)(no|nr|number)?")


@dataclass(frozen=True)
class Terms:
    """Each array has an entry for each sample."""

    covariates: dict[str, NDArray[Any]]
    """Floats for a number, and text for a category."""
    blocks: Ints
    """Samples with the same label come from one biological sample or individual."""
    injections: Ints | None
    """Where individuals are the blocks and samples were also injected repeatedly: which to average first."""

    def averaged(self, logs: Floats) -> Floats:
        return logs if self.injections is None else group_means(logs, self.injections)

    def design(self, samples: pl.DataFrame, comparisons: Sequence[Comparison]) -> tuple[Design, pl.DataFrame]:
        """The linear model of the `averaged` values, and a sample for each of its rows."""
        firsts = np.unique(
            np.arange(samples.height) if self.injections is None else self.injections, return_index=True
        )[1]
        covariates = {name: each[firsts] for name, each in self.covariates.items()}
        return build_design(groups_of(samples[firsts]), comparisons, covariates, self.blocks[firsts]), samples[firsts]


def _is(pattern: re.Pattern[str], heading: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", heading.casefold())))


def names_individuals(heading: str) -> bool:
    return _is(INDIVIDUAL, heading)


def sheet_columns(inputs: Inputs, samples: pl.DataFrame) -> dict[str, pl.Series]:
    """The sample sheet's other columns as text, in the order of `samples`."""
    return as_columns(inputs.table("dataset", SAMPLE_COVARIATES), samples)


def as_columns(covariates: pl.DataFrame, samples: pl.DataFrame) -> dict[str, pl.Series]:
    parts = covariates.partition_by("covariate", as_dict=True)
    return {
        str(name): samples.join(rows, "sample", how="left", maintain_order="left")["value"]
        for (name,), rows in sorted(parts.items())
    }


def sheet_numbers(inputs: Inputs, name: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column of the sample sheet as numbers, and the cells that are not numbers."""
    decimal = inputs.version("dataset", "samples")["options"].get("decimal")
    try:
        read = as_numbers(pl.int_range(len(cells), eager=True), [cells], [name], decimal)
    except InputError as error:
        raise AnalysisError(f"In the sample sheet's column {name!r}, {error}") from None
    return read["value"], cells.filter(read["text"].is_not_null() | read["value"].is_infinite())


def _codes(*columns: pl.Series) -> Ints:
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return codes(frame, *frame.columns)


def _biological_samples(
    samples: pl.DataFrame, columns: dict[str, pl.Series], results: Results
) -> tuple[Ints, list[str]]:
    """A label that the injections of one sample share, and the columns that told them apart."""
    if samples["block"].count():
        return _codes(samples["block"], samples.select(pl.when(pl.col("block").is_null()).then("sample"))[:, 0]), []
    # A column in which no value comes twice counts the runs, and not the injections of a sample.
    marks = [name for name, cells in columns.items() if _is(INJECTION, name) and 1 < cells.n_unique() < len(cells)]
    if not marks:
        return np.arange(samples.height), []
    names = [name for name in columns if _is(REPLICATE, name) or _is(INDIVIDUAL, name)]
    keys, injections = [samples["label"], *(columns[name] for name in names)], columns[marks[0]]
    # Where each injection lies in a batch of its own, the batch is no part of the sample.
    for key in (keys, [*keys, samples["batch"]]):
        if _codes(*key, injections).max() + 1 == samples.height:
            results.note(f"samples that differ only in {marks[0]!r} are injections of one biological sample")
            return _codes(*key), [marks[0], *names]
    raise AnalysisError(
        f"The column {marks[0]!r} marks technical replicates, but the sample sheet does not say which of them belong "
        "together. Add a column `block` that has one name for all injections of a biological sample."
    )


def _pairs_samples(individuals: Ints, groups: Ints) -> bool:
    """Whether individuals link all groups, and most were sampled in several, so that each can be its own control."""
    n_groups = np.bincount(np.unique(np.column_stack([individuals, groups]), axis=0)[:, 0])
    return bool((n_groups[individuals] > 1).mean() >= 0.75 and not linked_sets(groups, individuals).max())


def _typed(name: str, cells: pl.Series, stated: str | None, inputs: Inputs) -> pl.Series:
    """A column as numbers, or as categories if its heading suggests names or it holds codes such as 1, 2 and 3."""
    is_label = any(_is(pattern, name) for pattern in (INDIVIDUAL, INJECTION, REPLICATE, LABEL))
    if stated == "category" or (is_label and not stated):
        return cells
    numbers, words = sheet_numbers(inputs, name, cells)
    if len(words) or numbers.has_nulls():
        if not stated:
            return cells
        raise AnalysisError(
            f"The covariate {name!r} holds {[*words, *cells.filter(numbers.is_null())][0]!r}, which is not a "
            "number. Correct it, or make the covariate a category."
        )
    levels = numbers.unique().sort().to_list()
    are_codes = levels[0] in (0, 1) and np.all(np.diff(levels) == 1) and 2 * len(levels) <= len(cells)
    return cells if are_codes and not stated else numbers


def choose_terms(
    listed: Sequence[str] | None,
    types: Mapping[str, str],
    inputs: Inputs,
    samples: pl.DataFrame,
    results: Results,
    tested: Collection[str] = (),
) -> Terms:
    """Adjust for the batch, for individuals and for the `listed` columns. An empty list adjusts for nothing.

    The `tested` columns are the caller's to model.
    """
    columns = ({"batch": samples["batch"]} if samples["batch"].count() else {}) | sheet_columns(inputs, samples)
    columns = {name: cells for name, cells in columns.items() if name not in tested}
    asked = [name for name in (*(listed or ()), *types) if name not in tested]
    for name in asked:
        if name not in columns:
            raise AnalysisError(f"The sample sheet has no covariate {name!r}. {suggest(name, columns)}")
    units, used = _biological_samples(samples, columns, results)
    covariates, blocks, groups = {}, units, codes(samples, "label")
    for name, cells in columns.items():
        is_individual = _is(INDIVIDUAL, name) and types.get(name) != "number"
        is_wanted = name in asked or ((name == "batch" or is_individual) and listed != ())
        is_nested = is_individual and cells.n_unique() > 1 and not _pairs_samples(_codes(cells), groups)
        if cells.n_unique() == 1 or not (is_wanted or is_nested):
            continue
        if cells.has_nulls():
            raise AnalysisError(
                f"The column {name!r} is empty for {listing(samples['sample'].filter(cells.is_null()))}. "
                "Fill it in, or list it in the sample sheet's `ignore_columns`."
            )
        used.append(name)
        if is_nested:
            blocks = np.unique(linked_sets(_codes(cells), blocks), return_inverse=True)[1]
            if cells.n_unique() < len(cells):
                results.note(f"samples with the same {name!r} are a block, because they are not independent replicates")
            continue
        values = _typed(name, cells, types.get(name), inputs)
        covariates[name] = values.to_numpy()
        kind = "a number" if values.dtype.is_float() else f"a category with {values.n_unique()} levels"
        results.note(f"adjusted for {name!r}, as {kind}")
    idle = [name for name, cells in columns.items() if name not in used and cells.n_unique() > 1]
    results.note_each("columns of the sample sheet that are not adjusted for (see `covariates`)", idle)
    injections = _codes(pl.Series(units), samples["label"])
    has_three_levels = blocks.max() < units.max() and injections.max() + 1 < samples.height
    return Terms(covariates, blocks, injections if has_three_levels else None)
