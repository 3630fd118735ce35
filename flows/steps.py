"""The steps as Prefect tasks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State, task

from phosflow.flows.lineage import RETRIED, Lineage, run_task
from phosflow.tasks.planning.plan import Bundle, Preparation, Request, Source
from phosflow.tasks.running.execute import Steps, plain_steps


def analysis_task(lineage: Lineage, analyse: Callable[[Path, Request], Any], warehouse: Path, request: Request) -> str:
    reads = [str(name) for _, name, _, target in request.sources if target]
    return lineage.make("analyse", request.study, request.name, partial(analyse, warehouse, request), reads)


def task_steps(lineage: Lineage) -> Steps:
    plain = plain_steps()

    def ingest(source: Source) -> State[Any]:
        """Prefect keeps a task's result, so the file's rows come in a list that `validate` empties."""
        state = run_task(task(**RETRIED)(lambda: [plain.ingest(source)]), "ingest", source.path.name)
        state.result()
        return state

    def validate(warehouse: Path, study: str, bundle: Bundle, read: list[State[Any]]) -> str:
        work = partial(plain.validate, warehouse, study, bundle, [state.result().pop() for state in read])
        return lineage.make("validate", study, bundle.name, work, after=read)

    def prepare(warehouse: Path, preparation: Preparation) -> str:
        work = partial(plain.prepare, warehouse, preparation)
        return lineage.make("prepare", preparation.study, preparation.name, work, [preparation.name])

    analyse = partial(analysis_task, lineage, plain.analyse)
    return replace(plain, ingest=ingest, validate=validate, prepare=prepare, analyse=analyse)
