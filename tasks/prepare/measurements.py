"""What a dataset's measurements mean: their scale, their normalisation and their batch effects.

This is decided once and stored. Analyses get the result from `read_measurements`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.batches import batch_effects, linked_sets
from phosflow.models.core.preprocessing import group_means, to_log2
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, PROTEINS
from phosflow.schemas.prepared import PREPARATIONS, PREPARED_MEASUREMENTS, PREPARED_SAMPLES
from phosflow.schemas.table import Table
from phosflow.tasks.core.arrays import codes, positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import OBSERVATION, read_samples
from phosflow.tasks.prepare.normalization import Choice, choose_normalization, normalized

MAX_MATRIX_CELLS = 300_000_000
# A log2 value past this overflows as an intensity.
LARGEST_LOG2 = 1000


@dataclass(frozen=True)
class Measurements:
    """Features and samples are sorted by name, so that a file's order never matters."""

    log2: Floats
    """(features, samples), NaN where missing or zero."""
    is_zero: Bools
    """Where an intensity of 0 was measured."""
    features: pl.Series
    samples: pl.DataFrame
    """The design, with a row for each column of `log2`: see `prepared_samples`."""
    scale: str
    """The file's."""
    choice: Choice

    @property
    def linear(self) -> Floats:
        return np.where(self.is_zero, 0.0, np.exp2(self.log2))

    def of_features(self, is_kept: Bools) -> "Measurements":
        return replace(
            self, log2=self.log2[is_kept], is_zero=self.is_zero[is_kept], features=self.features.filter(is_kept)
        )

    def of_samples(self, is_kept: Bools) -> "Measurements":
        return replace(
            self, log2=self.log2[:, is_kept], is_zero=self.is_zero[:, is_kept], samples=self.samples.filter(is_kept)
        )


def _matrix(cells: pl.DataFrame, features: pl.Series, samples: pl.DataFrame, *columns: pl.Expr) -> list[Floats]:
    if len(features) * samples.height > MAX_MATRIX_CELLS:
        raise AnalysisError(
            f"{len(features):,} features in {samples.height:,} samples are past the limit of "
            f"{MAX_MATRIX_CELLS:,} cells, gaps included. Split the dataset, or leave out rarely seen features."
        )
    places = positions(cells["feature"], features), positions(cells["sample"], samples["sample"])
    matrices = [np.full((len(features), samples.height), np.nan) for _ in columns]
    for matrix, column in zip(matrices, columns, strict=True):
        matrix[places] = cells.select(column).to_series().to_numpy()
    return matrices


def _as_read(inputs: Inputs, slot: str, table: Table, samples: pl.DataFrame) -> Measurements:
    cells, scale = inputs.table(slot, table), inputs.version(slot, table.roles[0])["scale"]
    features = (inputs.table(slot, FEATURES) if table is MEASUREMENTS else cells)["feature"].unique().sort()
    [values] = _matrix(cells, features, samples, pl.col("value"))
    logs = to_log2(values, scale)
    if (np.abs(logs) > LARGEST_LOG2).any():
        raise AnalysisError(f"The values are too large for the scale {scale}. Correct `scale` in the study.")
    return Measurements(logs, np.isnan(logs) & ~np.isnan(values), features, samples, scale, Choice("none", True, ""))


def _batch_effects(measured: Measurements, results: Results) -> Floats | None:
    """Batches that share no group are still put on one level, unless that would erase a factor of the design."""
    samples = measured.samples
    if samples["batch"].n_unique() < 2:
        return None
    results.note_each("samples with no batch, taken as one batch", samples["sample"].filter(samples["batch"].is_null()))
    groups, batches = codes(samples, "label"), codes(samples, "batch")
    sets = samples.with_columns(linked=linked_sets(groups, batches))
    confounded = [name for name in OBSERVATION if sets.n_unique(["linked", name]) == sets["linked"].n_unique()]
    lone = pl.when(pl.col("label").n_unique().over("linked") == 1).then("linked")
    parts = codes(sets.with_columns(lone=lone), "lone", *confounded)
    if parts.max():
        factors = [name for name in confounded if samples[name].n_unique() > 1] or ["condition"]
        results.note(f"differences between batches that cannot be told from `{'`, `'.join(factors)}` were left in")
    if sets["linked"].n_unique() > parts.max() + 1:
        results.note("batches that share no condition were moved to their common mean")
    effects = np.zeros_like(measured.log2)
    for part in range(parts.max() + 1):
        is_in = parts == part
        effects[:, is_in] = batch_effects(measured.log2[:, is_in], groups[is_in], batches[is_in])
    return effects


def _prepared(inputs: Inputs, slot: str, normalize: str, results: Results) -> tuple[Measurements, Floats | None]:
    """The normalised measurements, and their batch effects, which are still in them."""
    read = _as_read(inputs, slot, MEASUREMENTS, read_samples(inputs, slot))
    choice = choose_normalization(normalize, read.log2, read.features)
    logs = normalized(read.log2, choice)
    shifts = group_means((read.log2 - logs).T, np.zeros(len(logs), np.int64))[:, 0]
    results.note(f"normalisation: {choice.method}, because {choice.reason}")
    measured = replace(read, log2=logs, choice=choice, samples=read.samples.with_columns(log2_shift=shifts))
    return measured, _batch_effects(measured, results)


def prepared_tables(inputs: Inputs, normalize: str) -> Results:
    """The rows that the step `prepare` stores for the slot `dataset`."""
    results = Results()
    measured, effects = _prepared(inputs, "dataset", normalize, results)
    has_value = ~np.isnan(measured.log2) | measured.is_zero
    rows, columns = np.nonzero(has_value)
    cells: dict[str, Any] = {
        "feature": measured.features.gather(rows),
        "sample": measured.samples["sample"].gather(columns),
        "log2_value": measured.log2[has_value],
    }
    if effects is not None:
        cells |= {"log2_value": cells["log2_value"] - effects[has_value], "batch_effect": effects[has_value]}
    choice = measured.choice
    results.add(PREPARED_MEASUREMENTS, cells)
    results.add(PREPARED_SAMPLES, measured.samples)
    results.add(
        PREPARATIONS, [{"normalization": choice.method, "is_stated": choice.is_stated, "reason": choice.reason}]
    )
    return results


def read_measurements(
    inputs: Inputs, slot: str, results: Results, normalize: str | None = None, *, keep_batches: bool = False
) -> Measurements:
    """A dataset's prepared measurements. The slot must have the roles `MEASURED`.

    Args:
        normalize: the analysis's own choice, which wins over the dataset's.
        keep_batches: leave the batch effects in, for an analysis that models them itself.
    """
    if normalize not in (None, inputs.version(slot, "prepared")["options"]["normalize"]):
        measured, effects = _prepared(inputs, slot, str(normalize), results)
        return measured if keep_batches or effects is None else replace(measured, log2=measured.log2 - effects)
    features, samples = inputs.table(slot, FEATURES)["feature"].sort(), inputs.table(slot, PREPARED_SAMPLES)
    value = pl.col("log2_value") + (pl.col("batch_effect").fill_null(0) if keep_batches else 0)
    [logs] = _matrix(inputs.table(slot, PREPARED_MEASUREMENTS), features, samples, value.fill_null(-np.inf))
    logs[is_zero := np.isneginf(logs)] = np.nan
    choice = Choice(*inputs.table(slot, PREPARATIONS).row(0))
    return Measurements(logs, is_zero, features, samples, inputs.version(slot, "measurements")["scale"], choice)


def read_proteins(inputs: Inputs, slot: str, sites: Measurements) -> Measurements:
    """The dataset's protein abundances, normalised as its `sites` were, and with their batch effects in."""
    read = _as_read(inputs, slot, PROTEINS, sites.samples)
    choice = sites.choice if sites.choice.is_stated else choose_normalization("auto", read.log2, read.features)
    return replace(read, log2=normalized(read.log2, choice), choice=choice)
