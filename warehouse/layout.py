"""Tables, comments and the `latest` views, derived from the declarations in `phosflow.schemas`."""

import hashlib
import json
from functools import cache
from pathlib import Path

from phosflow.schemas.catalog import all_tables
from phosflow.schemas.errors import WarehouseError, listing
from phosflow.schemas.table import Table
from phosflow.schemas.views import VIEWS, View
from phosflow.warehouse.connection import FORMAT_VERSION, Connection, literal, stored_format, table_names

# Stored views keep to syntax that DuckDB 1.0 knows.
NEWEST = "QUALIFY row_number() OVER (PARTITION BY {} ORDER BY revision DESC) = 1"
LEDGER_VIEWS = {
    "file_sightings": "SELECT * FROM main.file_sightings "
    "QUALIFY row_number() OVER (PARTITION BY path ORDER BY seen_at DESC) = 1",
    "studies": f"SELECT * FROM (SELECT * FROM main.studies {NEWEST.format('study')}) WHERE definition IS NOT NULL",
    "input_status": f"SELECT * FROM (SELECT * FROM main.input_status {NEWEST.format('study, name')}) "
    "WHERE status <> 'current'",
    "pointers": "SELECT * FROM (SELECT * FROM main.pointers "
    f"{NEWEST.format('study, section, name, role')}) WHERE target IS NOT NULL",
}
INPUT_SECTIONS = ("dataset", "prior", "ode_model", "gene_sets")


def _latest(table: Table) -> str:
    if table.owner == "run_id":
        names, wanted = "name AS analysis", "section = 'analysis'"
    elif table.roles:
        section = table.roles[0] if table.roles[0] in INPUT_SECTIONS else "dataset"
        names, wanted = f'name AS "{section}"', f"role IN ({', '.join(map(literal, table.roles))})"
    else:
        names = ", ".join(f"CASE WHEN section = '{each}' THEN name END AS \"{each}\"" for each in INPUT_SECTIONS)
        wanted = "section <> 'analysis' AND role <> 'control'"
    return (
        f'SELECT p.* EXCLUDE (pointed_id), t.* FROM main."{table.name}" t JOIN '
        f"(SELECT DISTINCT study, {names}, target AS pointed_id FROM latest.pointers WHERE {wanted}) p "
        f"ON p.pointed_id = t.{'run_id' if table.owner == 'run_id' else 'version_id'}"
    )


def _declared(view: View) -> str:
    columns = ", ".join(f'"{column.name}"' for column in view.shape.columns)
    return f"SELECT {columns} FROM ({view.query})"


def _statements(table: Table, present: set[str]) -> list[str]:
    """Create the table, or add the columns that are not `present`."""
    name = f'main."{table.name}"'
    missing = [each for each in table.stored_columns if each.name not in present]
    columns = [f'"{each.name}" {each.type}' for each in missing]
    statements = [f"CREATE TABLE {name} ({', '.join(columns)})"]
    if present:
        statements = [f"ALTER TABLE {name} ADD COLUMN {column}" for column in columns]
    statements.append(f"COMMENT ON TABLE {name} IS {literal(table.doc)}")
    statements += [f'COMMENT ON COLUMN {name}."{each.name}" IS {literal(each.doc)}' for each in table.stored_columns]
    filled = [each for each in missing if present and each.backfill != "NULL"]
    return statements + [f'UPDATE {name} SET "{each.name}" = {each.backfill}' for each in filled]


@cache
def _layout() -> tuple[dict[str, str], str]:
    """The query of each view, and a hash of those and of the tables."""
    views = LEDGER_VIEWS | {name: _latest(table) for name, table in all_tables().items() if table.owner}
    views |= {view.shape.name: _declared(view) for view in VIEWS}
    return views, hashlib.sha256(repr((all_tables(), views)).encode()).hexdigest()[:16]


def apply_layout(connection: Connection, path: Path) -> None:
    """Add what this release declares and the file lacks. Nothing is removed, and no stored value is changed."""
    tables, (views, layout_hash) = all_tables(), _layout()
    stored_hash, stored_tables = stored_format(connection, path) or ("", "[]")
    if stored_hash == layout_hash:
        return
    owned = set(json.loads(stored_tables))
    if taken := sorted((table_names(connection) & tables.keys()) - owned):
        raise WarehouseError(
            f"{path} already has tables of its own with names that phosflow needs: {listing(taken)}. Rename them, "
            "or use another file as the warehouse."
        )
    present: dict[str, set[str]] = {}
    for table_name, column_name in connection.execute(
        "SELECT table_name, column_name FROM duckdb_columns() "
        "WHERE database_name = 'warehouse' AND schema_name = 'main'"
    ).fetchall():
        present.setdefault(table_name, set()).add(column_name)
    statements = [each for name, table in tables.items() for each in _statements(table, present.get(name, set()))]
    statements.append("CREATE SCHEMA IF NOT EXISTS latest")
    statements += [f'CREATE OR REPLACE VIEW latest."{name}" AS {query}' for name, query in views.items()]
    connection.execute(";\n".join([*statements, "DELETE FROM warehouse_format"]))
    connection.execute(
        "INSERT INTO warehouse_format VALUES (?, ?, ?)",
        [FORMAT_VERSION, layout_hash, json.dumps(sorted(owned | tables.keys()))],
    )
