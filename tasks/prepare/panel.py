"""The prepared measurements as a complete matrix of features by observations. What is dropped or filled is counted."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.preprocessing import LOG2_PER_UNIT, group_means, to_log2
from phosflow.models.core.scaling import is_constant
from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import observations
from phosflow.tasks.prepare.measurements import Measurements, read_measurements

MIN_OBSERVATIONS = 3


@dataclass(frozen=True)
class Panel:
    features: list[str]
    values: Floats
    """(features, observations), with missing values filled in."""
    is_observed: Bools
    observations: pl.DataFrame
    """As `design.observations` gives them."""


def _divided(measured: Measurements, divisors: Floats) -> Measurements:
    """A value whose divisor is 0 or missing becomes missing."""
    logs = to_log2(divisors, "linear")
    return replace(measured, log2=measured.log2 - logs, is_zero=measured.is_zero & ~np.isnan(logs))


def _over_loading_controls(measured: Measurements, controls: tuple[str, ...], results: Results) -> Measurements:
    for control in controls:
        if control not in measured.features:
            raise AnalysisError(
                f"The loading control {control!r} is not a measured feature. {suggest(control, measured.features)}"
            )
    is_control = measured.features.is_in(controls).to_numpy()
    # Controls differ in abundance, so a lane that lacks one cannot be put on the others' footing.
    loading = measured.of_features(is_control).linear.mean(axis=0)
    results.note_each(
        "samples without every loading control, left out", measured.samples["sample"].filter(~(loading > 0))
    )
    results.note_each("loading controls, left out of the analysis itself", sorted(set(controls)))
    return _divided(measured.of_features(~is_control), loading)


def _over_baseline(measured: Measurements, baseline_min: float, control: str | None, results: Results) -> Measurements:
    """Divide by the mean at the baseline time: of the same condition, else of the control, in the same batch."""
    samples, linear = measured.samples, measured.linear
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
        baseline[:, group["index"].to_numpy()] = group_means(linear[:, columns], np.zeros(len(columns), int))
    results.note(
        "values whose baseline is missing or not above 0, treated as missing",
        (~np.isnan(linear) & ~(baseline > 0)).sum(),
    )
    return _divided(measured, baseline)


def read_panel(
    parameters: PanelAnalysis, inputs: Inputs, results: Results, *, keep_batches: bool = False
) -> Measurements:
    """The prepared measurements, divided by the loading controls and the baseline that the analysis names."""
    measured = read_measurements(inputs, "dataset", results, parameters.normalize, keep_batches=keep_batches)
    if parameters.loading_controls:
        measured = _over_loading_controls(measured, parameters.loading_controls, results)
    if parameters.baseline_min is not None:
        measured = _over_baseline(measured, parameters.baseline_min, inputs.control("dataset"), results)
    if parameters.transformed_by == "log2":
        results.note("values of 0, which have no logarithm, treated as missing", measured.is_zero.sum())
    return measured


def transformed(parameters: PanelAnalysis, measured: Measurements) -> Floats:
    """(features, samples) on the analysis's scale. `none` is the file's."""
    if parameters.transformed_by == "sqrt":
        return np.sqrt(measured.linear)
    scale = measured.scale if parameters.transformed_by == "none" else "log2"
    return measured.linear if scale == "linear" else measured.log2 / LOG2_PER_UNIT[scale]


def replicate_means(parameters: PanelAnalysis, measured: Measurements, results: Results) -> tuple[pl.DataFrame, Floats]:
    """The observations that have values, and their means: (features, observations), NaN where there is none."""
    rows, index = observations(measured.samples)
    values = group_means(transformed(parameters, measured), index)
    is_empty = (~np.isnan(values)).sum(axis=0) == 0
    results.note_each("observations without any value, dropped", rows["label"].filter(is_empty))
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


def within_strata(values: Floats, rows: pl.DataFrame) -> Floats:
    """Move each stratum of observations to the common mean. See `design.observations`.

    Otherwise any two features that are both high in one cell line, or in one batch, would look connected.
    """
    if rows["stratum"].n_unique() == 1:
        return values
    strata = codes(rows, "stratum")
    return np.asarray(values - group_means(values, strata)[:, strata] + group_means(values, strata * 0))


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


def _interpolated(panel: Panel, results: Results) -> Panel:
    """Fill a gap from the other times of its series, since the feature's mean would look like a sudden change."""
    values, n_filled = panel.values.copy(), 0
    for _, series in panel.observations.with_row_index().drop_nulls("time_min").group_by("series"):
        columns, times = series["index"].to_numpy(), series["time_min"].to_numpy()
        is_observed = panel.is_observed[:, columns]
        for feature in np.flatnonzero(is_observed.any(axis=1) & ~is_observed.all(axis=1)):
            seen = is_observed[feature]
            values[feature, columns] = np.interp(times, times[seen], values[feature, columns[seen]])
            n_filled += int((~seen).sum())
    results.note("of those, values that were interpolated from other times of their own series instead", n_filled)
    return replace(panel, values=values)


def pooled_panel(parameters: PanelAnalysis, measured: Measurements, results: Results, *, in_time: bool) -> Panel:
    """The observations of all strata as one experiment. `in_time` fills gaps along each time course."""
    rows, values = replicate_means(parameters, measured, results)
    if rows["stratum"].n_unique() > 1:
        results.note("cell lines or batches that were each moved to the common mean", rows["stratum"].n_unique())
    values = within_strata(values, rows)
    is_usable, filled = usable_rows(parameters, values, measured.features, results)
    panel = Panel(measured.features.filter(is_usable).to_list(), filled, ~np.isnan(values[is_usable]), rows)
    return _interpolated(panel, results) if in_time and parameters.missing == "mean" else panel
