"""A table of cells under a header, whatever the file's format, with each cell's place in the file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from phosflow.schemas.analysis import one_spelling
from phosflow.schemas.errors import InputError, listing, suggest
from phosflow.schemas.study import TableFile
from phosflow.tasks.core.cells import as_numbers, as_text
from phosflow.tasks.core.units import plain

# Columns that any layout may have. Each is read even where the layout parses only the columns that it knows.
WINDOWS = (
    *("window", "sequence_window", "sequencewindow", "seq_window", "flanking_sequence", "flanking_region", "flanks"),
    *("ptm_flankingregion", "site_7_aa", "vmsiteflanks"),
)
DESCRIPTIONS = ("description", "protein_names", "protein_name", "protein_description", "pg_proteindescriptions")


@dataclass(frozen=True)
class Header:
    """How to recognise a layout's header row."""

    description: str | None
    """The columns to ask for if a file's header is not recognised. None for a vendor's layout, which is not listed."""
    matches: Callable[[Sequence[str]], bool]
    """Called with a row's cells, made `plain`."""
    wanted: Callable[[str], object] | None = None
    """Which plain headings are worth parsing, in a table with hundreds of others."""
    unwanted: Callable[[Sequence[str], TableFile], set[str]] | None = None
    """Gives the headings that need not be parsed under these reading options."""
    holds_values: Callable[[str], bool] | None = None
    """Which plain headings, after the first, are those of values and never of names."""
    rows_above: int = 0
    """How many rows above the headings the matching row lies. It is negative if that row lies below them."""
    headings: tuple[str, ...] = ()
    """For a file with no header: the names of its columns. The row that matches is then data."""
    first_record: Callable[[dict[int, list[str]], TableFile], int | None] | None = None
    """For a file without a header that no single row identifies: finds the index of its first record, given all rows.
    """


def having(*names: str) -> Header:
    return Header(" and ".join(f"`{name}`" for name in names), lambda cells: set(names) <= set(cells))


def vendor_header(*names: str, wanted: str | None = None) -> Header:
    """`wanted` is a pattern for the start of the plain headings to parse."""
    return Header(None, having(*names).matches, re.compile(wanted).match if wanted else None)


def column_names(headings: Sequence[str], file: TableFile) -> list[str]:
    """The plain headings, with the study's `columns` applied."""
    renamed = {plain(theirs): plain(ours) for ours, theirs in file.columns.items()}
    return [renamed.get(name, name) for name in map(plain, headings)]


@dataclass
class Grid:
    """`cells` has the columns "0", "1", ... as text or numbers, and `row`, the row's number in the file."""

    header: Header
    headings: list[str]
    cells: pl.DataFrame
    file: TableFile
    header_row: int = 1
    title_rows: list[list[str]] = field(default_factory=list)
    short_rows: list[int] = field(default_factory=list)
    """Rows with fewer separators than the header. Their last cells are read as empty."""

    def __post_init__(self) -> None:
        self.headings = [*map(one_spelling, self.headings)]
        self.names = column_names(self.headings, self.file)
        self.ignored = {plain(heading) for heading in self.file.ignore_columns}
        self.taken: set[int] = set()

    def check_options(self) -> None:
        present = {plain(heading) for heading in self.headings}
        # GCT's `columns` may also name the annotation rows under its header.
        for heading in (*self.file.ignore_columns, *(() if self.header.rows_above > 0 else self.file.columns.values())):
            if plain(heading) not in present:
                raise InputError(
                    f"The study names the column {heading!r}, but the file has no such column.",
                    suggest(heading, self.headings),
                    self.header_row,
                )

    def free(self) -> list[int]:
        """The named columns that no one has taken, and that the study does not ignore."""
        return [
            index
            for index, heading in enumerate(self.headings)
            if heading and index not in self.taken and plain(heading) not in self.ignored
        ]

    def take(self, *names: str) -> int | None:
        """The index of the column with the first of these names that the file has."""
        free = self.free()
        for name in names:
            found = [index for index in free if self.names[index] == name]
            if len(found) > 1:
                raise InputError(
                    f"{len(found)} columns are named {listing(self.headings[index] for index in found)}.",
                    "Keep one of them.",
                    self.header_row,
                    self.headings[found[0]],
                )
            if found:
                self.taken.add(found[0])
                return found[0]
        return None

    def require(self, *names: str) -> int:
        if (index := self.take(*names)) is None:
            raise InputError(
                f"There is no column `{names[0]}`; the header has {listing(self.headings, 8)}.",
                f"Add it, or say which it is with `columns: {{{names[0]}: HEADING}}`.",
                self.header_row,
            )
        return index

    def text(self, *names: str) -> pl.Series:
        """Take a column of text that may be absent, or have empty cells."""
        index = self.take(*names)
        absent = pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return absent if index is None else as_text(self.cells[str(index)], optional=True)

    def numbers(self, *names: str) -> pl.Series:
        """Take a column of numbers that steers the reading. Text in it is refused at once, before validation."""
        index = self.require(*names)
        read = as_numbers(self.cells["row"], [self.cells[str(index)]], [self.headings[index]], self.file.decimal)
        if len(bad := read["text"].is_not_null().arg_true()):
            problem = f"{read['text'][bad[0]]!r:.60} is text, in a column of numbers."
            raise InputError(problem, "Export the file again.", self.cells["row"][bad[0]], self.headings[index])
        return read["value"]

    def take_matching(self, pattern: str) -> dict[int, re.Match[str]]:
        """Take the columns whose whole heading matches, in any letter case."""
        found = {index: re.fullmatch(pattern, self.headings[index], re.IGNORECASE) for index in self.free()}
        matches = {index: match for index, match in found.items() if match}
        self.taken.update(matches)
        return matches

    def has(self, *names: str) -> bool:
        return any(self.names[index] in names for index in self.free())

    def take_rest(self) -> list[int]:
        rest = self.free()
        self.taken.update(rest)
        return rest

    def unused(self) -> list[str]:
        return [
            heading or f"column {index + 1}"
            for index, heading in enumerate(self.headings)
            if index not in self.taken and (heading or self.cells[str(index)].is_not_null().any())
        ]

    def refuse_short_rows(self) -> None:
        """In a table of numbers, a lost cell shifts every value after it to another sample."""
        if self.short_rows:
            raise InputError(
                "The row has fewer cells than the header, so it is not clear which sample each value belongs to.",
                "Give it a cell, empty if need be, for every column, or remove it. Is the file cut short?",
                self.short_rows[0],
            )
