"""Headings and units, however they are spelled."""

import re

import polars as pl

from phosflow.schemas.analysis import one_spelling

_PREFIXES = {("", ""): 1e6, ("m", "milli"): 1e3, ("u", "micro"): 1.0, ("n", "nano"): 1e-3, ("p", "pico"): 1e-6}
MICROMOLAR = {
    spelling: factor
    for (short, long), factor in _PREFIXES.items()
    for spelling in (f"{short}m", f"{short}mol_l", f"{long}molar")
}
MINUTES = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1 / 60),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 1.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 60.0),
    **dict.fromkeys(("d", "day", "days"), 1440.0),
    **dict.fromkeys(("week", "weeks"), 10080.0),
}
HOURS = {unit: minutes / 60 for unit, minutes in MINUTES.items()}
DOSE_WORDS = ("dose", "conc", "concentration")
TIME_WORDS = ("time", "timepoint", "duration", "hour", "hours", "seconds", "day", "days")
DOSE_IN_NAME = r"[ _@:-]*(?<amount>\d+([.,]\d+)?)[ _]?(?<unit>[pnuµμm]M|[nuµμ]g[/_]?m[lL])"


def plain(heading: str) -> str:
    """A heading without its letter case and punctuation: `Time (min)` is `time_min`."""
    return re.sub(r"[\W_]+", "_", one_spelling(heading).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")).strip("_")


def in_micromolar(units: pl.Series) -> pl.Series:
    """The factor of each unit. NULL for one that does not convert, such as ng/ml."""
    known = {unit: MICROMOLAR.get(plain(unit)) for unit in units.drop_nulls().unique()}
    return units.replace_strict(known, default=None, return_dtype=pl.Float64)
