"""Each input and analysis is a Prefect asset, and its task comes after the tasks of what it reads."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from prefect import State, Task, task
from prefect.assets import Asset, AssetProperties, materialize
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from phosflow.schemas.errors import TransientError
from phosflow.tasks.core.summary import Summary
from phosflow.tasks.planning.plan import content_id

Result = TypeVar("Result")


def _is_transient(_task: Any, _task_run: Any, state: Any) -> bool:
    """Whether a failure is temporary, and so worth a retry. Bad data would only fail again."""
    return isinstance(state.data, TransientError)


# The warehouse decides what is stale, so Prefect neither caches nor stores results.
UNCACHED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
RETRIED: dict[str, Any] = UNCACHED | {"retries": 2, "retry_delay_seconds": [2, 10], "retry_condition_fn": _is_transient}


def run_task(step: Task[[], Result], verb: str, name: str, after: Iterable[State[Any]] = ()) -> State[Result]:
    # Prefect would take a name that is given as text for a template.
    named = step.with_options(name=verb, task_run_name=lambda: f"{verb} {name}")
    state: State[Result] = named(wait_for=list(after), return_state=True)
    return state


class Lineage:
    """The tasks of one flow run, by study and name."""

    def __init__(self, warehouse: Path) -> None:
        self._warehouse = warehouse
        self._ended: dict[tuple[str, str], State[Any]] = {}
        self._turn = Lock()

    def _asset(self, study: str, name: str) -> Asset:
        """The Prefect asset. Its key allows few characters, so a hash keeps apart names that differ only in other
        ones.
        """
        path = "/".join(re.sub(r"[^\w.-]", "_", each, flags=re.ASCII)[:80] for each in (study, name))
        key = f"phosflow://{content_id(str(self._warehouse), study, name)}/{path}"
        return Asset(key=key, properties=AssetProperties(name=f"{study}/{name}"))

    def _task_of(self, study: str, name: str) -> State[Any]:
        """The task that made an input or run, or else a placeholder for what an earlier flow run stored."""
        with self._turn:
            if (study, name) not in self._ended:
                reuse: Task[[], Any] = task(asset_deps=[self._asset(study, name)], **UNCACHED)(
                    lambda: Completed(name="Reused")
                )
                self._ended[study, name] = run_task(reuse, "reuse", name)
        return self._ended[study, name]

    def make(
        self,
        verb: str,
        study: str,
        name: str,
        work: Callable[[], str],
        reads: Iterable[str] = (),
        after: Iterable[State[Any]] = (),
    ) -> str:
        """Run `work`, which stores a version or a run and gives its id. `reads` names its inputs in the study."""
        asset, sources = self._asset(study, name), list(dict.fromkeys(reads))

        def store() -> str:
            asset.add_metadata({"id": (stored := work())})
            return stored

        upstream: list[Any] = [self._asset(study, each) for each in sources if each != name]
        step = materialize(asset, by="phosflow", asset_deps=upstream, **RETRIED)(store)
        state = run_task(step, verb, name, [*after, *(self._task_of(study, each) for each in sources)])
        if state.is_completed():
            self._ended[study, name] = state
        stored: str = state.result()
        return stored

    def show_reused(self, summaries: list[Summary]) -> None:
        """Add a task for each reused run, if the study had any work to do. An idle study gets none."""
        busy = {study for study, _ in self._ended}
        for summary in summaries:
            for outcome in summary.outcomes:
                if summary.study in busy and outcome.status == "reused":
                    self._task_of(summary.study, outcome.name)
