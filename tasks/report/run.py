"""A stored run, as the sections of the report read it."""

from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.catalog import all_tables
from phosflow.schemas.ledger import RUN_INPUTS, RUNS
from phosflow.tasks.core.inputs import Inputs
from phosflow.warehouse.reads import read_frame, read_rows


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

    def only(self, table: str) -> dict[str, Any]:
        """The row of a table that has one for each run."""
        return self[table].row(0, named=True)

    def earlier(self, slot: str) -> "Run":
        return Run(self.warehouse, self.inputs.ids[slot]["run"])
