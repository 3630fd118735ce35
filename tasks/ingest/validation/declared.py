"""The checks that follow from a table's declaration: its key, its required columns and its numbers."""

import sys
from collections.abc import Iterator
from typing import Any

import polars as pl

from phosflow.schemas.table import Column
from phosflow.tasks.ingest.readers.parsed import Sheet
from phosflow.tasks.ingest.validation.expectations import IS_FALSE, UNIQUE, Check, between

LARGEST = sys.float_info.max


def declared_checks(sheet: Sheet) -> Iterator[Check]:
    for column in sheet.table.columns:
        if column.name not in sheet.rows.columns:
            continue
        if column.type == "DOUBLE":
            yield from _number_checks(sheet, column)
        elif sheet.check_key and not column.optional:
            yield filled_in(sheet, column.name)
    if sheet.check_key and sheet.table.key:
        yield _unique_key(sheet)


def filled_in(sheet: Sheet, name: str, where: pl.Expr | None = None) -> Check:
    return Check(
        f"{sheet.table.name}.{name}_is_given",
        sheet.rows if where is None else sheet.rows.filter(where),
        pl.col(name).is_null(),
        IS_FALSE,
        lambda _: (f"The {name} is empty.", "Fill it in, or remove the row. Merged cells count only once."),
        sheet.headings.get(name),
    )


def key_code(key: tuple[str, ...]) -> pl.Expr:
    """One whole number for each distinct key: pandas finds repeats among these far faster than among texts."""
    code: pl.Expr = pl.lit(0, pl.UInt64)
    for name in key:
        code = code * 2**32 + pl.col(name).cast(pl.Categorical).to_physical().cast(pl.UInt64)
    return code


def _unique_key(sheet: Sheet) -> Check:
    key = sheet.table.key
    rows = sheet.rows.drop_nulls(key)

    def explain(row: dict[str, Any]) -> tuple[str, str]:
        same = rows.filter(**{name: row[name] for name in key})["row"].unique().sort()
        where = f"in rows {', '.join(map(str, same.head(5)))}" if len(same) > 1 else "in this row"
        what = " with ".join(f"{name} {row[name]!r}" for name in key)
        return f"The {what} is repeated, {where}.", "Keep one, or give each its own name."

    return Check(f"{sheet.table.name}.key_is_unique", rows, key_code(key), UNIQUE, explain, sheet.headings.get(key[0]))


def _number_checks(sheet: Sheet, column: Column) -> Iterator[Check]:
    name, heading = column.name, sheet.headings.get(column.name)
    prefix = f"{sheet.table.name}.{name}"
    if f"{name}_text" in sheet.rows.columns:
        remedy = "Write a number without a unit, or leave the cell empty if the value is missing."
        if heading is None:
            remedy += " If the column is no sample, list it in `ignore_columns`."
        yield Check(
            f"{prefix}_is_a_number",
            sheet.rows,
            pl.col(f"{name}_text").is_not_null(),
            IS_FALSE,
            lambda row: (f"{row[f'{name}_text']!r:.60} is text, in a column of numbers.", remedy),
            heading,
        )
    yield Check(
        f"{prefix}_is_finite",
        sheet.rows,
        pl.col(name),
        between(-LARGEST, LARGEST),
        lambda _: (
            "The value is infinite, as the log of 0 is.",
            "Leave the cell empty if the value is missing.",
        ),
        heading,
    )
    if column.minimum is not None:
        limits = f"at least {column.minimum:g}" + ("" if column.maximum is None else f" and at most {column.maximum:g}")
        yield Check(
            f"{prefix}_is_in_range",
            sheet.rows,
            pl.col(name),
            between(column.minimum, column.maximum),
            lambda row: (
                f"{row[name]:g} is out of range.",
                f"The {name} must be {limits}. Is it a logarithm?",
            ),
            heading,
        )
