"""Each input table's suite, which follows from its declaration: its key, its required columns and its numbers."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from phosflow.schemas.inputs import CONTRASTS
from phosflow.schemas.table import Table
from phosflow.tasks.ingest.readers.parsed import Sheet
from phosflow.tasks.ingest.validation.expectations import IS_NULL, NOT_NULL, Check, Expectation, between, unique

LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Rule:
    """One expectation of a table's suite. Its check is named like `samples.condition_is_given`."""

    table: str
    column: str | None
    demand: str
    expectation: Expectation

    @property
    def name(self) -> str:
        return f"{self.table}.{'key' if self.demand == 'is_unique' else self.column}_{self.demand}"


def suite_of(table: Table) -> Iterator[Rule]:
    for column in table.columns:
        if column.type == "DOUBLE":
            # An infinite fold change is a feature that appears or disappears.
            if (table, column.name) != (CONTRASTS, "log2_fc"):
                yield Rule(table.name, column.name, "is_finite", between(-LARGEST, LARGEST))
            if column.minimum is not None:
                yield Rule(table.name, column.name, "is_in_range", between(column.minimum, column.maximum))
        elif not column.optional:
            yield Rule(table.name, column.name, "is_given", NOT_NULL)
    if table.key:
        first, expectation = unique(table.key)
        yield Rule(table.name, first, "is_unique", expectation)


def declared_checks(sheet: Sheet) -> Iterator[Check]:
    """The checks that number cells hold numbers, followed by the table's suite on the columns that the file has."""
    yield from (_is_a_number(sheet, each.name) for each in sheet.table.columns if f"{each.name}_text" in sheet.rows)
    for rule in suite_of(sheet.table):
        if rule.demand == "is_unique":
            yield from [_unique_key(sheet, rule)] * sheet.check_key
        elif rule.column is None or rule.column not in sheet.rows.columns:
            continue
        elif rule.demand != "is_given":
            yield _within_bounds(sheet, rule, rule.column)
        elif sheet.check_key:
            yield filled_in(sheet, rule.column)


def filled_in(sheet: Sheet, name: str, where: pl.Expr | None = None) -> Check:
    return Check(
        f"{sheet.table.name}.{name}_is_given",
        sheet.rows if where is None else sheet.rows.filter(where),
        name,
        NOT_NULL,
        lambda _: (
            f"The {name} is empty.",
            "Fill it in, or remove the row. If cells are merged, unmerge them and fill in each.",
        ),
        sheet.headings.get(name),
    )


def _unique_key(sheet: Sheet, rule: Rule) -> Check:
    key = sheet.table.key
    rows = sheet.rows.drop_nulls(key)

    def explain(row: dict[str, Any]) -> tuple[str, str]:
        same = rows.filter(**{name: row[name] for name in key})["row"].unique().sort()
        where = f"in rows {', '.join(map(str, same.head(5)))}" if len(same) > 1 else "in this row"
        what = " with ".join(f"{name} {row[name]!r}" for name in key)
        return f"The {what} is repeated, {where}.", "Keep one, or give each its own name."

    return Check(rule.name, rows, rule.column, rule.expectation, explain, sheet.headings.get(key[0]))


def _is_a_number(sheet: Sheet, name: str) -> Check:
    heading = sheet.headings.get(name)
    remedy = "Write a number without a unit, or leave the cell empty if the value is missing."
    if heading is None:
        remedy += " If the column is not a sample, list it in `ignore_columns`."
    return Check(
        f"{sheet.table.name}.{name}_is_a_number",
        sheet.rows,
        f"{name}_text",
        IS_NULL,
        lambda row: (f"{row[f'{name}_text']!r:.60} is text, in a column of numbers.", remedy),
        heading,
    )


def _within_bounds(sheet: Sheet, rule: Rule, name: str) -> Check:
    low, high = rule.expectation[1].values()

    def explain(row: dict[str, Any]) -> tuple[str, str]:
        if rule.demand == "is_finite":
            return (
                "The value is infinite, which may come from taking the logarithm of 0.",
                "Leave the cell empty if the value is missing.",
            )
        limits = f"at least {low:g}" + ("" if high is None else f" and at most {high:g}")
        return f"{row[name]:g} is out of range.", f"The {name} must be {limits}. Is it a logarithm?"

    return Check(rule.name, sheet.rows, name, rule.expectation, explain, sheet.headings.get(name))
