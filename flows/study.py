"""The flow behind `phosflow run`."""

from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from phosflow.tasks.analyse import analyse
from phosflow.tasks.execute import Steps, execute
from phosflow.tasks.ingest import ingest, validate
from phosflow.tasks.plan import make_plan
from phosflow.tasks.summary import Summary

# The warehouse decides what is stale, so Prefect neither caches nor stores results.
step = task(cache_policy=NO_CACHE, persist_result=False)
TASKS = Steps(
    ingest=step(ingest).with_options(task_run_name="ingest {source.path.name}"),
    validate=step(validate).with_options(task_run_name="validate {bundle.name}"),
    analyse=step(analyse).with_options(task_run_name="analyse {request.name}"),
)


@flow(name="run-study", persist_result=False)
def run_study(study: str, warehouse: str, only: list[str] | None = None) -> Summary:
    """Ingest the files that changed, validate them, and run the analyses that are stale."""
    return execute(make_plan(Path(study), Path(warehouse), only or []), TASKS)
