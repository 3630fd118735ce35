"""The steps as Prefect tasks."""

from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from phosflow.schemas.errors import TransientError
from phosflow.tasks.ingest.steps import ingest, prepare, validate
from phosflow.tasks.running.analyse import analyse
from phosflow.tasks.running.execute import Steps


def _is_transient(_task: Any, _task_run: Any, state: Any) -> bool:
    """Bad data would only fail again, so it fails once."""
    return isinstance(state.data, TransientError)


# The warehouse decides what is stale, so Prefect neither caches nor stores results.
step = task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=2,
    retry_delay_seconds=[2, 10],
    retry_condition_fn=_is_transient,
)
TASKS = Steps(
    ingest=step(ingest).with_options(task_run_name="ingest {source.path.name}"),
    validate=step(validate).with_options(task_run_name="validate {bundle.name}"),
    prepare=step(prepare).with_options(task_run_name="prepare {preparation.name}"),
    analyse=step(analyse).with_options(task_run_name="analyse {request.name}"),
)
