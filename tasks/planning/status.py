"""Whether what the warehouse shows of a study is what its files say now. Nothing is read, stored or downloaded."""

import os
from pathlib import Path
from typing import NamedTuple

from phosflow.schemas.errors import PhosflowError, suggest
from phosflow.schemas.study import Study
from phosflow.tasks.planning.frames import is_scratch
from phosflow.tasks.planning.plan import Bundle, make_preparation, make_request
from phosflow.tasks.planning.scan import bundle_of
from phosflow.tasks.planning.stored_study import stored_study
from phosflow.tasks.planning.study_file import load_study
from phosflow.warehouse.pointers import Key
from phosflow.warehouse.reads import State, read_state, read_studies


class Standing(NamedTuple):
    section: str
    name: str
    status: str
    """`current`, `stale`, `rejected`, `held back`, `missing` or `failed`."""
    detail: str = ""

    def __str__(self) -> str:
        verb = "" if self.status == "failed" else "is "
        return f"The {self.section.replace('_', ' ')} {self.name} {verb}{self.status}: {self.detail}"


def stored_name(warehouse: Path, given: str) -> str:
    """`given` is a stored study's name, or its file."""
    stored = read_studies(warehouse) if warehouse.exists() else []
    if given in stored:
        return given
    if not os.path.isfile(given):  # noqa: PTH113
        raise PhosflowError(
            f"{given!r} is neither a study file nor a study that has been run in {warehouse}. {suggest(given, stored)}"
        )
    if (name := load_study(Path(given)).name) not in stored:
        raise PhosflowError(f"The study {name!r} has not been run in {warehouse}. Run it first: phosflow run {given}")
    return name


def changed_files(bundle: Bundle, state: State) -> list[str]:
    """The names of the input's files that have changed since they were last accepted."""
    return [
        source.path.name
        for source in bundle.sources.values()
        if [sha256 for _, sha256 in state.sightings.get(str(source.path), [])] != list(source.hashes.values())
    ]


def _of_input(study: Study, name: str, state: State) -> tuple[str, str]:
    has_version = any(key.name == name and move.target for key, move in state.pointers.items())
    older = " The results are those of the earlier data." * has_version
    status, detail = state.problems.get(name, ("current", ""))
    if not is_scratch(path := Path(str(state.path))):
        bundle = bundle_of(study, name, path, may_download=False)
        if bundle.unreadable:
            return "missing", bundle.unreadable[0] + older
        if status == "current" and (changed := changed_files(bundle, state)) and has_version:
            return "stale", f"{', '.join(changed)} has changed since it was read.{older}"
        if status == "current" and bundle.is_accepted(state) and _lags(bundle, state):
            return "stale", f"another study has read newer versions of its files, but this one has not.{older}"
    if status != "current":
        return status, detail + older
    if not has_version:
        return "missing", "it has not been read yet."
    preparation = make_preparation(study, name, state) if name in study.datasets else None
    if preparation and preparation.move(state) != state.pointers.get(Key("dataset", name, "prepared")):
        return "stale", "it has not been prepared with the current settings and methods."
    return "current", ""


def _lags(bundle: Bundle, state: State) -> bool:
    return any(move.target and move != state.pointers.get(move.key) for move in bundle.moves(state))


def _of_analysis(study: Study, name: str, state: State, amiss: set[str]) -> tuple[str, str]:
    request, move = make_request(study, name, state), state.pointers.get(Key("analysis", name, "run"))
    if isinstance(request, str):
        return "stale" if move else "missing", request
    run_id, error = state.settled.get(request.request_id, (None, None))
    if not move:
        return ("failed", error) if error else ("missing", "it has not been run on the current inputs.")
    if move.target != run_id:
        return "stale", "its settings or its method have changed since."
    if behind := [each for each in study.needed_for([name]) if each in amiss]:
        return "stale", f"it was computed from the earlier version of {behind[0]}."
    return "current", ""


def standings(warehouse: Path, name: str) -> list[Standing]:
    """The study's file, each of its inputs and each of its analyses."""
    state = read_state(warehouse, name)
    study, path, own = stored_study(name, state), Path(str(state.path)), ("current", "")
    try:
        if not is_scratch(path) and load_study(path).model_dump() != study.model_dump():
            own = "stale", "the study file differs from the one that was last run. The results are those of that run."
    except PhosflowError as error:
        own = "rejected" if path.exists() else "missing", str(error)
    inputs = [
        Standing(section, each, *_of_input(study, each, state))
        for each, section in study.entries()
        if section != "analysis"
    ]
    amiss = {each.name for each in inputs if each.status != "current"}
    analyses = [Standing("analysis", each, *_of_analysis(study, each, state, amiss)) for each in study.analyses]
    return [Standing("study", name, *own), *inputs, *analyses]
