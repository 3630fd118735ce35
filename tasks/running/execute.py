"""Carry out a plan, doing only the steps that are stale.

The order of work is written here once. A Prefect flow passes the steps in as tasks; `--direct` passes the plain
functions.
"""

import json
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from phosflow.schemas.errors import AnalysisError, InputError
from phosflow.tasks.core.summary import Outcome, Summary, findings, input_notes, run_notes
from phosflow.tasks.planning.plan import Bundle, Plan, Preparation, Request, Source, make_preparation, make_request
from phosflow.tasks.running.guards import check_claim, large_loss
from phosflow.warehouse.change import Change
from phosflow.warehouse.commit import commit, commit_waiting
from phosflow.warehouse.connection import lingering, reading
from phosflow.warehouse.pointers import Key, Move, effective_moves
from phosflow.warehouse.reads import State, read_state


@dataclass(frozen=True)
class Steps:
    ingest: Callable[[Source], Any]
    """Read a source. Only `validate` looks at the result."""
    validate: Callable[[Path, str, Bundle, list[Any]], str]
    """Check what was read, store it and give its version. Raises `InputError` if the input is rejected."""
    prepare: Callable[[Path, Preparation], str]
    """Prepare a dataset's measurements and store them, or store why they cannot be prepared."""
    analyse: Callable[[Path, Request], str | Future[str]]
    """Compute and store a run, now or in the background. Raises `AnalysisError` if it fails."""
    expect_files: Callable[[], object]
    """Called as soon as it is known that tables will be read."""
    while_validating: Callable[[set[str]], AbstractContextManager[None]]
    """Gets the kinds of analysis that will read the input."""


def plain_steps() -> Steps:
    from phosflow.tasks.ingest.steps import ingest, prepare, validate
    from phosflow.tasks.ingest.validation.expectations import start_loading
    from phosflow.tasks.running.analyse import analyse
    from phosflow.tasks.running.preloading import preloading

    return Steps(ingest, validate, prepare, analyse, start_loading, preloading)


def execute(plan: Plan, steps: Steps) -> Summary:
    """A rejected input or a failed analysis stops only what depends on it, and is in the summary."""
    with lingering(plan.warehouse):
        return _execute(plan, steps)


def _execute(plan: Plan, steps: Steps) -> Summary:
    commit_waiting(plan.warehouse)
    work = _Execution(plan, steps, read_state(plan.warehouse, plan.study.name))
    if plan.seen_at:
        work.adopt()
    inputs = {bundle.name: work.update_input(bundle) for bundle in plan.bundles}
    work.record_problems(inputs)
    waiting = {name for name, outcome in inputs.items() if outcome.status == "waiting"}
    for name in plan.study.needed_for([*inputs, *plan.analyses]):
        if name in plan.study.datasets and name not in waiting:
            inputs |= work.update_preparation(name, inputs.get(name))
    analyses = work.update_analyses(waiting)
    return Summary(plan.study.name, [*inputs.values(), *(analyses[name] for name in plan.analyses)])


@dataclass
class _Execution:
    plan: Plan
    steps: Steps
    state: State
    one_offs: dict[Key, Move] = field(default_factory=dict)
    """Pointers to one-off runs, which only this execution sees."""

    def refresh(self) -> None:
        self.state = read_state(self.plan.warehouse, self.plan.study.name)

    def point(self, change: Change) -> None:
        if change.definition or change.sightings or effective_moves(self.state.pointers, change.moves):
            commit(self.plan.warehouse, change)
            self.refresh()

    def adopt(self) -> None:
        """Claim the study's name, store its definition and withdraw what it no longer has."""
        study, state = self.plan.study, self.state
        check_claim(self.plan, state)
        ready = [bundle for bundle in self.plan.bundles if not (bundle.unreadable or bundle.unsettled)]
        if any(source.is_table for bundle in ready for source in self.unread(bundle)):
            self.steps.expect_files()
        if self.plan.is_whole:
            stated = study.model_dump_json(exclude_unset=True)
            new = {"path": str(self.plan.path), "definition": study.model_dump_json(), "stated": stated}
            entries = set(study.entries())
            removed = [Move(key, None) for key in state.pointers if (key.name, key.section) not in entries]
            is_new = list(new.values()) != [state.path, state.definition, state.stated]
            self.point(Change(study.name, [], removed, new if is_new else None))

    def record_problems(self, outcomes: dict[str, Outcome]) -> None:
        """Record which inputs could not be accepted, for `status`, the report and SQL."""
        fine, found = ("current", ""), {}
        if self.plan.is_whole and self.plan.seen_at:
            found = dict.fromkeys(self.state.problems.keys() - dict(self.plan.study.entries()).keys(), fine)
        for bundle in self.plan.bundles:
            if (outcome := outcomes[bundle.name]).status != "waiting":
                status = "missing" if bundle.unreadable else outcome.status
                found[bundle.name] = (status, outcome.errors[0]) if outcome.errors else fine
        if new := {name: each for name, each in found.items() if each != self.state.problems.get(name, fine)}:
            commit(self.plan.warehouse, Change(self.plan.study.name, problems=new))

    def new_sightings(self, bundle: Bundle) -> list[list[str]]:
        seen = {
            str(source.path): [[str(path), sha256] for path, sha256 in source.hashes.items()]
            for source in bundle.sources.values()
        }
        new = {path: files for path, files in seen.items() if files != self.state.sightings.get(path)}
        return [[path, json.dumps(files), self.plan.seen_at] for path, files in new.items() if self.plan.seen_at]

    def unread(self, bundle: Bundle) -> list[Source]:
        known = () if self.plan.is_forced else self.state.readings
        return [source for source in bundle.sources.values() if source.reading_id not in known]

    def update_input(self, bundle: Bundle) -> Outcome:
        if bundle.unreadable:
            return Outcome(bundle.section, bundle.name, "rejected", errors=bundle.unreadable)
        warehouse, study, before, refusal = self.plan.warehouse, self.plan.study.name, self.state.pointers, []
        if (unread := self.unread(bundle)) or not (bundle.is_accepted(self.state) or bundle.is_rejected(self.state)):
            if bundle.unsettled:
                notes = [
                    f"{path} changed moments ago and may be incomplete, so it is left for the next run."
                    for path in bundle.unsettled
                ]
                return Outcome(bundle.section, bundle.name, "waiting", notes=notes)
            try:
                staged = [self.steps.ingest(source) for source in unread]
                readers = set(self.plan.study.depending_on([bundle.name])) & set(self.plan.analyses)
                with self.steps.while_validating({self.plan.study.analyses[name].kind for name in readers}):
                    self.steps.validate(warehouse, study, bundle, staged)
            except InputError as error:
                refusal = [str(error)]
            self.refresh()
        versions, paths = bundle.versions(self.state), {role: str(each.path) for role, each in bundle.sources.items()}
        files = {version: paths.get(role) for role, version in versions.items()}
        if not bundle.is_accepted(self.state):
            errors = findings(warehouse, files, "error") or refusal
            has_earlier = any(key[:2] == (bundle.section, bundle.name) for key in before)
            notes = ["The earlier version stays current, and analyses use it."] * has_earlier
            return Outcome(bundle.section, bundle.name, "rejected", None, errors, notes)
        if self.plan.is_unattended and (loss := large_loss(self.plan, bundle, self.state)):
            return Outcome(bundle.section, bundle.name, "held back", None, [loss])
        sightings = self.new_sightings(bundle)
        self.point(Change(study, moves=bundle.moves(self.state), sightings=sightings))
        outcome = Outcome(
            bundle.section, bundle.name, "unchanged", versions[bundle.section], paths=[row[0] for row in sightings]
        )
        if self.state.pointers == before:
            return outcome
        return replace(outcome, status="ingested", notes=input_notes(warehouse, files))

    def update_preparation(self, name: str, read: Outcome | None) -> dict[str, Outcome]:
        """Prepare the dataset's measurements if need be, and add to its outcome that they are new, or why that
        failed.
        """
        if not (preparation := make_preparation(self.plan.study, name, self.state)):
            return {}
        version, before = preparation.version_id, self.state.pointers
        if self.plan.is_forced or not (version in self.state.accepted or version in self.state.rejected):
            self.steps.prepare(self.plan.warehouse, preparation)
            self.refresh()
        self.point(Change(self.plan.study.name, moves=[preparation.move(self.state)]))
        outcome = read or Outcome("dataset", name, "unchanged")
        if version in self.state.rejected:
            errors = findings(self.plan.warehouse, {version: None}, "error")
            return {name: replace(outcome, errors=outcome.errors + errors)}
        if self.state.pointers == before:
            return {}
        outcome = replace(outcome, notes=outcome.notes + input_notes(self.plan.warehouse, {version: None}))
        return {name: replace(outcome, status="prepared") if outcome.status == "unchanged" else outcome}

    def update_analyses(self, waiting: set[str]) -> dict[str, Outcome]:
        """Start each analysis once those that it reads have ended."""
        study = self.plan.study
        outcomes = {name: Outcome("analysis", name, "waiting") for name in study.depending_on(waiting)}
        names = [name for name in self.plan.analyses if name not in outcomes]
        order = TopologicalSorter({name: {use.name for use in study.uses_of(name)} & set(names) for name in names})
        order.prepare()
        running: dict[Future[str], Request] = {}
        while order.is_active():
            for name in order.get_ready():
                started = self.start_analysis(name)
                if isinstance(started, Outcome):
                    outcomes[name] = started
                    order.done(name)
                else:
                    running[started[0]] = started[1]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                request = running.pop(future)
                outcomes[request.name] = self.end_analysis(request, future)
                order.done(request.name)
        return outcomes

    def make_current(self, move: Move) -> None:
        if move.key.name in self.plan.one_offs:
            self.one_offs[move.key] = move
        else:
            self.point(Change(self.plan.study.name, moves=[move]))

    def start_analysis(self, name: str) -> Outcome | tuple[Future[str], Request]:
        request = make_request(self.plan.study, name, replace(self.state, pointers=self.state.pointers | self.one_offs))
        if isinstance(request, str):
            self.make_current(Move(Key("analysis", name, "run"), None))
            return Outcome("analysis", name, "skipped", errors=[f"Not run. {request}"])
        request = replace(request, is_one_off=name in self.plan.one_offs, is_forced=self.plan.is_forced)
        if request.request_id in self.state.settled and not request.is_forced:
            run_id, error = self.state.settled[request.request_id]
            self.make_current(request.move(None if error else run_id))
            return Outcome("analysis", name, "failed" if error else "reused", run_id, [error] if error else [])
        ended: Future[str] = Future()
        try:
            started = self.steps.analyse(self.plan.warehouse, request)
            if isinstance(started, Future):
                return started, request
            ended.set_result(started)
        except AnalysisError as failure:
            ended.set_exception(failure)
        return self.end_analysis(request, ended)

    def end_analysis(self, request: Request, ended: Future[str]) -> Outcome:
        try:
            outcome = Outcome("analysis", request.name, "computed", ended.result())
        except AnalysisError as failure:
            outcome = Outcome("analysis", request.name, "failed", errors=[str(failure)])
        with reading(self.plan.warehouse):
            self.refresh()
            outcome.notes.extend(run_notes(self.plan.warehouse, outcome.id) if outcome.id else ())
        self.make_current(request.move(outcome.id))
        return outcome
