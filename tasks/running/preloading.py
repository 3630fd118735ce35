"""Import the code of analyses while their input is being stored, which DuckDB does without Python's lock."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from phosflow.schemas.kinds import kind_named, load
from phosflow.tasks.ingest.validation.expectations import start_loading


def _load(kinds: set[str]) -> None:
    if start_loading.cache_info().currsize:
        start_loading().result()
    for kind in sorted(kinds):
        load(kind_named(kind).step)
    if registry := sys.modules.get("numba.core.registry"):
        registry.cpu_target.target_context.refresh()


@contextmanager
def preloading(kinds: set[str]) -> Iterator[None]:
    """It ends with the context, so that no two threads import one library. A fault is left to the analysis."""
    with ThreadPoolExecutor(1) as importer:
        importer.submit(_load, kinds)
        yield
