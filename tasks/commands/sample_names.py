"""A guess at the design from the samples' names, for the user to correct."""

import re

import polars as pl

from phosflow.tasks.prepare.controls import UNTREATED, VEHICLE

MINUTES = {"s": 1 / 60, "sec": 1 / 60, "min": 1.0, "h": 60.0, "hr": 60.0}
TIME = re.compile(r"(?i)(?<![a-z\d])t?(\d+(?:\.\d+)?)[ _]?(sec|s|min|hr|h)(?![a-z\d])")
INJECTION = re.compile(r"(?i)[ _.-]*(?<![a-z])(inj(ection)?|tech(rep)?)[ _.-]?\d+[a-z]*$")
REPLICATE = re.compile(r"(?i)(?<![a-z\d])(bio)?(r|rep|replicate|br)[ _.-]?\d+(?![a-z\d])|(?<=[ _.-])\d{1,2}$")
CONTROL_WORDS = (*VEHICLE, *UNTREATED[:1], r"unstim\w*", "basal", "resting", "ns", "wt")
CONTROL = re.compile(rf"(?i)(^|_)({'|'.join(CONTROL_WORDS)})(_|$)")


def _telling_words(names: list[str]) -> list[list[str]]:
    """Without the words that all samples share, and without those that only number the runs."""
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


def guess_design(samples: list[str]) -> pl.DataFrame:
    """`sample` and `condition`, and `time_min` and `block` where the names show them."""
    blocks = [INJECTION.sub("", sample) for sample in samples]
    times = [TIME.search(block) for block in blocks]
    bare = [REPLICATE.sub("", TIME.sub("", block)).strip(" _.-,") or block for block in blocks]
    bare = [
        f"-{name}" if block.startswith("-") and name != block else name
        for name, block in zip(bare, blocks, strict=True)
    ]
    conditions = ["_".join(words).strip("_.") for words in _telling_words(bare)]
    design = pl.DataFrame({"sample": samples, "condition": conditions})
    if any(times):
        minutes = [found and round(float(found[1]) * MINUTES[found[2].lower()], 4) for found in times]
        design = design.with_columns(time_min=pl.Series(minutes, dtype=pl.Float64))
    return design.with_columns(block=pl.Series(blocks)) if blocks != samples else design


def guess_control(conditions: list[str]) -> str | None:
    found = {condition for condition in conditions if CONTROL.search(condition)}
    return found.pop() if len(found) == 1 else None
