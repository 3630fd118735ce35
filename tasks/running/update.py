"""Bring the warehouse up to date with study files."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from phosflow.schemas.errors import PhosflowError, WarehouseError
from phosflow.tasks.core.summary import Outcome, Summary
from phosflow.tasks.core.text import printable
from phosflow.tasks.planning.scan import is_unsettled, matching, scan
from phosflow.tasks.planning.study_file import load_study
from phosflow.tasks.running.execute import Steps, execute
from phosflow.warehouse.connection import beside
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.turns import turn_of

Result = TypeVar("Result")


class _WouldWorkError(Exception):
    pass


def _stop(*_: Any) -> NoReturn:
    raise _WouldWorkError


def if_settled(update: Callable[[Steps], Result]) -> Result | None:
    """Finish an update if all its versions and runs are already stored. Return None as soon as one is not."""
    with suppress(_WouldWorkError):
        return update(Steps(*[_stop] * len(fields(Steps))))
    return None


def waiting_for_turn(warehouse: Path, study: str) -> AbstractContextManager[None]:
    notice = printable(f"Waiting for another run of {study} to end")
    return turn_of(warehouse, study, lambda: print(notice, file=sys.stderr, flush=True))


def update_study(
    path: Path, warehouse: Path, steps: Steps, only: Sequence[str] = (), is_whole: bool = True, force: bool = False
) -> Summary:
    with waiting_for_turn(warehouse, load_study(path).name):
        # The wait may have been long, so the study is read again.
        return execute(
            replace(scan(load_study(path), path, warehouse, only), is_whole=is_whole, is_forced=force), steps
        )


def _study_files(pattern: Path) -> list[Path]:
    """A pattern may match nothing yet, whereas a named file that is absent is an error."""
    return matching(pattern) or ([] if "*" in str(pattern) else [pattern])


def _lost_files(pattern: Path, warehouse: Path) -> list[Path]:
    """The stored studies that a pattern used to match, if it now matches nothing, as when a share is not mounted."""
    stored = query_rows(warehouse, "SELECT path FROM latest.studies")[1] if warehouse.exists() else []
    root = Path(*takewhile(lambda part: "*" not in part, pattern.parts))
    inside = [Path(path) for (path,) in stored if Path(path).is_relative_to(root.resolve())]
    return [path for path in inside if path.match(pattern.name) and not path.exists()]


def notice_blocks(warehouse: Path, summaries: list[Summary]) -> dict[str, tuple[str, str]]:
    """Each study's name and block, by its name and by its file, since a broken file gives no name.

    The files are asked too, for when it is the warehouse that cannot be read.
    """
    found = {}
    for path in [each.study for each in summaries if each.errors and each.outcomes[0].section == "study"]:
        with suppress(PhosflowError):
            if (study := load_study(Path(path))).notify:
                found[path] = study.name, study.notify
    with suppress(PhosflowError):
        for name, path, stated in query_rows(warehouse, "SELECT study, path, definition FROM latest.studies")[1]:
            if block := json.loads(stated).get("notify"):
                found[name] = found[path] = name, block
    return found


def check_studies(patterns: Sequence[Path]) -> None:
    """Refuse at once what would make every scheduled run fail."""
    for pattern in patterns:
        for path in _study_files(pattern):
            load_study(path)


def update_unattended(
    patterns: Sequence[str], warehouse: Path, steps: Steps, settle_seconds: float
) -> Iterator[Summary]:
    """Update every study file that matches. What is being written, or being updated, is left for the next time."""
    # The lock file outlasts a warehouse that was moved.
    is_lost = beside(warehouse, "lock").exists() and not warehouse.exists()
    for pattern in map(Path, patterns):
        for path in _study_files(pattern) or _lost_files(pattern, warehouse) or [pattern] * is_lost:
            try:
                if is_lost:
                    raise WarehouseError(f"{warehouse} is gone. Put it back, or start anew with `phosflow run`.")
                if path.is_file() and is_unsettled(path, settle_seconds):
                    _stop()
                study = load_study(path)
                with turn_of(warehouse, study.name, _stop):
                    summary = execute(
                        replace(scan(study, path, warehouse, (), settle_seconds), is_unattended=True), steps
                    )
            except _WouldWorkError:
                summary = Summary(str(path), [Outcome("study", path.name, "waiting")])
            except PhosflowError as error:
                summary = Summary(str(path), [Outcome("study", path.name, "failed", errors=[str(error)])])
            yield summary
