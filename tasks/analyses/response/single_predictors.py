"""Each feature by itself against the phenotype, as `response` and `explore` store it."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.response.regressions import single_predictors
from phosflow.schemas.analyses.response.response import SINGLE_PREDICTORS
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.results import Results


def add_single_predictors(columns: pl.DataFrame, values: Floats, units: pl.DataFrame, results: Results) -> None:
    singles = single_predictors(values, units["phenotype"].to_numpy(), codes(units, "stratum"))
    rows = columns.drop("name").with_columns(
        n_conditions=singles.n,
        r=singles.r,
        p=singles.p,
        adj_p=benjamini_hochberg(singles.p[:, None])[:, 0],
        q2=singles.q2,
    )
    results.note_each("columns without a correlation with the phenotype", columns["name"].filter(np.isnan(singles.r)))
    results.add(SINGLE_PREDICTORS, rows.drop_nans("r").with_columns(rank=(-pl.col("r").abs()).rank("ordinal")))
