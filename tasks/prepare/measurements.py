"""What a dataset's measurements mean: their scale, their normalisation and their batch effects.

This is decided once and stored. Analyses get the result from `read_measurements`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.preprocessing import row_blocks, to_log2
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.schemas.inputs import FEATURE_SITES, FEATURES, MEASUREMENTS, PROTEINS
from phosflow.schemas.prepared import PREPARATIONS, PREPARED_MEASUREMENTS, PREPARED_SAMPLES
from phosflow.schemas.table import Table
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results, conform
from phosflow.tasks.prepare.batches import effects_of_batches
from phosflow.tasks.prepare.design import read_samples, with_names
from phosflow.tasks.prepare.normalization import Choice, choose_normalization, normalized

MAX_MATRIX_CELLS = 200_000_000
# A log2 value past this overflows as an intensity.
LARGEST_LOG2 = 1000
BRIDGE = "(reference)"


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
    """The scale of the file's own values."""
    choice: Choice
    are_ratios: bool = False
    """Whether the values are relative to a control that is not among the samples."""

    @property
    def linear(self) -> Floats:
        if (self.log2 > LARGEST_LOG2).any():
            raise AnalysisError(f"The values are too large for the scale {self.scale}. Correct `scale` in the study.")
        return np.where(self.is_zero, 0.0, np.exp2(self.log2))

    def of_features(self, is_kept: Bools) -> "Measurements":
        return replace(
            self, log2=self.log2[is_kept], is_zero=self.is_zero[is_kept], features=self.features.filter(is_kept)
        )

    def of_samples(self, is_kept: Bools) -> "Measurements":
        return replace(
            self, log2=self.log2[:, is_kept], is_zero=self.is_zero[:, is_kept], samples=self.samples.filter(is_kept)
        )


def _matrix(cells: Iterable[pl.DataFrame], features: pl.Series, samples: pl.DataFrame, value: pl.Expr) -> Floats:
    if len(features) * samples.height > MAX_MATRIX_CELLS:
        raise AnalysisError(
            f"{len(features):,} features in {samples.height:,} samples are past the limit of "
            f"{MAX_MATRIX_CELLS:,} cells, gaps included. Split the dataset, or leave out rarely seen features."
        )
    matrix, known = np.full((len(features), samples.height), np.nan), (pl.Enum(features), pl.Enum(samples["sample"]))
    row, column = (
        pl.col(name).cast(kind).to_physical() for name, kind in zip(("feature", "sample"), known, strict=True)
    )
    for part in cells:
        rows, columns, values = part.select(row, column, value)
        matrix[rows.to_numpy(), columns.to_numpy()] = values.to_numpy()
    return matrix


def _as_read(inputs: Inputs, slot: str, table: Table, samples: pl.DataFrame) -> Measurements:
    cells, scale = inputs.parts(slot, table), inputs.version(slot, table.roles[0])["scale"]
    if table is MEASUREMENTS:
        features = inputs.table(slot, FEATURES)["feature"].sort()
    else:
        cells = [part.join(samples, "sample", how="semi") for part in cells] or [conform(table, [])]
        features = pl.concat(part["feature"].unique() for part in cells).unique().sort()
    logs = _matrix(cells, features, samples, pl.col("value"))
    is_zero = (logs <= 0) & (scale == "linear")
    for rows in row_blocks(logs):
        logs[rows] = to_log2(logs[rows], scale)
    return Measurements(logs, is_zero, features, samples, scale, Choice("none", True, ""))


def _are_ratios(inputs: Inputs, slot: str) -> bool:
    return bool(inputs.version(slot, "measurements")["options"].get("ratios"))


def _with_bridges(samples: pl.DataFrame, reference: Sequence[str], control: str | None) -> pl.DataFrame:
    """Add `is_reference`. The bridge channels become one group, which links the plexes as a shared condition does."""
    known = {*samples["sample"], *samples["condition"]}
    for name in reference:
        if name not in known:
            raise AnalysisError(f"The `reference` {name!r} is neither a condition nor a sample. {suggest(name, known)}")
    is_bridge = pl.any_horizontal(pl.col("sample", "condition").is_in(list(reference)))
    if reference and samples["batch"].n_unique() < 2:
        raise AnalysisError(
            "A `reference` links several plexes, but this dataset has only one. Give the sample sheet a column `batch`."
        )
    if reference and len(lacking := samples.filter(~is_bridge.any().over("batch"))["batch"].unique().sort()):
        raise AnalysisError(f"The plexes {listing(lacking)} have no `reference` channel. List one for each.")
    is_bridge &= pl.col("condition").ne_missing(control)
    names = [
        pl.when(is_bridge).then(pl.lit(BRIDGE)).otherwise(name).alias(name) for name in ("condition", "series", "label")
    ]
    bridged = samples.with_columns(
        *names, pl.when(~is_bridge).then(pl.col("cell_line", "time_min")), is_reference=is_bridge
    )
    others = with_names(bridged.filter(~pl.col("is_reference")).drop("series", "label"))
    return bridged.update(others.select("sample", "series", "label"), on="sample")


def _prepared(
    inputs: Inputs, slot: str, results: Results, normalize: str, reference: Sequence[str]
) -> tuple[Measurements, Floats | None]:
    """The normalised measurements, and their batch effects, which are still in them."""
    samples = _with_bridges(read_samples(inputs, slot), reference, inputs.control(slot))
    results.note("reference channels, which link the plexes and are not analysed", int(samples["is_reference"].sum()))
    read = _as_read(inputs, slot, MEASUREMENTS, samples)
    choice = choose_normalization(normalize, read.log2, read.features, inputs.table(slot, FEATURE_SITES))
    if normalize == "auto" and _are_ratios(inputs, slot):
        choice = replace(choice, normalization="none", reason="the values are ratios, which are already relative")
    logs = read.log2
    if choice.normalization == "replicates" and inputs.has(slot, "proteins"):
        proteins = _as_read(inputs, slot, PROTEINS, read.samples).log2
        logs = logs - np.nan_to_num(_shifts(proteins, normalized(proteins, "mode", read.samples)[0]))
        choice = replace(choice, reason=f"{choice.reason}; the loading was taken from the proteins")
    logs, doubt = normalized(logs, choice.normalization, read.samples, inputs.control(slot))
    choice = replace(choice, doubt=doubt)
    results.note(f"normalisation: {choice.normalization}, because {choice.reason}")
    if doubt:
        results.note(f"warning: {doubt}")
    samples = read.samples.with_columns(log2_shift=_shifts(read.log2, logs))
    read = replace(read, log2=logs, choice=choice, samples=samples)
    return read, effects_of_batches(logs, samples, results)


def _shifts(before: Floats, after: Floats) -> Floats:
    """(samples,) the mean difference, or NaN for a sample with no value."""
    counts = (~np.isnan(before)).sum(axis=0)
    totals = sum(np.nansum(before[rows] - after[rows], axis=0) for rows in row_blocks(before))
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _packed(matrix: Floats, is_kept: Bools) -> pl.Series:
    """The kept cells, moved to the front of the matrix's own memory. The matrix must not be used again."""
    matrix, end = np.require(matrix, requirements=["C", "O"]), 0
    for rows in row_blocks(matrix):
        kept = matrix[rows][is_kept[rows]]
        matrix.reshape(-1)[end : (end := end + len(kept))] = kept
    matrix.resize(end, refcheck=False)
    return pl.Series(matrix, nan_to_null=True)


def prepared_tables(inputs: Inputs, normalize: str, reference: Sequence[str]) -> Results:
    """The rows that the step `prepare` stores for the slot `dataset`. They are made in the matrices' own memory."""
    results = Results()
    measured, effects = _prepared(inputs, "dataset", results, normalize, reference)
    logs, has_value, cells = measured.log2, measured.is_zero, {}
    for rows in (blocks := row_blocks(logs)):
        has_value[rows] |= ~np.isnan(logs[rows])
    if effects is not None:
        logs -= effects
        cells["batch_effect"] = _packed(effects, has_value)
    cells["log2_value"] = _packed(logs, has_value)
    for axis, (name, names) in enumerate({"feature": measured.features, "sample": measured.samples["sample"]}.items()):
        places = np.expand_dims(np.arange(len(names), dtype=np.uint32), 1 - axis)
        places, named = np.broadcast_to(places, has_value.shape), names.cast(pl.Enum(names))
        cells[name] = pl.concat([named.gather(places[rows][has_value[rows]]) for rows in blocks])
    results.add(PREPARED_MEASUREMENTS, cells)
    results.add(PREPARED_SAMPLES, measured.samples)
    results.add(PREPARATIONS, [asdict(measured.choice)])
    return results


def read_measurements(
    inputs: Inputs,
    slot: str,
    results: Results,
    normalize: str | None = None,
    *,
    keep_batches: bool = False,
    keep_bridges: bool = False,
) -> Measurements:
    """A dataset's prepared measurements. The slot must have the roles `MEASURED`.

    Args:
        normalize: the analysis's own choice, which wins over the dataset's.
        keep_batches: leave the batch effects in, for an analysis that models them itself.
        keep_bridges: leave the reference channels in too.
    """
    settings = inputs.version(slot, "prepared")["options"]
    if normalize in (None, settings["normalize"]):
        measured = _stored(inputs, slot, keep_batches)
    else:
        measured, effects = _prepared(inputs, slot, results, str(normalize), settings["reference"])
        measured = measured if keep_batches or effects is None else replace(measured, log2=measured.log2 - effects)
    if not keep_bridges and measured.samples["is_reference"].any():
        measured = measured.of_samples(~measured.samples["is_reference"].to_numpy())
    return replace(measured, are_ratios=_are_ratios(inputs, slot) and not inputs.control(slot))


def _stored(inputs: Inputs, slot: str, keep_batches: bool) -> Measurements:
    features, samples = inputs.table(slot, FEATURES)["feature"].sort(), inputs.table(slot, PREPARED_SAMPLES)
    value = pl.col("log2_value") + (pl.col("batch_effect").fill_null(0) if keep_batches else 0)
    logs = _matrix(inputs.parts(slot, PREPARED_MEASUREMENTS), features, samples, value.fill_null(-np.inf))
    logs[is_zero := np.isneginf(logs)] = np.nan
    choice = Choice(**inputs.table(slot, PREPARATIONS).row(0, named=True))
    return Measurements(logs, is_zero, features, samples, inputs.version(slot, "measurements")["scale"], choice)


def read_proteins(inputs: Inputs, slot: str, sites: Measurements) -> Measurements:
    """The protein abundances, with their batch effects in. A method that the study names holds for them too."""
    read = _as_read(inputs, slot, PROTEINS, sites.samples)
    method = sites.choice.normalization
    if method == "replicates" or not sites.choice.is_stated:
        method = choose_normalization("auto", read.log2, read.features, conform(FEATURE_SITES, [])).normalization
    return replace(read, log2=normalized(read.log2, method, read.samples)[0])
