"""CSV, TSV, Excel and Parquet, also gzipped, each into a `Grid`."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from phosflow.schemas.analysis import one_spelling
from phosflow.schemas.errors import InputError, listing, suggest
from phosflow.schemas.study import TableFile
from phosflow.tasks.core.cells import MISSING_NUMBERS, is_number, refuse_grouping_points
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.decoding import as_utf8
from phosflow.tasks.ingest.readers.grid import DESCRIPTIONS, WINDOWS, Grid, Header, column_names
from phosflow.tasks.ingest.readers.packed import check_parquet, check_workbook, read_gzip
from phosflow.tasks.planning.scan import MAX_FILE_BYTES

HEADER_WITHIN_ROWS = 100
MAX_LINE_BYTES = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
GAPS = ("", "NA", "NaN", "nan")
SEPARATORS = "\t,;|"
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NAME_HEADINGS = ("feature", "sample", "gene", "protein", "site", "id", "name", "source", "well", "condition")
EXCEL_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A"}

Candidate = tuple[str, int, list[str]]
"""A row that may be the header: its separator or sheet, its index and its cells."""


def load_grid(content: bytes, file: TableFile, headers: Sequence[Header]) -> Grid:
    content = unzipped(content)
    if content.startswith(b"PAR1"):
        grid = _parquet(content, file, headers)
    elif content.startswith(WORKBOOK_STARTS):
        grid = _excel(content, file, headers)
    else:
        grid = _delimited(content, file, headers)
    return _tidied(grid)


def unzipped(content: bytes, most_bytes: int = MAX_FILE_BYTES) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as packed:
            return read_gzip(packed, most_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The gzip file is damaged: {error}.", "Copy or compress it again.") from None


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise InputError(f"The file has {n_rows:,} x {n_columns:,} cells, which is past the limit.", "Split it.")


def _find_header(
    candidates: list[Candidate], file: TableFile, headers: Sequence[Header]
) -> tuple[Header, list[Candidate]]:
    """Find the first of `headers` that some rows match, and return it with those rows.

    For a table without a header, the row's index is that of the line above its first record.
    """
    named = [(each, column_names(each[2], file)) for each in candidates if any(each[2])]
    for header in headers:
        # Any title would pass for a header if it were split at spaces. R's, with its row names, is known by its shape.
        found = [each for each, names in named if (each[0] != " " or not each[2][0]) and header.matches(names)]
        if header.first_record:
            for where in sorted({each[0]: None for each, _ in named}, key=lambda each: each == " "):
                rows = {index: cells for (other, index, cells), _ in named if other == where}
                if (first := header.first_record(rows, file)) is not None:
                    found.append((where, first, rows[first]))
            found.sort(key=lambda each: (each[0] == " ", each[1]))
        if header.headings:
            found = [(where, index - 1, list(header.headings)) for where, index, _ in found]
        elif header.rows_above:
            # A first line such as GCT's `#1.3` shows no separator, so the rows below it may have any.
            places = {
                (each, index + header.rows_above)
                for where, index, cells in found
                for each in (where, *(SEPARATORS if len(cells) == 1 else ""))
            }
            found = sorted((each for each in candidates if each[:2] in places), key=lambda each: -len(each[2]))
        if found:
            return header, found
    named = [each for each in named if each[0][0] != " "]
    if not named:
        raise InputError("The file is empty.", "Give it a header and rows.")
    known = [header.description for header in headers if header.description]
    _, index, cells = max((each for each, _ in named), key=lambda each: sum(map(bool, each[2])))
    raise InputError(
        f"No header was found that phosflow knows. The likeliest header row has {listing(cells, 8)}.",
        f"The header needs {', or '.join(known)}. Rename the columns, or "
        "map them in the study, as `columns: {our_name: HEADING}`.",
        index + 1,
    )


def _numbered(frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
    frame.columns = [str(index) for index in range(frame.width)]
    return frame.with_row_index("row", first_row)


def ranked_separators(lines: Sequence[str]) -> list[str]:
    """The likeliest first: by how many lines hold it, then by how often."""
    lines = [line for line in lines if any(each in line for each in SEPARATORS)]
    # A decimal comma can be as frequent as the separator, so the comma yields to one that most lines hold.
    n_lines = {each: sum(each in line for line in lines) for each in SEPARATORS} | {",": max(1, len(lines) / 2)}
    return sorted(SEPARATORS, key=lambda each: (n_lines[each], sum(line.count(each) for line in lines)), reverse=True)


def _head(content: bytes) -> tuple[list[Candidate], list[int]]:
    """The first lines under each separator, and where each line starts."""
    candidates, starts, lines = [], [0], io.BytesIO(content)
    quoted: list[int] = []
    for index in range(HEADER_WITHIN_ROWS):
        # The limit may fall inside a character.
        line = lines.readline(MAX_LINE_BYTES).decode(errors="ignore").rstrip("\r\n")
        quoted += [index] * line.startswith('"')
        starts.append(lines.tell())
        for separator in (*ranked_separators([line]), " "):
            with suppress(csv.Error):
                if separator in line or (separator == "\t" and not any(map(line.count, SEPARATORS))):
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    candidates.append((separator, index, [cell.strip() for cell in cells[: MAX_COLUMNS + 1]]))
        # Only a header or a GCT file's annotations come this late in a table of hundreds of columns.
        if index > 3 and len(line) > 2000:
            break
    return _with_row_names(candidates, set(quoted)), starts


def _with_row_names(candidates: list[Candidate], quoted: set[int]) -> list[Candidate]:
    """R's `write.table` writes no cell above its row names. Give such a header an empty one.

    Rows that are all a cell too long for another reason, such as a decimal comma, must not pass for that.
    """
    mended = []
    for place, (separator, index, cells) in enumerate(candidates):
        below = [each for each in candidates[place + 1 :] if each[0] == separator and any(each[2])]
        if below and cells and all(cells) and all(len(row) == len(cells) + 1 and row[0] for *_, row in below):
            rows = [row for *_, row in below]
            is_quoted = {index, *(each[1] for each in below)} <= quoted
            is_matrix = plain(cells[0]) not in NAME_HEADINGS and not is_number(cells[0])
            is_matrix &= all(is_number(row[1]) or row[1].lower() in ("", *MISSING_NUMBERS) for row in rows)
            is_counted = all(row[0].isdecimal() and not is_number(row[1]) for row in rows)
            is_plain = separator != " " and (is_counted or (is_matrix and separator != ","))
            if any(row[-1] for row in rows) and (is_plain or (is_quoted and (is_matrix or not is_number(rows[0][1])))):
                cells = ["", *cells]
        mended.append((separator, index, cells))
    return mended


def _numeric_columns(header: Header, names: list[str], first_rows: list[list[str]]) -> list[int]:
    """The columns that the layout reads as values, if they start with nothing but numbers and gaps."""
    if not header.holds_values:
        return []
    wordy = {place for row in first_rows for place, cell in enumerate(row) if not (cell in GAPS or is_number(cell))}
    return [place for place, name in enumerate(names) if place and place not in wordy and header.holds_values(name)]


def _read_cells(read: Callable[..., pl.DataFrame], width: int, numeric: list[int]) -> pl.DataFrame:
    """A number takes a fraction of the memory of its text. If one cell is no plain number, all are read as text."""
    texts = dict.fromkeys(map(str, range(width)), pl.String)
    if places := list(map(str, numeric)):
        with suppress(pl.exceptions.PolarsError):
            numbers = texts | dict.fromkeys(places, pl.Float64)
            columns = read(schema=numbers, null_values=dict.fromkeys(places, "NA")).get_columns()[::-1]
            return pl.DataFrame([columns.pop().rechunk() for _ in range(len(columns))])
    return read(schema=texts)


def _delimited(content: bytes, file: TableFile, headers: Sequence[Header]) -> Grid:
    content = as_utf8(content, file.encoding)
    if re.search(rb"\r(?!\n)", content[:MAX_LINE_BYTES].removesuffix(b"\r")):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    candidates, starts = _head(content)
    header, [(separator, index, headings), *_] = _find_header(candidates, file, headers)
    if separator == ";" and not file.decimal:
        refuse_grouping_points({line + 1: cells for each, line, cells in candidates if each == ";" and line > index})
    n_header_lines, first_row = int(not header.headings), index + 2
    table = content[starts[index + 1 - n_header_lines] :]
    line = pl.col("line")
    shape = (
        pl.scan_lines(table)
        .select(
            n_cells=line.str.count_matches(separator, literal=True) + 1,
            is_open=line.str.count_matches('"', literal=True) % 2 == 1,
            has_text=line.str.contains(rf"[^\s\x{ord(separator):02x}]"),
        )
        .collect(engine="streaming")
        .slice(n_header_lines)
    )
    width = max(len(headings), int(shape["n_cells"].to_numpy().max(initial=0)))
    n_named = max(place for place, heading in enumerate(headings, 1) if heading)
    headings += [""] * (width - len(headings))
    names = column_names(headings, file)
    wanted = [
        column
        for column, name in enumerate(names)
        if not (name and header.wanted) or header.wanted(name) or name in (*WINDOWS, *DESCRIPTIONS)
    ]
    needless = header.unwanted(headings, file) if header.unwanted else set()
    wanted = [column for column in wanted if headings[column] not in needless]
    check_shape(shape.height, len(wanted))
    read = partial(
        pl.read_csv,
        table,
        has_header=False,
        skip_lines=n_header_lines,
        separator=separator,
        columns=wanted,
        missing_columns="insert",
        raise_if_empty=False,
    )
    first_rows = [cells for each, line, cells in candidates if each == separator and line > index]
    numeric = _numeric_columns(header, names, first_rows) if file.decimal != "," else []
    try:
        cells = _read_cells(read, width, numeric)
    except pl.exceptions.PolarsError as error:
        row = first_row + int(shape["is_open"].arg_true()[0]) if shape["is_open"].any() else None
        problem = "A quotation mark is not closed." if row else f"{str(error).splitlines()[0]}."
        raise InputError(problem, 'Put a cell that holds a " in quotes, and write the " twice.', row) from None
    is_short = (shape["n_cells"] < n_named) & shape["has_text"]
    short_rows = [] if shape["is_open"].any() else (is_short.arg_true() + first_row).to_list()
    titles = {above: row for _, above, row in reversed(candidates) if above <= index - n_header_lines and any(row)}
    title_rows = [titles[above] for above in sorted(titles)]
    return Grid(header, headings, cells.with_row_index("row", first_row), file, index + 1, title_rows, short_rows)


def _parquet(content: bytes, file: TableFile, headers: Sequence[Header]) -> Grid:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        schema = scan.collect_schema()
        check_shape(scan.select(pl.len()).collect().item(), len(schema))
        check_parquet(content)
        frame = scan.collect()
    except (pl.exceptions.PolarsError, OSError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged: {error}.", "Copy or write it again.") from None
    header, [(_, _, headings)] = _find_header([("", 0, [name.strip() for name in schema])], file, headers)
    columns = []
    for values in frame:
        try:
            if isinstance(values.dtype, pl.List):
                values = values.cast(pl.List(pl.String)).list.join(";")
            columns.append(values if values.dtype.is_numeric() else values.cast(pl.String))
        except pl.exceptions.PolarsError:
            raise InputError(f"The column holds {values.dtype}.", "Use text or numbers.", column=values.name) from None
    return Grid(header, headings, _numbered(pl.DataFrame(columns), 2), file)


class Worksheet(NamedTuple):
    rounded: pl.DataFrame
    """Text from the first row and `first_column`, in which fastexcel has rounded numbers to nine decimals."""
    first_column: int
    load_numbers: Callable[[], Any]

    def exact(self) -> pl.DataFrame:
        """The cells with all their digits. This reads the sheet again, so it is done only for the one in use."""
        return pl.DataFrame(
            number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            for text, number in zip(self.rounded, self.load_numbers().to_polars(), strict=True)
        )


def open_workbook(content: bytes, file: TableFile, **limits: int) -> dict[str, Worksheet]:
    """The study's sheet, or all. A failed formula reads as Excel shows it. `limits` are `check_workbook`'s."""
    import fastexcel

    sheets = {}
    try:
        if content.startswith(b"PK"):
            check_workbook(content, **limits)
        book = fastexcel.read_excel(content)
        chosen = [name for name in book.sheet_names if file.sheet in (None, one_spelling(name).strip())]
        if file.sheet and not chosen:
            raise InputError(f"There is no sheet {file.sheet!r}.", suggest(file.sheet, book.sheet_names))
        for name in chosen:
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            sheet = load(dtypes="string")
            batch, errors = sheet.to_arrow_with_errors()
            columns = pl.DataFrame(batch).get_columns()
            for cell in errors.errors if errors else ():
                row, column = cell.offset_position
                code = cell.detail.rpartition("(")[2].partition(")")[0]
                columns[column] = columns[column].scatter(row, EXCEL_ERRORS.get(code, f"#{code.upper()}!"))
            first_column = sheet.selected_columns[0].absolute_index if columns else 0
            sheets[name] = Worksheet(pl.DataFrame(columns), first_column or 0, partial(load, dtypes="float"))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        problem = f"The workbook cannot be read: {str(error).splitlines()[0]}."
        raise InputError(problem, "Save it again as .xlsx, without a password.") from None
    return sheets


def _excel(content: bytes, file: TableFile, headers: Sequence[Header]) -> Grid:
    sheets = open_workbook(content, file)
    candidates = [
        (name, index, [(cell or "").strip() for cell in row])
        for name, sheet in sheets.items()
        for index, row in enumerate(sheet.rounded.head(HEADER_WITHIN_ROWS).rows())
    ]
    header, found = _find_header(candidates, file, headers)
    name, index, headings = found[0]
    if len(fitting := dict.fromkeys(each[0] for each in found)) > 1:
        raise InputError(f"Several sheets could be the one to read: {listing(fitting)}.", "Choose with `sheet: NAME`.")
    title_rows = [cells for sheet, above, cells in candidates if sheet == name and above < index and any(cells)]
    return Grid(header, headings, _numbered(sheets[name].exact(), 1).slice(index + 1), file, index + 1, title_rows)


def _tidied(grid: Grid) -> Grid:
    """Strip stray spaces, drop empty rows, and refuse cells that lie under no heading."""
    stripped = pl.col(pl.String).str.strip_chars()
    cells = grid.cells.with_columns(pl.when(stripped != "").then(stripped))
    has_cells = cells.select(pl.any_horizontal(pl.exclude("row").is_not_null())).to_series()
    grid.cells = cells if has_cells.all() else cells.filter(has_cells)
    if grid.cells.is_empty():
        raise InputError("There are no rows under the header.", "Add the data.", grid.header_row)
    first_named = next(index for index, heading in enumerate(grid.headings) if heading)
    for index, heading in enumerate(grid.headings):
        if not heading and index > first_named and not grid.header.headings:
            stray = grid.cells.select("row", str(index)).drop_nulls()
            if stray.height:
                raise InputError(
                    f"The cell {stray[0, 1]!r} is in column {index + 1}, which has no heading.",
                    "Name or remove the column. If a cell holds the separator, as 1,5 may, put it in quotes.",
                    stray[0, 0],
                )
    return grid
