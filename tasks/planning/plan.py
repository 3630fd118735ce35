"""What a study asks for, as ids: the versions of its files, and the runs of its analyses."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phosflow.schemas.analysis import Analysis, Use
from phosflow.schemas.expectations import LabExpectation
from phosflow.schemas.kinds import kind_named
from phosflow.schemas.plates import NAMED_BY_FILE
from phosflow.schemas.prepared import FOR_NORMALIZING
from phosflow.schemas.study import InputFile, Study
from phosflow.tasks.planning.code import Code, code_of
from phosflow.warehouse.pointers import Key, Move
from phosflow.warehouse.reads import State

Ids = dict[str, dict[str, str]]

READERS = "phosflow.tasks.ingest.steps"
PREPARER = "phosflow.tasks.prepare.measurements"


def content_id(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    """A file, or the files that match a pattern, with the hashes that they had when the plan was made."""

    role: str
    path: Path
    file: InputFile
    hashes: dict[Path, str]
    expectations: dict[str, LabExpectation] = field(default_factory=dict)

    @property
    def is_table(self) -> bool:
        """Great Expectations checks tables. A model is checked by the libraries that read it."""
        return self.role != "ode_model"

    @property
    def options(self) -> dict[str, Any]:
        return self.file.model_dump(mode="json", exclude={"path", "url", "sha256"}, exclude_defaults=True)

    @property
    def reading_id(self) -> str:
        """Identifies these bytes, read with these options. Once they were read, `State.readings` gives their
        version.
        """
        names = [path.name for path in self.hashes] if self.role in NAMED_BY_FILE or len(self.hashes) > 1 else []
        expected = {name: each.model_dump(mode="json", exclude={"inputs"}) for name, each in self.expectations.items()}
        return content_id(self.role, list(self.hashes.values()), self.options, expected, code_of(READERS).id, *names)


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
    def reading_id(self) -> str:
        """Identifies the files together. A dataset's files are checked against each other, and so get a joint
        version.
        """
        readings = {role: source.reading_id for role, source in self.sources.items()}
        return content_id(readings, self.control) if self.section == "dataset" else readings[self.section]

    def versions(self, state: State) -> dict[str, str]:
        """The version of each file, and of the whole, as far as they have been read."""
        readings = {role: source.reading_id for role, source in self.sources.items()} | {self.section: self.reading_id}
        return {role: state.readings[each] for role, each in readings.items() if each in state.readings}

    def is_accepted(self, state: State) -> bool:
        return state.readings.get(self.reading_id) in state.accepted

    def is_rejected(self, state: State) -> bool:
        return not state.rejected.isdisjoint(self.versions(state).values())

    def targets(self, state: State) -> dict[str, str]:
        """What each role points to. A design inside the measurements serves where no file gives one."""
        versions = self.versions(state)
        carried = {role: each for each in versions.values() for role in state.accepted.get(each, [])}
        return carried | versions | ({"control": self.control} if self.control else {})

    def moves(self, state: State) -> list[Move]:
        roles = [key.role for key in state.pointers if key[:2] == (self.section, self.name) and key.role != "prepared"]
        targets = dict.fromkeys(roles) | self.targets(state)
        return [Move(Key(self.section, self.name, role), target) for role, target in targets.items()]


@dataclass(frozen=True)
class Preparation:
    """A dataset's current measurements, to be prepared for its analyses and stored as a version of their own."""

    study: str
    name: str
    settings: dict[str, Any]
    ids: dict[str, str]
    sources: list[list[str | None]]

    @property
    def version_id(self) -> str:
        return content_id(self.settings, self.ids, code_of(PREPARER).id)

    def move(self, state: State) -> Move:
        key = Key("dataset", self.name, "prepared")
        return Move(key, self.version_id, self.sources) if self.version_id in state.accepted else Move(key, None)


@dataclass(frozen=True)
class Request:
    """An analysis on the versions and runs that are current."""

    study: str
    name: str
    parameters: Analysis
    ids: Ids
    sources: list[list[str | None]]
    is_one_off: bool = False
    is_forced: bool = False

    @property
    def code(self) -> Code:
        kind = kind_named(self.parameters.kind)
        return code_of(kind.parameters, kind.step)

    @property
    def resolved(self) -> dict[str, Any]:
        """The parameters without the names of inputs, which mean nothing outside the study."""
        named = {use.slot.partition(".")[0] for use in self.parameters.uses()}
        return self.parameters.model_dump(mode="json", exclude=None if self.parameters.stores_names else named)

    @property
    def request_id(self) -> str:
        return content_id(self.resolved, self.ids, self.code.id)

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
    is_unattended: bool = False
    """Whether the run is unattended, so that a file which has lost much of its content is held back."""
    is_forced: bool = False
    """Whether to read and compute again what is already stored."""


def _current(study: Study, uses: list[Use], state: State) -> tuple[Ids, list[list[str | None]]] | str:
    """The ids by slot and role, with the pointers that gave them. If something is missing, a sentence that says
    what.
    """
    ids: Ids = {}
    sources: list[list[str | None]] = []
    for use in uses:
        section = study.section_of(use.name)
        found = ids.setdefault(use.slot, {})
        for role in (*use.roles, *use.optional):
            pointer = state.pointers.get(Key(section, use.name, role))
            target = pointer.target if pointer else None
            if target:
                found[role] = target
            elif role in use.roles:
                lacks = {"run": "result", "prepared": "prepared measurements"}.get(role, f"accepted {role}")
                return f"The {section} {use.name!r} has no {lacks}."
            sources.append([section, use.name, role, target])
    return ids, sources


def make_preparation(study: Study, name: str, state: State) -> Preparation | None:
    """None for a dataset that has no accepted measurements."""
    found = _current(study, [Use("dataset", name, ("dataset",), ("measurements", "samples"), FOR_NORMALIZING)], state)
    if isinstance(found, str):
        return None
    settings = study.datasets[name].model_dump(mode="json", include={"normalize", "reference"})
    return Preparation(study.name, name, settings, found[0]["dataset"], found[1])


def make_request(study: Study, name: str, state: State) -> Request | str:
    """The request for an analysis, or the reason why there is none yet."""
    found, parameters = _current(study, study.uses_of(name), state), study.analyses[name]
    if not parameters.uses_seed:
        parameters = parameters.model_copy(update={"seed": 0})
    return found if isinstance(found, str) else Request(study.name, name, parameters, *found)
