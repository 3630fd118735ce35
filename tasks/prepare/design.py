"""The design of an experiment: its observations, and the cues that act in each."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats

OBSERVATION = ["cell_line", "condition", "time_min"]


def observations(samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct combinations of cell line, condition and time, sorted, and the index of each sample's."""
    distinct = samples.select(OBSERVATION).unique().sort(OBSERVATION)
    index = samples.join(distinct.with_row_index(), OBSERVATION, nulls_equal=True, maintain_order="left")["index"]
    return distinct, index.cast(pl.Int64)


def cue_doses(rows: pl.DataFrame, treatments: pl.DataFrame) -> tuple[list[str], Floats]:
    """The agents, sorted, and their doses in each of `rows` (`condition`, `time_min`): (agents, rows).

    A dose is a share of the agent's largest, 1 where none is stated, and 0 where the agent does not act.
    """
    agents = treatments["agent"].unique().sort()
    time = pl.col("time_min")
    acting = (
        rows.select("condition", "time_min")
        .with_row_index()
        .join(treatments.with_columns(share=pl.col("dose") / pl.col("dose").max().over("agent")), "condition")
        .filter(
            (pl.col("dose") > 0).fill_null(True),
            (time >= pl.col("start_min")).fill_null(True),
            (time < pl.col("end_min")).fill_null(True),
        )
    )
    doses = np.zeros((len(agents), rows.height))
    places = acting["agent"].cast(pl.Enum(agents)).to_physical().to_numpy(), acting["index"].to_numpy()
    doses[places] = acting["share"].fill_null(1).to_numpy()
    return agents.to_list(), doses


def acting_cues(rows: pl.DataFrame, treatments: pl.DataFrame) -> tuple[list[str], Bools]:
    agents, doses = cue_doses(rows, treatments)
    return agents, doses > 0


def time_steps(rows: pl.DataFrame, treatments: pl.DataFrame, control: str | None) -> pl.DataFrame:
    """Consecutive observations of each series: `before`, `after`, `minutes`, `condition`, and the middle `time_min`.

    A stimulus is often measured once at the start for all its series. So a series that lacks its cell line's first
    time starts from the condition there that has most of its agents and no other, or else from the control.
    """
    timed = rows.with_row_index("after").drop_nulls("time_min")
    series = timed.with_columns(before=pl.col("after").shift().over("cell_line", "condition"))
    given = treatments.filter((pl.col("dose") > 0).fill_null(True)).select("condition", "agent", "dose")
    agents: dict[str, set[tuple[str, float | None]]] = {}
    for condition, agent, dose in given.rows():
        agents.setdefault(condition, set()).add((agent, dose))
    starts = timed.filter(pl.col("time_min") == pl.col("time_min").min().over("cell_line"))
    borrowed = {}
    late = series.filter(pl.col("before").is_null()).join(starts, "after", how="anti")
    for after, cell_line, condition in late.select("after", "cell_line", "condition").rows():
        fitting = [
            (len(agents.get(other, ())), other == control, -index)
            for index, other in starts.filter(pl.col("cell_line").eq_missing(cell_line))
            .select("after", "condition")
            .rows()
            if other == control or agents.get(other, set()) < agents.get(condition, set())
        ]
        if fitting:
            borrowed[after] = -max(fitting)[2]
    start = pl.col("after").replace_strict(borrowed, default=None, return_dtype=pl.UInt32)
    steps = series.with_columns(pl.col("before").fill_null(start)).drop_nulls("before")
    began = rows["time_min"].gather(steps["before"])
    return steps.select(
        pl.col("before", "after").cast(pl.Int64),
        "condition",
        minutes=pl.col("time_min") - began,
        time_min=(pl.col("time_min") + began) / 2,
    )
