"""What differs between two runs: inputs, parameters, code and results."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.errors import PhosflowError
from phosflow.schemas.kinds import parameters_of
from phosflow.schemas.ledger import RUNS
from phosflow.schemas.table import Table
from phosflow.tasks.commands.history import Listing, find_run, lineage
from phosflow.tasks.core.progress import showing
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.reads import read_frame, read_rows

# What counts as a finding, in the tables that have the column.
FINDINGS = {
    "is_changed": pl.col("is_changed"),
    "is_selected": pl.col("is_selected"),
    "is_responsive": pl.col("is_responsive"),
    "presence_fdr": pl.coalesce("adj_p", "presence_fdr") <= 0.05,
    "adj_p": pl.col("adj_p") <= 0.05,
}
EARLIER = """
SELECT p.target FROM pointers p JOIN latest.pointers c USING (study, section, name) JOIN runs r ON r.run_id = p.target
WHERE section = 'analysis' AND c.target = $run AND p.target <> $run ORDER BY p.revision DESC LIMIT 1
"""
Difference = tuple[str, str, str | None, str | None]


def _shown(value: Any) -> str | None:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _changed(aspect: str, first: dict[str, Any], second: dict[str, Any]) -> Iterator[Difference]:
    for name in first | second:
        if first.get(name) != second.get(name):
            yield aspect, name, _shown(first.get(name)), _shown(second.get(name))


def _inputs(warehouse: Path, run_id: str) -> dict[str, str]:
    _, rows = lineage(warehouse, run_id)
    return {via: f"{what} {input_id}" if what else input_id for via, input_id, what, *_ in rows if input_id != run_id}


def _table_differences(table: Table, first: pl.DataFrame, second: pl.DataFrame, limit: int) -> Iterator[Difference]:
    """Counts for each kind of change, then the changes themselves: discrete ones first, then the largest."""
    key = list(table.key)
    if not key:
        if first.height == second.height == 1:
            yield from _changed(table.name, first.row(0, named=True), second.row(0, named=True))
        elif not first.equals(second):
            yield table.name, "rows (their content differs)", str(first.height), str(second.height)
        return
    label = pl.concat_str(key, separator=" / ", ignore_nulls=True)
    both = first.join(second, key, suffix="_second", nulls_equal=True)
    lost, gained = (a.join(b, key, how="anti", nulls_equal=True) for a, b in ((first, second), (second, first)))
    details: list[Difference] = []
    for column in sorted(table.columns, key=lambda column: column.type == "DOUBLE"):
        if column.name in key:
            continue
        before, after = pl.col(column.name), pl.col(f"{column.name}_second")
        changed = both.filter(before.ne_missing(after)).sort(key)
        if column.type == "DOUBLE":
            changed = changed.filter(~before.is_close(after, rel_tol=1e-9, abs_tol=1e-12).fill_null(False))
            changed = changed.sort((before - after).abs(), descending=True, nulls_last=True, maintain_order=True)
        if changed.height:
            yield table.name, f"rows with another {column.name}", None, str(changed.height)
            details += [
                (table.name, f"{row}: {column.name}", _shown(old), _shown(new))
                for row, old, new in changed.head(limit).select(label.alias(" "), before, after).rows()
            ]
    if lost.height or gained.height:
        yield table.name, "rows in this run only", str(lost.height), str(gained.height)
        yield from ((table.name, row, "present", None) for row in lost.head(limit).select(label).to_series())
        yield from ((table.name, row, None, "present") for row in gained.head(limit).select(label).to_series())
    yield from details


def _findings(table: Table, first: pl.DataFrame, second: pl.DataFrame, limit: int) -> Iterator[Difference]:
    rules = [rule for column, rule in FINDINGS.items() if column in first.columns]
    if not rules or not table.key:
        return
    label = pl.concat_str(table.key, separator=" / ", ignore_nulls=True)
    order = ("p",) if "p" in first.columns else table.key
    before, after = (each.filter(rules[0]).sort(order).select(label).to_series() for each in (first, second))
    lost, gained = before.filter(~before.is_in(after.implode())), after.filter(~after.is_in(before.implode()))
    if len(lost) or len(gained):
        yield "findings", f"{table.name}: {len(gained):,} gained, {len(lost):,} lost", str(len(before)), str(len(after))
        yield from (("gained", name, None, "found") for name in gained.head(limit))
        yield from (("lost", name, "found", None) for name in lost.head(limit))


@showing("Comparing the runs")
def diff_runs(warehouse: Path, first_name: str, second_name: str | None, limit: int) -> Listing:
    """`limit` is how many rows to show for each kind of change; the counts are always whole."""
    ids = [find_run(warehouse, name) for name in (first_name, second_name) if name]
    if not second_name:
        if not (earlier := query_rows(warehouse, EARLIER, {"run": ids[0]})[1]):
            raise PhosflowError(f"{first_name!r} has no earlier run that is still stored. Name a second run.")
        ids.insert(0, earlier[0][0])
    first, second = runs = [read_rows(warehouse, RUNS, [run_id])[0] for run_id in ids]
    rows = [
        *_changed("run", *({"status": run["status"], "error": run["error"]} for run in runs)),
        *_changed("input", *(_inputs(warehouse, run_id) for run_id in ids)),
        *_changed("parameter", first["parameters"], second["parameters"]),
        *_changed("code", *({"code_id": run["code_id"]} | run["packages"] for run in runs)),
    ]
    details: list[Difference] = []
    for table in parameters_of(first["kind"]).tables:
        if table in parameters_of(second["kind"]).tables:
            frames = [read_frame(warehouse, table, run_id) for run_id in ids]
            rows += _findings(table, frames[0], frames[1], limit)
            details += _table_differences(table, frames[0], frames[1], limit)
    return ["aspect", "item", "first", "second"], [*rows, *details]
