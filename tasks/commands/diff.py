"""What differs between two runs: inputs, parameters, code and results."""

import json
from collections import Counter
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
from phosflow.warehouse.connection import reading
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.reads import count_rows, read_frame, read_rows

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
SHARE_ROWS = 2_000_000
# The kinds of change besides those of a column. No column has a space in its name.
ONLY_FIRST, ONLY_SECOND = "in the first run only", "in the second run only"
BEFORE, AFTER, LOST, GAINED = "findings before", "findings after", "findings lost", "findings gained"
Row = tuple[Any, ...]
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


def _changes(table: Table, first: pl.DataFrame, second: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each kind of change with its rows: an order, the key, and for a column its old and new values."""
    key = list(table.key)
    for kind, own, other in ((ONLY_FIRST, first, second), (ONLY_SECOND, second, first)):
        yield kind, own.select(key).join(other.select(key), key, how="anti", nulls_equal=True)
    if rules := [rule for column, rule in FINDINGS.items() if column in first.columns]:
        before, after = (each.filter(rules[0]).select(*{"p"} & set(each.columns), *key) for each in (first, second))
        yield from ((BEFORE, before), (AFTER, after))
        for kind, own, other in ((LOST, before, after), (GAINED, after, before)):
            yield kind, own.join(other.select(key), key, how="anti", nulls_equal=True)
    both = first.join(second, key, suffix="_second", nulls_equal=True)
    for column in (each for each in table.columns if each.name not in key):
        old, new = pl.col(column.name), pl.col(f"{column.name}_second")
        differs, order = old.ne_missing(new), pl.lit(0)
        if column.type == "DOUBLE":
            differs, order = differs & ~old.is_close(new, rel_tol=1e-9, abs_tol=1e-12).fill_null(False), -abs(old - new)
        yield column.name, both.filter(differs).select(order.alias(" order"), *key, old, new)


def _tallied(warehouse: Path, table: Table, ids: list[str], limit: int) -> tuple[Counter[str], dict[str, list[Row]]]:
    """How many changes there are of each kind, and the first few with their labels. A long table goes in shares."""
    n_shares = 1 + max(count_rows(warehouse, table, run_id) for run_id in ids) // SHARE_ROWS
    label = pl.concat_str(table.key, separator=" / ", ignore_nulls=True).alias(" label")
    counts: Counter[str] = Counter()
    leading: dict[str, list[tuple[Row, Row]]] = {}
    for share in range(n_shares):
        frames = (read_frame(warehouse, table, run_id, share=(share, n_shares)) for run_id in ids)
        for kind, rows in _changes(table, *frames):
            counts[kind] += rows.height
            order = rows.columns[: rows.columns.index(table.key[-1]) + 1]
            first = rows.bottom_k(limit, by=order).with_columns(label)
            leading.setdefault(kind, []).extend(zip(first[order].rows(), first.drop(order).rows(), strict=True))
    for found in leading.values():
        found.sort(key=lambda pair: [(value is None, value) for value in pair[0]])
    return counts, {kind: [row for _, row in found[:limit]] for kind, found in leading.items()}


def _differences(warehouse: Path, table: Table, ids: list[str], limit: int) -> tuple[list[Difference], ...]:
    """The findings gained and lost; and counts for each kind of change, then the changes, discrete ones first."""
    if not table.key:
        first, second = (read_frame(warehouse, table, run_id) for run_id in ids)
        if first.height == second.height == 1:
            return [], list(_changed(table.name, first.row(0, named=True), second.row(0, named=True)))
        differ = (table.name, "rows (their content differs)", str(first.height), str(second.height))
        return [], [] if first.equals(second) else [differ]
    counts, leading = _tallied(warehouse, table, ids, limit)
    findings: list[Difference] = []
    if counts[LOST] or counts[GAINED]:
        about = f"{table.name}: {counts[GAINED]:,} gained, {counts[LOST]:,} lost"
        findings.append(("findings", about, str(counts[BEFORE]), str(counts[AFTER])))
        findings += [("gained", label, None, "found") for (label,) in leading[GAINED]]
        findings += [("lost", label, "found", None) for (label,) in leading[LOST]]
    changed = [each.name for each in sorted(table.columns, key=lambda each: each.type == "DOUBLE") if counts[each.name]]
    rows: list[Difference] = [(table.name, f"rows with another {name}", None, str(counts[name])) for name in changed]
    if counts[ONLY_FIRST] or counts[ONLY_SECOND]:
        rows.append((table.name, "rows in this run only", str(counts[ONLY_FIRST]), str(counts[ONLY_SECOND])))
        rows += [(table.name, label, "present", None) for (label,) in leading[ONLY_FIRST]]
        rows += [(table.name, label, None, "present") for (label,) in leading[ONLY_SECOND]]
    for name in changed:
        rows += [(table.name, f"{label}: {name}", _shown(old), _shown(new)) for old, new, label in leading[name]]
    return findings, rows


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
    with reading(warehouse):
        for table in parameters_of(first["kind"]).tables:
            if table in parameters_of(second["kind"]).tables:
                findings, changes = _differences(warehouse, table, ids, limit)
                rows += findings
                details += changes
    return ["aspect", "item", "first", "second"], [*rows, *details]
