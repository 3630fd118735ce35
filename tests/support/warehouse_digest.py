"""What a warehouse holds, as any DuckDB client sees it."""

import hashlib
import json


def rows_of(client, source, columns, where="true"):
    """Each row as text, sorted."""
    names = ", ".join(f'"{name}"' for name in columns)
    rows = client.execute(f"SELECT {names} FROM {source} WHERE {where}").fetchall()
    return sorted(json.dumps(row, default=str) for row in rows)


def digest(rows):
    return f"{len(rows)} rows, {hashlib.sha256(''.join(rows).encode()).hexdigest()[:16]}"


def contents(client):
    """The columns, with their types, and the digest of every table and view."""
    found = {}
    query = "SELECT schema_name || '.' || table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal"
    for source, column, kind in client.execute(f"{query} ORDER BY 1, column_index").fetchall():
        found.setdefault(source, {})[column] = kind
    return {name: {"rows": digest(rows_of(client, name, each)), "columns": each} for name, each in found.items()}
