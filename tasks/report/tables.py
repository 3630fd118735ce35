"""The tables of the page, which its script sorts, searches and pages."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.table import Table
from phosflow.tasks.report.charts import plain_rows
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out

MOST_ROWS, MOST_ROWS_UNRANKED = 5000, 500


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    frame: pl.DataFrame
    is_open: bool = False
    meanings: dict[str, str] = field(default_factory=dict)
    n_left_out: int = 0

    @property
    def size(self) -> str:
        return f"{self.frame.height:,} of " * bool(self.n_left_out) + counted(
            self.frame.height + self.n_left_out, "row"
        )

    def for_script(self) -> dict[str, Any]:
        # JSON has no infinity, so a column that holds one goes as text.
        endless = [
            name for name, kind in self.frame.schema.items() if kind.is_float() and self.frame[name].is_infinite().any()
        ]
        frame = self.frame.with_columns(pl.col(endless).cast(pl.String))
        columns = [{"name": name, "meaning": self.meanings.get(name, "")} for name in frame.columns]
        return {"columns": columns, "rows": plain_rows(frame)}


def _declared(table: Table, frame: pl.DataFrame, most: int, rule: str, is_open: bool) -> Listing:
    """A table of the warehouse, without the columns that are empty, and the lists that repeat a text."""
    cut = left_out(min(most, frame.height), frame.height, "rows", rule)
    caption = f"{table.doc} {cut}{' Sort and search cover the rows shown; phosflow export writes all.' * bool(cut)}"
    shown = frame.select(each for each in frame if each.count() and not each.dtype.is_nested()).head(most)
    meanings = {column.name: column.doc.replace("`", "") for column in table.columns}
    return Listing(table.name, caption.replace("`", "").strip(), shown, is_open, meanings, frame.height - shown.height)


def listings_of(run: Run, section: Section, cells: int) -> list[Listing]:
    """Every table that the run has rows in, with about `cells` values in all at most."""
    tables = {table.name: table for table in parameters_of(run.kind).tables if run[table.name].height}
    order = [name for name in dict.fromkeys([*section.ranked, *tables]) if name in tables]
    listings = []
    for name in order:
        is_ranked, is_first = name in section.ranked, name == order[0]
        room = cells // (2 if is_first else 2 * len(order)) // len(tables[name].columns)
        most = max(20, min(room, MOST_ROWS if is_ranked else MOST_ROWS_UNRANKED))
        rule = "the first in this order" if is_ranked else "the first stored"
        listings.append(_declared(tables[name], section.ranked.get(name, run[name]), most, rule, is_first))
    return listings
