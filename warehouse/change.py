"""What one transaction adds, and how it is applied."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

from phosflow.schemas.catalog import all_tables
from phosflow.warehouse.connection import Connection
from phosflow.warehouse.pointers import Move, append_moves
from phosflow.warehouse.pruning import delete_rows, delete_unneeded

if TYPE_CHECKING:
    import polars as pl

ROW_GROUP = 122_880


@dataclass(frozen=True)
class Record:
    """A run, an input version or a reading: its row in `ledger`, and its rows in other tables, by table name."""

    ledger: str
    id: str
    row: dict[str, Any]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    replaces: bool = False
    """Whether it takes the place of a stored record with the same id."""


@dataclass(frozen=True)
class Change:
    study: str
    records: list[Record] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    definition: dict[str, str] | None = None
    """The study's `path`, `definition` and `stated`, if they are new."""
    sightings: list[list[str]] = field(default_factory=list)
    """New rows of `file_sightings`."""
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The new status of inputs, and why, by their names."""
    pruned: list[str] = field(default_factory=list)
    """Runs and input versions to delete, unless something has come to need them."""


def now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(" ")


def apply_change(connection: Connection, change: Change) -> None:
    """Apply a change. Doing so twice, or after another process stored the same record, adds no row."""
    if change.definition:
        connection.execute(
            "INSERT INTO studies (revision, study, path, definition, stated, created_at) "
            "SELECT coalesce(max(revision), 0) + 1, ?, ?, ?, ?, ? FROM studies",
            [change.study, *map(change.definition.get, ("path", "definition", "stated")), now()],
        )
    for record in change.records:
        _insert(connection, record)
    for sighting in change.sightings:
        connection.execute("INSERT INTO file_sightings (path, files, seen_at) VALUES (?, ?, ?)", sighting)
    for name, (status, detail) in change.problems.items():
        connection.execute(
            "INSERT INTO input_status (revision, study, name, status, detail, created_at) "
            "SELECT coalesce(max(revision), 0) + 1, ?, ?, ?, ?, ? FROM input_status",
            [change.study, name, status, detail, now()],
        )
    append_moves(connection, change.study, change.moves, now())
    if change.pruned:
        delete_unneeded(connection, change.pruned)


def _stream(frame: pl.DataFrame) -> Any:
    """Insert the frame in pieces, which DuckDB writes on all its threads. Given it whole, DuckDB would first copy
    it.
    """
    import pyarrow as pa

    pieces = (part.rechunk().to_arrow().to_batches() for part in frame.iter_slices(ROW_GROUP))
    return pa.RecordBatchReader.from_batches(frame.head(0).to_arrow().schema, chain.from_iterable(pieces))


@contextmanager
def _little_cache(connection: Connection, frame: pl.DataFrame) -> Iterator[None]:
    """Limit DuckDB's memory to a few row groups for each thread. It would otherwise cache all that it has written."""
    query = "SELECT sum(memory_usage_bytes), current_setting('threads') FROM duckdb_memory()"
    [(used, threads)] = connection.execute(query).fetchall()
    connection.execute(f"SET memory_limit = '{used + threads * (frame.width + 1) * 100 * ROW_GROUP}B'")
    yield
    connection.execute("RESET memory_limit")


def _insert(connection: Connection, record: Record) -> None:
    ledger = all_tables()[record.ledger]
    if connection.execute(f"SELECT 1 FROM {ledger.name} WHERE {ledger.owner} = ?", [record.id]).fetchall():
        if not record.replaces:
            return
        delete_rows(connection, str(ledger.owner), [record.id])
    row = {ledger.owner: record.id} | {
        column.name: json.dumps(record.row[column.name]) if column.type == "JSON" else record.row.get(column.name)
        for column in ledger.columns
    }
    names = ", ".join(f'"{name}"' for name in row)
    connection.execute(f"INSERT INTO {ledger.name} ({names}) VALUES ({', '.join('?' * len(row))})", list(row.values()))
    for name, frame in record.tables.items():
        if frame.height:
            connection.register("incoming", _stream(frame))
            with _little_cache(connection, frame) if frame.height > 100 * ROW_GROUP else nullcontext():
                connection.execute(
                    f'INSERT INTO main."{all_tables()[name].name}" BY NAME SELECT ? AS {ledger.owner}, * FROM incoming',
                    [record.id],
                )
            connection.unregister("incoming")
