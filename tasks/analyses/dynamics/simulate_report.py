"""Simulated time courses."""

import polars as pl

from phosflow.tasks.analyses.dynamics.model_report import (
    BAND,
    MODEL_TIME,
    course_lines,
    describe_simulation,
    range_band,
    species_names,
)
from phosflow.tasks.report.charts import panels
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Section, counted, evenly, first_groups, left_out

MOST_SPECIES, MOST_LEVELS, MOST_TIMES = 12, 6, 250


def fill(section: Section, run: Run) -> None:
    section.title = "Simulation"
    describe_simulation(section, run)
    courses, value = run["trajectories"], pl.col("value")
    n_species, every = courses["species"].n_unique(), {key: courses[key].unique().sort() for key in ("time", "level")}
    section.findings.append(
        f"The model was simulated to time {run.parameters['duration']:g}, "
        f"for {counted(n_species, 'species', 'species')}."
    )
    times, levels = (
        every[key].gather(evenly(len(every[key]), most)) for key, most in (("time", MOST_TIMES), ("level", MOST_LEVELS))
    )
    shown = courses.filter(
        pl.col("time").is_in(times.implode()), pl.col("level").is_in(levels.implode(), nulls_equal=True)
    )
    shown = shown.sort((value.max() - value.min()).over("species"), descending=True, maintain_order=True)
    shown = first_groups(shown, "species", MOST_SPECIES).with_columns(pl.col("species").replace(species_names(run)))
    by_level = {
        "field": "level",
        "type": "ordinal",
        "title": f"Level of {run.parameters['input']}",
        "scale": {"scheme": "viridis"},
    }
    lines = course_lines(
        MODEL_TIME, "Amount (model's unit)", "species", **({"color": by_level} if len(levels) > 1 else {})
    )
    has_range = bool(shown["value_low"].count())
    shown = shown if has_range else shown.drop("value_low", "value_high")
    section.draw(
        "trajectories",
        "Time courses",
        panels(shown, "species", [range_band(lines, "value"), lines] if has_range else [lines], free="y"),
        BAND * has_range,
        left_out(MOST_SPECIES, n_species, "species", "those with the widest range"),
        left_out(len(levels), len(every["level"]), "levels", "at even steps"),
        left_out(len(times), len(every["time"]), "times", "at even steps"),
    )
