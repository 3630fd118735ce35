"""The Python API. `warehouse` is a file, by default `$PHOSFLOW_WAREHOUSE` or else `./warehouse.duckdb`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.commands import history
from phosflow.tasks.core.garbage import collecting_rarely
from phosflow.tasks.core.summary import Outcome, RunError, Summary, succeeded
from phosflow.tasks.planning.frames import as_study_file
from phosflow.tasks.running import reanalysis
from phosflow.tasks.running.execute import Steps, plain_steps
from phosflow.tasks.running.update import if_settled, update_study
from phosflow.warehouse.connection import Connection, open_to_read
from phosflow.warehouse.location import Location, locate
from phosflow.warehouse.query import Parameters, query_frame

if TYPE_CHECKING:
    import polars as pl

__all__ = ["PhosflowError", "RunError", "connect", "ingest", "reanalyse", "report", "run", "runs", "sql"]


def run(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    warehouse: Location = None,
    only: str | Sequence[str] = (),
    direct: bool = False,
    dask: str | None = None,
    force: bool = False,
) -> Summary:
    """Ingest, validate and analyse what is stale, as a Prefect flow or, with `direct`, in this process.

    `study` is a study file, or a mapping of the same shape in which a data frame may stand for any table.
    `dask` is a scheduler's address, or `local`. `force` reads and computes again what is already stored.
    Raises `RunError` at the end if an input was rejected or an analysis failed; the rest is done and stored.
    """
    names = [only] if isinstance(only, str) else list(only)
    with as_study_file(study) if isinstance(study, Mapping) else nullcontext(Path(study)) as path:
        file = locate(warehouse)
        [summary] = _carry_out(
            lambda steps: [update_study(path, file, steps, names, force=force)],
            "run_study",
            {"study": str(path.absolute()), "warehouse": str(file), "only": names, "dask": dask, "force": force},
            direct,
        )
    return summary


def reanalyse(
    study: str | None = None,
    *,
    warehouse: Location = None,
    only: str | Sequence[str] = (),
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
    direct: bool = False,
    dask: str | None = None,
) -> list[Summary]:
    """Run what is stale in the stored study of that name, or in all, without their files.

    `overrides` gives parameters by analysis. Such runs are stored, and never become current.
    """
    file, names = locate(warehouse), [only] if isinstance(only, str) else list(only)
    return _carry_out(
        lambda steps: reanalysis.reanalyse(file, steps, study, names, overrides),
        "reanalyse",
        {"warehouse": str(file), "study": study, "only": names, "overrides": overrides, "dask": dask},
        direct,
    )


@collecting_rarely()
def _carry_out(
    update: Callable[[Steps], list[Summary]], flow: str, arguments: dict[str, Any], direct: bool
) -> list[Summary]:
    """Run the update, and start Prefect only if there is something to compute."""
    if direct and arguments["dask"]:
        raise PhosflowError("Dask is reached through the Prefect flow, so it cannot be combined with --direct.")
    if (summaries := if_settled(update)) is not None:
        return succeeded(summaries)
    if direct:
        return succeeded(update(plain_steps()))
    from phosflow.flows import prefect_engine, study

    with prefect_engine():
        return list(getattr(study, flow)(**arguments))


def ingest(
    study: str,
    dataset: str,
    measurements: Any = None,
    *,
    scale: str | None = None,
    warehouse: Location = None,
    **parts: Any,
) -> Outcome:
    """Validate and store one dataset from Polars, pandas or Arrow frames, or from paths.

    `parts` are a dataset's other keys, such as `samples` and `control`. The study's other names are kept.
    """
    if measurements is not None:
        parts["measurements"] = {"frame": measurements, "scale": scale}
    with as_study_file({"name": study, "datasets": {dataset: parts}}) as path:
        return succeeded([update_study(path, locate(warehouse), plain_steps(), is_whole=False)])[0][dataset]


def report(study: str | os.PathLike[str], output: str | os.PathLike[str], *, warehouse: Location = None) -> Path:
    """Write a study's current results as one HTML file. `study` is a study file, or a stored study's name."""
    from phosflow.tasks.report import write_report

    return write_report(locate(warehouse), os.fspath(study), Path(output))


def sql(query: str, parameters: Parameters = None, *, warehouse: Location = None) -> pl.DataFrame:
    """Run one read-only query. `parameters` fill its `?` or `$name` places."""
    return query_frame(locate(warehouse), query, parameters)


def connect(*, warehouse: Location = None) -> Connection:
    """A read-only DuckDB connection. It sees the results as they are now, so call this again to see newer ones."""
    return open_to_read(locate(warehouse))


def runs(*, warehouse: Location = None) -> pl.DataFrame:
    """Every run, newest first."""
    return sql(history.RUNS, warehouse=warehouse)
