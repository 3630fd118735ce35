"""Turn a dataset into a complete matrix of features by observations, counting what that costs."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.preprocessing import divided, group_means, to_linear, to_log2
from phosflow.models.core.scaling import is_constant
from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.inputs import Inputs, Matrix
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import observations

MIN_OBSERVATIONS = 3


@dataclass(frozen=True)
class Panel:
    features: list[str]
    values: Floats
    """(features, observations), with missing values filled in."""
    is_observed: Bools
    observations: pl.DataFrame
    """`cell_line`, `condition` and `time_min`, sorted."""
    transform: str


def _without_loading(matrix: Matrix, controls: tuple[str, ...], results: Results) -> Matrix:
    for control in controls:
        if control not in matrix.features:
            raise AnalysisError(f"The loading control {control!r} is no feature. {suggest(control, matrix.features)}")
    is_control = matrix.features.is_in(controls).to_numpy()
    # Controls differ in abundance, so a lane that lacks one cannot be put on the others' footing.
    loading = to_linear(matrix.values[is_control], matrix.scale).mean(axis=0)
    results.note_each(
        "samples without every loading control, left out", matrix.samples["sample"].filter(~(loading > 0))
    )
    results.note_each("loading controls, which are no nodes", sorted(set(controls)))
    values = divided(matrix.values[~is_control], loading, matrix.scale)
    return replace(matrix, values=values, features=matrix.features.filter(~is_control))


def _over_baseline(matrix: Matrix, baseline_min: float, control: str | None, results: Results) -> Matrix:
    """Divide by the mean at the baseline time: of the same condition, else of the control, in the same batch."""
    samples, linear = matrix.samples, to_linear(matrix.values, matrix.scale)
    at_baseline = samples.with_row_index().filter(time_min=baseline_min)
    if at_baseline.is_empty():
        times = samples["time_min"].drop_nulls().unique().sort()
        raise AnalysisError(
            f"No sample was taken at baseline_min {baseline_min:g}. The times: {listing(times, 12) or 'none'}."
        )
    baseline = np.empty_like(linear)
    for (cell_line, condition, batch), group in samples.with_row_index().group_by("cell_line", "condition", "batch"):
        same_line = at_baseline.filter(pl.col("cell_line").eq_missing(cell_line))
        same_batch = same_line.filter(pl.col("batch").eq_missing(batch))
        choices = [
            rows.filter(condition=name) for rows in (same_batch, same_line) for name in (condition, control) if name
        ]
        if (chosen := next((rows for rows in choices if rows.height), None)) is None:
            raise AnalysisError(
                f"The condition {condition!r} has no sample at {baseline_min:g} min. "
                "Give the dataset a `control` that has one."
            )
        columns = chosen["index"].to_numpy()
        baseline[:, group["index"].to_numpy()] = group_means(linear[:, columns], np.zeros(len(columns), int), 1)
    values = divided(matrix.values, baseline, matrix.scale)
    results.note("values with no baseline above 0, made missing", _n_lost(matrix.values, values))
    return replace(matrix, values=values)


def _n_lost(before: Floats, after: Floats) -> int:
    return int(np.isnan(after).sum() - np.isnan(before).sum())


def _transformed(matrix: Matrix, transform: str, results: Results) -> Floats:
    if transform == "sqrt":
        return np.sqrt(to_linear(matrix.values, matrix.scale))
    if transform == "none":
        return matrix.values
    values = to_log2(matrix.values, matrix.scale)
    results.note("values of 0, which have no log, made missing", _n_lost(matrix.values, values))
    return values


def prepare_samples(parameters: PanelAnalysis, inputs: Inputs, results: Results) -> tuple[Matrix, str]:
    """Each sample's values after loading controls, baseline and transform, and the name of that transform."""
    matrix = inputs.matrix("dataset")
    if parameters.loading_controls:
        matrix = _without_loading(matrix, parameters.loading_controls, results)
    if parameters.baseline_min is not None:
        matrix = _over_baseline(matrix, parameters.baseline_min, inputs.control("dataset"), results)
    transform = parameters.transform
    if transform == "auto":
        transform = "log2" if matrix.scale == "linear" else "none"
    values = _transformed(matrix, transform, results)
    if np.isinf(values).any():
        raise AnalysisError(f"The values are too large for the scale {matrix.scale}. Is `scale` right?")
    return replace(matrix, values=values), transform


def replicate_means(parameters: PanelAnalysis, matrix: Matrix, results: Results) -> tuple[pl.DataFrame, Floats]:
    """The observations that have values, and their means: (features, observations), NaN where there is none."""
    rows, index = observations(matrix.samples)
    values = group_means(matrix.values, index.to_numpy(), rows.height)
    is_empty = (~np.isnan(values)).sum(axis=0) == 0
    results.note_each("observations without any value, dropped", rows["condition"].filter(is_empty))
    is_kept = ~is_empty
    if parameters.drop_baseline:
        is_baseline = rows["time_min"].eq_missing(parameters.baseline_min).to_numpy()
        results.note("observations at the baseline time, dropped", int((is_baseline & is_kept).sum()))
        is_kept &= ~is_baseline
    rows, values = rows.filter(is_kept), values[:, is_kept]
    if rows.height < MIN_OBSERVATIONS:
        raise AnalysisError(
            f"There are {rows.height} combinations of condition and time with values, and at least "
            f"{MIN_OBSERVATIONS} are needed. Replicates are averaged, and count as one."
        )
    return rows, values


def usable_rows(
    parameters: PanelAnalysis, values: Floats, names: pl.Series, results: Results, noun: str = "features"
) -> tuple[Bools, Floats]:
    """Which rows have enough values that vary, and those rows with their gaps filled in."""
    is_observed = ~np.isnan(values)
    is_sparse = is_observed.sum(axis=1) < max(MIN_OBSERVATIONS, parameters.min_observed * values.shape[1])
    results.note_each(f"{noun} with too few values (min_observed), dropped", names.filter(is_sparse))
    names, values, is_observed = names.filter(~is_sparse), values[~is_sparse], is_observed[~is_sparse]
    with_means = np.where(is_observed, values, np.nanmean(values, axis=1, keepdims=True))
    is_flat = is_constant(with_means)
    results.note_each(f"constant {noun}, dropped", names.filter(is_flat))
    if is_flat.all():
        raise AnalysisError("No feature has enough values that vary. Check the data, or lower min_observed.")
    filled = with_means if parameters.missing == "mean" else np.where(is_observed, values, 0.0)
    filling = "the feature's mean" if parameters.missing == "mean" else "zero"
    results.note(f"missing values, filled with {filling}", int((~is_observed[~is_flat]).sum()))
    is_usable = ~is_sparse
    is_usable[is_usable] = ~is_flat
    return is_usable, filled[~is_flat]


def panel_of(parameters: PanelAnalysis, matrix: Matrix, transform: str, results: Results) -> Panel:
    """From what `prepare_samples` gives, or from some of its samples."""
    rows, values = replicate_means(parameters, matrix, results)
    is_usable, filled = usable_rows(parameters, values, matrix.features, results)
    return Panel(matrix.features.filter(is_usable).to_list(), filled, ~np.isnan(values[is_usable]), rows, transform)
