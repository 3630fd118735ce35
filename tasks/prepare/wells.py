"""Join plate readings to their maps, and normalise each plate by its own background and controls."""

import polars as pl

from phosflow.schemas.errors import AnalysisError, listing
from phosflow.schemas.plates import PLATE_MANIFEST, PLATE_MAPS, PLATE_READINGS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

VEHICLE = ("vehicle", "dmso", "control", "ctrl")
UNTREATED = ("untreated", "none")
BLANK = ("blank", "background", "empty")
DOSE_OF = {"agent": "dose_um", "agent_2": "dose_2_um"}
NOISY_CV = 0.2
CULTURE = ["plate", "cell_line"]


def map_name(file_name: pl.Expr) -> pl.Expr:
    """A plate map is known by its file's name, without folder and ending."""
    return file_name.str.replace(r"^.*[/\\]", "").str.replace(r"(?i)(\.(xlsx?|xlsm|csv|tsv|txt|parquet|gz))+$", "")


def _is_named(column: str, words: tuple[str, ...], control: str | None = None) -> pl.Expr:
    name = pl.col(column)
    return (name.str.to_lowercase().is_in(words) | (name == control if control else False)).fill_null(False)


def is_drug(agent: str, control: str | None) -> pl.Expr:
    return pl.col(agent).is_not_null() & ~_is_named(agent, (*VEHICLE, *UNTREATED, *BLANK), control)


def is_acting(agent: str, control: str | None) -> pl.Expr:
    """Whether the column `agent` or `agent_2` holds a drug, and not at dose 0."""
    return is_drug(agent, control) & pl.col(DOSE_OF[agent]).ne_missing(0)


def is_blank() -> pl.Expr:
    return _is_named("agent", BLANK) | _is_named("condition", BLANK)


def is_untreated(control: str | None) -> pl.Expr:
    """Rows without even the vehicle, unless they are the stated control."""
    by_name = _is_named("agent", UNTREATED) | _is_named("condition", UNTREATED)
    return by_name & ~_is_named("agent", (), control) & ~_is_named("condition", (), control)


def is_control(control: str | None) -> pl.Expr:
    """Rows with cells and no drug. Where a row has only a condition, its name decides, and a stated one goes first."""
    by_name = _is_named("condition", (*VEHICLE, *UNTREATED), control)
    by_dose = pl.col("agent").is_not_null() & ~is_acting("agent", control) & ~is_acting("agent_2", control)
    is_stated = _is_named("condition", (), control)
    return pl.when(is_stated.any()).then(is_stated).otherwise((by_name | by_dose) & ~is_blank())


def plates_with_maps(plates: pl.Series, maps: pl.Series, manifest: pl.DataFrame) -> pl.DataFrame:
    """A manifest row for each plate. Unless that names a map, it follows the only one, or the one named like it."""
    implied = pl.lit(maps[0]) if maps.n_unique() == 1 else pl.col("plate")
    rows = plates.unique().sort().to_frame("plate").join(manifest, "plate", how="left", maintain_order="left")
    return rows.with_columns(map_name(pl.col("plate_map")).fill_null(implied))


def _mapped(inputs: Inputs, slot: str) -> pl.DataFrame:
    readings, maps, manifest = (
        inputs.table(slot, table, [column.name for column in table.columns])
        for table in (PLATE_READINGS, PLATE_MAPS, PLATE_MANIFEST)
    )
    control = inputs.control(slot)
    well_type = (
        pl.when(pl.col("agent").is_null() & pl.col("condition").is_null() & ~is_acting("agent_2", control))
        .then(pl.lit("unmapped"))
        .when(is_blank())
        .then(pl.lit("blank"))
        .when(~is_control(control))
        .then(pl.lit("treated"))
        .when(is_untreated(control))
        .then(pl.lit("untreated"))
        .otherwise(pl.lit("vehicle"))
    )
    return (
        readings.join(plates_with_maps(readings["plate"], maps["plate_map"], manifest), "plate")
        .join(maps, ["plate_map", "well"], how="left", suffix="_of_well")
        .with_columns(cell_line=pl.coalesce("cell_line_of_well", "cell_line"), well_type=well_type)
        .drop("plate_map", "cell_line_of_well")
        .sort("plate", "well")
    )


def _controls(wells: pl.DataFrame) -> pl.DataFrame:
    """Rows of `plate_controls`, with `start`: the cell line's signal at 0 hours."""
    kind, net = pl.col("well_type"), pl.col("net")
    wanted = pl.when((kind == "vehicle").any().over(CULTURE)).then(kind == "vehicle").otherwise(kind == "untreated")
    controls = (
        wells.with_columns(blank_sd=net.filter(kind == "blank").std().over("plate"))
        .filter(wanted)
        .group_by(*CULTURE, "hours", "well_type", maintain_order=True)
        .agg(
            n_wells=pl.len(),
            signal=net.mean(),
            cv=net.std() / net.mean(),
            z_prime=1 - 3 * (net.std() + pl.col("blank_sd").first()) / net.mean(),
        )
        .filter(pl.col("signal") > 0)
    )
    controls = controls.with_columns(start=pl.col("signal").filter(pl.col("hours") == 0).mean().over("cell_line"))
    return controls.with_columns(
        doublings=pl.when(pl.col("hours") > 0).then((pl.col("signal") / pl.col("start")).log(2))
    )


def normalised_wells(inputs: Inputs, slot: str, results: Results) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows of `plate_wells` and of `plate_controls`.

    With x the signal less the background, viability = x / x_control. With plates read at 0 hours, the growth rate
    is GR = 2^(log2(x / x_0) / log2(x_control / x_0)) - 1 (Hafner et al. 2016, Nat. Methods 13:521).
    """
    kind = pl.col("well_type")
    blanks = pl.col("signal").filter(kind == "blank").mean().over("plate")
    wells = _mapped(inputs, slot).with_columns(background=pl.coalesce(blanks, "background"))
    bare = wells.filter(pl.col("background").is_null())["plate"].unique(maintain_order=True)
    results.note_each("plates with no blank wells and no stated background, of which none is subtracted", bare)
    wells = wells.with_columns(pl.col("background").fill_null(0)).with_columns(
        net=pl.col("signal") - pl.col("background")
    )
    results.note("wells that their map does not describe, left out", wells.filter(kind == "unmapped").height)

    controls, has_cells = _controls(wells), ~kind.is_in(["blank", "unmapped"])
    if wells.filter(has_cells).is_empty():
        raise AnalysisError("No well that was read holds cells by its map. Do the maps start at the right well?")
    if (lacking := wells.filter(has_cells).join(controls, CULTURE, how="anti", nulls_equal=True)).height:
        raise AnalysisError(
            f"The plates {listing(lacking['plate'].unique(maintain_order=True))} have no control wells with a signal "
            "above the background, for some cell line. Mark them `vehicle` in the map, or name the dataset's `control`."
        )
    noisy = controls.filter(pl.col("cv") > NOISY_CV)["plate"].unique(maintain_order=True)
    results.note_each(f"plates whose controls vary by over {NOISY_CV:.0%}", noisy)

    references = controls.select(*CULTURE, "start", "doublings", reference="signal")
    growth = 2 ** ((pl.col("net").clip(0) / pl.col("start")).log(2) / pl.col("doublings")) - 1
    wells = wells.join(references, CULTURE, how="left", nulls_equal=True, maintain_order="left").with_columns(
        viability=pl.when(has_cells).then(pl.col("net") / pl.col("reference")),
        growth_rate=pl.when(has_cells & (pl.col("doublings") > 0)).then(growth),
    )
    return wells.drop("net", "start", "doublings", "reference"), controls.drop("start")
