"""CSV and Excel files in which text stays text."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl
import polars.selectors as cs

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.progress import announce

FORMULA = r"^\s*[=+\-@]|^[\t\r]"
MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767


def flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Only numbers, flags and text, which every format can hold."""
    frame = frame.with_columns(cs.decimal().cast(pl.Float64))
    others = frame.select(~(cs.numeric() | cs.boolean() | cs.string()))
    return frame.with_columns(
        pl.Series(each.name, [None if value is None else str(value) for value in each.to_list()], pl.String)
        for each in others
    )


def write_csv(parts: Iterable[pl.DataFrame], path: Path, *, exact: bool) -> None:
    """Spreadsheets run a cell that starts like a formula, even in quotes, so it gets an apostrophe unless `exact`."""
    text, n_marked = pl.col(pl.String), 0
    with path.open("wb") as file:
        for index, frame in enumerate(map(flat, parts)):
            if not exact:
                marked = {each.name: int(each.str.contains(FORMULA).sum()) for each in frame.select(text)}
                n_marked += sum(marked.values())
                frame = frame.with_columns(frame[name].str.replace(FORMULA, "'$0") for name in marked if marked[name])
                frame.columns = pl.Series(frame.columns).str.replace(FORMULA, "'$0").to_list()
            frame.write_csv(file, include_header=not index)
    if n_marked:
        announce(
            f"An apostrophe was put before {n_marked:,} cells that a spreadsheet would run as formulas. Use "
            "--exact to leave them unchanged."
        )


def _worksheet(name: str, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    frames: list[pl.DataFrame] = []
    for frame in map(flat, parts):
        frames.append(frame)
        is_long = any((each.str.len_chars() > MAX_CHARACTERS).any() for each in frame.select(pl.col(pl.String)))
        if sum(map(len, frames)) > MAX_ROWS or frame.width > MAX_COLUMNS or is_long:
            raise PhosflowError(
                f"{name} has more rows or columns, or longer text, than Excel holds. "
                "Export CSV or Parquet, or narrow it with --table, --selected or a query."
            )
    return pl.concat(frames)


def write_workbook(tables: Mapping[str, Iterable[pl.DataFrame]], path: Path) -> None:
    import xlsxwriter

    sheets = {name: _worksheet(name, parts) for name, parts in tables.items()}
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name[:31])
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(frame.columns):
                sheet.set_column(column, column, max(12, min(len(heading), 40) + 2))
                sheet.write_string(0, column, heading, bold)
            for row, values in enumerate(frame.iter_rows(), 1):
                for column, value in enumerate(values):
                    if isinstance(value, bool):
                        sheet.write_boolean(row, column, value)
                    elif isinstance(value, int | float) and math.isfinite(value):
                        sheet.write_number(row, column, value)
                    elif value is not None:
                        sheet.write_string(row, column, str(value), as_text)
