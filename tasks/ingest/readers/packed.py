"""Refuse a small packed file that would fill the memory, before it does."""

import io
import re
import zipfile
from gzip import GzipFile

from phosflow.schemas.errors import InputError
from phosflow.tasks.planning.scan import MAX_FILE_BYTES

ALWAYS_ALLOWED_BYTES = 100_000_000
MAX_EXPANSION = 200
MAX_SHEET_CELLS = 50_000_000
PIECE_BYTES = 2**24
DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')


def _check_expansion(n_packed: int, n_unpacked: int, most_bytes: int = MAX_FILE_BYTES) -> None:
    if n_unpacked > most_bytes:
        raise InputError(f"The file unpacks to over {most_bytes:,} bytes, which is past the limit.", "Split it.")
    if n_unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * n_packed):
        raise InputError(
            f"The file unpacks to over {MAX_EXPANSION} times its size, which is past the limit.",
            "If the file is not damaged, save it without compression.",
        )


def read_gzip(packed: GzipFile) -> bytes:
    """Give up as soon as what was read has expanded too much."""
    content = io.BytesIO()
    while content.write(packed.read(PIECE_BYTES)):
        _check_expansion(packed.fileobj.tell(), content.tell())  # type: ignore[union-attr]
    return content.getvalue()


def check_parquet(content: bytes) -> None:
    from pyarrow.parquet import read_metadata

    footer = read_metadata(io.BytesIO(content))
    groups = map(footer.row_group, range(footer.num_row_groups))
    _check_expansion(len(content), sum(group.total_byte_size for group in groups))


def _extent(cells: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """The last row and the last column among references such as (AB, 12)."""
    letters = max((column for column, _ in cells), key=lambda each: (len(each), each), default=b"")
    n_columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return max((int(row) for _, row in cells), default=0), n_columns


def check_workbook(content: bytes, most_cells: int = MAX_SHEET_CELLS, most_bytes: int = MAX_FILE_BYTES) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away costs as much as filling it."""
    book = zipfile.ZipFile(io.BytesIO(content))
    _check_expansion(len(content), sum(member.file_size for member in book.infolist()), most_bytes)
    for name in book.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with book.open(name) as sheet:
                piece = sheet.read(4096)
                n_rows, n_columns = _extent(DIMENSION.findall(piece))
                if 1 < n_rows * n_columns <= most_cells:
                    continue
                # The stated dimension also counts cells that are only formatted.
                n_rows = n_columns = 0
                while piece:
                    n_rows, n_columns = map(max, (n_rows, n_columns), _extent(FILLED_CELL.findall(piece)))
                    piece = (more := sheet.read(PIECE_BYTES)) and piece[-200:] + more
            if n_rows * n_columns > most_cells:
                raise InputError(
                    f"A sheet spans {n_rows:,} x {n_columns:,} cells, which is past the limit of {most_cells:,}.",
                    "Delete any stray cell far from the table, or save the sheet as CSV.",
                )
