"""Fitted curves and their points as rows, whether of viability or of features."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.drugs.dose_response import Curves


def numbered(points: pl.DataFrame, curve: list[str]) -> pl.DataFrame:
    """Add `replicate` to points that are sorted by their curve and dose."""
    place, key = pl.int_range(pl.len()), pl.col(*curve, "dose_um")
    first_of_dose = pl.when(pl.any_horizontal(key.ne_missing(key.shift())))
    return points.with_columns(replicate=place - first_of_dose.then(place).forward_fill() + 1)


def described(names: pl.DataFrame, curves: Curves, adj_p: Floats, is_responsive: Bools) -> pl.DataFrame:
    """Rows of `dose_response_fits`. `names` has each curve's key and `n_points`."""
    shape = {
        "ec50_um": curves.ec50,
        "ec50_low_um": curves.ec50_interval[:, 0],
        "ec50_high_um": curves.ec50_interval[:, 1],
        "is_extrapolated": (curves.ec50 < curves.min_dose) | (curves.ec50 > curves.max_dose),
        "ic50_um": curves.ic50,
        "e_inf": curves.e_inf,
        "e_inf_low": curves.e_inf_interval[:, 0],
        "e_inf_high": curves.e_inf_interval[:, 1],
        "hill": curves.hill,
        "hill_low": curves.hill_interval[:, 0],
        "hill_high": curves.hill_interval[:, 1],
    }
    fits = names.with_columns(
        **shape,
        is_responsive=is_responsive,
        e0=curves.e0,
        e_max=curves.e_max,
        effect=curves.e_max - curves.e0,
        auc=curves.auc,
        p=curves.p,
        adj_p=adj_p,
        r2=curves.r2,
        rmse=np.sqrt(curves.rss / names["n_points"].to_numpy()),
        min_dose_um=curves.min_dose,
        max_dose_um=curves.max_dose,
    )
    way = pl.when(pl.col("effect") < 0).then(pl.lit("falling")).otherwise(pl.lit("rising"))
    return fits.with_columns(
        *(pl.when("is_responsive").then(name) for name in shape),
        direction=pl.when("is_responsive").then(way).otherwise(pl.lit("no_effect")),
    )
