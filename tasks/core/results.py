"""What an analysis or a reader hands back: frames for declared tables, and counted notes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from phosflow.schemas.errors import listing
from phosflow.schemas.table import Column, Table

DTYPES: dict[str, Any] = {
    "VARCHAR": pl.String,
    "VARCHAR[]": pl.List(pl.String),
    "JSON": pl.String,
    "DOUBLE": pl.Float64,
    "BIGINT": pl.Int64,
    "BOOLEAN": pl.Boolean,
}


PART_ROWS = 1_000_000


def in_parts(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """Slices of a long table, to work on one at a time where a copy of the whole would fill the memory."""
    return list(frame.iter_slices(PART_ROWS)) or [frame]


def _spelled(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})


def gathered(picks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join what is picked from the parts of a stored table. As text, each pick would keep its whole part in memory."""
    return _spelled(pl.concat(pick.cast({pl.String: pl.Categorical}) for pick in picks))


@dataclass
class Results:
    tables: dict[Table, pl.DataFrame] = field(default_factory=dict)
    notes: list[dict[str, Any]] = field(default_factory=list)

    def add(self, table: Table, rows: pl.DataFrame | Mapping[str, Any] | list[dict[str, Any]]) -> None:
        """Append rows: a frame, columns by name, or a list of rows. Optional columns may be left out.

        NaN becomes NULL. A NULL in a column that is not optional is a defect, and raises an error.
        """
        frame = conform(table, rows)
        self.tables[table] = pl.concat(map(_spelled, (self.tables[table], frame))) if table in self.tables else frame

    def note(self, note: str, count: int | None = None, examples: Iterable[object] = ()) -> None:
        """Record something for the user to know. With a count of 0 there is nothing to record."""
        if count != 0:
            number = None if count is None else int(count)
            self.notes.append({"note": note, "count": number, "examples": listing(map(str, examples)) or None})

    def note_each(self, note: str, items: Iterable[object]) -> None:
        """Record how many `items` there are, and the first few."""
        every = list(items)
        self.note(note, len(every), every)

    def check_keys(self) -> None:
        """A key that repeats is a defect of the step, and would multiply the rows of every join."""
        for table, frame in self.tables.items():
            keys = frame.select(table.key)
            if table.key and keys.hash_rows().n_unique() < frame.height and (repeated := keys.is_duplicated()).any():
                raise ValueError(f"{table.name} repeats the key {keys.filter(repeated).row(0, named=True)}")

    def digest(self) -> dict[str, str]:
        """A hash of each table's rows that does not depend on their order."""
        digests = {}
        for table, frame in self.tables.items():
            sums = np.zeros(2, np.uint64)
            for part in in_parts(frame):
                hashes = _spelled(part).hash_rows()
                sums += np.array([hashes.to_numpy().sum(), hashes.hash().to_numpy().sum()])
            digests[table.name] = sums.tobytes().hex()
        return digests

    def frames(self, notes_table: Table) -> dict[str, pl.DataFrame]:
        frames = {table.name: frame for table, frame in self.tables.items()}
        return frames | {notes_table.name: conform(notes_table, self.notes)}


def _typed(frame: pl.DataFrame, column: Column) -> pl.Series:
    dtype = DTYPES[column.type]
    if column.name not in frame.columns:
        return pl.repeat(None, frame.height, dtype=dtype, eager=True).alias(column.name)
    values = frame[column.name]
    # A name takes 16 bytes as text, and at most 4 as a category.
    if len(values) > PART_ROWS and dtype == pl.String and values.dtype in (pl.Categorical, pl.Enum):
        return values
    return (values.fill_nan(None) if values.dtype.is_float() and values.is_nan().any() else values).cast(dtype)


def conform(table: Table, rows: pl.DataFrame | Mapping[str, Any] | list[dict[str, Any]]) -> pl.DataFrame:
    frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None)
    if unknown := set(frame.columns) - {column.name for column in table.columns}:
        raise ValueError(f"{table.name} does not declare {sorted(unknown)}")
    frame = pl.DataFrame([_typed(frame, column) for column in table.columns])
    if empty := [each.name for each in table.columns if not each.optional and frame[each.name].has_nulls()]:
        raise ValueError(f"{table.name} got NULL or NaN in {empty}")
    return frame
