"""Sample sheets, treatments and viability."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import SAMPLE_COVARIATES, SAMPLES, TREATMENTS, VIABILITY
from phosflow.tasks.core.cells import as_text
from phosflow.tasks.ingest.readers.grid import Grid, having
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, read_sheet, refuse_lookalikes

TIME_WORDS = ("time", "timepoint", "hour", "hours", "seconds")
DOSE_WORDS = ("dose", "conc", "concentration")


def read_samples(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, SAMPLES, {"time_min": ("time_minutes", "minutes"), "cell_line": ("cellline",)})
    refuse_lookalikes(grid, sheet, {"time_min": TIME_WORDS})
    parsed.sheets.append(sheet)
    while free := grid.free():
        index = grid.require(grid.names[free[0]])
        values = as_text(grid.cells[str(index)], optional=True)
        rows = sheet.rows.select("sample", covariate=pl.lit(grid.headings[index]), value=values)
        parsed.results.add(SAMPLE_COVARIATES, rows.drop_nulls())


def read_treatments(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, TREATMENTS, {"dose": ("dose_um", "dose_nm"), "targets": ("target",)})
    lookalikes = {"dose": DOSE_WORDS, "start_min": ("start", "onset"), "end_min": ("end", "stop")}
    refuse_lookalikes(grid, sheet, lookalikes)
    if "targets" in sheet.headings:
        targets = pl.col("targets").str.extract_all(r"[^;,\s]([^;,]*[^;,\s])?").list.join(";")
        sheet.rows = sheet.rows.with_columns(targets.replace("", None))
    parsed.sheets.append(sheet)


def read_viability(grid: Grid, parsed: Parsed) -> None:
    unit = "%" if parsed.scale in (None, "percent") else ""
    sheet = read_sheet(grid, VIABILITY, {"cell_line": ("cellline",)}, "viability", unit)
    if "agent" in sheet.headings:
        refuse_lookalikes(grid, sheet, {} if "dose_um" in sheet.headings else {"dose_um": DOSE_WORDS})
    if "condition" not in sheet.headings and not {"agent", "dose_um"} <= sheet.headings.keys():
        raise InputError(
            "The rows do not say what was applied.",
            "Add a column `condition`, or the columns `agent` and `dose_um`.",
            grid.header_row,
        )
    if ("agent_2" in sheet.headings) != ("dose_2_um" in sheet.headings):
        raise InputError("A second drug needs two columns.", "Give `agent_2` and `dose_2_um`.", grid.header_row)
    parsed.sheets.append(sheet)


SAMPLE_SHEET = Layout("table", having("sample", "condition"), read_samples)
TREATMENT_SHEET = Layout("table", having("condition", "agent"), read_treatments)
VIABILITY_SHEET = Layout("table", having("viability"), read_viability)
