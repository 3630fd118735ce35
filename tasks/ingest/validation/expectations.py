"""Run checks with Great Expectations, and turn what it finds into rows of `validation_results`."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import polars as pl

from phosflow.schemas.errors import InputError

PLACES_STORED = 20
MANY_ROWS = 10_000

Finding = dict[str, Any]
Expectation = tuple[str, dict[str, Any]]

NOT_NULL: Expectation = ("expect_column_values_to_not_be_null", {})
IS_NULL: Expectation = ("expect_column_values_to_be_null", {})


def between(minimum: float | None, maximum: float | None, **strict: bool) -> Expectation:
    return "expect_column_values_to_be_between", {"min_value": minimum, "max_value": maximum} | strict


def one_of(values: Iterable[str]) -> Expectation:
    return "expect_column_values_to_be_in_set", {"value_set": list(values)}


def unlike(pattern: str) -> Expectation:
    return "expect_column_values_to_not_match_regex", {"regex": pattern}


def unique(key: tuple[str, ...]) -> tuple[str | None, Expectation]:
    """The column, if it is one, and the expectation."""
    if len(key) == 1:
        return key[0], ("expect_column_values_to_be_unique", {})
    return None, ("expect_compound_columns_to_be_unique", {"column_list": list(key)})


def pair(kind: str, first: str, second: str) -> Expectation:
    return f"expect_column_pair_values_{kind}", {
        "column_A": first,
        "column_B": second,
        "ignore_row_if": "either_value_is_missing",
    }


@dataclass(frozen=True)
class Check:
    """Expect something of a `column` of `rows`, or of the columns that the expectation itself names.

    `explain` gives the message and the remedy for a row that fails. Its place is the row's `row`, and
    `heading` or else the row's `column`, in the row's `file_name` if it has one. Where the rows fail as a whole,
    as their mean may, `explain` gets the `observed_value`.
    """

    name: str
    rows: pl.DataFrame
    column: str | None
    expectation: Expectation
    explain: Callable[[dict[str, Any]], tuple[str, str]]
    heading: str | None = None
    severity: Literal["error", "warning"] = "error"
    file_name: str | None = None


@cache
def load_expectations() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx

    context: Any = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("phosflow").add_dataframe_asset("input")
    return asset.add_batch_definition_whole_dataframe("whole")


def built(column: str | None, expectation: Expectation, **more: Any) -> Any:
    """The expectation as an object of Great Expectations."""
    load_expectations()
    from great_expectations.expectations.registry import get_expectation_impl

    kind, arguments = expectation
    create: Any = get_expectation_impl(kind)
    return create(**arguments | more | ({"column": column} if column else {}))


def _deciding(rows: pl.DataFrame, expectation: Expectation) -> pl.DataFrame | None:
    """A few rows that pass exactly when all do, which spares a long table its conversion to pandas."""
    (kind, arguments), column = expectation, pl.first()
    if kind == "expect_column_values_to_be_between":
        return pl.concat([rows.min(), rows.max()])
    if kind in (NOT_NULL[0], IS_NULL[0]):
        return pl.concat([rows.head(1), rows.filter(column.is_null() != (kind == IS_NULL[0])).head(1)])
    if kind in ("expect_column_values_to_not_match_regex", "expect_column_values_to_be_in_set"):
        return rows.unique()
    if kind in ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique") and len(arguments) < 2:
        return rows.head(1) if rows.hash_rows().n_unique() == rows.height else None
    return None


def run_check(check: Check) -> list[Finding]:
    kind, arguments = check.expectation
    expectation = built(check.column, check.expectation)
    named = [check.column, *map(arguments.get, ("column", "column_A", "column_B")), *arguments.get("column_list", ())]
    rows = check.rows.select(name for name in dict.fromkeys(named) if name in check.rows.columns)
    rows = rows if rows.width else check.rows.drop("row", "column", strict=False)
    few = _deciding(rows, check.expectation) if rows.height > MANY_ROWS else None
    for batch in [rows] if few is None else [few, rows]:
        frame = batch.cast({pl.Categorical: pl.String}).to_pandas()
        outcome = (
            load_expectations()
            .get_batch({"dataframe": frame})
            .validate(
                expectation, result_format={"result_format": "SUMMARY", "partial_unexpected_count": PLACES_STORED}
            )
        )
        if outcome.success:
            break
    faults = [each for each in (outcome.exception_info, *outcome.exception_info.values()) if isinstance(each, dict)]
    if cause := next((each["exception_message"] for each in faults if each.get("raised_exception")), None):
        raise InputError(f"Great Expectations could not run {check.name}: {cause:.300}", "Correct its `kwargs`.")
    finding = {
        "check_name": check.name,
        "expectation": kind,
        "severity": check.severity,
        "is_passed": bool(outcome.success),
        "n_failures": 0 if outcome.success else outcome.result.get("unexpected_count") or 1,
        "file_name": check.file_name,
    }
    if outcome.success:
        return [finding]
    failing = [
        check.rows.row(int(index), named=True) for index in outcome.result.get("partial_unexpected_index_list") or ()
    ]
    failures = []
    for row in failing or [{"observed_value": outcome.result.get("observed_value")}]:
        message, remedy = check.explain(row)
        place = {"row_number": row.get("row"), "column_name": check.heading or row.get("column")}
        place["file_name"] = row.get("file_name", check.file_name)
        failures.append(finding | place | {"message": message, "remedy": remedy})
    return failures


def has_errors(findings: list[Finding]) -> bool:
    return any(finding["severity"] == "error" and not finding["is_passed"] for finding in findings)
