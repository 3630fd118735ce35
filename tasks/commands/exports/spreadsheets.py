"""CSV and Excel files in which text stays text."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

import polars as pl
import polars.selectors as cs

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.progress import announce

FORMULA = r"^\s*[=+\-@]|^[\t\r]"
MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
CELLS_AT_A_TIME = 500_000
# Excel writes what XML cannot hold as _xHHHH_.
UNPRINTABLE = (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {chr(code): f"_x{code:04X}_" for code in UNPRINTABLE}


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


def _text_cells(text: pl.Expr, style: int) -> pl.Expr:
    escaped = text.str.replace_all("_x[0-9a-fA-F]{4}_", "_x005F$0").str.replace_many(ESCAPES)
    return pl.format(f' s="{style}" t="inlineStr"><is><t xml:space="preserve">{{}}</t></is></c>', escaped)


def _cells(column: pl.Series, text_style: int) -> pl.Expr:
    """The XML of each cell, from after its address. It is null where the cell is empty."""
    value = pl.col(column.name)
    if column.dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v></c>', value.cast(pl.UInt8))
    if column.dtype == pl.String:
        return _text_cells(value, text_style)
    number = pl.format("><v>{}</v></c>", value)
    if column.dtype.is_float() and not column.is_finite().all():
        return pl.when(value.is_finite()).then(number).otherwise(_text_cells(value.cast(pl.String), text_style))
    return number


def _rows(frame: pl.DataFrame, text_style: int) -> Iterator[bytes]:
    """The XML of the rows below the header. XlsxWriter would go cell by cell, which takes several times as long."""
    from xlsxwriter.utility import xl_col_to_name

    frame = frame.rename(dict(zip(frame.columns, map(xl_col_to_name, range(frame.width)), strict=True)))
    cells = [
        pl.format(f'<c r="{each.name}{{}}"{{}}', "row", _cells(each, text_style)) for each in frame if each.count()
    ]
    row = pl.concat_str(pl.format('<row r="{}">', "row"), *cells, pl.lit("</row>"), ignore_nulls=True)
    for part in frame.with_row_index("row", 2).iter_slices(max(CELLS_AT_A_TIME // frame.width, 100)):
        yield part.select(row.str.join()).item().encode()


def write_workbook(tables: Mapping[str, Iterable[pl.DataFrame]], path: Path) -> None:
    """XlsxWriter writes a workbook with the headers alone, and the rows are put in as that is copied."""
    import xlsxwriter
    from xlsxwriter.utility import xl_range

    sheets, headers = {name: _worksheet(name, parts) for name, parts in tables.items()}, io.BytesIO()
    with xlsxwriter.Workbook(headers, {"in_memory": True}) as book:
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name[:31])
            sheet.freeze_panes(1, 0)
            for column, (heading, dtype) in enumerate(frame.schema.items()):
                sheet.set_column(
                    column, column, max(12, min(len(heading), 40) + 2), as_text if dtype == pl.String else None
                )
                sheet.write_string(0, column, heading, bold)
    frames = {f"xl/worksheets/sheet{number}.xml": frame for number, frame in enumerate(sheets.values(), 1)}
    with ZipFile(headers) as source, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=2) as target:
        for name in source.namelist():
            if name not in frames:
                target.writestr(name, source.read(name))
                continue
            frame = frames[name]
            size = f'<dimension ref="{xl_range(0, 0, frame.height, frame.width - 1)}"/>'.encode()
            start, closing, end = re.sub(b"<dimension [^>]*>", size, source.read(name)).partition(b"</sheetData>")
            # Only a part that may pass 2 GB gets the ZIP64 format, which some programs refuse.
            is_huge = 100 * frame.height * frame.width + 7 * frame.estimated_size() > ZIP64_LIMIT
            with target.open(name, "w", force_zip64=is_huge) as member:
                member.writelines(chain([start], _rows(frame, as_text.xf_index or 0), [closing, end]))
