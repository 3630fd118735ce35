"""The pointers that say what is current, and the rule that keeps results beside their own inputs."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from phosflow.schemas.errors import WarehouseError
from phosflow.warehouse.connection import Connection


class Key(NamedTuple):
    section: str
    name: str
    role: str


@dataclass(frozen=True)
class Move:
    """Point a name at `target`, or with None withdraw it.

    `sources` lists `[section, name, role, target]` for each pointer that a run read, with a target of None
    for an optional input that was absent.
    """

    key: Key
    target: str | None
    sources: list[list[str | None]] = field(default_factory=list)


def read_pointers(connection: Connection, study: str) -> dict[Key, Move]:
    rows = connection.execute(
        "SELECT section, name, role, target, sources FROM latest.pointers WHERE study = ?", [study]
    ).fetchall()
    return {Key(*row[:3]): Move(Key(*row[:3]), row[3], json.loads(row[4])) for row in rows}


def effective_moves(current: dict[Key, Move], moves: list[Move]) -> list[Move]:
    """The moves that change something, and a withdrawal for each run whose inputs those moves replace."""
    after = current | {move.key: move for move in moves}
    while True:
        targets: dict[tuple[str | None, ...], str | None] = {key: move.target for key, move in after.items()}
        stale = [
            key
            for key, move in after.items()
            if any(targets.get(tuple(source[:3])) != source[3] for source in move.sources)
        ]
        if not stale:
            return [move for key, move in after.items() if move != current.get(key, Move(key, None))]
        after |= {key: Move(key, None) for key in stale}


def append_moves(connection: Connection, study: str, moves: list[Move], created_at: str) -> None:
    # A run may have been pruned between the moment it was found and this commit.
    if runs := [move.target for move in moves if move.key.role == "run" and move.target]:
        stored = connection.execute("SELECT run_id FROM runs WHERE run_id IN (SELECT unnest(?))", [runs]).fetchall()
        gone = set(runs) - {run_id for (run_id,) in stored}
        moves = [Move(move.key, None) if move.target in gone else move for move in moves]
    versions = [move.target for move in moves if move.key.role not in ("run", "control") and move.target]
    absent = "SELECT unnest(?) EXCEPT SELECT version_id FROM input_versions"
    if versions and connection.execute(absent, [versions]).fetchall():
        raise WarehouseError(
            "`phosflow prune` removed an input just as this study needed it again. Run the study again."
        )
    if moves and (moves := effective_moves(read_pointers(connection, study), moves)):
        [(last,)] = connection.execute("SELECT coalesce(max(revision), 0) FROM pointers").fetchall()
        connection.executemany(
            "INSERT INTO pointers (revision, study, section, name, role, target, sources, created_at) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                [revision, study, *move.key, move.target, json.dumps(move.sources), created_at]
                for revision, move in enumerate(moves, last + 1)
            ],
        )
