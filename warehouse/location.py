"""Which file is the warehouse."""

import os
from pathlib import Path

Location = str | os.PathLike[str] | None


def locate(given: Location) -> Path:
    """The warehouse's real path, with any finished work that waits beside it committed if it can be."""
    path = Path(given or os.environ.get("PHOSFLOW_WAREHOUSE") or "warehouse.duckdb").expanduser().resolve()
    if any(path.with_name(f"{path.name}.pending").glob("*.ready")):
        from phosflow.warehouse.commit import commit_waiting

        commit_waiting(path)
    return path
