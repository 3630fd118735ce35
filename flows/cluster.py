"""Analyses on a Dask cluster. Inputs travel to a worker and rows travel back: only this process commits."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any

from prefect import task
from prefect_dask.task_runners import DaskTaskRunner

from phosflow.flows.lineage import UNCACHED, Lineage
from phosflow.flows.steps import analysis_task
from phosflow.schemas.errors import PhosflowError, TransientAnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.progress import announce
from phosflow.tasks.planning.plan import Request
from phosflow.tasks.running.analyse import store
from phosflow.tasks.running.batches import compute_on_worker

# Each analysis in flight holds its inputs in this process's memory.
MOST_IN_FLIGHT = 16
CONNECT_SECONDS = 60
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": logging.ERROR}

COMPUTE = task(task_run_name="compute {request.name}", **UNCACHED)(compute_on_worker)

# Not a parameter, because Prefect sends a task's parameters along with the tasks that it submits.
_runner: ContextVar[DaskTaskRunner] = ContextVar("runner")


def analyse_on_cluster(warehouse: Path, request: Request) -> str:
    inputs = Inputs(warehouse, request.ids, portable=True)
    given = {"request": request, "inputs": inputs, "code": request.code}
    try:
        computed = _runner.get().submit(COMPUTE, given).result()
    except PhosflowError:
        raise
    except Exception as fault:
        raise TransientAnalysisError(f"Dask could not compute it: {type(fault).__name__}: {fault}") from fault
    return store(warehouse, request, *computed)


class Cluster(ExitStack):
    """Connects, or starts local workers, only when the first analysis needs them."""

    def __init__(self, address: str, lineage: Lineage) -> None:
        super().__init__()
        self._address, self._lineage = address, lineage
        self._runner: DaskTaskRunner | None = None
        self._threads = ThreadPoolExecutor(MOST_IN_FLIGHT)
        self.callback(self._threads.shutdown, wait=False, cancel_futures=True)

    def _connect(self) -> DaskTaskRunner:
        announce(f"Connecting to Dask ({self._address})")
        where: dict[str, Any] = {"cluster_kwargs": LOCAL} if self._address == "local" else {"address": self._address}
        runner: DaskTaskRunner = self.enter_context(DaskTaskRunner(**where))
        try:
            runner.client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise PhosflowError(f"No Dask worker answers at {self._address}: {error}") from None
        return runner

    def start_analysis(self, warehouse: Path, request: Request) -> Future[str]:
        self._runner = self._runner or self._connect()
        announce(f"Analysing {request.name} ({request.parameters.kind})")
        context = copy_context()
        context.run(_runner.set, self._runner)
        return self._threads.submit(
            context.run, lambda: analysis_task(self._lineage, analyse_on_cluster, warehouse, request)
        )
