"""Sample sheets: with a condition or with the factors that make one, and with the samples in rows or in columns."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from phosflow.schemas.inputs import SAMPLE_COVARIATES, SAMPLES
from phosflow.tasks.core.cells import as_text, loose_numbers
from phosflow.tasks.ingest.readers.grid import Grid, Header, column_names, having
from phosflow.tasks.ingest.readers.meaning import REPLICATE, convert_units, with_unit_aliases
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_of, read_sheet, refuse_lookalikes

NAMES = ("sample", "sample_id", "sample_name", "sampleid", "samplename", "samples")
ALIASES = {"sample": NAMES, "time_min": ("time_minutes", "minutes"), "cell_line": ("cellline",)}
TIME_WORDS = ("time", "timepoint", "hour", "hours", "seconds")
FACTOR = re.compile(
    r"(group|treatment|genotype|drug|inhibitor|stimul(us|ation)|ligand|dose|concentration|strain|sirna|factor)(_.*|\d)?"
)
NO_FACTOR = re.compile(
    r"(^|_)(donor|patient|subject|mouse|animal|sex|gender|plex|channel|label|plate|file|fraction)(_|$)"
)
MOST_FACTORS = 3
LENIENT = replace(SAMPLES, columns=tuple(replace(each, optional=each.name != "sample") for each in SAMPLES.columns))


def _upright(grid: Grid, parsed: Parsed) -> Grid:
    """Transpose a sheet whose headings, such as `condition`, run down its first column."""
    down = [grid.headings[0], *as_text(grid.cells["0"]).fill_null("")]
    names = column_names(down, grid.file)
    has_design = any(name == "condition" or re.fullmatch("group|treatment|genotype", name) for name in names)
    if not has_design or not {"", *NAMES} & set(names) or {"sample", "condition"} <= set(grid.names):
        return grid
    parsed.results.note("the samples were taken to be the columns")
    rows = [
        [heading, *as_text(grid.cells[str(index)])] for index, heading in enumerate(grid.headings) if heading and index
    ]
    cells = pl.DataFrame(rows, {str(index): pl.String for index in range(len(down))}, orient="row")
    grid.take_rest()
    grid.taken.add(0)
    return Grid(grid.header, down, cells.with_columns(row=grid.header_row), grid.file, grid.header_row)


def _factors(columns: list[pl.Series], names: list[str]) -> list[pl.Series]:
    """The columns that together make the condition. None are returned if there are many, as in a clinical sheet."""
    found = []
    for column, name in zip(columns, names, strict=True):
        groups = column.n_unique() < len(column) and not loose_numbers(column).count()
        is_factor = FACTOR.fullmatch(name) or (groups and not NO_FACTOR.search(name))
        if is_factor and column.drop_nulls().n_unique() > 1 and not REPLICATE.search(name):
            found.append(column)
    return found if len(found) <= MOST_FACTORS else []


def read_samples(grid: Grid, parsed: Parsed) -> None:
    grid = _upright(grid, parsed)
    if not grid.headings[0] and not grid.has(*NAMES):
        grid.headings[0] = grid.names[0] = "sample"
    has_condition = grid.has("condition")
    sheet = read_sheet(grid, SAMPLES if has_condition else LENIENT, with_unit_aliases(grid, ALIASES))
    convert_units(grid, sheet)
    refuse_lookalikes(grid, sheet, {"time_min": TIME_WORDS})
    names = [grid.names[index] for index in grid.free()]
    places = [grid.require(name) for name in names]
    columns = [as_text(grid.cells[str(index)], optional=True).alias(grid.headings[index]) for index in places]
    for values in columns:
        rows = sheet.rows.select("sample", covariate=pl.lit(values.name), value=values)
        parsed.results.add(SAMPLE_COVARIATES, rows.drop_nulls())
    if not has_condition:
        factors = _factors(columns, names)
        made_of = " and ".join(repr(each.name) for each in factors) or "the sample's own name"
        parsed.results.note(
            f"the sheet has no `condition`, so it was made from {made_of} (the option `columns` changes that)"
        )
        condition = (
            pl.concat_str(map(pl.lit, factors), separator="_", ignore_nulls=True) if factors else pl.col("sample")
        )
        rows = sheet.rows.with_columns(condition=condition.replace("", None), column=pl.lit(sheet.headings["sample"]))
        sheet = replace(sheet, table=SAMPLES, rows=rows, names=("sample", "condition"))
        if factors:
            sheet.headings["condition"] = factors[0].name
    parsed.sheets.append(sheet)


def is_design(grid: Grid) -> bool:
    """Whether a table that starts like a matrix of measurements holds mostly words."""
    columns = [as_text(grid.cells[str(index)], optional=True).drop_nulls().head(100) for index in grid.free() if index]
    return 2 * sum(len(each) > 0 and not loose_numbers(each).count() for each in columns) > len(columns)


def _has_factors(cells: Sequence[str]) -> bool:
    """Whether a header names factors. After an empty first cell, `control` and `treatment` could be samples."""
    factors = [cell == "condition" or bool(FACTOR.fullmatch(cell)) for cell in cells[1:]]
    if not cells[0]:
        return bool(factors) and ("condition" in cells or all(factors))
    return bool(set(NAMES) & set(cells)) and any(factors) and "feature" not in cells


def _names_samples(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and (bool(set(NAMES) & set(cells)) or (cells[0] in ("", "condition") and all(cells[1:])))


LAYOUTS = (
    Layout("table", having("sample", "condition"), read_samples, keys_of(SAMPLES, ALIASES | {"sample": NAMES[1:]})),
    Layout("table", Header(None, _has_factors), read_samples),
)
# A matrix may start so too.
ANY_SHEET = Layout("table", Header("`sample` and the factors of the design", _names_samples), read_samples)
