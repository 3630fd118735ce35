"""The excess over Bliss independence across two drugs' doses, measured or simulated."""

import polars as pl

from phosflow.tasks.report.charts import diverging, largest, layer, panels
from phosflow.tasks.report.section import Section, first_groups, left_out

MOST_MAPS = 9


def draw_synergy_maps(section: Section, wells: pl.DataFrame, unit: str) -> None:
    """`wells` has `pair`, `dose`, `dose_2` and `bliss_excess`. The pairs of highest mean excess come first."""
    wells = wells.select("pair", "dose", "dose_2", "bliss_excess")
    wells = wells.sort(pl.col("bliss_excess").mean().over("pair"), "pair", descending=True)
    shown = first_groups(wells, "pair", MOST_MAPS)
    doses = {"type": "ordinal", "axis": {"format": ",.3~r", "labelOverlap": True}}
    cells = layer(
        "rect",
        tips=shown.columns,
        x=doses | {"field": "dose", "title": f"Dose of the first ({unit})"},
        y=doses | {"field": "dose_2", "title": f"Dose of the second ({unit})", "sort": "descending"},
        color=diverging("bliss_excess", "Bliss excess", max(0.2, largest(shown["bliss_excess"]))),
    )
    section.draw(
        "synergy",
        "Synergy maps",
        panels(shown, "pair", [cells], columns=3, free="xy"),
        "Red is more effect than independent action would give, and blue less, as a fraction of the control.",
        left_out(shown["pair"].n_unique(), wells["pair"].n_unique(), "pairs", "the most synergistic"),
    )
