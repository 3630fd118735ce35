"""The wide layout, with a row for each condition and a column for each feature and time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.schemas.analyses.response.response import PhenotypeAnalysis
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.panel import usable_rows

_TIME = pl.format("{}min", pl.col("time_min").cast(pl.String).str.strip_suffix(".0"))
COLUMN_NAME = pl.concat_str("feature", _TIME, separator="@", ignore_nulls=True)
MAX_WIDE_CELLS = 100_000_000


@dataclass(frozen=True)
class WidePanel:
    columns: pl.DataFrame
    """`feature`, `time_min`, and `name`, which is the feature's, or like `AKT1_S473@5min` with several times."""
    units: pl.DataFrame
    """The conditions: `cell_line`, `condition`, `series`, and what else their observations had alike."""
    values: Floats
    """(columns, units), NaN where missing."""
    filled: Floats


def widen(
    parameters: PhenotypeAnalysis, features: pl.Series, rows: pl.DataFrame, values: Floats, results: Results
) -> WidePanel:
    """Lay out (features, observations) by condition. Times make columns only where some condition has several."""
    units = rows.drop("time_min", "label").unique("series", keep="first", maintain_order=True)
    times = rows["time_min"] if units.height < rows.height else pl.Series("time_min", [None] * rows.height, pl.Float64)
    distinct = times.unique().sort()
    if len(features) * len(distinct) * units.height > MAX_WIDE_CELLS:
        raise AnalysisError(
            f"{len(features):,} features at {len(distinct):,} times in {units.height:,} conditions are too many: the "
            f"limit is {MAX_WIDE_CELLS:,} cells. Round `time_min`, or split the dataset."
        )
    cube = np.full((len(features), len(distinct), units.height), np.nan)
    place = rows["series"].rle_id().to_numpy()
    cube[:, distinct.search_sorted(times).to_numpy(), place] = values
    wide = cube.reshape(-1, units.height)
    columns = features.to_frame("feature").join(distinct.to_frame(), how="cross", maintain_order="left_right")
    columns = columns.with_columns(name=COLUMN_NAME)

    is_usable, filled = usable_rows(parameters, wide, columns["name"], results, "columns (one feature at one time)")
    wide = wide[is_usable]
    has_values = ~np.isnan(wide).all(axis=0)
    results.note_each("conditions with no value in any kept column, dropped", units["series"].filter(~has_values))
    return WidePanel(columns.filter(is_usable), units.filter(has_values), wide[:, has_values], filled[:, has_values])
