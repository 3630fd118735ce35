"""Run checks with Great Expectations, and turn what it finds into rows of `validation_results`."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

import polars as pl

from phosflow.schemas.errors import InputError

PLACES_STORED = 20

Finding = dict[str, Any]
Expectation = tuple[str, dict[str, Any]]

NOT_NULL: Expectation = ("expect_column_values_to_not_be_null", {})
IS_NULL: Expectation = ("expect_column_values_to_be_null", {})
UNIQUE = ("expect_column_values_to_be_unique", "expect_compound_columns_to_be_unique")

_passed: set[bytes] = set()


def between(minimum: float | None, maximum: float | None, **strict: bool) -> Expectation:
    return "expect_column_values_to_be_between", {"min_value": minimum, "max_value": maximum} | strict


def one_of(values: Iterable[str]) -> Expectation:
    return "expect_column_values_to_be_in_set", {"value_set": list(values)}


def unlike(pattern: str) -> Expectation:
    return "expect_column_values_to_not_match_regex", {"regex": pattern}


def unique(key: tuple[str, ...]) -> tuple[str | None, Expectation]:
    """The column, if it is one, and the expectation."""
    if len(key) == 1:
        return key[0], (UNIQUE[0], {})
    return None, (UNIQUE[1], {"column_list": list(key)})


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


class _LateStats:
    """Stands for `scipy.stats`, which is a third of Great Expectations' import and serves three rare expectations."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy.stats"), name)


@cache
def start_loading() -> Future[Any]:
    """The import takes seconds, in which Polars can read the file and DuckDB make the warehouse."""
    importer = ThreadPoolExecutor(1)
    loaded = importer.submit(_imported)
    importer.shutdown(wait=False)
    return loaded


def load_expectations() -> Any:
    return start_loading().result()


def _imported() -> Any:
    import scipy

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    vars(scipy).setdefault("stats", _LateStats())
    try:
        import great_expectations as gx
    finally:
        sys.setswitchinterval(interval)
        if isinstance(scipy.stats, _LateStats):
            del scipy.stats

    context: Any = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("phosflow").add_dataframe_asset("input")
    return asset.add_batch_definition_whole_dataframe("whole")


def built(column: str | None, expectation: Expectation, **more: Any) -> Any:
    """Build Great Expectations' own object for the expectation."""
    load_expectations()
    from great_expectations.expectations.registry import get_expectation_impl

    kind, arguments = expectation
    create: Any = get_expectation_impl(kind)
    return create(**arguments | more | ({"column": column} if column else {}))


def _deciding(rows: pl.DataFrame, expectation: Expectation) -> pl.Series | None:
    """A few values that pass exactly when all rows do, which spares a long table its conversion to pandas."""
    (kind, arguments), values = expectation, rows.to_series()
    if not rows.height or arguments.keys() & {"mostly", "row_condition", "ignore_row_if"}:
        return None
    if kind == "expect_column_values_to_be_between" and values.dtype.is_numeric():
        return pl.Series([values.min(), values.max()], dtype=values.dtype)
    if kind in (NOT_NULL[0], IS_NULL[0]):
        return pl.Series([1] * (values.null_count() < len(values)) + [None] * values.has_nulls(), dtype=pl.Int64)
    if kind in ("expect_column_values_to_not_match_regex", "expect_column_values_to_be_in_set"):
        return values.unique().cast(pl.String).sort() if values.dtype in (pl.String, pl.Categorical) else None
    if kind in UNIQUE:
        return pl.Series([1, 1 + (rows.hash_rows().n_unique() == rows.height)])
    return None


def _outcome(expectation: Any, rows: pl.DataFrame) -> Any:
    batch = load_expectations().get_batch({"dataframe": rows.cast({pl.Categorical: pl.String}).to_pandas()})
    summary = {"result_format": "SUMMARY", "partial_unexpected_count": PLACES_STORED}
    # It keeps tracebacks. In this thread, they would hold on to its callers and so to the whole file.
    with ThreadPoolExecutor(1) as apart:
        return apart.submit(batch.validate, expectation, result_format=summary).result()


def _passes(expectation: Expectation, values: pl.Series) -> bool:
    """Great Expectations takes 25 ms for any check, and most checks of a study come down to the same few."""
    kind = UNIQUE[0] if expectation[0] in UNIQUE else expectation[0]
    arguments = {key: each for key, each in expectation[1].items() if key not in ("column", "column_list")}
    key = hashlib.sha256(repr((kind, arguments, values.to_list())).encode()).digest()
    if key not in _passed and _outcome(built("value", (kind, arguments)), values.to_frame("value")).success:
        _passed.add(key)
    return key in _passed


def run_check(check: Check) -> list[Finding]:
    kind, arguments = check.expectation
    named = [check.column, *map(arguments.get, ("column", "column_A", "column_B")), *arguments.get("column_list", ())]
    rows = check.rows.select(name for name in dict.fromkeys(named) if name in check.rows.columns)
    few = _deciding(rows, check.expectation) if rows.width else None
    finding = {
        "check_name": check.name,
        "expectation": kind,
        "severity": check.severity,
        "is_passed": True,
        "n_failures": 0,
        "file_name": check.file_name,
    }
    if few is not None and _passes(check.expectation, few):
        return [finding]
    rows = rows if rows.width else check.rows.drop("row", "column", strict=False)
    outcome = _outcome(built(check.column, check.expectation), rows)
    faults = [each for each in (outcome.exception_info, *outcome.exception_info.values()) if isinstance(each, dict)]
    if cause := next((each["exception_message"] for each in faults if each.get("raised_exception")), None):
        raise InputError(f"Great Expectations could not run {check.name}: {cause:.300}", "Correct its `kwargs`.")
    if outcome.success:
        return [finding]
    finding |= {"is_passed": False, "n_failures": outcome.result.get("unexpected_count") or 1}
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
