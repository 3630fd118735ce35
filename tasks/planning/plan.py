"""What a study asks for, as ids: the versions of its files, and the runs of its analyses."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phosflow.schemas.analysis import Analysis
from phosflow.schemas.plates import NAMED_BY_FILE
from phosflow.schemas.study import InputFile, Study
from phosflow.warehouse.pointers import Key, Move
from phosflow.warehouse.reads import State

# Raise it when a change to a reader or a check changes what a file becomes, so that files are read anew.
READER_VERSION = 1


def content_id(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    """A file, or the files that match a pattern, with the hashes that they had when the plan was made."""

    role: str
    path: Path
    file: InputFile
    hashes: dict[Path, str]

    @property
    def options(self) -> dict[str, Any]:
        return self.file.model_dump(mode="json", exclude={"path", "url", "sha256"}, exclude_defaults=True)

    @property
    def version_id(self) -> str:
        names = [path.name for path in self.hashes] if self.role in NAMED_BY_FILE else []
        return content_id(self.role, list(self.hashes.values()), self.options, READER_VERSION, *names)


@dataclass(frozen=True)
class Bundle:
    """A dataset, prior or model. Its files become current together or not at all."""

    section: str
    name: str
    sources: dict[str, Source]
    control: str | None
    unreadable: list[str] = field(default_factory=list)
    unsettled: list[Path] = field(default_factory=list)
    """Files that changed so lately that they may still be being written."""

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
    is_one_off: bool = False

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
    seen_at: str | None = None
    """When the files were hashed. None for a plan that was made from what the warehouse remembers."""
    is_whole: bool = True
    """Whether this is the study's definition from now on, so that the names it lacks leave `latest`."""
    one_offs: frozenset[str] = frozenset()
    """Analyses whose runs are stored and not made current."""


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
