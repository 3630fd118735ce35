"""A dataset's viability as a fraction of the control's, from a table on any scale or from plates."""

import polars as pl

from phosflow.schemas.errors import AnalysisError, listing
from phosflow.schemas.inputs import VIABILITY
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.wells import (
    CULTURE,
    is_acting,
    is_blank,
    is_control,
    is_drug,
    is_untreated,
    normalised_wells,
)

COLUMNS = [column.name for column in VIABILITY.columns]
DRUGS = ["cell_line", "agent", "agent_2"]
LARGEST_FRACTION = 1e6
MOST_SHARED_CONTROLS = 32


def read_viability(inputs: Inputs, slot: str, results: Results, hours: float | None = None) -> pl.DataFrame:
    """The columns of `viability`, sorted, with one row for each replicate. See `use_of_viability` for the slot.

    `is_acting` and `is_acting_2` say whether each drug is one and has a dose above 0. A table's `plate` is null.
    `hours` chooses among plates that were treated for different times.
    """
    control = inputs.control(slot)
    if inputs.has(slot, "plates"):
        rows = _from_plates(normalised_wells(inputs, slot, results)[0], hours, results)
    elif hours is not None:
        raise AnalysisError("`hours` chooses among plates, and the dataset has none. Remove it.")
    else:
        rows, value = _sorted(inputs.table(slot, VIABILITY, COLUMNS)), pl.col("viability")
        match inputs.scale(slot, "viability"):
            case "percent":
                rows = rows.with_columns(value / 100)
            case "log2":
                rows = rows.with_columns(viability=2**value)
            case "raw":
                rows = _over_controls(rows, control, results)
        rows = rows.with_columns(plate=pl.lit(None, pl.Categorical))
    if (rows["viability"].abs() > LARGEST_FRACTION).any():
        raise AnalysisError("Some viability is over a million times the control's. Is `scale` right?")
    return rows.with_columns(is_acting=is_acting("agent", control), is_acting_2=is_acting("agent_2", control))


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """Sums then do not depend on a file's order. Empty columns are spared, which matters in a large screen."""
    return rows.with_columns(rows.select(name for name in rows.columns if rows[name].count()).sort(pl.all()))


def _from_plates(wells: pl.DataFrame, hours: float | None, results: Results) -> pl.DataFrame:
    wells = wells.drop_nulls("viability").filter(pl.col("hours").ne_missing(0))
    durations = wells["hours"].unique().sort()
    if (hours not in durations.to_list()) if hours else len(durations) != 1:
        raise AnalysisError(
            f"The plates were treated for these hours, apart from 0: {listing(durations) or 'none'}. "
            "Choose one with `hours`."
        )
    if hours:
        results.note("wells treated for another time, left out", int(wells["hours"].ne_missing(hours).sum()))
        wells = wells.filter(hours=hours)
    return _sorted(wells.select(*COLUMNS, "plate"))


def _over_controls(rows: pl.DataFrame, control: str | None, results: Results) -> pl.DataFrame:
    """Divide by the mean of the rows without drug: those listed under the same drugs, else all of the cell line."""
    if (blanks := rows.filter(is_blank())["viability"]).len():
        results.note("blank rows, whose mean is subtracted as the background", len(blanks))
        rows = rows.filter(~is_blank()).with_columns(pl.col("viability") - blanks.mean())
    rows = rows.with_columns(is_control=is_control(control))
    controls = pl.col("viability").filter("is_control")
    rows = rows.with_columns(
        reference=pl.coalesce(controls.mean().over(DRUGS), controls.mean().over("cell_line")),
    )
    if (lacking := rows.filter(~(pl.col("reference") > 0).fill_null(False))).height:
        lines = listing(lacking["cell_line"].drop_nulls().unique(maintain_order=True))
        raise AnalysisError(
            f"Raw viability needs controls with a signal above 0, and {lines or 'the dataset'} has none. "
            "Add rows at dose 0 or with the agent `vehicle`, or name the dataset's `control`."
        )
    results.note("control rows that raw viability is divided by", rows.select(controls.len()).item())
    return rows.with_columns(pl.col("viability") / pl.col("reference")).select(COLUMNS)


def shared_controls(rows: pl.DataFrame, control: str | None, results: Results) -> pl.DataFrame:
    """Of `read_viability`'s rows, the controls that are listed under no drug: `plate`, `cell_line` and `viability`.

    Every curve may get a copy, so a great many are thinned to evenly spaced ranks, which keeps their spread.
    """
    idle = rows.filter(~pl.col("is_acting"), ~pl.col("is_acting_2")).filter(is_control(control))
    idle = idle.filter(~is_drug("agent", control), ~is_drug("agent_2", control))
    idle = idle.filter(~is_untreated(control) | is_untreated(control).all().over(CULTURE))
    rank, n = pl.col("viability").rank("ordinal").cast(pl.Int64), pl.len().cast(pl.Int64)
    below, through = ((each * MOST_SHARED_CONTROLS + n // 2) // n for each in (rank - 1, rank))
    kept = idle.filter((through > below).over(CULTURE))
    results.note(
        f"control rows past {MOST_SHARED_CONTROLS} of a plate and cell line, thinned out", len(idle) - len(kept)
    )
    return kept.select(*CULTURE, "viability")


def single_agents(rows: pl.DataFrame) -> pl.DataFrame:
    """Of `read_viability`'s rows, those with one acting drug: `cell_line`, `agent`, `dose_um`, `viability`, `plate`,
    and `partner`, the drug at dose 0 that the row is listed with."""
    first = rows.filter("is_acting", ~pl.col("is_acting_2"))
    second = rows.filter("is_acting_2", ~pl.col("is_acting"))
    return pl.concat(
        [
            first.select("plate", "cell_line", "agent", "dose_um", "viability", partner="agent_2"),
            second.select(
                "plate", "cell_line", agent="agent_2", dose_um="dose_2_um", viability="viability", partner="agent"
            ),
        ]
    )
