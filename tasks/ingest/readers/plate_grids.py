"""Find plate-shaped grids of cells in a text file or a workbook, and tell which well each cell is.

Empty rows and columns are never trimmed, because in a grid without labels they decide the wells.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from string import ascii_uppercase

from phosflow.schemas.errors import InputError
from phosflow.schemas.study import TableFile
from phosflow.tasks.core.cells import is_number, refuse_grouping_points
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.decoding import decoded
from phosflow.tasks.ingest.readers.formats import WORKBOOK_STARTS, open_workbook, ranked_separators

ROW_NAMES = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
COLUMNS_BY_ROWS = {4: 6, 6: 8, 8: 12, 16: 24, 32: 48}
MAX_COLUMNS = 48
MAX_BYTES = 100_000_000
MAX_SHEET_CELLS = 5_000_000
LABEL_REMEDY = "Put the column numbers above the grid and the row letters to its left."

Rows = list[list[str]]


@dataclass(frozen=True)
class Block:
    """One grid. `cells` holds (well, text, row number in the file) for each cell that is not empty."""

    first_row: int
    end_row: int
    corner: str
    cells: list[tuple[str, str, int]]


def load_sheets(content: bytes, file: TableFile) -> dict[str, Rows]:
    """The cells of each sheet as text, from A1. A text file has one sheet, named ''."""
    if len(content) > MAX_BYTES:
        raise InputError(
            f"A file of plate grids may hold at most {MAX_BYTES:,} bytes.", "Split it, and give a pattern."
        )
    if content.startswith(WORKBOOK_STARTS):
        return {
            name: [[""] * sheet.first_column + [(cell or "").strip() for cell in row] for row in sheet.exact().rows()]
            for name, sheet in open_workbook(content, file, most_cells=MAX_SHEET_CELLS, most_bytes=MAX_BYTES).items()
        }
    text = decoded(content, file.encoding)
    separator = ranked_separators(text.splitlines())[0]
    try:
        rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        cells = [[cell.strip() for cell in row] for row in rows]
    except csv.Error as error:
        raise InputError(f"The file is not a table: {error}.", "Export it again, as CSV or a workbook.") from None
    if separator == ";" and not file.decimal:
        refuse_grouping_points(dict(enumerate(cells, 1)), by_row=True)
    return {"": cells}


def _whole(cell: str) -> int:
    """The cell as a column number, or 0 if it is not one."""
    with suppress(ValueError):
        if 0 < (number := float(cell.replace(",", "."))) < 100 and number.is_integer() and is_number(cell):
            return int(number)
    return 0


def _row_letter(row: list[str], place: int) -> str | None:
    letter = row[place].upper() if place < len(row) else ""
    return letter if letter in ROW_NAMES and not any(row[:place]) else None


def _labelled_at(rows: Rows, top: int) -> Block | None:
    """The grid whose column numbers are in the row `top`, if there is one."""
    header = rows[top]
    below = ((index, rows[index]) for index in range(top + 1, len(rows)) if any(rows[index]))
    if not any(map(_whole, header)) or (first := next(below, None)) is None:
        return None
    left = next(place for place, cell in enumerate(first[1]) if cell)
    numbers = [_whole(cell) for cell in header[left + 1 :]]
    while numbers and not numbers[-1]:
        numbers.pop()
    if 0 in numbers and _row_letter(first[1], left) and sum(map(bool, numbers)) > 2 * numbers.count(0):
        cell = header[left + 1 + numbers.index(0)]
        raise InputError(f"{cell!r:.40} is among a grid's column numbers.", "Number every column.", top + 1)
    if (
        not _row_letter(first[1], left)
        or len(numbers) < 2
        or 0 in numbers
        or numbers != sorted(set(numbers))
        or numbers[-1] > MAX_COLUMNS
    ):
        return None
    cells, end, previous = [], top, -1
    current: tuple[int, list[str]] | None = first
    while current and (letter := _row_letter(current[1], left)):
        end, row = current[0] + 1, current[1][left + 1 :]
        if ROW_NAMES.index(letter) <= previous:
            raise InputError(
                f"The row {letter} is out of order, or repeated.", "Give each grid its column numbers.", end
            )
        if any(row[len(numbers) : len(numbers) + 1]) and not any(header[left + 1 + len(numbers) :]):
            raise InputError("A cell has no column number above it.", "Number its column, or remove it.", end)
        cells += [(f"{letter}{number}", cell, end) for number, cell in zip(numbers, row, strict=False) if cell]
        previous, current = ROW_NAMES.index(letter), next(below, None)
    return Block(top, end, header[left], cells)


def labelled_blocks(rows: Rows) -> Iterator[Block]:
    """Grids with column numbers above and row letters to the left. They may be any part of a plate."""
    top = 0
    while top < len(rows):
        block = _labelled_at(rows, top)
        if block:
            yield block
        top = block.end_row if block else top + 1


def block_at(rows: Rows, first_row: int, end_row: int, first_column: int = 0) -> Block:
    """These rows as a grid without labels, whose first cell is the well A1."""
    cells = [
        (index, column, cell)
        for index, row in enumerate(rows[first_row:end_row])
        for column, cell in enumerate(row[first_column:], 1)
        if cell
    ]
    for index, column, cell in cells:
        if index >= len(ROW_NAMES) or column > MAX_COLUMNS:
            raise InputError(f"The cell {cell!r:.40} lies outside any plate.", LABEL_REMEDY, first_row + index + 1)
    wells = [(f"{ROW_NAMES[index]}{column}", cell, first_row + index + 1) for index, column, cell in cells]
    return Block(first_row, end_row, "", wells)


def _is_readings(rows: Rows, index: int) -> bool:
    """Whether a row is mostly numbers, and is not just the values under an instrument's headings."""
    filled = [cell for cell in rows[index] if cell]
    n_numbers = sum(map(is_number, filled))
    is_described = index > 0 and bool({"barcode", "signal"} & {plain(cell) for cell in rows[index - 1]})
    return n_numbers >= 3 and 2 * n_numbers > len(filled) and not (is_described and n_numbers < len(filled))


def reading_blocks(rows: Rows) -> list[Block]:
    """Labelled grids, and runs of numbers without labels that have the shape of a whole plate."""
    blocks = list(labelled_blocks(rows))
    taken = {index for block in blocks for index in range(block.first_row, block.end_row)}
    # EnVision appends a drawing of the plate: column numbers over lettered rows that hold no number.
    blocks = [block for block in blocks if any(is_number(cell) for _, cell, _ in block.cells)]
    for is_readings, group in groupby(range(len(rows)), lambda index: index not in taken and _is_readings(rows, index)):
        run = list(group)
        after = [cell for row in rows[run[-1] + 1 :][:1] for cell in row if cell]
        is_drawing = len(run) == 1 and after[:1] == ["A"] and not any(map(is_number, after))
        if is_readings and not is_drawing:
            blocks.append(_unlabelled(rows, run[0], run[-1] + 1))
    return sorted(blocks, key=lambda block: block.first_row)


def _unlabelled(rows: Rows, first: int, end: int) -> Block:
    places = [place for row in rows[first:end] for place, cell in enumerate(row) if cell]
    left, right = min(places), max(places) + 1
    if COLUMNS_BY_ROWS.get(end - first) == right - left:
        return block_at(rows, first, end, left)
    # EnVision writes the wells that it did not read as empty cells, and ends each line with a separator.
    widths = {len(row) for row in rows[first:end]}
    top, bottom = first, end
    while top > 0 and not any(rows[top - 1]) and len(rows[top - 1]) in widths:
        top -= 1
    while bottom < len(rows) and not any(rows[bottom]) and len(rows[bottom]) in widths:
        bottom += 1
    # A spreadsheet pads every line alike, and then a spacer cannot be told from a row that was not read.
    is_padded = len({len(row) for row in rows}) == 1
    for start, stop in [(first, end)] if is_padded else [(first, end), (top, bottom)]:
        n_columns = COLUMNS_BY_ROWS.get(stop - start, 0)
        if right <= n_columns and widths in ({n_columns}, {n_columns + 1}):
            return block_at(rows, start, stop)
    raise InputError(
        f"A grid of {end - first} x {right - left} numbers is not a whole plate, so it is not clear which wells "
        "they are.",
        LABEL_REMEDY,
        first + 1,
    )
