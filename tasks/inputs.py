"""How an analysis reads what it declared in `uses`. It sees nothing else, so its lineage is complete."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phosflow.models.arrays import Floats
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, SAMPLES
from phosflow.schemas.ledger import INPUT_VERSIONS, RUNS
from phosflow.schemas.table import Table
from phosflow.warehouse.reads import read_frame, read_rows


@dataclass(frozen=True)
class Matrix:
    """Measurements, with features and samples sorted by name so that a file's order never matters."""

    values: Floats
    """(features, samples), NaN where missing."""
    features: pl.Series
    samples: pl.DataFrame
    """The sample sheet, with a row for each column of `values`."""
    scale: str


@dataclass(frozen=True)
class Inputs:
    warehouse: Path
    ids: dict[str, dict[str, str]]
    """Version or run id, by slot and role."""

    def has(self, slot: str, role: str) -> bool:
        """Whether the slot has this role. An analysis has the one role `run`."""
        return role in self.ids.get(slot, {})

    def table(self, slot: str, table: Table, columns: list[str] | None = None) -> pl.DataFrame:
        """The slot's rows in `table`. An optional role that is absent has none."""
        roles = self.ids[slot]
        owner = next((roles[role] for role in table.roles or ("run",) if role in roles), None)
        return read_frame(self.warehouse, table, owner, columns)

    def control(self, slot: str) -> str | None:
        return self.ids[slot].get("control")

    def scale(self, slot: str, role: str) -> str:
        return str(read_rows(self.warehouse, INPUT_VERSIONS, [self.ids[slot][role]])[0]["scale"])

    def run(self, slot: str) -> dict[str, Any]:
        """An earlier analysis's row in `runs`, with its `kind` and `parameters`."""
        return read_rows(self.warehouse, RUNS, [self.ids[slot]["run"]])[0]

    def matrix(self, slot: str, table: Table = MEASUREMENTS) -> Matrix:
        """`MEASUREMENTS` or `PROTEINS` as a matrix. The slot must also have the role `samples`."""
        cells = self.table(slot, table)
        samples = self.table(slot, SAMPLES).sort("sample")
        features = (self.table(slot, FEATURES) if table is MEASUREMENTS else cells)["feature"].unique().sort()
        rows = cells["feature"].cast(pl.Enum(features)).to_physical().to_numpy()
        columns = cells["sample"].cast(pl.Enum(samples["sample"])).to_physical().to_numpy()
        values = np.full((len(features), samples.height), np.nan)
        values[rows, columns] = cells["value"].to_numpy()
        return Matrix(values, features, samples, self.scale(slot, table.roles[0]))
