"""`phosflow tables`: which tables have rows, and what their columns mean."""

from pathlib import Path

from phosflow.schemas.catalog import all_tables
from phosflow.schemas.errors import PhosflowError, suggest
from phosflow.tasks.commands.history import Listing
from phosflow.warehouse.connection import reading
from phosflow.warehouse.query import query_rows


def tables_with_rows(warehouse: Path) -> Listing:
    with reading(warehouse):
        views = query_rows(warehouse, "SELECT view_name FROM duckdb_views() WHERE schema_name = 'latest'")[1]
        names = sorted({name for (name,) in views} & all_tables().keys())
        counts = [query_rows(warehouse, f'SELECT count(*) FROM latest."{name}"')[1][0][0] for name in names]
    rows = [(f"latest.{name}", n, all_tables()[name].doc) for name, n in zip(names, counts, strict=True) if n]
    return ["table", "rows", "holds"], list(rows)


def columns_of(name: str) -> Listing:
    if (table := all_tables().get(name := name.removeprefix("latest."))) is None:
        raise PhosflowError(f"There is no table {name!r}. {suggest(name, all_tables())}")
    return ["column", "type", "meaning"], [(each.name, each.type, each.doc) for each in table.columns]
