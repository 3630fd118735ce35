"""What the steps read: the state of a study, and the rows of one version or run."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phosflow.schemas.table import Table
from phosflow.warehouse.connection import Connection, reading, stored_format
from phosflow.warehouse.pointers import Key, Move, read_pointers

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class State:
    """All that planning needs. It is read in one go, without Polars."""

    path: str | None = None
    definition: str | None = None
    pointers: dict[Key, Move] = field(default_factory=dict)
    accepted: dict[str, list[str]] = field(default_factory=dict)
    """The roles that each accepted version provides."""
    rejected: set[str] = field(default_factory=set)
    settled: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """Run id and error, for each request that succeeded or that would only fail again."""
    sightings: dict[str, list[list[str]]] = field(default_factory=dict)
    """The files and hashes that each path last held."""


def read_state(path: Path, study: str) -> State:
    if not path.exists():
        return State()
    with reading(path) as connection:
        if stored_format(connection, path) is None:
            return State()
        claim = connection.execute("SELECT path, definition FROM latest.studies WHERE study = ?", [study]).fetchall()
        study_path, definition = claim[0] if claim else (None, None)
        versions = connection.execute("SELECT version_id, status, provides FROM input_versions").fetchall()
        runs = connection.execute(
            "SELECT request_id, run_id, error FROM runs WHERE is_retryable IS NOT TRUE ORDER BY status"
        ).fetchall()
        sightings = connection.execute("SELECT path, files FROM latest.file_sightings").fetchall()
        return State(
            study_path,
            definition,
            read_pointers(connection, study),
            {version: json.loads(roles) for version, status, roles in versions if status == "accepted"},
            {version for version, status, _ in versions if status == "rejected"},
            {request: (run, error) for request, run, error in runs},
            {stated: json.loads(files) for stated, files in sightings},
        )


def read_studies(path: Path) -> dict[str, tuple[str, str]]:
    """The path and the definition of each study."""
    with reading(path) as connection:
        rows = connection.execute("SELECT study, path, definition FROM latest.studies ORDER BY study").fetchall()
    return {study: (study_path, definition) for study, study_path, definition in rows}


def as_dicts(connection: Connection, query: str, parameters: list[Any]) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def read_rows(path: Path, table: Table, ids: list[str]) -> list[dict[str, Any]]:
    """The few rows that some versions or runs have in a ledger table, with JSON decoded."""
    if not ids:
        return []
    with reading(path) as connection:
        query = f'SELECT * FROM "{table.name}" WHERE {table.owner} IN (SELECT unnest(?)) ORDER BY rowid'
        rows = as_dicts(connection, query, [ids])
    encoded = [column.name for column in table.columns if column.type == "JSON"]
    return [row | {name: json.loads(row[name]) for name in encoded} for row in rows]


def read_frame(path: Path, table: Table, owner_id: str | None, columns: list[str] | None = None) -> pl.DataFrame:
    """The rows of one version or run, in the order in which they were stored."""
    names = ", ".join(f'"{name}"' for name in columns or [column.name for column in table.columns])
    with reading(path) as connection:
        query = f'SELECT {names} FROM "{table.name}" WHERE {table.owner} = ?'
        frame: pl.DataFrame = connection.sql(query, params=[owner_id]).pl()
        return frame
