"""The tables of the page, which its scripts sort, filter, save and look things up in."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.table import Table
from phosflow.tasks.report.packing import SAMPLED_ROWS, Packer, bytes_per_row, shares
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out

TABLE_BYTES, LEAST_BYTES, FEWEST_ROWS = 11_500_000, 20_000, 20
"""For all tables of the page, and for each."""
KEPT_FIRST = (
    "prepared_measurements",
    "prepared_samples",
    "feature_sites",
    "dose_response_fits",
    "dose_response_points",
)


@dataclass(frozen=True)
class Listing:
    title: str
    about: str
    frame: pl.DataFrame
    is_open: bool = False
    """After `KEPT_FIRST`, an open table is the last to be cut."""
    meanings: dict[str, str] = field(default_factory=dict)
    n_left_out: int = 0
    owner: str = ""
    """The analysis or dataset. Only its tables are searched."""
    is_ranked: bool = False

    @property
    def size(self) -> str:
        return f"{self.frame.height:,} of " * bool(self.n_left_out) + counted(
            self.frame.height + self.n_left_out, "row"
        )

    @property
    def caption(self) -> str:
        rule = "the most significant or otherwise most important" if self.is_ranked else "the first stored"
        return f"{self.about} {left_out(self.frame.height, self.frame.height + self.n_left_out, 'rows', rule)}".strip()

    def cut_to(self, n_rows: int) -> "Listing":
        """With a copy of the first rows, so that the memory of the others is freed."""
        if n_rows >= self.frame.height:
            return self
        first = self.frame[np.arange(n_rows)]
        return replace(self, frame=first, n_left_out=self.n_left_out + self.frame.height - n_rows)

    def for_script(self, packer: Packer) -> dict[str, Any]:
        kinds, data = packer.pack(self.frame)
        columns = [
            {"name": name, "kind": kind, "meaning": self.meanings.get(name, "")}
            for name, kind in zip(self.frame.columns, kinds, strict=True)
        ]
        about = {"name": self.title, "owner": self.owner, "n": self.frame.height, "leftOut": self.n_left_out}
        about["isMain"] = self.is_open and self.is_ranked
        return about | {"columns": columns, "data": data}


def declared(
    table: Table, frame: pl.DataFrame, owner: str, n_rows: int = 0, *, is_open: bool = False, is_ranked: bool = False
) -> Listing:
    """A table of the warehouse, without empty columns, lists that repeat a text, and rows that no page could hold.

    `n_rows` is the whole table's, if `frame` is only its start.
    """
    shown = frame.select(each for each in frame if each.count() and not each.dtype.is_nested())
    n_unread = max(n_rows - frame.height, 0)
    meanings = {column.name: column.doc.replace("`", "") for column in table.columns}
    listing = Listing(table.name, table.doc.replace("`", ""), shown, is_open, meanings, n_unread, owner, is_ranked)
    return (
        listing.cut_to(round((TABLE_BYTES + LEAST_BYTES) / bytes_per_row(shown)) + FEWEST_ROWS)
        if shown.height > SAMPLED_ROWS
        else listing
    )


def listings_of(name: str, run: Run, section: Section) -> list[Listing]:
    """Every table that the run has rows in, the ranked ones first."""
    tables = {table.name: table for table in parameters_of(run.kind).tables if run.height(table.name)}
    order = [each for each in dict.fromkeys([*section.ranked, *tables]) if each in tables]
    return [
        declared(
            tables[each],
            section.ranked[each] if each in section.ranked else next(run.parts(each)),
            name,
            run.height(each),
            is_open=each == order[0],
            is_ranked=each in section.ranked,
        )
        for each in order
    ]


def fitted(groups: dict[Any, list[Listing]]) -> dict[Any, list[Listing]]:
    """Cut the tables so that they fit the page together."""
    every = [listing for group in groups.values() for listing in group]
    costs = [bytes_per_row(each.frame) if each.frame.height > FEWEST_ROWS else 1 for each in every]
    needs = [cost * each.frame.height for cost, each in zip(costs, every, strict=True)]
    given = [min(need, LEAST_BYTES) for need in needs]
    turns = [0 if each.title in KEPT_FIRST else 1 if each.is_open else 2 for each in every]
    for turn in range(3):
        lacking = [(need - has) * (own == turn) for need, has, own in zip(needs, given, turns, strict=True)]
        given = [has + more for has, more in zip(given, shares(lacking, TABLE_BYTES - sum(given)), strict=True)]
    cut = iter(
        each.cut_to(max(round(has / cost), FEWEST_ROWS)) for each, has, cost in zip(every, given, costs, strict=True)
    )
    return {key: [next(cut) for _ in group] for key, group in groups.items()}
