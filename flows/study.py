"""The flows. Each ends as failed if an input was rejected or an analysis failed, after doing all the rest."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow

from phosflow.flows.expiry import expire_runs
from phosflow.flows.lineage import Lineage
from phosflow.flows.notices import notify
from phosflow.flows.reporting import announce_versions, publish
from phosflow.flows.steps import task_steps
from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.summary import Summary, succeeded
from phosflow.tasks.running import reanalysis
from phosflow.tasks.running.execute import Steps
from phosflow.tasks.running.update import update_study, update_unattended


def _absolute(path: str, what: str) -> Path:
    """Require an absolute path. A deployed flow starts in a temporary folder, where a warehouse would be lost."""
    if not Path(path).is_absolute():
        raise PhosflowError(f"The {what} must be an absolute path, not {path!r}. Was it set when you deployed?")
    return Path(path)


def _as_tasks(warehouse: Path, dask: str | None, update: Callable[[Steps], list[Summary]]) -> list[Summary]:
    """`dask` is a scheduler's address, `local`, or nothing."""
    steps = task_steps(lineage := Lineage(warehouse))
    with ExitStack() as held:
        if dask:
            from phosflow.flows.cluster import Cluster

            steps = replace(steps, analyse=held.enter_context(Cluster(dask, lineage)).start_analysis)
        summaries = update(steps)
    lineage.show_reused(summaries)
    publish(summaries)
    return summaries


@flow(name="run-study", persist_result=False)
def run_study(
    study: str, warehouse: str, only: list[str] | None = None, dask: str | None = None, force: bool = False
) -> list[Summary]:
    """Ingest the files of a study that changed, validate them, and run the analyses that are stale."""
    path, file = _absolute(study, "study"), _absolute(warehouse, "warehouse").resolve()
    summaries = _as_tasks(file, dask, lambda steps: [update_study(path, file, steps, only or (), force=force)])
    announce_versions(file, summaries, [])
    return succeeded(summaries)


@flow(name="run-studies", persist_result=False)
def run_studies(
    studies: list[str], warehouse: str, settle_seconds: float = 15, dask: str | None = None, keep_days: float = 14
) -> list[Summary]:
    """Do the same for every study file that matches, leaving files that changed within `settle_seconds` for later."""
    file = _absolute(warehouse, "warehouse").resolve()
    patterns = [str(_absolute(pattern, "study")) for pattern in studies]
    expire_runs(warehouse, keep_days)
    summaries = _as_tasks(file, dask, lambda steps: list(update_unattended(patterns, file, steps, settle_seconds)))
    notify(file, summaries, "scheduled")
    announce_versions(file, summaries, reanalysis.lagging_paths(file, [summary.study for summary in summaries]))
    return succeeded(summaries)


@flow(name="reanalyse", persist_result=False)
def reanalyse(
    warehouse: str,
    study: str | None = None,
    only: list[str] | None = None,
    overrides: dict[str, dict[str, Any]] | None = None,
    paths: list[str] | None = None,
    dask: str | None = None,
    keep_days: float = 14,
) -> list[Summary]:
    """Run what is stale from the warehouse alone: after a new version of `paths`, an upgrade, or as a one-off."""
    file = _absolute(warehouse, "warehouse").resolve()
    summaries = _as_tasks(
        file, dask, lambda steps: reanalysis.reanalyse(file, steps, study, only or (), overrides, paths or ())
    )
    if paths:
        expire_runs(warehouse, keep_days)
        notify(file, summaries, "on-new-version")
    return succeeded(summaries)
