"""Treatments and viability."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import TREATMENTS, VIABILITY
from phosflow.tasks.core.units import DOSE_WORDS, MICROMOLAR, TIME_WORDS, in_micromolar
from phosflow.tasks.ingest.readers.grid import Grid, having
from phosflow.tasks.ingest.readers.meaning import (
    convert_units,
    design_of,
    refuse_unread,
    unit_factors,
    unit_headings,
    with_unit_aliases,
)
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_of, read_sheet, refuse_lookalikes

ALIASES = {
    "plate": ("barcode", "plate_id", "plate_name"),
    "cell_line": ("cellline", "clid"),
    "hours": ("duration", "duration_h", "time_h", "time_hours"),
}
TREATMENT_ALIASES = {"dose": ("dose_um", "dose_nm"), "targets": ("target",)}


def _in_one_unit(grid: Grid, parsed: Parsed, sheet: Sheet) -> None:
    """Add `dose_um`. The `dose` is compared within an agent, so it is converted only where one has several units."""
    sheet.headings.pop("dose_um", None)
    sheet.rows = sheet.rows.drop("dose_um", "dose_um_text", strict=False)
    if "dose" not in sheet.headings:
        return
    index = grid.take(*unit_headings(DOSE_WORDS))
    units = pl.Series([sheet.headings["dose"]]) if index is None else grid.cells[str(index)].cast(pl.String)
    factors = in_micromolar(units.str.replace(r"(?i)^dose", ""))
    sheet.rows = sheet.rows.with_columns(dose_um=(sheet.rows["dose"] * factors).round_sig_figs(12))
    if index is None:
        return
    rows = sheet.rows.with_columns(unit=grid.cells[str(index)])
    is_mixed = pl.col("unit").filter(pl.col("dose") != 0).n_unique().over("agent") > 1
    mixed = rows.select(pl.when(is_mixed).then("dose")).to_series()
    converted = (mixed * unit_factors(grid, index, mixed, MICROMOLAR)).round_sig_figs(12)
    sheet.rows = sheet.rows.with_columns(converted.fill_null(rows["dose"]))
    parsed.results.note("doses of agents with several units, converted to micromolar", mixed.count())


def read_treatments(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, TREATMENTS, TREATMENT_ALIASES)
    lookalikes = {"dose": DOSE_WORDS, "start_min": ("start", "onset"), "end_min": ("end", "stop")}
    refuse_lookalikes(grid, sheet, lookalikes)
    _in_one_unit(grid, parsed, sheet)
    refuse_unread(grid)
    if "targets" in sheet.headings:
        targets = pl.col("targets").str.extract_all(r"[^;,\s]([^;,]*[^;,\s])?").list.join(";")
        sheet.rows = sheet.rows.with_columns(targets.replace("", None))
    parsed.sheets.append(sheet)


def read_viability(grid: Grid, parsed: Parsed) -> None:
    unit = "%" if parsed.scale in (None, "percent") else ""
    sheet = read_sheet(grid, VIABILITY, with_unit_aliases(grid, ALIASES), "viability", unit)
    convert_units(grid, sheet)
    if "agent" in sheet.headings:
        refuse_lookalikes(grid, sheet, {"dose_um": DOSE_WORDS, "hours": TIME_WORDS})
    if "condition" not in sheet.headings and not {"agent", "dose_um"} <= sheet.headings.keys():
        raise InputError(
            "The rows do not say what was applied.",
            "Add a column `condition`, or the columns `agent` and `dose_um`.",
            grid.header_row,
        )
    if ("agent_2" in sheet.headings) != ("dose_2_um" in sheet.headings):
        raise InputError("A second drug needs two columns.", "Give `agent_2` and `dose_2_um`.", grid.header_row)
    # Only raw signals are compared within a plate. Elsewhere it tells replicates apart, and nothing more.
    refuse_unread(grid, design_of(sheet, "viability", "plate"))
    parsed.sheets.append(sheet)


TREATMENT_KEYS = tuple(key for key in keys_of(TREATMENTS, TREATMENT_ALIASES) if key.name != "dose_um")
TREATMENT_SHEET = Layout("table", having("condition", "agent"), read_treatments, TREATMENT_KEYS)
VIABILITY_SHEET = Layout("table", having("viability"), read_viability, keys_of(VIABILITY, ALIASES))
