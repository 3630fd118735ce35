"""Measurements and protein abundances, wide or long."""

import numpy as np
import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, PROTEINS, SAMPLES
from phosflow.schemas.table import Table
from phosflow.tasks.readers.cells import as_numbers, as_text
from phosflow.tasks.readers.grid import Grid, Header, having
from phosflow.tasks.readers.parsed import Layout, Parsed, Sheet, read_sheet
from phosflow.tasks.readers.sites import add_features, stated_sites


def _table(parsed: Parsed) -> Table:
    return PROTEINS if parsed.role == "proteins" else MEASUREMENTS


def stacked(grid: Grid, columns: list[int]) -> pl.DataFrame:
    """Number columns end to end: `row`, `column`, `value` and `value_text`."""
    headings = [grid.headings[index] for index in columns]
    cells = [grid.cells[str(index)] for index in columns]
    numbers = as_numbers(grid.cells["row"], cells, headings, grid.file.decimal)
    return numbers.rename({"text": "value_text"}).with_columns(
        row=repeated(grid.cells["row"], len(columns)), column=each_repeated(headings, grid.cells.height)
    )


def repeated(values: pl.Series, times: int) -> pl.Series:
    return pl.concat([values] * times, rechunk=True)


def each_repeated(names: list[str], times: int) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical).gather(np.repeat(np.arange(len(names), dtype=np.uint32), times))


def _add_design(parsed: Parsed, samples: pl.DataFrame, stated: pl.DataFrame, n_values: pl.Series) -> None:
    has_design = parsed.role == "measurements"
    samples = samples.with_columns(condition="sample")
    parsed.sheets.append(Sheet(SAMPLES, samples, is_stored=has_design, names=("sample", "condition")))
    if has_design:
        add_features(parsed.results, stated, n_values)


def read_wide(grid: Grid, parsed: Parsed) -> None:
    grid.refuse_short_rows()
    index = grid.take("feature")
    if index is None:
        index = 0
        grid.taken.add(index)
    features = as_text(grid.cells[str(index)])
    stated = stated_sites(grid, features)
    if not (columns := grid.take_rest()):
        raise InputError("There is no sample column.", "Add a column for each sample.", grid.header_row)
    names = [grid.headings[column] for column in columns]
    cells = stacked(grid, columns).with_columns(
        feature=repeated(features.cast(pl.Categorical), len(columns)), sample="column"
    )
    # With no feature and no sample repeated, no cell is: two short lists stand in for the long one.
    parsed.sheets.append(Sheet(_table(parsed), cells, value="value", check_key=False))
    parsed.sheets.append(
        Sheet(
            FEATURES,
            grid.cells.select("row", feature=features),
            {"feature": grid.headings[index]},
            is_stored=False,
        )
    )
    samples = pl.DataFrame({"sample": names, "column": names, "row": grid.header_row})
    n_values = cells["value"].is_not_null().to_numpy().reshape(len(columns), -1).sum(axis=0)
    _add_design(parsed, samples, stated, pl.Series(n_values))


def read_long(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, _table(parsed), value="value")
    grid.refuse_short_rows()
    sheet.names = ()
    parsed.sheets.append(sheet)
    samples = sheet.rows.select("sample", "row", column=pl.lit(sheet.headings["sample"])).drop_nulls()
    stated = stated_sites(grid, sheet.rows["feature"])
    first_rows = samples.unique("sample", keep="first", maintain_order=True)
    _add_design(parsed, first_rows, stated, sheet.rows["value"].is_not_null())


# R and pandas write a matrix with nothing above its row names.
ROW_NAMES = Header("an empty first cell above the features", lambda cells: not cells[0] and all(cells[1:]))

LAYOUTS = (
    Layout("long", Header("`feature`, `sample` and `value`", having("feature", "sample").matches), read_long),
    Layout("wide", Header("`feature` and a column for each sample", having("feature").matches), read_wide),
    Layout("wide", ROW_NAMES, read_wide),
)
