"""The wide layout, with a row for each condition and a column for each feature and time, and its phenotype."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.response.regressions import single_predictors
from phosflow.schemas.analyses.response.response import SINGLE_PREDICTORS, PhenotypeAnalysis
from phosflow.schemas.errors import AnalysisError, InputError, listing, suggest
from phosflow.schemas.inputs import SAMPLE_COVARIATES
from phosflow.tasks.core.cells import as_numbers
from phosflow.tasks.core.inputs import Inputs, Matrix
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.panel import MIN_OBSERVATIONS, usable_rows
from phosflow.tasks.prepare.viability import read_viability

UNIT = ["cell_line", "condition"]
MAX_WIDE_CELLS = 200_000_000


@dataclass(frozen=True)
class WidePanel:
    columns: pl.DataFrame
    """`feature`, `time_min`, and `name`, which is the feature's unless there are several times."""
    units: pl.DataFrame
    """The conditions: `cell_line`, `condition`, and what else their observations had alike."""
    values: Floats
    """(columns, units), NaN where missing."""
    filled: Floats


def labels(rows: pl.DataFrame, name: str) -> pl.Series:
    """Names such as `A431/EGF@5min`, with the cell line and the time only where they differ between rows."""
    label = pl.col(name)
    if "time_min" in rows.columns and rows["time_min"].n_unique() > 1:
        time = pl.format("{}min", pl.col("time_min").cast(pl.String).str.strip_suffix(".0"))
        label = pl.concat_str(label, time, separator="@", ignore_nulls=True)
    if "cell_line" in rows.columns and rows["cell_line"].n_unique() > 1:
        label = pl.concat_str("cell_line", label, separator="/", ignore_nulls=True)
    return rows.select(label.alias("name")).to_series()


def widen(
    parameters: PhenotypeAnalysis, features: pl.Series, rows: pl.DataFrame, values: Floats, results: Results
) -> WidePanel:
    """Lay out (features, observations) by condition. Times make columns only where some condition has several."""
    units = rows.drop("time_min").unique(UNIT, keep="first", maintain_order=True)
    times = rows["time_min"] if units.height < rows.height else pl.Series("time_min", [None] * rows.height, pl.Float64)
    distinct = times.unique().sort()
    if len(features) * len(distinct) * units.height > MAX_WIDE_CELLS:
        raise AnalysisError(f"Features by {len(distinct)} times by conditions are too many. Round `time_min`.")
    cube = np.full((len(features), len(distinct), units.height), np.nan)
    place = rows.select(pl.struct(UNIT).rle_id()).to_series().to_numpy()
    cube[:, distinct.search_sorted(times).to_numpy(), place] = values
    wide = cube.reshape(-1, units.height)
    columns = features.to_frame("feature").join(distinct.to_frame(), how="cross", maintain_order="left_right")
    columns = columns.with_columns(labels(columns, "feature"))

    is_usable, filled = usable_rows(parameters, wide, columns["name"], results, "columns (a feature at a time)")
    wide = wide[is_usable]
    has_values = ~np.isnan(wide).all(axis=0)
    results.note_each(
        "conditions with no value in any kept column, dropped", labels(units, "condition").filter(~has_values)
    )
    return WidePanel(columns.filter(is_usable), units.filter(has_values), wide[:, has_values], filled[:, has_values])


def viability_scale(parameters: PhenotypeAnalysis, inputs: Inputs) -> str:
    """Unless the study says otherwise, logarithms stay logarithms and all else becomes a fraction."""
    if parameters.viability_scale != "auto":
        return parameters.viability_scale
    return (
        "log2" if inputs.has("dataset", "viability") and inputs.scale("dataset", "viability") == "log2" else "fraction"
    )


def _viability(parameters: PhenotypeAnalysis, inputs: Inputs, results: Results) -> pl.DataFrame:
    rows = read_viability(inputs, "dataset", results, parameters.hours)
    rows = rows.drop_nulls("condition").select(*UNIT, phenotype="viability")
    if rows.is_empty():
        raise AnalysisError("The viability names no conditions. Give it a column `condition`, as in the sample sheet.")
    if viability_scale(parameters, inputs) == "fraction":
        return rows
    results.note("viabilities of 0 or less, which have no log, left out", int((rows["phenotype"] <= 0).sum()))
    return rows.filter(pl.col("phenotype") > 0).with_columns(pl.col("phenotype").log(2))


def _measured(name: str, inputs: Inputs, matrix: Matrix) -> pl.DataFrame:
    """A phenotype that is a feature, at the last time that it has, or a column of the sample sheet."""
    if name in matrix.features:
        rows = matrix.samples.with_columns(phenotype=matrix.values[matrix.features.index_of(name)]).drop_nans(
            "phenotype"
        )
        return rows.filter(pl.col("time_min").eq_missing(pl.col("time_min").max()))
    covariates = inputs.table("dataset", SAMPLE_COVARIATES)
    cells = matrix.samples.join(covariates.filter(covariate=name), "sample", maintain_order="left")
    if cells.is_empty():
        known = ["viability", *covariates["covariate"].unique().sort(), *matrix.features]
        raise AnalysisError(
            f"The phenotype {name!r} is no feature or column of the sample sheet. {suggest(name, known)}"
        )
    try:
        numbers = as_numbers(pl.int_range(cells.height, eager=True), [cells["value"]], [name], None)
    except InputError as error:
        raise AnalysisError(f"The phenotype {name!r}: {error.problem} Write it with a decimal point only.") from None
    if len(words := cells["value"].filter(numbers["text"].is_not_null() | numbers["value"].is_infinite())):
        raise AnalysisError(
            f"The phenotype {name!r} holds {words[0]!r}, which is no number. Code two classes as 0 and 1."
        )
    return cells.with_columns(phenotype=numbers["value"]).drop_nulls("phenotype")


def with_phenotype(
    parameters: PhenotypeAnalysis, inputs: Inputs, matrix: Matrix, rows: pl.DataFrame, results: Results
) -> pl.DataFrame:
    """Observations with the column `phenotype`: the mean for their condition, or NULL."""
    if parameters.phenotype == "viability":
        stated = _viability(parameters, inputs, results)
    else:
        stated = _measured(parameters.phenotype, inputs, matrix)
    key = UNIT if stated["cell_line"].count() and rows["cell_line"].count() else ["condition"]
    if key != UNIT and max(stated["cell_line"].n_unique(), rows["cell_line"].n_unique()) > 1:
        raise AnalysisError("There are several cell lines. Name them in both the sample sheet and the viability.")
    means = stated.group_by(key).agg(pl.col("phenotype").mean())
    rows = rows.join(means, key, how="left", nulls_equal=True, maintain_order="left")
    if (n_known := rows.drop_nulls("phenotype").n_unique(UNIT)) < MIN_OBSERVATIONS:
        raise AnalysisError(
            f"{n_known} conditions have both measurements and {parameters.phenotype}. The first are measured in "
            f"{listing(labels(rows, 'condition'))}. Check the names of conditions and cell lines."
        )
    return rows


def add_single_predictors(columns: pl.DataFrame, values: Floats, phenotype: Floats, results: Results) -> None:
    singles = single_predictors(values, phenotype)
    rows = columns.drop("name").with_columns(
        n_conditions=singles.n,
        r=singles.r,
        p=singles.p,
        adj_p=benjamini_hochberg(singles.p[:, None])[:, 0],
        q2=singles.q2,
    )
    results.note_each("columns without a correlation with the phenotype", columns["name"].filter(np.isnan(singles.r)))
    results.add(SINGLE_PREDICTORS, rows.drop_nans("r").with_columns(rank=(-pl.col("r").abs()).rank("ordinal")))
