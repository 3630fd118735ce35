"""How an analysis reads what it declared in `uses`. It sees nothing else, so its lineage is complete."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.catalog import all_tables
from phosflow.schemas.inputs import SAMPLES
from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.ledger import INPUT_VERSIONS, RUNS
from phosflow.schemas.table import Table
from phosflow.tasks.core.results import PART_ROWS, conform, in_parts
from phosflow.warehouse.reads import State, read_frame, read_parts, read_rows


class _Stored:
    """Rows that are read from the warehouse when they are asked for."""

    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse

    def frame(self, table: Table, owner_id: str, columns: list[str] | None) -> pl.DataFrame:
        return read_frame(self.warehouse, table, owner_id, columns)

    def parts(self, table: Table, owner_id: str) -> Iterable[pl.DataFrame]:
        return read_parts(self.warehouse, table, owner_id, PART_ROWS)

    def row(self, ledger: Table, owner_id: str) -> dict[str, Any]:
        return read_rows(self.warehouse, ledger, [owner_id])[0]


class _Carried:
    """Rows that were read beforehand, for a worker that cannot reach the warehouse."""

    def __init__(self, stored: _Stored, ids: dict[str, dict[str, str]]) -> None:
        self.rows: dict[str, dict[str, Any]] = {}
        self.frames: dict[tuple[str, str], pl.DataFrame] = {}
        for role, owner_id in {pair for roles in ids.values() for pair in roles.items() if pair[0] != "control"}:
            self.rows[owner_id] = row = stored.row(RUNS if role == "run" else INPUT_VERSIONS, owner_id)
            tables = [table for table in all_tables().values() if role in table.roles]
            tables += [SAMPLES] * (role == "measurements")
            for table in parameters_of(row["kind"]).tables if role == "run" else tables:
                self.frames[table.name, owner_id] = stored.frame(table, owner_id, None)

    def frame(self, table: Table, owner_id: str, columns: list[str] | None) -> pl.DataFrame:
        return self.frames.get((table.name, owner_id), conform(table, [])).select(columns or pl.all())

    def parts(self, table: Table, owner_id: str) -> Iterable[pl.DataFrame]:
        return in_parts(self.frame(table, owner_id, None))

    def row(self, ledger: Table, owner_id: str) -> dict[str, Any]:
        return self.rows[owner_id]


class Inputs:
    def __init__(self, warehouse: Path, ids: dict[str, dict[str, str]], *, portable: bool = False) -> None:
        """`ids` gives the version or run id by slot and role. `portable` inputs can be sent to another machine."""
        self.ids = ids
        self._rows = _Carried(_Stored(warehouse), ids) if portable else _Stored(warehouse)

    def has(self, slot: str, role: str) -> bool:
        """Whether the slot has this role. An analysis has the one role `run`."""
        return role in self.ids.get(slot, {})

    def table(self, slot: str, table: Table, columns: list[str] | None = None, role: str | None = None) -> pl.DataFrame:
        """The slot's rows in `table`, from `role` or the first that can fill it. An absent role has none."""
        roles = self.ids[slot]
        owner = next((roles[each] for each in ((role,) if role else table.roles or ("run",)) if each in roles), None)
        return self._rows.frame(table, owner, columns) if owner else conform(table, []).select(columns or pl.all())

    def parts(self, slot: str, table: Table) -> Iterable[pl.DataFrame]:
        """The rows of a long input table, a part at a time. Take them all before you read anything else."""
        return self._rows.parts(table, self.ids[slot][table.roles[0]])

    def control(self, slot: str) -> str | None:
        return self.ids[slot].get("control")

    def version(self, slot: str, role: str) -> dict[str, Any]:
        """An input's row in `input_versions`, with its `scale` and reading `options`."""
        return self._rows.row(INPUT_VERSIONS, self.ids[slot][role])

    def run(self, slot: str) -> dict[str, Any]:
        """An earlier analysis's row in `runs`, with its `kind` and `parameters`."""
        return self._rows.row(RUNS, self.ids[slot]["run"])


def current_dataset(warehouse: Path, state: State, name: str) -> Inputs:
    """A dataset as it now stands, in the slot `dataset`."""
    own = {
        key.role: move.target for key, move in state.pointers.items() if key[:2] == ("dataset", name) and move.target
    }
    return Inputs(warehouse, {"dataset": own})
