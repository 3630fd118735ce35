"""Rows as text for a terminal or a pipe."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

Rows = Sequence[Sequence[Any]]
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text, with the characters that would steer a terminal spelled out."""
    return CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def as_table(names: Sequence[str], rows: Rows) -> str:
    columns = []
    for index, name in enumerate(names):
        values = [row[index] for row in rows]
        cells = [printable(name), *map(_cell, values)]
        width = min(max(map(len, cells)), 80)
        is_number = any(type(value) in (int, float, Decimal) for value in values)
        cells.insert(1, "-" * width)
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def as_csv(names: Sequence[str], rows: Rows) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    writer.writerows([str(each).lower() if isinstance(each, bool) else each for each in row] for row in rows)
    return out.getvalue()


def _for_json(value: Any) -> Any:
    """JSON has no NaN or infinity; they become null."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _for_json(each) for key, each in value.items()}
    return [_for_json(each) for each in value] if isinstance(value, list | tuple) else value


def as_json(names: Sequence[str], rows: Rows) -> str:
    """A list of objects. A column name that repeats gets a suffix, so that no value is lost."""
    keys: list[str] = []
    for name in names:
        while name in keys:
            name += "_1"
        keys.append(name)
    objects = (json.dumps(dict(zip(keys, map(_for_json, row), strict=True)), default=str) for row in rows)
    return "[" + ",\n ".join(objects) + "]\n"
