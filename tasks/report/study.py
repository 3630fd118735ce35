"""What the warehouse holds of a study now, and why anything that the study asks for is not there."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from phosflow.schemas.errors import PhosflowError, suggest
from phosflow.schemas.study import Study
from phosflow.tasks.planning.plan import make_request
from phosflow.tasks.planning.stored_study import stored_study
from phosflow.tasks.planning.study_file import load_study
from phosflow.tasks.report.run import Run
from phosflow.warehouse.pointers import Key
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.reads import State, read_state, read_studies

ABSOLUTE_FOLDER = re.compile(r"(?<![^\s'\"(\[=])(?:[A-Za-z]:\\|/)(?:[^\s/\\]+[/\\])+")


@dataclass(frozen=True)
class StoredStudy:
    warehouse: Path
    study: Study
    state: State
    runs: dict[str, Run]
    gaps: list[str]
    """Sentences on what failed, is missing or is out of date."""

    def without_folders(self, text: str) -> str:
        """The page gets mailed, so it names files and not where they lie. Known folders may have spaces."""
        known = [Path(path).parent for path in (self.state.path, self.warehouse, *self.state.sightings) if path]
        for folder in sorted({f"{each}{os.sep}" for each in known if each.is_absolute()}, key=len, reverse=True):
            if folder.count(os.sep) > 1:
                text = text.replace(folder, "")
        return ABSOLUTE_FOLDER.sub("", text)


def _why_absent(warehouse: Path, study: Study, name: str, state: State) -> str:
    request = make_request(study, name, state)
    if isinstance(request, str):
        return f"The analysis {name} is missing. {request}"
    query = "SELECT error FROM runs WHERE request_id = ? AND error IS NOT NULL ORDER BY started_at DESC LIMIT 1"
    if errors := query_rows(warehouse, query, [request.request_id])[1]:
        return f"The analysis {name} failed: {errors[0][0]}"
    return f"The analysis {name} is missing: it has not been run on the current inputs."


def read_study(warehouse: Path, given: str) -> StoredStudy:
    stored = read_studies(warehouse) if warehouse.exists() else []
    in_file = load_study(Path(given)) if given not in stored and os.path.isfile(given) else None  # noqa: PTH113
    name = in_file.name if in_file else given
    if in_file and name not in stored:
        raise PhosflowError(f"The study {name!r} has not been run in {warehouse}. First: phosflow run {given}")
    state = read_state(warehouse, name)
    if state.definition is None:
        raise PhosflowError(
            f"{given!r} is no study file, and no study that has been run in {warehouse}. {suggest(given, stored)}"
        )
    study = stored_study(name, state)
    gaps, runs = [], {}
    if in_file and in_file.model_dump() != study.model_dump():
        gaps.append("The study file differs from the one that was last run. These are the results of that run.")
    present = {key.name for key, move in state.pointers.items() if move.target}
    for entry, section in study.entries():
        if section != "analysis":
            if entry not in present:
                gaps.append(f"The {section.replace('_', ' ')} {entry} is missing: it was rejected, or not yet read.")
        elif (move := state.pointers.get(Key("analysis", entry, "run"))) and move.target:
            runs[entry] = Run(warehouse, move.target)
            request = make_request(study, entry, state)
            if isinstance(request, str) or request.request_id != runs[entry].row["request_id"]:
                gaps.append(f"The analysis {entry} is out of date: its settings or its method have changed since.")
        else:
            gaps.append(_why_absent(warehouse, study, entry, state))
    return StoredStudy(warehouse, study, state, runs, gaps)
