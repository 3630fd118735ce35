"""From columns of names to the indices that models take."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Ints


def positions(names: pl.Series, among: pl.Series) -> Ints:
    """The index of each name among distinct names."""
    return names.cast(pl.Enum(among)).to_physical().to_numpy().astype(np.int64)


def codes(rows: pl.DataFrame, *columns: str) -> Ints:
    """A number from 0 for each distinct combination of these columns, in their sorted order. NULL is a value."""
    distinct = rows.select(columns).unique().sort(columns).with_row_index("code")
    return rows.join(distinct, columns, nulls_equal=True, maintain_order="left")["code"].to_numpy().astype(np.int64)
