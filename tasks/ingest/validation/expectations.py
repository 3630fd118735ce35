"""Run checks with Great Expectations, and turn what it finds into rows of `validation_results`."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import polars as pl

PLACES_STORED = 20
MANY_ROWS = 10_000

Finding = dict[str, Any]
Expectation = tuple[str, dict[str, Any]]

UNIQUE: Expectation = ("ExpectColumnValuesToBeUnique", {})
IS_FALSE: Expectation = ("ExpectColumnValuesToBeInSet", {"value_set": [False]})


def between(minimum: float | None, maximum: float | None) -> Expectation:
    return "ExpectColumnValuesToBeBetween", {"min_value": minimum, "max_value": maximum}


def one_of(values: Iterable[str]) -> Expectation:
    return "ExpectColumnValuesToBeInSet", {"value_set": list(values)}


@dataclass(frozen=True)
class Check:
    """Expect something of `tested`, which has a value for each of `rows`.

    `explain` gives the message and the remedy for a row that fails. Its place is the row's `row`, and
    `heading` or else the row's `column`, in the row's `file_name` if it has one.
    """

    name: str
    rows: pl.DataFrame
    tested: pl.Expr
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


def run_check(check: Check) -> list[Finding]:
    definition = load_expectations()
    import great_expectations.expectations as expectations

    kind, arguments = check.expectation
    expectation = getattr(expectations, kind)(column="tested", **arguments)
    tested = check.rows.select(tested=check.tested)
    batches = [tested]
    if tested.height > MANY_ROWS and (check.expectation == IS_FALSE or "min_value" in arguments):
        # The two extremes pass exactly when every row does, so the rows themselves are needed only to place a fault.
        batches.insert(0, pl.concat([tested.min(), tested.max()]))
    for batch in batches:
        outcome = definition.get_batch({"dataframe": batch.to_pandas()}).validate(
            expectation, result_format={"result_format": "SUMMARY", "partial_unexpected_count": PLACES_STORED}
        )
        if outcome.success:
            break
    if "unexpected_count" not in outcome.result:
        raise RuntimeError(f"Great Expectations could not run {check.name}: {outcome.exception_info}")
    finding = {
        "check_name": check.name,
        "expectation": expectation.expectation_type,
        "severity": check.severity,
        "is_passed": bool(outcome.success),
        "n_failures": outcome.result["unexpected_count"],
        "file_name": check.file_name,
    }
    failures = []
    for index in outcome.result.get("partial_unexpected_index_list") or ():
        row = check.rows.row(int(index), named=True)
        message, remedy = check.explain(row)
        place = {"row_number": row.get("row"), "column_name": check.heading or row.get("column")}
        place["file_name"] = row.get("file_name", check.file_name)
        failures.append(finding | place | {"message": message, "remedy": remedy})
    return failures or [finding]


def has_errors(findings: list[Finding]) -> bool:
    return any(finding["severity"] == "error" and not finding["is_passed"] for finding in findings)
