"""Raw signals as fractions of their controls, less the background: for plates and for tables alike."""

import polars as pl

from phosflow.schemas.errors import AnalysisError, listing
from phosflow.schemas.plates import PLATE_MANIFEST, PLATE_MAPS, PLATE_READINGS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.controls import is_acting, is_blank, is_control, is_drug, is_untreated

NOISY_CV = 0.2
CULTURE = ["plate", "cell_line"]


def map_name(file_name: pl.Expr) -> pl.Expr:
    """A plate map is known by its file's name, without folder and ending."""
    return file_name.str.replace(r"^.*[/\\]", "").str.replace(r"(?i)(\.(xlsx?|xlsm|csv|tsv|txt|parquet|gz))+$", "")


def plates_with_maps(plates: pl.Series, maps: pl.Series, manifest: pl.DataFrame) -> pl.DataFrame:
    """A manifest row for each plate. Unless that names a map, it follows the only one, or the one named like it."""
    implied = pl.lit(maps[0]) if maps.n_unique() == 1 else pl.col("plate")
    rows = plates.unique().sort().to_frame("plate").join(manifest, "plate", how="left", maintain_order="left")
    return rows.with_columns(map_name(pl.col("plate_map")).fill_null(implied))


def mapped_wells(inputs: Inputs, slot: str) -> pl.DataFrame:
    """Each reading of a dataset's plates, with what its well held."""
    readings, maps, manifest = (inputs.table(slot, table) for table in (PLATE_READINGS, PLATE_MAPS, PLATE_MANIFEST))
    return (
        readings.join(plates_with_maps(readings["plate"], maps["plate_map"], manifest), "plate")
        .join(maps, ["plate_map", "well"], how="left", suffix="_of_well")
        .with_columns(cell_line=pl.coalesce("cell_line_of_well", "cell_line"))
        .drop("plate_map", "cell_line_of_well")
        .sort("plate", "well")
    )


def well_type(control: str | None) -> pl.Expr:
    return (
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


def is_reference() -> pl.Expr:
    """By `well_type`, what the others are compared with: the vehicle, or untreated cells where there is no vehicle."""
    kind = pl.col("well_type")
    return (kind == "vehicle") | ((kind == "untreated") & ~(kind == "vehicle").any().over(CULTURE))


def _controls(wells: pl.DataFrame) -> pl.DataFrame:
    """Rows of `plate_controls`, with `start`: the cell line's signal at 0 hours."""
    kind, net = pl.col("well_type"), pl.col("net")
    controls = (
        wells.with_columns(blank_sd=net.filter(kind == "blank").std().over("plate"))
        .filter(is_reference())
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


def normalised_wells(wells: pl.DataFrame, control: str | None, results: Results) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows of `plate_wells` and of `plate_controls`, from wells with their `signal`. `plate` may be NULL.

    With x the signal less the background, viability = x / x_control. With plates read at 0 hours, the growth rate
    is GR = 2^(log2(x / x_0) / log2(x_control / x_0)) - 1 (Hafner et al. 2016, Nat. Methods 13:521).
    """
    kind = pl.col("well_type")
    blanks = pl.col("signal").filter(kind == "blank").mean().over("plate")
    wells = wells.with_columns(well_type=well_type(control)).with_columns(background=pl.coalesce(blanks, "background"))
    bare = wells.filter(pl.col("background").is_null())["plate"].drop_nulls().unique(maintain_order=True)
    results.note_each("plates with no blank wells and no stated background, so that no background is subtracted", bare)
    results.note("blank wells, whose mean is subtracted as the background", wells.filter(well_type="blank").height)
    wells = wells.with_columns(pl.col("background").fill_null(0)).with_columns(
        net=pl.col("signal") - pl.col("background")
    )
    results.note("wells that their map does not describe, left out", wells.filter(kind == "unmapped").height)

    controls, has_cells = _controls(wells), ~kind.is_in(["blank", "unmapped"])
    if wells.filter(has_cells).is_empty():
        raise AnalysisError(
            "According to the maps, none of the wells that were read holds cells. Do the maps start at the right well?"
        )
    if (lacking := wells.filter(has_cells).join(controls, CULTURE, how="anti", nulls_equal=True)).height:
        where = lacking.select(pl.concat_str(CULTURE, separator=" ", ignore_nulls=True)).to_series().unique().sort()
        raise AnalysisError(
            f"Raw viability needs control wells with a signal above the background, and there are none for "
            f"{listing(where.filter(where != '')) or 'this dataset'}. Mark them with the agent `vehicle` or the "
            "dose 0, or name the dataset's `control`."
        )
    noisy = controls.filter(pl.col("cv") > NOISY_CV)["plate"].drop_nulls().unique(maintain_order=True)
    results.note_each(f"plates whose controls vary by over {NOISY_CV:.0%}", noisy)

    references = controls.select(*CULTURE, "start", "doublings", reference="signal")
    growth = 2 ** ((pl.col("net").clip(0) / pl.col("start")).log(2) / pl.col("doublings")) - 1
    # Where a table does not tell its plates, a drug's own rows at dose 0 are the nearest controls that it has.
    is_own = pl.col("plate").is_null() & (kind == "vehicle") & is_drug("agent", control)
    own = pl.col("net").filter(is_own).mean().over("cell_line", "agent", "agent_2")
    wells = wells.join(references, CULTURE, how="left", nulls_equal=True, maintain_order="left").with_columns(
        viability=pl.when(has_cells).then(pl.col("net") / pl.when(own > 0).then(own).otherwise("reference")),
        growth_rate=pl.when(has_cells & (pl.col("doublings") > 0)).then(growth),
    )
    return wells.drop("net", "start", "doublings", "reference"), controls.drop("start")
