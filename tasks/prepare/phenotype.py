"""The phenotype of each condition: its viability, one of its features, or a column of the sample sheet."""

from dataclasses import replace

import polars as pl

from phosflow.schemas.analyses.response.response import PhenotypeAnalysis
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.controls import likely_control
from phosflow.tasks.prepare.covariates import names_individuals, sheet_columns, sheet_numbers
from phosflow.tasks.prepare.design import FEWEST_CLUSTERS, with_names
from phosflow.tasks.prepare.measurements import Measurements
from phosflow.tasks.prepare.panel import MIN_OBSERVATIONS, transformed
from phosflow.tasks.prepare.viability import condition_viability, stated_scale


def viability_scale(parameters: PhenotypeAnalysis, inputs: Inputs) -> str:
    """Unless the study says otherwise, logarithms stay logarithms and all else becomes a fraction."""
    if parameters.viability_scale != "auto":
        return parameters.viability_scale
    return "log2" if stated_scale(inputs, "dataset") == "log2" else "fraction"


def by_individual(
    parameters: PhenotypeAnalysis, inputs: Inputs, measured: Measurements, results: Results
) -> Measurements:
    """Make each patient of a cohort a row, since each has a phenotype of its own. The few conditions become strata."""
    samples = measured.samples
    columns = sheet_columns(inputs, samples)
    n_series = samples["series"].n_unique()
    phenotypes = samples.select("series", value=columns.get(parameters.phenotype))
    is_cohort = phenotypes.n_unique() > n_series or (n_series == 1 and samples["time_min"].n_unique() == 1)
    if n_series >= FEWEST_CLUSTERS or not is_cohort:
        return measured
    named = [pl.lit(cells) for name, cells in columns.items() if names_individuals(name)]
    line = pl.when(pl.col("series").n_unique() > 1).then("series")
    samples = samples.with_columns(cell_line=line, condition=pl.coalesce(*named, "block", "sample"))
    results.note("individuals, each taken as a row of its own", samples["condition"].n_unique())
    return replace(measured, samples=with_names(samples.drop("series", "label")))


def _measured(parameters: PhenotypeAnalysis, inputs: Inputs, measured: Measurements, results: Results) -> pl.DataFrame:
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
            f"The phenotype {name!r} is neither a feature nor a column of the sample sheet. {suggest(name, known)}"
        )
    numbers, words = sheet_numbers(inputs, name, columns[name])
    if len(classes := words.unique().sort()) == 2 and not numbers.count():
        zero = likely_control(classes.to_list()) or classes[0]
        results.note(f"{name} was coded as 0 for {zero!r} and 1 for {classes.filter(classes != zero)[0]!r}")
        numbers = (columns[name] != zero).cast(pl.Float64)
    elif len(words):
        raise AnalysisError(
            f"The phenotype {name!r} holds {words[0]!r}, which is not a number. Give numbers, or just two classes."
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
            f"{n_known} conditions have both measurements and {name}. The measurements are of "
            f"{listing(rows['series'].unique(maintain_order=True))}. Check the names of conditions and cell lines."
        )
    return rows


def with_phenotype(
    parameters: PhenotypeAnalysis, inputs: Inputs, measured: Measurements, rows: pl.DataFrame, results: Results
) -> pl.DataFrame:
    if parameters.phenotype != "viability":
        return joined(rows, _measured(parameters, inputs, measured, results), parameters.phenotype)
    in_log2 = viability_scale(parameters, inputs) == "log2"
    return joined(rows, condition_viability(inputs, "dataset", results, parameters.hours, in_log2=in_log2), "viability")
