"""The Python API. `warehouse` is a file; by default `$PHOSFLOW_WAREHOUSE`, else `./warehouse.duckdb`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks import history
from phosflow.tasks.execute import execute, finish_if_settled, plain_steps
from phosflow.tasks.frames import as_study_file
from phosflow.tasks.plan import make_plan
from phosflow.tasks.summary import Outcome, RunError, Summary
from phosflow.warehouse.location import Location, locate
from phosflow.warehouse.query import Parameters, query_frame

if TYPE_CHECKING:
    import polars as pl

__all__ = ["PhosflowError", "RunError", "ingest", "run", "runs", "sql"]


def run(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    warehouse: Location = None,
    only: str | Sequence[str] = (),
    direct: bool = False,
) -> Summary:
    """Ingest, validate and analyse what is stale, as a Prefect flow or, with `direct`, in this process.

    `study` is a study file, or a mapping of the same shape in which a data frame may stand for any table.
    Raises `RunError` at the end if an input was rejected or an analysis failed; the rest is done and stored.
    """
    names = [only] if isinstance(only, str) else list(only)
    with as_study_file(study) if isinstance(study, Mapping) else nullcontext(Path(study)) as path:
        plan = make_plan(path, locate(warehouse), names)
        if direct:
            return finish_if_settled(plan) or execute(plan, plain_steps())
        return finish_if_settled(plan) or _run_flow(path, plan.warehouse, names)


def _run_flow(study: Path, warehouse: Path, only: list[str]) -> Summary:
    from phosflow.flows import prefect_engine
    from phosflow.flows.study import run_study

    with prefect_engine():
        return run_study(str(study.absolute()), str(warehouse), only)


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
        return execute(make_plan(path, locate(warehouse), []), plain_steps(), keep_others=True).outcomes[0]


def sql(query: str, parameters: Parameters = None, *, warehouse: Location = None) -> pl.DataFrame:
    """Run one read-only query. `parameters` fill its `?` or `$name` places."""
    return query_frame(locate(warehouse), query, parameters)


def runs(*, warehouse: Location = None) -> pl.DataFrame:
    """Every run, newest first."""
    return sql(history.RUNS, warehouse=warehouse)
