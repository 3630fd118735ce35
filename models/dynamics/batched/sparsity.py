"""The order of elimination that keeps a sparse LU factorisation sparse."""

from collections.abc import Iterable

from phosflow.models.dynamics.batched.expressions import NotBatchableError

MAX_PRODUCTS = 400_000


def eliminate(pattern: list[Iterable[int]]) -> tuple[list[int], list[set[int]]]:
    """Choose diagonal pivots by Markowitz's (1957) rule: the fewest other entries in row times column.

    `pattern` has the columns of each row's entries. Returns the pivots in order, and the pattern with its fill.
    """
    filled = [{*columns, row} for row, columns in enumerate(pattern)]
    rows = {row: columns - {row} for row, columns in enumerate(filled)}
    columns: dict[int, set[int]] = {row: set() for row in rows}
    for row, entries in rows.items():
        for column in entries:
            columns[column].add(row)
    order, n_products = [], 0
    while rows:
        pivot = min(rows, key=lambda each: len(rows[each]) * len(columns[each]))
        right, below = rows.pop(pivot), columns.pop(pivot)
        n_products += len(right) * len(below)
        if n_products > MAX_PRODUCTS:
            raise NotBatchableError(f"a Jacobian whose factors take over {MAX_PRODUCTS:,} products")
        for row in below:
            filled[row] |= right
            rows[row] = (rows[row] | right) - {row, pivot}
        for column in right:
            columns[column] = (columns[column] | below) - {column, pivot}
        order.append(pivot)
    return order, filled
