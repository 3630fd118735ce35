"""Deleting runs and input versions: the one change that removes rows."""

from phosflow.warehouse.connection import Connection

# What is current, the runs and versions named by `kept`, and everything that one of those was made from.
NEEDED = """
WITH RECURSIVE made_from(id, source) AS (
    SELECT run_id, input_id FROM run_inputs
    UNION ALL
    SELECT version_id, unnest(options ->> '$.*') FROM input_versions WHERE role IN ('dataset', 'prepared')
),
stored(id) AS (SELECT run_id FROM runs UNION ALL SELECT version_id FROM input_versions),
needed(id) AS (
    (SELECT target FROM latest.pointers UNION {kept})
    UNION
    SELECT source FROM needed JOIN made_from USING (id) WHERE source IS NOT NULL
)
"""


def delete_unneeded(connection: Connection, ids: list[str]) -> None:
    """Delete these runs and versions, except those that are current or that a remaining run was made from."""
    query = NEEDED.format(kept="SELECT id FROM stored WHERE id NOT IN (SELECT unnest($ids))")
    rows = connection.execute(query + "SELECT unnest($ids) EXCEPT SELECT id FROM needed", {"ids": ids}).fetchall()
    for owner in ("run_id", "version_id") if rows else ():
        delete_rows(connection, owner, [each for (each,) in rows])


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
