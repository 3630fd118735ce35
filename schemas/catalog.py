"""Every table of the warehouse."""

from functools import cache

from phosflow.schemas import inputs, ledger, prepared
from phosflow.schemas.kinds import kinds, parameters_of
from phosflow.schemas.table import Table


@cache
def all_tables() -> dict[str, Table]:
    results = [table for kind in kinds() for table in parameters_of(kind).tables]
    tables: dict[str, Table] = {}
    for table in (*ledger.TABLES, *inputs.TABLES, *prepared.TABLES, *results):
        if tables.setdefault(table.name, table) != table:
            raise TypeError(f"the table {table.name} is declared twice")
    return tables
