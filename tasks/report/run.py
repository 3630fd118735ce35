"""A stored run, as the sections of the report read it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phosflow.schemas.catalog import all_tables
from phosflow.schemas.ledger import RUN_INPUTS, RUNS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import PART_ROWS, gathered
from phosflow.warehouse.reads import count_rows, read_frame, read_parts, read_rows


class Run:
    def __init__(self, warehouse: Path, run_id: str) -> None:
        self.warehouse, self.id = warehouse, run_id
        [self.row] = read_rows(warehouse, RUNS, [run_id])
        self.kind: str = self.row["kind"]
        self.parameters: dict[str, Any] = self.row["parameters"]
        ids: dict[str, dict[str, str]] = {}
        for used in read_rows(warehouse, RUN_INPUTS, [run_id]):
            ids.setdefault(used["slot"], {})[used["role"]] = used["input_id"]
        self.inputs = Inputs(warehouse, ids)
        self._frames: dict[str, pl.DataFrame] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table not in self._frames:
            self._frames[table] = read_frame(self.warehouse, all_tables()[table], self.id)
        return self._frames[table]

    def height(self, table: str) -> int:
        read = self._frames.get(table)
        return count_rows(self.warehouse, all_tables()[table], self.id) if read is None else read.height

    def parts(self, table: str) -> Iterator[pl.DataFrame]:
        """A table that may be too long for the memory, a part at a time. Read nothing else until the last."""
        if self.height(table) > PART_ROWS:
            return read_parts(self.warehouse, all_tables()[table], self.id, PART_ROWS)
        return iter([self[table]])

    def picked(self, table: str, pick: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        """What `pick` leaves of each part of such a table."""
        return gathered(map(pick, self.parts(table)))

    def lowest(self, table: str, first: pl.Expr, *then: pl.Expr) -> pl.DataFrame:
        """Such a table in rising order, cut to the length of one part, which is more than a page shows."""
        if self.height(table) <= PART_ROWS:
            return self[table].sort(first, *then, nulls_last=True, maintain_order=True)
        key = first.fill_null(np.inf)
        keys = self.picked(table, lambda part: part.select(key)).to_series().to_numpy()
        last = np.partition(keys, PART_ROWS)[PART_ROWS]
        n_tied = PART_ROWS - int((keys < last).sum())

        def pick(part: pl.DataFrame) -> pl.DataFrame:
            nonlocal n_tied
            tied = part.filter(key == last).head(n_tied)
            n_tied -= tied.height
            return pl.concat([part.filter(key < last), tied])

        return self.picked(table, pick).sort(first, *then, nulls_last=True, maintain_order=True)

    def release(self) -> None:
        """Free the memory of the tables that were read."""
        self._frames.clear()

    def only(self, table: str) -> dict[str, Any]:
        """The row of a table that has one for each run."""
        return self[table].row(0, named=True)

    def earlier(self, slot: str) -> "Run":
        return Run(self.warehouse, self.inputs.ids[slot]["run"])
