"""Plates drawn in their physical layout, which shows edge effects and failed wells."""

import polars as pl

from phosflow.tasks.report.charts import layer, number, panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, first_groups, left_out, named

MOST_PLATES, GOOD_Z_PRIME = 9, 0.5


def fill(section: Section, run: Run) -> None:
    wells, controls = run["plate_wells"], run["plate_controls"].sort("z_prime", "plate", nulls_last=True)
    section.ranked["plate_controls"] = controls
    n_plates = wells["plate"].n_unique()
    section.findings.append(f"{counted(wells.height, 'well')} were read, on {counted(n_plates, 'plate')}.")
    if (poor := controls.filter(pl.col("z_prime") < GOOD_Z_PRIME)).height:
        section.doubts.append(
            f"The controls are noisy (Z' under {GOOD_Z_PRIME}) on {named(poor['plate'].unique(maintain_order=True))}."
        )
    section.methods.append("Each well's signal, less the background, was divided by that of its plate's controls.")
    ordered = controls.select("plate").unique(maintain_order=True).join(wells, on="plate", maintain_order="left_right")
    shown = first_groups(ordered.drop_nulls("viability"), "plate", MOST_PLATES)
    if shown.is_empty():
        return
    letters = pl.col("well").str.extract(r"^([A-Z]+)")
    shown = shown.select(
        "plate",
        "well",
        "agent",
        "dose_um",
        "viability",
        row=letters.str.pad_start(2),
        column=pl.col("well").str.extract(r"(\d+)$").cast(pl.Int64),
    )
    place = {"type": "ordinal", "title": None, "axis": {"labelAngle": 0, "labelOverlap": True, "labelFontSize": 9}}
    colour = number("viability", "Viability (fraction)", scheme="viridis", domain=[0, 1.2], clamp=True)
    cells = layer(
        "rect", tips=shown.columns[:5], x=place | {"field": "column"}, y=place | {"field": "row"}, color=colour
    )
    section.draw(
        "plates",
        "Plates",
        panels(shown, "plate", [cells], columns=3),
        "A gap is a well with no viability.",
        left_out(shown["plate"].n_unique(), n_plates, "plates", "those with the noisiest controls"),
    )
