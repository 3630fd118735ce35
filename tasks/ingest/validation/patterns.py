"""The checks of the files that one pattern matches, against each other."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from phosflow.schemas.errors import listing
from phosflow.tasks.ingest.readers.parsed import Parsed
from phosflow.tasks.ingest.validation.expectations import Check, one_of, unique


def pattern_checks(files: dict[str, Parsed]) -> Iterator[Check]:
    first_name, first = next(iter(files.items()))
    yield Check(
        "files_share_a_scale",
        pl.DataFrame({"file_name": list(files), "scale": [str(each.scale) for each in files.values()]}),
        "scale",
        one_of([str(first.scale)]),
        lambda row: (
            f"This file's scale is {row['scale']}, but that of {first_name} is {first.scale}.",
            "Put all the files on one scale.",
        ),
    )
    if not (key := first.sheets[0].table.key):
        return
    rows = pl.concat(
        (each.sheets[0].rows.drop_nulls(each.sheets[0].value or key)).select(
            pl.col(*key).cast(pl.Categorical), "row", file_name=pl.lit(name, pl.Categorical)
        )
        for name, each in files.items()
    )

    def explain(row: dict[str, Any]) -> tuple[str, str]:
        what = " with ".join(f"{name} {row[name]!r}" for name in key)
        where = listing(rows.filter(**{name: row[name] for name in key})["file_name"])
        return f"The {what} is in {where}.", "Keep it in one file, or narrow the pattern."

    yield Check("files_share_no_key", rows, *unique(key), explain)
