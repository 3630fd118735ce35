"""The steps as Prefect tasks, on this machine or through Dask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from phosflow.schemas.errors import PassingError
from phosflow.tasks.ingest.steps import ingest, validate
from phosflow.tasks.running.analyse import analyse
from phosflow.tasks.running.execute import Steps


def _is_passing(_task: Any, _task_run: Any, state: Any) -> bool:
    """Bad data would only fail again, so it fails once."""
    return isinstance(state.data, PassingError)


# The warehouse decides what is stale, so Prefect neither caches nor stores results.
step = task(
    cache_policy=NO_CACHE, persist_result=False, retries=2, retry_delay_seconds=[2, 10], retry_condition_fn=_is_passing
)
TASKS = Steps(
    ingest=step(ingest).with_options(task_run_name="ingest {source.path.name}"),
    validate=step(validate).with_options(task_run_name="validate {bundle.name}"),
    analyse=step(analyse).with_options(task_run_name="analyse {request.name}"),
)


@contextmanager
def steps_on(dask: str | None) -> Iterator[Steps]:
    """`dask` is a scheduler's address, `local`, or nothing."""
    if not dask:
        yield TASKS
        return
    from phosflow.flows.cluster import Cluster

    with Cluster(dask) as cluster:
        yield replace(TASKS, analyse=cluster.start_analysis)
