"""From phosphoproteomics measurements to signalling networks, as versioned runs in DuckDB."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phosflow.api import PhosflowError, RunError, connect, ingest, reanalyse, report, run, runs, sql

__all__ = ["PhosflowError", "RunError", "connect", "ingest", "reanalyse", "report", "run", "runs", "sql"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that a command pays only for what it needs."""
    if name in __all__:
        from phosflow import api

        return getattr(api, name)
    raise AttributeError(f"module 'phosflow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
