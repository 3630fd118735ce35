"""Writing the files that users ask for."""

import uuid
from collections.abc import Callable
from pathlib import Path

from phosflow.schemas.errors import PhosflowError


def write_whole(path: Path, write: Callable[[Path], object]) -> Path:
    """Write a file, which gets its final name only when it is complete. A warehouse is never overwritten."""
    if path.is_file():
        with path.open("rb") as existing:
            if existing.read(12)[8:] == b"DUCK":
                raise PhosflowError(f"{path} is a DuckDB file, and is not overwritten. Choose another output.")
    elif path.exists():
        raise PhosflowError(f"{path} is not an ordinary file. Name the file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        write(partial_file)
        return partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)
