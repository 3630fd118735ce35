"""Refuse a small packed file that would fill the memory, before it does."""

import io
import zipfile
from gzip import GzipFile
from string import ascii_uppercase, digits

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.planning.scan import MAX_FILE_BYTES

ALWAYS_ALLOWED_BYTES = 100_000_000
MAX_EXPANSION = 200
MAX_SHEET_CELLS = 50_000_000
PIECE_BYTES = 2**21
FILLED_CELL = r"<(?:\w+:)?c\s[^<>/]*>"
PLACE = r"""\br=["']([A-Za-z]{0,7}\d{1,10})["']"""


def check_expansion(n_packed: int, n_unpacked: int, most_bytes: int = MAX_FILE_BYTES) -> None:
    if n_unpacked > most_bytes:
        raise InputError(f"The file unpacks to over {most_bytes:,} bytes, which is past the limit.", "Split it.")
    if n_unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * n_packed):
        raise InputError(
            f"The file unpacks to over {MAX_EXPANSION} times its size, which is past the limit.",
            "If the file is not damaged, save it without compression.",
        )


def read_gzip(packed: GzipFile, most_bytes: int) -> bytes:
    """Give up as soon as what was read has expanded too much."""
    content = io.BytesIO()
    while content.write(packed.read(PIECE_BYTES)):
        check_expansion(packed.fileobj.tell(), content.tell(), most_bytes)  # type: ignore[union-attr]
    return content.getvalue()


def check_parquet(content: bytes) -> None:
    from pyarrow.parquet import read_metadata

    footer = read_metadata(io.BytesIO(content))
    groups = map(footer.row_group, range(footer.num_row_groups))
    check_expansion(len(content), sum(group.total_byte_size for group in groups))


def _extent(piece: bytes) -> tuple[int, int]:
    """The last row and the last column that are filled in a piece of a sheet. A cell need not state its place."""
    xml, place = pl.Series([piece.decode("latin-1")]), pl.first().str.extract(PLACE).str.to_uppercase()
    cells = xml.str.extract_all(FILLED_CELL).explode().to_frame().select(place).to_series()
    letters = cells.str.strip_chars_end(digits).unique().drop_nulls()
    columns = [sum((ord(each) - 64) * 26**power for power, each in enumerate(word[::-1])) for word in letters]
    rows = xml.str.split("<row").explode().to_frame().filter(pl.first().str.contains("</c>", literal=True))
    numbers = pl.concat([cells.str.strip_chars_start(ascii_uppercase), rows.select(place).to_series()], how="vertical")
    widest = rows.to_series().str.count_matches("</c>", literal=True).to_numpy().max(initial=0)
    return int(numbers.cast(pl.Int64, strict=False).drop_nulls().to_numpy().max(initial=0)), max(
        [int(widest), *columns]
    )


def check_workbook(content: bytes, most_cells: int = MAX_SHEET_CELLS, most_bytes: int = MAX_FILE_BYTES) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away costs as much as filling it.

    The sizes that the file states can refuse it at once. They may be too small, so all of it is then measured.
    """
    book, n_bytes = zipfile.ZipFile(io.BytesIO(content)), 0
    check_expansion(len(content), sum(member.file_size for member in book.infolist()), most_bytes)
    for member in book.infolist():
        member.file_size, n_rows, n_columns, piece = 2 * most_bytes, 0, 0, b""
        with book.open(member) as part:
            while more := part.read(PIECE_BYTES):
                check_expansion(len(content), n_bytes := n_bytes + len(more), most_bytes)
                piece = piece[-200:] + more
                n_rows, n_columns = map(max, (n_rows, n_columns), _extent(piece))
        if n_rows * n_columns > most_cells:
            raise InputError(
                f"A sheet spans {n_rows:,} x {n_columns:,} cells, which is past the limit of {most_cells:,}.",
                "Delete any stray cell far from the table, or save the sheet as CSV.",
            )
