"""What a study asks for, as ids: the versions of its files, and the runs of its analyses."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phosflow.schemas.analysis import Analysis
from phosflow.schemas.errors import StudyError, suggest
from phosflow.schemas.study import InputFile, Study
from phosflow.tasks.study_file import load_study
from phosflow.warehouse.pointers import Key, Move
from phosflow.warehouse.reads import State

# Raise it when a change to a reader or a check changes what a file becomes, so that files are read anew.
READER_VERSION = 1
MAX_FILE_BYTES = 4 * 10**9


def content_id(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    """One file, with the hash that it had when the plan was made."""

    role: str
    path: Path
    file: InputFile
    sha256: str

    @property
    def options(self) -> dict[str, Any]:
        return self.file.model_dump(mode="json", exclude={"path"}, exclude_defaults=True)

    @property
    def version_id(self) -> str:
        return content_id(self.role, self.sha256, self.options, READER_VERSION)


@dataclass(frozen=True)
class Bundle:
    """A dataset, prior or model. Its files become current together or not at all."""

    section: str
    name: str
    sources: dict[str, Source]
    control: str | None
    unreadable: list[str]

    @property
    def members(self) -> dict[str, str]:
        versions = {role: source.version_id for role, source in self.sources.items()}
        return versions | ({"control": self.control} if self.control else {})

    @property
    def version_id(self) -> str:
        """A dataset's files are also checked against each other, which makes a version of its own."""
        return content_id(self.members) if self.section == "dataset" else self.members[self.section]

    @property
    def version_ids(self) -> list[str]:
        return list(dict.fromkeys([*(each.version_id for each in self.sources.values()), self.version_id]))

    def targets(self, provides: dict[str, list[str]]) -> dict[str, str]:
        """The version for each role. A design inside the measurements serves where no file gives one."""
        carried = {role: each for each in self.version_ids for role in provides.get(each, [])}
        return carried | self.members | {self.section: self.version_id}

    def moves(self, state: State, provides: dict[str, list[str]]) -> list[Move]:
        gone = {key.role: None for key in state.pointers if key[:2] == (self.section, self.name)}
        targets = gone | self.targets(provides)
        return [Move(Key(self.section, self.name, role), target) for role, target in targets.items()]


@dataclass(frozen=True)
class Request:
    """An analysis on the versions and runs that are current."""

    study: str
    name: str
    parameters: Analysis
    ids: dict[str, dict[str, str]]
    sources: list[list[str | None]]

    @property
    def resolved(self) -> dict[str, Any]:
        """The parameters without the names of inputs, which mean nothing outside the study."""
        named = {use.slot.partition(".")[0] for use in self.parameters.uses()}
        return self.parameters.model_dump(mode="json", exclude=None if self.parameters.stores_names else named)

    @property
    def request_id(self) -> str:
        return content_id(self.resolved, self.ids, self.parameters.version)

    def move(self, run_id: str | None) -> Move:
        return Move(Key("analysis", self.name, "run"), run_id, self.sources if run_id else [])


@dataclass(frozen=True)
class Plan:
    study: Study
    path: Path
    warehouse: Path
    bundles: list[Bundle]
    analyses: list[str]
    """Each after those that it reads."""


def make_plan(path: Path, warehouse: Path, only: list[str]) -> Plan:
    study = load_study(path)
    names = [name for name, _ in study.entries()]
    for name in only:
        if name not in names:
            raise StudyError(f"{path} has no input or analysis {name!r}. {suggest(name, names)}")
    needed = study.needed_for(only or names)
    bundles = [_bundle(study, name, path.parent) for name in needed if name not in study.analyses]
    return Plan(study, path.resolve(), warehouse, bundles, [name for name in needed if name in study.analyses])


def _bundle(study: Study, name: str, folder: Path) -> Bundle:
    sources, unreadable = {}, []
    for role, file in study.files_of(name).items():
        path = folder / Path(file.path).expanduser()
        try:
            if not path.is_file():
                others = [each.name for each in path.parent.glob("*") if each.is_file()]
                hint = suggest(path.name, others) if others else "Paths are relative to the study file."
                unreadable.append(f"{path}: there is no such file. {hint}")
            elif path.stat().st_size > MAX_FILE_BYTES:
                unreadable.append(f"{path} is over the limit of 4 GB. Split it, or save it as Parquet.")
            else:
                with path.open("rb") as content:
                    sources[role] = Source(role, path, file, hashlib.file_digest(content, "sha256").hexdigest())
        except OSError as error:
            unreadable.append(f"{path} cannot be read: {error.strerror}.")
    control = study.datasets[name].control if name in study.datasets else None
    return Bundle(study.section_of(name), name, sources, control, unreadable)


def make_request(study: Study, name: str, state: State) -> Request | str:
    """The request for an analysis, or the reason why there is none yet."""
    ids: dict[str, dict[str, str]] = {}
    sources: list[list[str | None]] = []
    for use in study.uses_of(name):
        section = study.section_of(use.name)
        found = ids.setdefault(use.slot, {})
        for role in (*use.roles, *use.optional):
            pointer = state.pointers.get(Key(section, use.name, role))
            target = pointer.target if pointer else None
            if target:
                found[role] = target
            elif role in use.roles:
                lacks = "result" if role == "run" else f"accepted {role}"
                return f"The {section} {use.name!r} has no {lacks}."
            sources.append([section, use.name, role, target])
    return Request(study.name, name, study.analyses[name], ids, sources)
