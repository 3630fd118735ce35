"""The phenotype of each condition: its viability, one of its features, or a column of the sample sheet."""

import polars as pl

from phosflow.schemas.analyses.response.response import PhenotypeAnalysis
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import sheet_columns, sheet_numbers
from phosflow.tasks.prepare.measurements import Measurements
from phosflow.tasks.prepare.panel import MIN_OBSERVATIONS, transformed
from phosflow.tasks.prepare.viability import condition_viability, stated_scale


def viability_scale(parameters: PhenotypeAnalysis, inputs: Inputs) -> str:
    """Unless the study says otherwise, logarithms stay logarithms and all else becomes a fraction."""
    if parameters.viability_scale != "auto":
        return parameters.viability_scale
    return "log2" if stated_scale(inputs, "dataset") == "log2" else "fraction"


def _measured(parameters: PhenotypeAnalysis, inputs: Inputs, measured: Measurements) -> pl.DataFrame:
    """A phenotype that is a feature, at the last time that it has, or a column of the sample sheet."""
    name = parameters.phenotype
    if name in measured.features:
        [values] = transformed(parameters, measured.of_features((measured.features == name).to_numpy()))
        rows = measured.samples.with_columns(phenotype=values).drop_nans("phenotype")
        return rows.filter(pl.col("time_min").eq_missing(pl.col("time_min").max()))
    columns = sheet_columns(inputs, measured.samples)
    if name not in columns:
        known = ["viability", *columns, *measured.features]
        raise AnalysisError(
            f"The phenotype {name!r} is no feature or column of the sample sheet. {suggest(name, known)}"
        )
    numbers, words = sheet_numbers(inputs, name, columns[name])
    if len(words):
        raise AnalysisError(
            f"The phenotype {name!r} holds {words[0]!r}, which is no number. Code two classes as 0 and 1."
        )
    return measured.samples.with_columns(phenotype=numbers).drop_nulls("phenotype")


def joined(rows: pl.DataFrame, stated: pl.DataFrame, name: str) -> pl.DataFrame:
    """Observations with the column `phenotype`: the mean of what is `stated` for their condition, or NULL."""
    key = ["condition", *["cell_line"] * bool(stated["cell_line"].count() and rows["cell_line"].count())]
    if len(key) == 1 and max(stated["cell_line"].n_unique(), rows["cell_line"].n_unique()) > 1:
        raise AnalysisError("There are several cell lines. Name them in both the sample sheet and the viability.")
    means = stated.group_by(key).agg(pl.col("phenotype").mean())
    rows = rows.join(means, key, how="left", nulls_equal=True, maintain_order="left")
    if (n_known := rows.drop_nulls("phenotype")["series"].n_unique()) < MIN_OBSERVATIONS:
        raise AnalysisError(
            f"{n_known} conditions have both measurements and {name}. The first are measured in "
            f"{listing(rows['series'].unique(maintain_order=True))}. Check the names of conditions and cell lines."
        )
    return rows


def with_phenotype(
    parameters: PhenotypeAnalysis, inputs: Inputs, measured: Measurements, rows: pl.DataFrame, results: Results
) -> pl.DataFrame:
    if parameters.phenotype != "viability":
        return joined(rows, _measured(parameters, inputs, measured), parameters.phenotype)
    in_log2 = viability_scale(parameters, inputs) == "log2"
    return joined(rows, condition_viability(inputs, "dataset", results, parameters.hours, in_log2=in_log2), "viability")
