"""Deleting runs: the one change that removes rows."""

from phosflow.warehouse.connection import Connection

# The runs named by `kept`, and every run that one of them was computed from.
NEEDED = """
WITH RECURSIVE needed(run_id) AS (
    {kept}
    UNION
    SELECT i.input_id FROM needed JOIN run_inputs i USING (run_id) WHERE i.role = 'run'
)
"""
CURRENT = "SELECT target FROM latest.pointers WHERE section = 'analysis'"


def delete_runs(connection: Connection, run_ids: list[str]) -> None:
    """Delete these runs, except any that is current or that a run which stays was computed from."""
    kept = f"({CURRENT} UNION SELECT run_id FROM runs WHERE run_id NOT IN (SELECT unnest($ids)))"
    query = NEEDED.format(kept=kept) + "SELECT unnest($ids) EXCEPT SELECT run_id FROM needed"
    if doomed := [run_id for (run_id,) in connection.execute(query, {"ids": run_ids}).fetchall()]:
        delete_rows(connection, "run_id", doomed)


def delete_rows(connection: Connection, owner: str, ids: list[str]) -> None:
    """Delete these runs or versions from every table of ours that has the column `owner`."""
    tables = connection.execute(
        "SELECT table_name FROM duckdb_columns() WHERE database_name = 'warehouse' AND schema_name = 'main' "
        "AND column_name = ? AND table_name IN (SELECT unnest(tables::VARCHAR[]) FROM warehouse_format)",
        [owner],
    ).fetchall()
    for (table,) in tables:
        quoted = table.replace('"', '""')
        connection.execute(f'DELETE FROM main."{quoted}" WHERE {owner} IN (SELECT unnest(?))', [ids])
