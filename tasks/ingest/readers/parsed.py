"""What a reader makes of a file, before it is validated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.table import Table
from phosflow.tasks.core.cells import as_numbers, as_text
from phosflow.tasks.core.results import Results
from phosflow.tasks.ingest.readers.grid import Grid, Header


@dataclass
class Sheet:
    """Rows of a declared table, still with their place in the file.

    Beside the declared columns, `rows` has `row`, and for each number column `<name>_text`: the cells that
    are no numbers. Where the heading differs from row to row, as in a wide table, it has `column`.
    """

    table: Table
    rows: pl.DataFrame
    headings: dict[str, str] = field(default_factory=dict)
    """The file's heading, for each declared column that has one."""
    value: str | None = None
    """A row with no value in this column counts as missing, and is not stored."""
    check_key: bool = True
    is_stored: bool = True
    names: tuple[str, ...] = ()
    """Of `sample` and `condition`, those that the dataset's other files must agree with."""


@dataclass
class Parsed:
    role: str
    layout: str
    scale: str | None
    sheets: list[Sheet] = field(default_factory=list)
    """The role's own table comes first."""
    organism: str | None = None
    """The organism according to the file. The study's `organism` takes precedence."""
    results: Results = field(default_factory=Results)
    """Notes, and tables that are derived from the sheets and need no checks of their own."""


@dataclass(frozen=True)
class Key:
    """A column that a layout looks for, and so a key of the reading option `columns`."""

    name: str
    aliases: tuple[str, ...] = ()
    """Other headings that are taken for it."""
    doc: str = ""


def keys_named(*names: str | tuple[str, ...]) -> tuple[Key, ...]:
    """Keys that their names explain. A tuple holds a name and its aliases."""
    return tuple(Key(each) if isinstance(each, str) else Key(each[0], each[1:]) for each in names)


def keys_of(table: Table, aliases: Mapping[str, tuple[str, ...]] = {}) -> tuple[Key, ...]:
    """The keys of a file that `read_sheet` reads."""
    return tuple(Key(column.name, aliases.get(column.name, ()), column.doc) for column in table.columns)


@dataclass(frozen=True)
class Layout:
    name: str
    header: Header
    read: Callable[[Grid, Parsed], None]
    keys: tuple[Key, ...] = ()
    """The columns that it looks for by name. The manual lists them."""


def wrong_file(header: Header, what: str, remedy: str) -> Layout:
    """A file that is easily given by mistake."""

    def refuse(grid: Grid, _: Parsed) -> None:
        raise InputError(f"This is {what}, which has no table of phosphosites by sample.", remedy, grid.header_row)

    return Layout("wrong_file", header, refuse)


def read_sheet(
    grid: Grid,
    table: Table,
    aliases: Mapping[str, tuple[str, ...]] = {},
    value: str | None = None,
    unit: str = "",
) -> Sheet:
    """Read a file that has a column for each of the table's, apart from optional ones."""
    places: dict[str, int] = {}
    for column in table.columns:
        index = (grid.take if column.optional else grid.require)(column.name, *aliases.get(column.name, ()))
        if index is not None:
            places[column.name] = index
    headings = {name: grid.headings[index] for name, index in places.items()}
    rows = grid.cells.select("row")
    numeric = [column.name for column in table.columns if column.type == "DOUBLE" and column.name in places]
    if numeric:
        cells = [grid.cells[str(places[name])] for name in numeric]
        numbers = as_numbers(rows["row"], cells, [headings[name] for name in numeric], grid.file.decimal, unit)
        for name, part in zip(numeric, numbers.iter_slices(rows.height), strict=True):
            rows = rows.with_columns(part["value"].alias(name), part["text"].alias(f"{name}_text"))
    for column in table.columns:
        if column.name in places and column.name not in numeric:
            text = as_text(grid.cells[str(places[column.name])], optional=column.optional)
            rows = rows.with_columns(text.alias(column.name))
    names = tuple(name for name in ("sample", "condition") if name in places)
    return Sheet(table, rows, headings, value, names=names)


def refuse_lookalikes(grid: Grid, sheet: Sheet, lookalikes: Mapping[str, tuple[str, ...]]) -> None:
    """A column that was meant as a declared one must not pass as something else.

    `lookalikes` gives the first words of headings that mean a declared column, but in an unknown unit.
    """
    absent = [column.name for column in sheet.table.columns if column.name not in sheet.headings]
    for index in grid.free():
        name = grid.names[index]
        meant = [each for each in absent if name.partition("_")[0] in lookalikes.get(each, ())]
        if meant := meant or get_close_matches(name, absent, 1, 0.8):
            doc = next(column.doc for column in sheet.table.columns if column.name == meant[0])
            raise InputError(
                f"The column looks like `{meant[0]}` ({doc.rstrip('.')}), but has another name.",
                f"Rename it `{meant[0]}`, in that unit. If it is something else, list it in `ignore_columns`.",
                grid.header_row,
                grid.headings[index],
            )
