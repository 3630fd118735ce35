"""CSV and Excel files in which text stays text."""

import math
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


def write_csv(frame: pl.DataFrame, path: Path, *, exact: bool) -> None:
    """Spreadsheets run a cell that starts like a formula, even in quotes, so it gets an apostrophe unless `exact`."""
    frame = flat(frame)
    if not exact:
        text = pl.col(pl.String)
        n_marked = sum(int(each.str.contains(FORMULA).sum()) for each in frame.select(text))
        frame = frame.with_columns(text.str.replace(FORMULA, "'$0"))
        frame.columns = pl.Series(frame.columns).str.replace(FORMULA, "'$0").to_list()
        if n_marked:
            announce(
                f"An apostrophe was put before {n_marked:,} cells that a spreadsheet would run as formulas. Use "
                "--exact to leave them unchanged."
            )
    frame.write_csv(path)


def write_workbook(tables: dict[str, pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    tables = {name: flat(frame) for name, frame in tables.items()}
    for name, frame in tables.items():
        is_long = any((each.str.len_chars() > MAX_CHARACTERS).any() for each in frame.select(pl.col(pl.String)))
        if frame.height > MAX_ROWS or frame.width > MAX_COLUMNS or is_long:
            raise PhosflowError(
                f"{name} ({frame.height:,} rows) has more rows, or longer text, than Excel holds. "
                "Export CSV or Parquet, or narrow it with --table, --selected or a query."
            )
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, frame in tables.items():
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
