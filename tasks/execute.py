"""Bring the warehouse up to date with a study, doing only the steps that are stale.

The order of work is written here once. A Prefect flow passes the three steps in as tasks; `--direct` passes
the plain functions.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from phosflow.schemas.errors import AnalysisError, InputError, StudyError
from phosflow.tasks.plan import Bundle, Plan, Request, Source, make_request
from phosflow.tasks.study_file import load_study
from phosflow.tasks.summary import Outcome, RunError, Summary, findings, input_notes, run_notes
from phosflow.warehouse.change import Change
from phosflow.warehouse.commit import commit, commit_waiting
from phosflow.warehouse.pointers import Move, effective_moves
from phosflow.warehouse.reads import State, read_state


@dataclass(frozen=True)
class Steps:
    ingest: Callable[[Source, Path], Path]
    """Read a file into a scratch folder."""
    validate: Callable[[Path, str, Bundle, list[Path]], None]
    """Check what was read and store it. Raises `InputError` if the input is rejected."""
    analyse: Callable[[Path, Request], str]
    """Compute and store a run. Raises `AnalysisError` if it fails."""


def plain_steps() -> Steps:
    from phosflow.tasks.analyse import analyse
    from phosflow.tasks.ingest import ingest, validate

    return Steps(ingest, validate, analyse)


class _WorkToDoError(Exception):
    pass


def finish_if_settled(plan: Plan) -> Summary | None:
    """Finish a study whose every version and run is already stored, or return None at the first that is not."""

    def stop(*_: Any) -> NoReturn:
        raise _WorkToDoError

    with suppress(_WorkToDoError):
        return execute(plan, Steps(stop, stop, stop))
    return None


def execute(plan: Plan, steps: Steps, *, keep_others: bool = False) -> Summary:
    """Raises `RunError` at the end if anything was rejected or failed.

    Names that the study no longer has leave `latest`, unless `keep_others` is set.
    """
    commit_waiting(plan.warehouse)
    work = _Execution(plan, steps, read_state(plan.warehouse, plan.study.name))
    work.adopt(keep_others)
    outcomes = [*map(work.update_input, plan.bundles), *map(work.update_analysis, plan.analyses)]
    summary = Summary(plan.study.name, outcomes)
    if summary.errors:
        raise RunError(summary)
    return summary


def _still_claims(other: Path, plan: Plan) -> bool:
    if not other.is_file() or other.samefile(plan.path):
        return False
    try:
        return load_study(other).name == plan.study.name
    except StudyError:
        return True


@dataclass
class _Execution:
    plan: Plan
    steps: Steps
    state: State

    def refresh(self) -> None:
        self.state = read_state(self.plan.warehouse, self.plan.study.name)

    def point(self, moves: list[Move], definition: dict[str, str] | None = None) -> None:
        if definition or effective_moves(self.state.pointers, moves):
            commit(self.plan.warehouse, Change(self.plan.study.name, moves=moves, definition=definition))
            self.refresh()

    def adopt(self, keep_others: bool) -> None:
        """Claim the study's name, store its definition and withdraw what it no longer has."""
        study, state = self.plan.study, self.state
        if state.path and _still_claims(Path(state.path), self.plan):
            raise StudyError(
                f"The name {study.name!r} belongs to {state.path} in this warehouse. "
                f"Give {self.plan.path} another name, or use another warehouse."
            )
        if not keep_others:
            path, definition = str(self.plan.path), study.model_dump_json()
            entries = set(study.entries())
            removed = [Move(key, None) for key in state.pointers if (key.name, key.section) not in entries]
            is_new = (path, definition) != (state.path, state.definition)
            self.point(removed, {"path": path, "definition": definition} if is_new else None)

    def is_known(self, version_id: str) -> bool:
        return version_id in self.state.accepted or version_id in self.state.rejected

    def update_input(self, bundle: Bundle) -> Outcome:
        if bundle.unreadable:
            return Outcome(bundle.section, bundle.name, "rejected", errors=bundle.unreadable)
        warehouse, before, refusal = self.plan.warehouse, self.state.pointers, []
        unread = [source for source in bundle.sources.values() if not self.is_known(source.version_id)]
        if unread or not (self.is_known(bundle.version_id) or self.state.rejected & set(bundle.version_ids)):
            with TemporaryDirectory(prefix="phosflow-") as scratch:
                try:
                    staged = [self.steps.ingest(source, Path(scratch)) for source in unread]
                    self.steps.validate(warehouse, self.plan.study.name, bundle, staged)
                except InputError as error:
                    refusal = [str(error)]
            self.refresh()
        files: dict[str, str | None] = {bundle.version_id: None}
        files |= {source.version_id: str(source.path) for source in bundle.sources.values()}
        if bundle.version_id not in self.state.accepted:
            errors = findings(warehouse, files, "error") or refusal
            has_earlier = any(key[:2] == (bundle.section, bundle.name) for key in before)
            notes = ["The earlier version stays current, and analyses use it."] * has_earlier
            return Outcome(bundle.section, bundle.name, "rejected", None, errors, notes)
        self.point(bundle.moves(self.state, self.state.accepted))
        if self.state.pointers == before:
            return Outcome(bundle.section, bundle.name, "unchanged", bundle.version_id)
        notes = input_notes(warehouse, files)
        return Outcome(bundle.section, bundle.name, "ingested", bundle.version_id, notes=notes)

    def update_analysis(self, name: str) -> Outcome:
        request = make_request(self.plan.study, name, self.state)
        if isinstance(request, str):
            self.point([Move(key, None) for key in self.state.pointers if key[:2] == ("analysis", name)])
            return Outcome("analysis", name, "skipped", errors=[f"Not run. {request}"])
        if request.request_id in self.state.settled:
            run_id, error = self.state.settled[request.request_id]
            self.point([request.move(run_id if error is None else None)])
            if error is None:
                return Outcome("analysis", name, "reused", run_id)
            return Outcome("analysis", name, "failed", run_id, [error])
        try:
            run_id = self.steps.analyse(self.plan.warehouse, request)
            outcome = Outcome("analysis", name, "computed", run_id, notes=run_notes(self.plan.warehouse, run_id))
        except AnalysisError as failure:
            outcome = Outcome("analysis", name, "failed", errors=[str(failure)])
        self.refresh()
        return outcome
