"""Finished work that could not be committed waits in a folder beside the warehouse."""

import json
import shutil
import time
import uuid
from dataclasses import asdict
from pathlib import Path

from phosflow.warehouse.change import Change, Record
from phosflow.warehouse.connection import beside
from phosflow.warehouse.pointers import Key, Move


def waiting(path: Path) -> list[Path]:
    """The folders of the changes that wait, oldest first."""
    return sorted(beside(path, "pending").glob("*.ready"))


def save(path: Path, change: Change) -> Path:
    folder = beside(path, "pending") / f"{time.time_ns():020}-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    if path.exists():
        # The results are as private as the warehouse: whoever may read that may enter this.
        mode = path.stat().st_mode & 0o666
        folder.chmod(mode | (mode & 0o444) >> 2 | 0o700)
    records = []
    for index, record in enumerate(change.records):
        for name, frame in record.tables.items():
            frame.write_parquet(folder / f"{index}-{name}.parquet")
        records.append([record.ledger, record.id, record.row, list(record.tables), record.replaces])
    description = [change.study, records, [asdict(move) for move in change.moves], change.definition]
    (folder / "change.json").write_text(json.dumps(description), encoding="utf-8")
    return folder.rename(folder.with_suffix(".ready"))


def load(folder: Path) -> Change:
    import polars as pl

    study, records, moves, definition = json.loads((folder / "change.json").read_text(encoding="utf-8"))
    return Change(
        study,
        [
            Record(
                ledger,
                record_id,
                row,
                {name: pl.read_parquet(folder / f"{index}-{name}.parquet", glob=False) for name in names},
                *rest,
            )
            for index, (ledger, record_id, row, names, *rest) in enumerate(records)
        ],
        [Move(Key(*move["key"]), move["target"], move["sources"]) for move in moves],
        definition,
    )


def discard(folder: Path) -> None:
    shutil.rmtree(folder.rename(folder.with_suffix(".done")))
