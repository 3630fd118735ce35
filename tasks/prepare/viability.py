"""A dataset's viability as a fraction of the control's, from a table on any scale or from plates."""

import polars as pl

from phosflow.schemas.errors import AnalysisError, listing
from phosflow.schemas.inputs import VIABILITY
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.controls import is_acting, is_drug
from phosflow.tasks.prepare.wells import CULTURE, is_reference, mapped_wells, normalised_wells, well_type

COLUMNS = [column.name for column in VIABILITY.columns]
LARGEST_FRACTION = 1e6
# Once the background is subtracted, a fraction below this is noise, and its logarithm would outweigh all others.
LEAST_LOGGED = 0.01
MOST_SHARED_CONTROLS = 32


def has_viability(inputs: Inputs, slot: str) -> bool:
    return inputs.has(slot, "viability") or inputs.has(slot, "plates")


def stated_scale(inputs: Inputs, slot: str) -> str:
    return "raw" if inputs.has(slot, "plates") else str(inputs.version(slot, "viability")["scale"])


def read_viability(inputs: Inputs, slot: str, results: Results, hours: float | None = None) -> pl.DataFrame:
    """The columns of `viability`, sorted, with one row for each replicate. See `use_of_viability` for the slot.

    `is_acting` and `is_acting_2` say whether each drug is one and has a dose above 0. `plate` is null unless the
    values are raw signals. `hours` chooses among rows that were treated for different times.
    """
    control, scale, value = inputs.control(slot), stated_scale(inputs, slot), pl.col("viability")
    if inputs.has(slot, "plates"):
        rows = _of_one_duration(normalised_wells(mapped_wells(inputs, slot), control, results)[0], hours, results)
    else:
        rows = inputs.table(slot, VIABILITY)
        if rows["hours"].count():
            rows = _of_one_duration(rows, hours, results)
        elif hours is not None:
            raise AnalysisError("`hours` chooses among durations, and the dataset gives none. Remove it.")
        if scale == "raw":
            wells = _sorted(rows).with_columns(signal=value, background=pl.lit(None, pl.Float64))
            rows = normalised_wells(wells, control, results)[0].drop_nulls("viability").select(COLUMNS)
        else:
            rows = rows.with_columns(plate=pl.lit(None, pl.Categorical))
        rows = _sorted(rows)
    rows = rows.with_columns(viability={"percent": value / 100, "log2": 2**value}.get(scale, value))
    if (rows["viability"].abs() > LARGEST_FRACTION).any():
        raise AnalysisError("Some viability is over a million times the control's. Is `scale` right?")
    return rows.with_columns(is_acting=is_acting("agent", control), is_acting_2=is_acting("agent_2", control))


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort the rows, so that sums do not depend on a file's order. Empty columns are skipped, which saves time."""
    return rows.with_columns(rows.select(name for name in rows.columns if rows[name].count()).sort(pl.all()))


def _of_one_duration(wells: pl.DataFrame, hours: float | None, results: Results) -> pl.DataFrame:
    wells = wells.drop_nulls("viability").filter(pl.col("hours").ne_missing(0))
    durations = wells["hours"].unique().sort()
    if (hours not in durations.to_list()) if hours else len(durations) != 1:
        raise AnalysisError(
            f"The cells were treated for these numbers of hours, not counting 0: {listing(durations) or 'none'}. "
            "Choose one with `hours`."
        )
    if hours:
        results.note("wells treated for another time, left out", int(wells["hours"].ne_missing(hours).sum()))
        wells = wells.filter(hours=hours)
    return _sorted(wells.select(COLUMNS))


def condition_viability(
    inputs: Inputs, slot: str, results: Results, hours: float | None, *, in_log2: bool
) -> pl.DataFrame:
    """`cell_line`, `condition` and `phenotype` for each replicate that names its condition."""
    rows = read_viability(inputs, slot, results, hours).drop_nulls("condition")
    if rows.is_empty():
        raise AnalysisError("The viability names no conditions. Give it a column `condition`, as in the sample sheet.")
    value = pl.col("viability")
    if in_log2 and stated_scale(inputs, slot) != "log2":
        results.note(
            f"viabilities raised to {LEAST_LOGGED:g} before their logarithm was taken",
            rows.filter(value < LEAST_LOGGED).height,
        )
        value = value.clip(LEAST_LOGGED)
    return rows.select("cell_line", "condition", phenotype=value.log(2) if in_log2 else value)


def shared_controls(rows: pl.DataFrame, control: str | None, results: Results) -> pl.DataFrame:
    """Of `read_viability`'s rows, the controls that are listed under no drug: `plate`, `cell_line` and `viability`.

    Every curve may get a copy, so a great many are thinned to evenly spaced ranks, which keeps their spread.
    """
    idle = rows.filter(~pl.col("is_acting"), ~pl.col("is_acting_2")).with_columns(well_type=well_type(control))
    idle = idle.filter(is_reference(), ~is_drug("agent", control), ~is_drug("agent_2", control))
    rank, n = pl.col("viability").rank("ordinal").cast(pl.Int64), pl.len().cast(pl.Int64)
    below, through = ((each * MOST_SHARED_CONTROLS + n // 2) // n for each in (rank - 1, rank))
    kept = idle.filter((through > below).over(CULTURE))
    results.note(
        f"control rows beyond {MOST_SHARED_CONTROLS} for one plate and cell line, thinned out", len(idle) - len(kept)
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
