"""The tables that say what a dataset's measurements were when they were analysed."""

from functools import partial
from typing import Literal

from phosflow.schemas.inputs import CELL_LINE, CONDITION, FEATURE, SAMPLE
from phosflow.schemas.table import Table, flag, number, text

Normalization = Literal["auto", "mode", "replicates", "median_ratio", "quantile", "median", "none"]
MEASURED = ("measurements", "samples", "prepared")
"""The roles that an analysis of measurements reads."""
FOR_NORMALIZING = ("proteins", "control")
"""The optional roles that an analysis also reads if it has its own `normalize`."""

PreparedTable = partial(Table, owner="version_id", roles=("prepared",))

PREPARED_MEASUREMENTS = PreparedTable(
    "prepared_measurements",
    "The values that analyses start from: in log2, normalised, and with the batch effect removed. "
    "A missing value has no row.",
    (
        FEATURE,
        SAMPLE,
        number("log2_value", "The prepared value. NULL for an intensity of 0, which has no logarithm.", optional=True),
        number("batch_effect", "What was subtracted for the sample's batch. NULL without batches.", optional=True),
    ),
    key=("feature", "sample"),
)

PREPARED_SAMPLES = PreparedTable(
    "prepared_samples",
    "Each sample, with the names that all result tables use for its group.",
    (
        SAMPLE,
        CONDITION,
        number("time_min", "When the sample was taken, in minutes.", optional=True),
        CELL_LINE,
        text("batch", "A name shared by samples that were prepared or measured together.", optional=True),
        text(
            "block",
            "A name shared by repeated measurements of one biological sample, such as injections.",
            optional=True,
        ),
        text("series", "The condition, preceded by its cell line if there are several: `HeLa EGF`."),
        text("label", "The series, followed by the time if there are several: `HeLa EGF 5 min`."),
        flag("is_reference", "Whether it is a bridge channel, which only links the plexes."),
        number("log2_shift", "What normalisation subtracted from its values, on average.", optional=True),
    ),
    key=("sample",),
)

PREPARATIONS = PreparedTable(
    "preparations",
    "One row for each dataset: how its measurements were normalised, and why.",
    (
        text("normalization", "The method that was applied, or `none`."),
        flag("is_stated", "Whether the study names that method. If not, `normalize: auto` chose it."),
        text("reason", "Why this normalisation was chosen."),
        flag(
            "keeps_global_shift",
            "Whether a shift of all features together is taken as real, as it is for phosphotyrosines.",
        ),
        text(
            "doubt",
            "A warning about a shift between conditions that could be either unequal loading or biology.",
            optional=True,
        ),
    ),
)

TABLES = (PREPARED_MEASUREMENTS, PREPARED_SAMPLES, PREPARATIONS)
