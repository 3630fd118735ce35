"""Every table of the warehouse."""

from functools import cache

from phosflow.schemas import analyses, inputs, ledger
from phosflow.schemas.table import Table


@cache
def all_tables() -> dict[str, Table]:
    results = [table for kind in analyses.kinds() for table in analyses.parameters_of(kind).tables]
    tables: dict[str, Table] = {}
    for table in (*ledger.TABLES, *inputs.TABLES, *results):
        if tables.setdefault(table.name, table) != table:
            raise TypeError(f"the table {table.name} is declared twice")
    return tables
