"""The runs of a warehouse, and where each came from."""

from pathlib import Path
from typing import Any

from phosflow.schemas.errors import WarehouseError
from phosflow.tasks.core.progress import announce, showing
from phosflow.warehouse.change import Change
from phosflow.warehouse.pruning import NEEDED
from phosflow.warehouse.query import query_rows

Listing = tuple[list[str], list[tuple[Any, ...]]]

RUNS = """
SELECT r.run_id, r.kind, r.status, r.started_at::TIMESTAMP(0) AS started_at, round(r.seconds, 2) AS seconds,
       r.requested_by, p.current_as, r.error
FROM runs r LEFT JOIN (
    SELECT target, string_agg(study || '/' || name, ', ' ORDER BY study, name) AS current_as
    FROM latest.pointers WHERE section = 'analysis' GROUP BY target
) p ON p.target = r.run_id
ORDER BY r.started_at DESC
"""

LINEAGE = """
WITH RECURSIVE lineage(via, id) AS (
    SELECT '', $run
    UNION ALL
    SELECT ltrim(l.via || ' > ', ' >') || i.slot || if(i.role = 'run', '', '.' || i.role), i.input_id
    FROM lineage l JOIN run_inputs i ON i.run_id = l.id
)
SELECT if(via = '', 'this run', via) AS input, id, coalesce(r.kind, v.file_name, v.role) AS what,
       coalesce(r.started_at, v.created_at)::TIMESTAMP(0) AS stored_at, v.file_sha256,
       coalesce(r.parameters, v.options) AS settings
FROM lineage LEFT JOIN runs r ON r.run_id = id LEFT JOIN input_versions v ON v.version_id = id
ORDER BY via
"""


def list_runs(warehouse: Path) -> Listing:
    return query_rows(warehouse, RUNS)


def find_run(warehouse: Path, name: str) -> str:
    """The run that `name` means: an id or its beginning, or a current `analysis` or `study/analysis`."""
    _, rows = query_rows(
        warehouse,
        "SELECT run_id, run_id = $name FROM runs WHERE starts_with(run_id, $name) UNION "
        "SELECT run_id, true FROM latest.runs WHERE $name IN (analysis, study || '/' || analysis)",
        {"name": name},
    )
    found = {run_id for run_id, is_exact in rows if is_exact} or {run_id for run_id, _ in rows}
    if len(found) != 1:
        raise WarehouseError(
            f"{len(found) or 'No'} runs match {name!r}. Give an id from `phosflow runs`, or STUDY/ANALYSIS."
        )
    return str(found.pop())


def lineage(warehouse: Path, name: str) -> Listing:
    return query_rows(warehouse, LINEAGE, {"run": find_run(warehouse, name)})


def prunable(warehouse: Path, older_than_days: float, one_offs: bool) -> Listing:
    """The runs and input versions that are not current, and that no remaining run was made from."""
    since = "now()::TIMESTAMP - to_seconds($days * 86400)"
    kept = f"""SELECT run_id FROM runs WHERE (is_one_off AND NOT $one_offs) OR started_at > {since}
        UNION SELECT version_id FROM input_versions WHERE created_at > {since}"""
    query = """SELECT * REPLACE (stored_at::TIMESTAMP(0) AS stored_at) FROM (
            SELECT run_id AS id, kind AS what, status, started_at AS stored_at, requested_by AS name FROM runs
            UNION ALL SELECT version_id, 'input: ' || role, status, created_at, file_name FROM input_versions
        ) everything ANTI JOIN needed USING (id) ORDER BY everything.stored_at"""
    return query_rows(warehouse, NEEDED.format(kept=kept) + query, {"days": older_than_days, "one_offs": one_offs})


def prune(warehouse: Path, ids: list[str]) -> int:
    """Delete these, except any that has become needed since it was listed. Return how many were deleted."""
    from phosflow.warehouse.commit import commit, compact
    from phosflow.warehouse.turns import all_turns

    # A run that is under way has stored versions that nothing points to yet.
    with all_turns(warehouse, lambda: announce("Waiting for a run to end")):
        commit(warehouse, Change("", pruned=ids))
    with showing("Shrinking the warehouse"):
        compact(warehouse)
    left = NEEDED.format(kept="SELECT NULL") + "FROM stored WHERE id IN (SELECT unnest(?))"
    return len(ids) - len(query_rows(warehouse, left, [ids])[1])
