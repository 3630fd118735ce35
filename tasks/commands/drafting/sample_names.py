"""A guess at the design from the samples' names, for the user to correct."""

import re

import polars as pl

from phosflow.tasks.core.units import MINUTES

TIME = re.compile(r"(?i)(?<![a-z\d])t?(\d+(?:\.\d+)?)[ _]?(sec|s|mins?|hrs?|h|hours?|days?)(?![a-z\d])")
INJECTION = re.compile(r"(?i)[ _.-]*(?<![a-z])(inj(ection)?|tech(rep)?)[ _.-]?\d+[a-z]*$")
REPLICATE = re.compile(r"(?i)(?<![a-z\d])((bio)?(r|rep|replicate)|br|bio|exp|experiment)[ _.-]?\d{1,3}(?![a-z\d])")
LAST_NUMBER = re.compile(r"(?<![^ _])\d+(\.\d+)?$")
COUNTER = re.compile(r"(?<=[ _.-])\d{1,2}$")
# Taken for replicates only if every name ends so, and if that leaves several groups.
DOUBTFUL_COUNTERS = (re.compile(r"(?<=[ _.-])[A-Fa-f]$"), re.compile(r"(?<=[A-Za-z])[1-9]$"))
FEWEST_IN_SERIES, MOST_IN_SERIES, LEAST_NANOMOLAR = 4, 15, 100
USUAL_MINUTES = {15, 45, 60, 90, 120, 180, 240}


def _telling_words(names: list[str]) -> list[list[str]]:
    """The words that tell the samples apart: not those that all share, nor those that only number the runs."""
    words = [re.findall(r"(?:^[+-])?[^\s_,:]+", name) for name in names]
    if len({len(each) for each in words}) > 1:
        common = set.intersection(*map(set, words))
        return [[word for word in each if word not in common] or each for each in words]
    columns = [column for column in zip(*words, strict=True) if len(set(column)) > 1]
    lettered = [
        column for column in columns if not all(re.fullmatch(r"[A-Za-z]{0,3}\d{4,}|F?\d+", word) for word in column)
    ]
    repeating = [column for column in lettered if len(set(column)) < len(set(names))]
    kept = repeating or lettered or columns
    return [list(each) for each in zip(*kept, strict=True)] if kept else words


def _without(pattern: re.Pattern[str], names: list[str]) -> list[str]:
    """Remove the pattern and stray separators from each name. A leading sign, as in `-PKC`, stays."""
    return [re.sub(r"^[ _.,]+|[ _.,-]+$", "", pattern.sub("", name)) or name for name in names]


def _series(names: list[str]) -> list[float | None] | None:
    """The numbers that end the names, if they spread as doses or times do. Replicates count up one by one."""
    numbers = [float(found[0]) if (found := LAST_NUMBER.search(name)) else None for name in names]
    levels = sorted({each for each in numbers if each is not None})
    if not FEWEST_IN_SERIES <= len(levels) <= MOST_IN_SERIES or levels[-1] < 4 * levels[1]:
        return None
    return None if all(each.is_integer() for each in levels) and levels[-1] < 1.5 * len(levels) else numbers


def _without_counters(names: list[str]) -> list[str]:
    if any(COUNTER.search(name) for name in names):
        return _without(COUNTER, names)
    for pattern in DOUBTFUL_COUNTERS:
        bare = _without(pattern, names)
        if all(pattern.search(name) for name in names) and 1 < len(set(bare)) <= len(set(names)) / 2:
            return bare
    return names


def _with_doses(design: pl.DataFrame, amounts: list[float | None]) -> pl.DataFrame:
    """Add the doses, with a guessed unit. If each name has a dose 0 of its own, the names are taken for cell lines."""
    unit, factor = ("nM", 1e-3) if max(each or 0 for each in amounts) >= LEAST_NANOMOLAR else ("uM", 1)
    design = design.with_columns(
        dose=pl.Series([None if each is None else f"{each:g} {unit}" for each in amounts]),
        dose_um=(pl.Series(amounts, dtype=pl.Float64) * factor).round_sig_figs(12),
    )
    if not design.select((pl.col("dose_um") == 0).any().over("condition").all()).item():
        return design.with_columns(condition=pl.concat_str("condition", "dose", separator=" ", ignore_nulls=True)).drop(
            "dose"
        )
    lines = [pl.col("condition").alias("cell_line")] * (design["condition"].n_unique() > 1)
    return design.with_columns(*lines, condition="dose").drop("dose")


def guess_design(samples: list[str]) -> pl.DataFrame:
    """Guess each sample's condition, and times, doses, cell lines, blocks and two factors if the names show them."""
    blocks = [INJECTION.sub("", sample) for sample in samples]
    times = [found and float(found[1]) * MINUTES[found[2].lower()] for found in map(TIME.search, blocks)]
    bare = _without(REPLICATE, [TIME.sub("", block) for block in blocks])
    if not (amounts := _series(bare)):
        amounts = _series(bare := _without_counters(bare))
    if amounts:
        bare = [LAST_NUMBER.sub("", name) for name in bare]
    words = _telling_words(bare)
    conditions = ["_".join(each).strip("_.") or "treated" for each in words]
    design = pl.DataFrame({"sample": samples, "condition": conditions})
    if amounts and set(times) == {None} and len(USUAL_MINUTES & set(amounts)) > 1:
        times, amounts = amounts, None
    if set(times) != {None}:
        design = design.with_columns(time_min=pl.Series(times, dtype=pl.Float64).round(4))
    if amounts:
        design = _with_doses(design, amounts)
    elif {len(each) for each in words} == {2}:
        first, second = zip(*words, strict=True)
        if len(set(conditions)) == len(set(first)) * len(set(second)) and min(len(set(first)), len(set(second))) > 1:
            design = design.with_columns(factor_1=pl.Series(first), factor_2=pl.Series(second))
    return design.with_columns(block=pl.Series(blocks)) if blocks != samples else design
