"""The flows. Each ends as failed if an input was rejected or an analysis failed, after doing all the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow

from phosflow.flows.notices import notify
from phosflow.flows.reporting import announce_versions, publish
from phosflow.flows.steps import TASKS
from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.summary import Summary, succeeded
from phosflow.tasks.running import reanalysis
from phosflow.tasks.running.execute import Steps
from phosflow.tasks.running.update import update_study, update_unattended


def _absolute(path: str, what: str) -> Path:
    """A deployed flow starts in a temporary folder, where a warehouse would be lost when it ends."""
    if not Path(path).is_absolute():
        raise PhosflowError(f"The {what} must be an absolute path, not {path!r}. Was it set when you deployed?")
    return Path(path)


@contextmanager
def _steps_on(dask: str | None) -> Iterator[Steps]:
    """`dask` is a scheduler's address, `local`, or nothing."""
    if not dask:
        yield TASKS
        return
    from phosflow.flows.cluster import Cluster

    with Cluster(dask) as cluster:
        yield replace(TASKS, analyse=cluster.start_analysis)


@flow(name="run-study", persist_result=False)
def run_study(
    study: str, warehouse: str, only: list[str] | None = None, dask: str | None = None, force: bool = False
) -> list[Summary]:
    """Ingest the files of a study that changed, validate them, and run the analyses that are stale."""
    file = _absolute(warehouse, "warehouse")
    with _steps_on(dask) as steps:
        summaries = [update_study(_absolute(study, "study"), file.resolve(), steps, only or (), force=force)]
    publish(summaries)
    announce_versions(file, summaries, [])
    return succeeded(summaries)


@flow(name="run-studies", persist_result=False)
def run_studies(
    studies: list[str], warehouse: str, settle_seconds: float = 15, dask: str | None = None
) -> list[Summary]:
    """Do the same for every study file that matches, leaving files that changed within `settle_seconds` for later."""
    file = _absolute(warehouse, "warehouse")
    patterns = [str(_absolute(pattern, "study")) for pattern in studies]
    with _steps_on(dask) as steps:
        summaries = list(update_unattended(patterns, file.resolve(), steps, settle_seconds))
    publish(summaries)
    notify(file.resolve(), summaries)
    visited = [summary.study for summary in summaries]
    announce_versions(file, summaries, reanalysis.lagging_paths(file.resolve(), visited))
    return succeeded(summaries)


@flow(name="reanalyse", persist_result=False)
def reanalyse(
    warehouse: str,
    study: str | None = None,
    only: list[str] | None = None,
    overrides: dict[str, dict[str, Any]] | None = None,
    paths: list[str] | None = None,
    dask: str | None = None,
) -> list[Summary]:
    """Run what is stale from the warehouse alone: after a new version of `paths`, an upgrade, or as a one-off."""
    file = _absolute(warehouse, "warehouse").resolve()
    with _steps_on(dask) as steps:
        summaries = reanalysis.reanalyse(file, steps, study, only or (), overrides, paths or ())
    publish(summaries)
    return succeeded(summaries)
