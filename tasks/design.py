"""The design of an experiment: its observations, and the cues that act in each."""

import numpy as np
import polars as pl

from phosflow.models.arrays import Bools

OBSERVATION = ["cell_line", "condition", "time_min"]


def observations(samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct combinations of cell line, condition and time, sorted, and the index of each sample's."""
    distinct = samples.select(OBSERVATION).unique().sort(OBSERVATION)
    index = samples.join(distinct.with_row_index(), OBSERVATION, nulls_equal=True, maintain_order="left")["index"]
    return distinct, index.cast(pl.Int64)


def acting_cues(rows: pl.DataFrame, treatments: pl.DataFrame) -> tuple[list[str], Bools]:
    """The agents, sorted, and whether each acts in each of `rows` (`condition`, `time_min`): (agents, rows)."""
    agents = treatments["agent"].unique().sort()
    time = pl.col("time_min")
    acting = (
        rows.select("condition", "time_min")
        .with_row_index()
        .join(treatments, "condition")
        .filter(
            (pl.col("dose") > 0).fill_null(True),
            (time >= pl.col("start_min")).fill_null(True),
            (time < pl.col("end_min")).fill_null(True),
        )
    )
    is_acting = np.zeros((len(agents), rows.height), dtype=bool)
    is_acting[acting["agent"].cast(pl.Enum(agents)).to_physical().to_numpy(), acting["index"].to_numpy()] = True
    return agents.to_list(), is_acting
