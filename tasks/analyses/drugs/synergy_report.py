"""Measured pairs of drugs."""

import polars as pl

from phosflow.schemas.inputs import VIABILITY
from phosflow.schemas.plates import PLATE_MAPS
from phosflow.tasks.report.charts import bars
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, left_out
from phosflow.tasks.report.synergy_maps import draw_synergy_maps

MOST_PAIRS = 30
PAIR = pl.concat_str(pl.format("{} + {}", "agent", "agent_2"), "cell_line", separator=" in ", ignore_nulls=True)


def _in_micromolar(run: Run) -> bool:
    """Doses come from the treatments, in their own unit, only where the viability names no drug."""
    if not run.inputs.has("dataset", "treatments"):
        return True
    table = PLATE_MAPS if run.inputs.has("dataset", "plates") else VIABILITY
    return run.inputs.table("dataset", table, ["agent"])["agent"].count() > 0


def fill(section: Section, run: Run) -> None:
    scores = section.ranked["synergy_scores"] = run["synergy_scores"].sort("bliss_excess", descending=True)
    section.methods.append(
        "Combinations were scored against independent action (Bliss 1939) and the highest single agent."
    )
    if scores.is_empty():
        return
    pairs = scores.select("bliss_excess", "hsa_excess", "n_wells", pair=PAIR)
    best = pairs.row(0, named=True)
    section.findings.append(
        f"Of {counted(pairs.height, 'drug pair')}, {best['pair']} has the highest mean excess over Bliss independence, "
        f"{best['bliss_excess']:+.2f}; above 0 is synergy."
    )
    section.doubts.append("Synergy scores have no test: a small excess may be noise.")
    wells = run["synergy_wells"].with_columns(pair=PAIR, dose="dose_um", dose_2="dose_2_um")
    if (grids := wells.drop_nulls(["dose", "dose_2"]).filter(pl.len().over("pair") > 1)).height:
        draw_synergy_maps(section, grids, "µM" if _in_micromolar(run) else "file's unit")
    if pairs.height > 1:
        section.draw(
            "pairs",
            "Pairs of drugs",
            bars(pairs.head(MOST_PAIRS), "pair", "bliss_excess", "Mean Bliss excess (fraction of control)"),
            "Above 0 is synergy, and below 0 antagonism.",
            left_out(MOST_PAIRS, pairs.height, "pairs", "the most synergistic"),
        )
