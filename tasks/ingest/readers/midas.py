"""MIDAS files (Saez-Rodriguez et al. 2008, Bioinformatics 24:840), which carry their own design.

A row is one sample: `TR:` columns give its treatments, `DA:` columns the time of each readout (`DA:ALL` of
all), `DV:` columns the readouts and `ID:` columns anything else about it.
"""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, SAMPLE_COVARIATES, SAMPLES, TREATMENTS
from phosflow.tasks.core.cells import as_text
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.measurements import each_repeated, stacked
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet
from phosflow.tasks.ingest.readers.sites import add_features, unstated_sites

UNTREATED = "untreated"
TREATMENT_TYPES = ("cellline", "stimuli", "inhibitors", "cytokine")
NO_TREATMENT = ("nocyto", "noinhib", "nolig", "no-cyto", "no-inhib", "no-lig")


def _columns(grid: Grid, prefix: str) -> dict[int, str]:
    """Take the columns with this prefix, and give the rest of each heading."""
    parts = {index: grid.headings[index].partition(":") for index in grid.free()}
    found = {index: rest.strip() for index, (first, _, rest) in parts.items() if first.strip().upper() == prefix}
    grid.taken.update(found)
    return found


def _design_numbers(grid: Grid, columns: list[int]) -> pl.DataFrame:
    cells = stacked(grid, columns)
    if (bad := cells.filter(~pl.col("value").is_finite().fill_null(False))).height:
        text = bad[0, "value_text"]
        raise InputError(
            f"{'The cell' if text is None else repr(text)} is not a number, so the sample's design is unknown.",
            "Give each TR: column a dose (0 for absent) and each DA: column a time in minutes.",
            bad[0, "row"],
            bad[0, "column"],
        )
    return cells


def _conditions(grid: Grid) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`row`, `condition` and `cell_line` for each row, and the treatments of each condition."""
    agents: dict[int, str] = {}
    cell_lines: dict[int, str] = {}
    for index, label in _columns(grid, "TR").items():
        name, _, kind = label.rpartition(":")
        if (kind := plain(kind).replace("_", "")) not in TREATMENT_TYPES:
            name = label
        if name.lower() not in NO_TREATMENT:
            (cell_lines if kind == "cellline" else agents)[index] = name.strip() or "cells"
    design = grid.cells.select("row", condition=pl.lit(UNTREATED), cell_line=pl.lit(None, pl.String))
    given = pl.DataFrame(schema={"row": pl.UInt32, "agent": pl.String, "dose": pl.Float64})
    if names := agents | cell_lines:
        cells = _design_numbers(grid, list(names)).with_columns(
            agent=each_repeated(list(names.values()), grid.cells.height).cast(pl.String), dose="value"
        )
        n_agent_cells = len(agents) * grid.cells.height
        given = cells.head(n_agent_cells).filter(pl.col("dose") != 0).select(given.columns).sort("agent")
        dose = pl.col("dose").cast(pl.String).str.strip_suffix(".0")
        given_as = pl.when(pl.col("dose") == 1).then("agent").otherwise(pl.format("{}@{}", "agent", dose))
        lines = cells.slice(n_agent_cells).filter(pl.col("dose") != 0)
        design = design.update(given.group_by("row").agg(condition=given_as.str.join("+")), on="row")
        design = design.update(lines.group_by("row").agg(cell_line=pl.col("agent").str.join("+")), on="row")
    first_rows = design.unique("condition", keep="first", maintain_order=True).drop("cell_line")
    return design, first_rows.join(given, on="row", maintain_order="left_right")


def _times(grid: Grid, readouts: dict[int, str]) -> pl.Series:
    """The time of each cell of the readouts."""
    times = {name.casefold(): index for index, name in _columns(grid, "DA").items()}
    columns = []
    for index, name in readouts.items():
        if (column := times.get(name.casefold(), times.get("all"))) is None:
            problem = "The readout has no time."
            raise InputError(problem, f"Add a column DA:{name} or DA:ALL.", grid.header_row, grid.headings[index])
        columns.append(column)
    return _design_numbers(grid, columns)["value"]


def read_midas(grid: Grid, parsed: Parsed) -> None:
    grid.refuse_short_rows()
    if not (readouts := _columns(grid, "DV")):
        raise InputError("There is no readout.", "Name each readout's column like DV:AKT.", grid.header_row)
    design, treatments = _conditions(grid)
    cells = stacked(grid, list(readouts)).with_columns(
        feature=each_repeated(list(readouts.values()), grid.cells.height), time_min=_times(grid, readouts)
    )
    samples = (
        cells.select("row", "time_min").unique().sort("row", "time_min").join(design, "row", maintain_order="left")
    )
    name = pl.format(
        "{}_t{}_r{}",
        "condition",
        pl.col("time_min").cast(pl.String).str.strip_suffix(".0"),
        pl.int_range(1, pl.len() + 1).over("cell_line", "condition", "time_min"),
    )
    if design["cell_line"].n_unique() > 1:
        name = pl.concat_str("cell_line", name, separator="_", ignore_nulls=True)
    samples = samples.with_columns(sample=name)
    cells = cells.join(samples.select("row", "time_min", "sample"), ["row", "time_min"], maintain_order="left")
    features = pl.DataFrame(
        {"feature": list(readouts.values()), "column": [grid.headings[index] for index in readouts]}
    ).with_columns(row=grid.header_row)
    parsed.sheets += [
        Sheet(MEASUREMENTS, cells, value="value", check_key=False),
        Sheet(FEATURES, features, is_stored=False),
        Sheet(SAMPLES, samples, {"sample": "TR:", "condition": "TR:"}, names=("sample", "condition")),
        Sheet(TREATMENTS, treatments, {"condition": "TR:", "agent": "TR:", "dose": "TR:"}),
    ]
    for index, covariate in _columns(grid, "ID").items():
        values = grid.cells.select("row", covariate=pl.lit(covariate), value=as_text(grid.cells[str(index)]))
        rows = samples.select("row", "sample").join(values.drop_nulls(), "row", maintain_order="left")
        parsed.results.add(SAMPLE_COVARIATES, rows.drop("row"))
    n_values = cells["value"].is_not_null().to_numpy().reshape(len(readouts), -1).sum(axis=1)
    add_features(parsed.results, unstated_sites(features["feature"]), pl.Series(n_values))


MIDAS = Layout(
    "midas",
    Header(
        "the `DA:` and `DV:` columns of MIDAS",
        lambda cells: "feature" not in cells and {"da_", "dv_"} <= {cell[:3] for cell in cells},
    ),
    read_midas,
)
