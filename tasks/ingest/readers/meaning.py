"""Columns that change what the others mean, such as units. Each is either read, or named in an error."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from phosflow.schemas.errors import InputError, listing
from phosflow.tasks.core.cells import as_text
from phosflow.tasks.core.units import DOSE_WORDS, HOURS, MICROMOLAR, MINUTES, plain
from phosflow.tasks.ingest.readers.grid import Grid
from phosflow.tasks.ingest.readers.parsed import Sheet

UNIT_OF = {
    "dose_um": (DOSE_WORDS, "", MICROMOLAR),
    "dose_2_um": (DOSE_WORDS, "_2", MICROMOLAR),
    "hours": (("time", "duration"), "", HOURS),
    "time_min": (("time", "timepoint"), "", MINUTES),
}
UNREAD = {
    r"(.*_)?units?(_\d)?": "gives a unit for an unknown column. Name it like `dose_unit` or `time_unit`",
    r"(agent|drug|compound|gnumber|dose|conc|concentration)_?[3-9](_.*)?": (
        "describes a third drug, but at most two can be read. Give each of its doses a file, or a `cell_line`, "
        "of its own"
    ),
}
# What tells replicates apart, or is itself a measurement.
REPLICATE = re.compile(
    r"(^|_)((bio|tech)?rep(l|licate|eat)?|n|no|number|id|index|well(row|column)?|row|col(umn)?|sample|experiment|exp|run"
    r"|batch|date|operator|notes?|comments?|sd|sem?|stdev|cv|signal|raw|readout(value)?|background(value)?)\d*(_|$)"
)


def unit_headings(words: Iterable[str], second: str = "") -> list[str]:
    """The headings that a column of units may have, such as `dose_unit` or `dose_2_units`, and last a bare `unit`."""
    endings = [each for unit in ("_unit", "_units") for each in (second + unit, unit + second)]
    return [*(word + ending for word in words for ending in endings), f"unit{second}", f"units{second}"]


def _unit_column(grid: Grid, name: str) -> int | None:
    """Find the column of units for `name`. One that is just headed `unit` counts if it holds the right kind of unit."""
    words, second, factors = UNIT_OF[name]
    for heading in (*unit_headings(words, second), *unit_headings(words)):
        for index, found in enumerate(grid.names):
            if found == heading and plain(grid.headings[index]) not in grid.ignored:
                units = {plain(unit) for unit in as_text(grid.cells[str(index)]).drop_nulls().unique()}
                others = MINUTES if factors is MICROMOLAR else MICROMOLAR
                is_for_doses = factors is MICROMOLAR and not units <= others.keys() - factors.keys()
                if not heading.startswith("unit") or is_for_doses or (units and units <= factors.keys()):
                    return index
    return None


def with_unit_aliases(grid: Grid, aliases: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Beside a column of units, a heading needs no unit: `dose` may stand for `dose_um`."""
    bare = {
        name: (*aliases.get(name, ()), *(word + second for word in words))
        for name, (words, second, _) in UNIT_OF.items()
        if _unit_column(grid, name) is not None
    }
    return {**aliases, **bare}


def unit_factors(grid: Grid, index: int, amounts: pl.Series, factors: Mapping[str, float]) -> pl.Series:
    """For each row, the factor of the unit in the column `index`. An amount of 0 needs no unit."""
    units = as_text(grid.cells[str(index)]).fill_null("")
    known = {unit: factors.get(plain(unit)) for unit in units.unique()}
    found = units.replace_strict(known, return_dtype=pl.Float64)
    for place in (found.is_null() & (amounts != 0)).arg_true().head(1):
        raise InputError(
            f"The unit {units[place]!r} cannot be converted.",
            f"Give each row one such as {'M, mM, uM or nM' if 'nm' in factors else 's, min, h or d'}.",
            grid.cells["row"][place],
            grid.headings[index],
        )
    return found.fill_null(1.0)


def convert_units(grid: Grid, sheet: Sheet) -> None:
    """Bring doses and times into their columns' units, where a further column gives each row's."""
    for name, (*_, factors) in UNIT_OF.items():
        if name in sheet.headings and (index := _unit_column(grid, name)) is not None:
            grid.taken.add(index)
            factor = unit_factors(grid, index, sheet.rows[name], factors)
            if plain(sheet.headings[name]).rpartition("_")[2] in factors and (factor != 1).any():
                raise InputError(
                    f"The column gives other units than the heading {sheet.headings[name]!r}.",
                    "Take the unit out of that heading, or remove this column.",
                    grid.header_row,
                    grid.headings[index],
                )
            # 30 nM must be the same dose as 0.03 uM.
            sheet.rows = sheet.rows.with_columns((pl.col(name) * factor).round_sig_figs(12))


def refuse_by_name(heading: str, row: int | None = None) -> None:
    for pattern, meaning in UNREAD.items():
        if re.fullmatch(pattern, plain(heading)):
            problem, _, remedy = meaning.partition(". ")
            remedy += ". If it does not matter, list it in `ignore_columns`."
            raise InputError(f"{heading!r} {problem}.", remedy, row, heading)


def refuse_unread(grid: Grid, design: pl.DataFrame | None = None) -> None:
    """Refuse an unread column that tells apart rows with the same `design`, which would be averaged as replicates."""
    for index in grid.free():
        cells, heading = grid.cells[str(index)], grid.headings[index]
        if cells.count():
            refuse_by_name(heading, grid.header_row)
        if design is None or REPLICATE.search(grid.names[index]) or not 1 < cells.n_unique() <= len(cells) / 2:
            continue
        if design.with_columns(cells).n_unique() > design.n_unique():
            raise InputError(
                f"Rows that would be averaged as replicates differ in {heading!r}: "
                f"{listing(cells.drop_nulls().unique(maintain_order=True))}.",
                "Make it part of the `condition` or `cell_line`, or split the file. If the rows are replicates, "
                "list the column in `ignore_columns`.",
                grid.header_row,
                heading,
            )


def design_of(sheet: Sheet, *apart: str) -> pl.DataFrame:
    """The columns that were read, apart from these."""
    return sheet.rows.select(*(name for name in sheet.headings if name not in apart), is_row=pl.col("row") > 0)
