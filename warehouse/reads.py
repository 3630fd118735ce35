"""What the steps read: the state of a study, and the rows of one version or run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from phosflow.schemas.ledger import INPUT_READINGS
from phosflow.schemas.table import Table
from phosflow.warehouse.connection import Connection, reading, stored_format, table_names
from phosflow.warehouse.pointers import Key, Move, read_pointers

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class State:
    """All that planning needs. It is read in one go, without Polars."""

    path: str | None = None
    definition: str | None = None
    stated: str | None = None
    pointers: dict[Key, Move] = field(default_factory=dict)
    accepted: dict[str, list[str]] = field(default_factory=dict)
    """The roles that each accepted version provides."""
    rejected: set[str] = field(default_factory=set)
    readings: dict[str, str] = field(default_factory=dict)
    """The version that each reading gave."""
    settled: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """Run id and error, for each request that succeeded or that would only fail again."""
    sightings: dict[str, list[list[str]]] = field(default_factory=dict)
    """The files and hashes that each path last held."""
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The status of each input that the last run could not accept, and why."""


def read_state(path: Path, study: str) -> State:
    if not path.exists():
        return State()
    with reading(path) as connection:
        if stored_format(connection, path) is None:
            return State()
        [claim] = as_dicts(connection, "FROM latest.studies WHERE study = ?", [study]) or [{}]
        readings = _select(connection, INPUT_READINGS, ["reading_id", "version_id"], "true", []).fetchall()
        versions = connection.execute("SELECT version_id, status, provides FROM input_versions").fetchall()
        runs = connection.execute(
            "SELECT request_id, run_id, error FROM runs WHERE is_retryable IS NOT TRUE ORDER BY status"
        ).fetchall()
        sightings = connection.execute("SELECT path, files FROM latest.file_sightings").fetchall()
        failing = []
        with suppress(duckdb.CatalogException):
            failing = as_dicts(connection, "FROM latest.input_status WHERE study = ?", [study])
        return State(
            claim.get("path"),
            claim.get("definition"),
            claim.get("stated"),
            read_pointers(connection, study),
            {version: json.loads(roles) for version, status, roles in versions if status == "accepted"},
            {version for version, status, _ in versions if status == "rejected"},
            dict(readings),
            {request: (run, error) for request, run, error in runs},
            {stated: json.loads(files) for stated, files in sightings},
            {row["name"]: (row["status"], row["detail"]) for row in failing},
        )


def read_studies(path: Path) -> list[str]:
    with reading(path) as connection:
        return [study for (study,) in connection.execute("SELECT study FROM latest.studies ORDER BY 1").fetchall()]


def _select(
    connection: Connection, table: Table, names: list[str], condition: str, parameters: list[Any]
) -> duckdb.DuckDBPyRelation:
    """Rows in the order in which they were stored.

    A file from an earlier release lacks newer tables and columns until its next commit, and reads as if it had them.
    """
    with suppress(duckdb.BinderException, duckdb.CatalogException):
        selected = ", ".join(f'"{name}"' for name in names)
        return connection.sql(f'SELECT {selected} FROM "{table.name}" WHERE {condition}', params=parameters)
    present = connection.sql(f'FROM "{table.name}"').columns if table.name in table_names(connection) else []
    absent = [each for each in table.stored_columns if each.name not in present]
    added = ", ".join(
        f'CAST({each.backfill if present else "NULL"} AS {each.type}) AS "{each.name}"' for each in absent
    )
    whole = f'SELECT *, {added} FROM "{table.name}"' if present else f"SELECT {added} WHERE false"
    return connection.sql(f"SELECT {selected} FROM ({whole}) WHERE {condition}", params=parameters)


def as_dicts(connection: Connection, query: str, parameters: list[Any]) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def read_rows(path: Path, table: Table, ids: list[str]) -> list[dict[str, Any]]:
    """The few rows that some versions or runs have in a ledger table, with JSON decoded."""
    if not ids:
        return []
    names = [column.name for column in table.stored_columns]
    with reading(path) as connection:
        found = _select(connection, table, names, f"list_contains(?, {table.owner})", [ids]).fetchall()
    rows = [dict(zip(names, row, strict=True)) for row in found]
    encoded = [column.name for column in table.columns if column.type == "JSON"]
    return [row | {name: json.loads(row[name]) for name in encoded} for row in rows]


def read_frame(
    path: Path, table: Table, owner_id: str | None, columns: list[str] | None = None, share: tuple[int, int] = (0, 1)
) -> pl.DataFrame:
    """The rows of one version or run, in the order in which they were stored.

    A `share` of (2, 5) is the third fifth of them. A key falls into the same share in every run.
    """
    names, keys = columns or [column.name for column in table.columns], ", ".join(f'"{name}"' for name in table.key)
    condition = f"{table.owner} = ?" + f" AND hash({keys}) % {share[1]} = {share[0]}" * (share[1] > 1)
    with reading(path) as connection:
        frame: pl.DataFrame = _select(connection, table, names, condition, [owner_id]).pl()
        return frame


def count_rows(path: Path, table: Table, owner_id: str) -> int:
    with reading(path) as connection:
        return len(_select(connection, table, [str(table.owner)], f"{table.owner} = ?", [owner_id]))


def read_parts(path: Path, table: Table, owner_id: str, n_rows: int) -> Iterator[pl.DataFrame]:
    """The same rows, a part at a time. The file stays open until the last."""
    import polars as pl

    names = [column.name for column in table.columns]
    with reading(path) as connection:
        for batch in _select(connection, table, names, f"{table.owner} = ?", [owner_id]).to_arrow_reader(n_rows):
            yield pl.DataFrame(batch)
