"""The checks that a study adds under `expectations`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.expectations import CHECKED_TABLES, COLUMN_KEYS, MEASURED_SAMPLES, LabExpectation
from phosflow.tasks.core.results import DTYPES
from phosflow.tasks.ingest.readers.parsed import Parsed, Sheet
from phosflow.tasks.ingest.validation.expectations import Check, Expectation, built, load_expectations
from phosflow.tasks.ingest.validation.files import measured_samples

TEXT_KEYS = (*COLUMN_KEYS, "column_set", "regex", "regex_list")


def _typed(given: Any) -> Any:
    """Convert the study file's values, which arrive as text, to the types that the expectation needs."""
    if isinstance(given, list):
        return [*map(_typed, given)]
    for read in (int, float, json.loads) if isinstance(given, str) else ():
        with suppress(ValueError):
            return read(given.lower())
    return given


def lab_expectation(name: str, stated: LabExpectation) -> Expectation:
    types = {column.type for column in CHECKED_TABLES[stated.table].columns if column.name in stated.columns}
    as_text = (*TEXT_KEYS, *(("value_set", "value_pairs_set") if types == {"VARCHAR"} else ()))
    expectation = stated.type, {key: each if key in as_text else _typed(each) for key, each in stated.arguments.items()}
    load_expectations()
    from great_expectations.exceptions.exceptions import GreatExpectationsError

    try:
        built(None, expectation)
    except (ValueError, GreatExpectationsError) as error:
        problem = f"The expectation {name!r} is not valid: {' '.join(str(error).split()):.300}."
        raise InputError(problem, "Correct its `type` or `kwargs` in the study.") from None
    return expectation


def _sheet(parsed: Parsed, stated: LabExpectation) -> Sheet:
    """The table's declared columns, with each row's place in the file as far as it is known."""
    table = CHECKED_TABLES[stated.table]
    sheet = next((each for each in parsed.sheets if each.table == table and each.is_stored), None)
    if table == MEASURED_SAMPLES:
        sheet = Sheet(table, measured_samples(parsed.sheets[0]))
    sheet = sheet or Sheet(table, parsed.results.tables.get(table, pl.DataFrame()))
    absent = {
        each.name: pl.Series([None] * sheet.rows.height, dtype=DTYPES[each.type])
        for each in table.columns
        if each.name not in sheet.rows
    }
    places = [name for name in ("row", "column") if name in sheet.rows]
    rows = sheet.rows.with_columns(**absent).select(*places, *(each.name for each in table.columns))
    return Sheet(table, rows.drop_nulls(sheet.value) if sheet.value else rows, sheet.headings)


def _check(name: str, stated: LabExpectation, sheet: Sheet) -> Check:
    asked = ", ".join(f"{key} {value}" for key, value in stated.arguments.items() if key not in COLUMN_KEYS)
    rule = f"which fails the expectation {name!r}" + f" ({asked:.200})" * bool(asked)

    def explain(row: dict[str, Any]) -> tuple[str, str]:
        if "observed_value" in row:
            subject = " and ".join(stated.columns) or "The table"
            return f"{subject} gives {row['observed_value']!s:.200}, {rule}.", stated.remedy
        owner = " with ".join(f"{key} {row[key]!r}" for key in sheet.table.key if key not in stated.columns) or "row"
        found = " and ".join(f"{column} {row[column]!r:.60}" for column in stated.columns)
        return f"The {owner} has {found}, {rule}.", stated.remedy

    heading = sheet.headings.get(stated.columns[0]) if stated.columns else None
    return Check(
        f"expectations.{name}", sheet.rows, None, lab_expectation(name, stated), explain, heading, stated.severity
    )


def lab_checks(parsed: Parsed, expectations: dict[str, LabExpectation]) -> Iterator[Check]:
    return (_check(name, stated, _sheet(parsed, stated)) for name, stated in expectations.items())
