"""What a `differential` analysis compares, and what it adjusts for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.changes.comparisons import Comparison, plan_comparisons
from phosflow.models.core.arrays import Bools, Ints
from phosflow.schemas.analyses.changes.differential import Differential
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.covariates import Terms, choose_terms
from phosflow.tasks.prepare.design import groups_of, observations
from phosflow.tasks.prepare.doses import sample_doses
from phosflow.tasks.prepare.factors import as_one_cohort, crossed, effect_terms, named_columns, split_by_factors
from phosflow.tasks.prepare.measurements import Measurements

MOST_SERIES = 50


@dataclass(frozen=True)
class PlannedTests:
    is_used: Bools
    samples: pl.DataFrame
    comparisons: list[Comparison]
    terms: Terms
    families: dict[str, Ints]
    """The comparisons of each series of times or doses."""


def plan_tests(
    parameters: Differential, inputs: Inputs, measured: Measurements, is_used: Bools, results: Results
) -> PlannedTests:
    tested, control = (*(parameters.factors or ()), *parameters.effects), inputs.control("dataset")
    is_bridge = measured.samples["is_reference"].to_numpy()
    for name, cells in named_columns(tested, inputs, measured.samples).items():
        is_lacking = cells.is_null().to_numpy() & is_used & ~is_bridge
        results.note_each(f"samples with no {name!r}, left out", measured.samples["sample"].filter(is_lacking))
        is_used = is_used & ~is_lacking
    samples = measured.samples.filter(is_used & ~is_bridge)
    if samples.is_empty():
        raise AnalysisError(f"No measured sample has a value for all of {', '.join(tested)}.")
    factors = named_columns(parameters.factors or (), inputs, samples)
    samples = split_by_factors(samples, factors)
    if parameters.effects and not (control or factors or parameters.contrasts):
        samples = as_one_cohort(samples, results)
    slopes, further = effect_terms(
        named_columns(parameters.effects, inputs, samples), parameters.covariate_types, inputs
    )

    rows = observations(samples)[0]
    labels = dict(zip(groups_of(rows), rows["label"], strict=True))
    further = (crossed(samples, factors, control) if factors else []) + further
    comparisons = plan_comparisons(labels, control, parameters.contrasts, further, are_ratios=measured.are_ratios)
    compared = {group for comparison in comparisons for group in comparison.weights}
    results.note_each(
        "groups with no control or baseline in their cell line, not compared",
        (
            label
            for group, label in labels.items()
            if group not in compared and group.condition != control and len(labels) > 1
        ),
    )
    families = _series(comparisons, samples.hstack(sample_doses(inputs, samples, Results())), results)

    # A bridge channel has a mean of its own, so any value of a variable serves for it.
    is_own = ~is_bridge[is_used]
    samples = pl.concat([samples, measured.samples.filter(is_used & is_bridge)], how="diagonal").sort("sample")
    slopes = {name: np.where(is_own, each[np.cumsum(is_own) - 1], each.mean()) for name, each in slopes.items()}
    terms = choose_terms(parameters.covariates, parameters.covariate_types, inputs, samples, results, tested)
    return PlannedTests(is_used, samples, comparisons, replace(terms, covariates=terms.covariates | slopes), families)


def _series(comparisons: list[Comparison], samples: pl.DataFrame, results: Results) -> dict[str, Ints]:
    """A drug at several doses, or else a condition at several times, in one cell line."""
    line = pl.when(pl.col("cell_line").n_unique() > 1).then("cell_line")
    is_dosed = (pl.col("dose_um") > 0) & (pl.col("dose_um").n_unique().over("agent", "cell_line") > 1)
    name = pl.when(is_dosed).then(pl.concat_str(line, "agent", separator=" ", ignore_nulls=True)).otherwise("series")
    series = dict(zip(samples["label"], samples.select(name).to_series(), strict=True))
    places: dict[str, list[int]] = {}
    for place, each in enumerate(comparisons):
        if not each.is_named:
            places.setdefault(series[each.name], []).append(place)
    found = {name: np.array(own) for name, own in places.items() if len(own) > 1}
    if len(found) > MOST_SERIES:
        results.note(
            f"series of times or doses, which get no F test of their own because there are over {MOST_SERIES}",
            len(found),
        )
    return found if len(found) <= MOST_SERIES else {}
