"""How a table is declared. DDL, comments, views, expectations and the data dictionary derive from it."""

from dataclasses import dataclass
from typing import Literal

SqlType = Literal["VARCHAR", "VARCHAR[]", "DOUBLE", "BIGINT", "BOOLEAN", "TIMESTAMP", "JSON"]


@dataclass(frozen=True)
class Column:
    name: str
    type: SqlType
    doc: str
    optional: bool = False
    minimum: float | None = None
    maximum: float | None = None
    backfill: str = "NULL"
    """SQL that gives the value for rows that were stored before the table had this column."""


def path_nodes(separator: str, *, optional: bool = False) -> Column:
    """The list that goes with a column `path`, in which the regular expression `separator` parts the nodes."""
    doc = "The nodes of `path`, in order, as a list."
    return Column("path_nodes", "VARCHAR[]", doc, optional, backfill=f"regexp_split_to_array(path, '{separator}')")


def text(name: str, doc: str, *, optional: bool = False) -> Column:
    return Column(name, "VARCHAR", doc, optional)


def number(
    name: str, doc: str, *, optional: bool = False, minimum: float | None = None, maximum: float | None = None
) -> Column:
    return Column(name, "DOUBLE", doc, optional, minimum, maximum)


def integer(name: str, doc: str, *, optional: bool = False) -> Column:
    return Column(name, "BIGINT", doc, optional)


def flag(name: str, doc: str, *, optional: bool = False) -> Column:
    return Column(name, "BOOLEAN", doc, optional)


@dataclass(frozen=True)
class Table:
    """A table whose rows belong to a run, an input version, one reading of a file, or (`owner=None`) to the warehouse.

    `key` names the columns that do not repeat within one owner. `roles` names the inputs that fill an
    input table; with none, any input may.
    """

    name: str
    doc: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    owner: Literal["run_id", "version_id", "reading_id"] | None = "run_id"
    roles: tuple[str, ...] = ()

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        if self.owner is None:
            return self.columns
        owner = {"run_id": "run", "version_id": "input version", "reading_id": "reading"}[self.owner]
        return (text(self.owner, f"The {owner} that the row belongs to."), *self.columns)
