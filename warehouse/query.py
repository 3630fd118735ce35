"""Users' SQL. It can read the warehouse and local files, and can write nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from phosflow.schemas.errors import WarehouseError
from phosflow.warehouse.connection import Connection, reading

if TYPE_CHECKING:
    import polars as pl

Parameters = Sequence[Any] | Mapping[str, Any] | None
Statement = duckdb.StatementType


def _check_read_only(connection: Connection, query: str) -> None:
    statements = connection.extract_statements(query)
    if len(statements) != 1:
        raise WarehouseError(f"Give one SQL statement, not {len(statements)}.")
    [statement] = statements
    if statement.type == Statement.EXPLAIN:
        explained = re.sub(r"(?is)^\s*explain(\s+analy[sz]e)?\s", "", query)
        if explained != query:
            return _check_read_only(connection, explained)
    # A PIVOT is parsed into several statements, whether it stands in a query or in a COPY.
    is_pivot = statement.type == Statement.MULTI and re.match(r"(?i)\s*(pivot|select|from)\b", query)
    if statement.type != Statement.SELECT and not is_pivot:
        raise WarehouseError(
            "phosflow runs read-only queries: SELECT, DESCRIBE, SUMMARIZE, PIVOT or EXPLAIN. "
            "To write, open the warehouse in a DuckDB client."
        )
    return None


@contextmanager
def _querying(path: Path, query: str) -> Iterator[Connection]:
    with reading(path) as connection:
        try:
            connection.execute("SET TimeZone = 'UTC'")
            _check_read_only(connection, query)
            yield connection
        except duckdb.Error as error:
            raise WarehouseError(str(error)) from None


def _with_intervals_as_text(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Polars cannot read an INTERVAL, such as the difference of two times."""
    names = [name for name, kind in zip(relation.columns, relation.types, strict=True) if str(kind) == "INTERVAL"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in dict.fromkeys(names)]
    casts = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in quoted)
    return relation.select(f"* REPLACE ({casts})") if casts else relation


def query_frame(path: Path, query: str, parameters: Parameters = None) -> pl.DataFrame:
    with _querying(path, query) as connection:
        frame: pl.DataFrame = _with_intervals_as_text(connection.sql(query, params=parameters)).pl()
        return frame


def query_parts(path: Path, query: str, n_rows: int) -> Iterator[pl.DataFrame]:
    """The result, a part at a time. The first part has no rows, so that even an empty result has its columns."""
    import polars as pl

    with _querying(path, query) as connection:
        relation = _with_intervals_as_text(connection.sql(query))
        yield (empty := relation.limit(0).pl())
        # A join may give two columns one name, and DuckDB has numbered those of `empty`.
        yield from (pl.DataFrame(batch.rename_columns(empty.columns)) for batch in relation.to_arrow_reader(n_rows))


def query_rows(path: Path, query: str, parameters: Parameters = None) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names and rows. All are fetched, so that a slow pipe does not hold the file."""
    with _querying(path, query) as connection:
        result = connection.execute(query, parameters)
        return [column[0] for column in result.description], result.fetchall()
