"""The files of one pattern as plexes: each has samples of its own, and is a batch."""

import re
from pathlib import Path

import polars as pl

from phosflow.schemas.inputs import SAMPLES
from phosflow.tasks.ingest.readers.parsed import Parsed


def _plex_names(file_names: list[str]) -> list[str]:
    """The words in which the names differ: `BR1` for `run_BR1_raw.csv`."""
    words = [re.split(r"[\s_./\\-]+", name) for name in file_names]
    shared = set.intersection(*map(set, words))
    names = ["_".join(word for word in each if word not in shared) for each in words]
    return names if all(names) and len(set(names)) == len(names) else [Path(name).as_posix() for name in file_names]


def _measure_anew(files: dict[str, Parsed], repeated: pl.Series) -> bool:
    """Whether samples of one name have other values in each file. If not, the files are parts or copies of a table."""
    cells = pl.concat(
        each.sheets[0].rows.select(pl.col("feature", "sample").cast(pl.String), "value") for each in files.values()
    )
    cells = cells.drop_nulls().filter(pl.col("sample").is_in(repeated.implode()), pl.col("value") != 0)
    n_again = cells.height - cells.n_unique(["feature", "sample"])
    return 2 * (cells.height - cells.n_unique()) < n_again


def mark_plexes(files: dict[str, Parsed]) -> None:
    """A channel's name that several files use gets its plex added: `KO (BR1)`."""
    first = next(iter(files.values()))
    if len(files) < 2 or first.role not in ("measurements", "proteins") or first.layout == "midas":
        return
    designs = [next(sheet for sheet in each.sheets if sheet.table == SAMPLES) for each in files.values()]
    names = pl.concat(sheet.rows["sample"].cast(pl.String).unique() for sheet in designs)
    repeated = names.filter(names.is_duplicated()).unique()
    if min(sheet.rows.height for sheet in designs) < 2:
        return
    if len(repeated) and (first.layout == "long" or not _measure_anew(files, repeated)):
        return
    plexes, sample = _plex_names(list(files)), pl.col("sample").cast(pl.String)
    for plex, parsed, design in zip(plexes, files.values(), designs, strict=True):
        stated = [pl.col("batch")] * ("batch" in design.rows)
        design.rows = design.rows.with_columns(batch=pl.coalesce(*stated, pl.lit(plex)))
        renamed = pl.when(sample.is_in(repeated.implode())).then(sample + f" ({plex})").otherwise(sample)
        for sheet in parsed.sheets:
            if len(repeated) and "sample" in sheet.rows:
                sheet.rows = sheet.rows.with_columns(renamed.cast(sheet.rows["sample"].dtype))
    first.results.note_each("files with samples of their own, each taken as a plex and so as a batch", plexes)
