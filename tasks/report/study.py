"""What the warehouse holds of a study now, and why anything that the study asks for is not there."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from phosflow.schemas.study import Study
from phosflow.tasks.planning.status import standings, stored_name
from phosflow.tasks.planning.stored_study import stored_study
from phosflow.tasks.report.run import Run
from phosflow.warehouse.pointers import Key
from phosflow.warehouse.reads import State, read_state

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
        """Remove the folders from paths, because the page may be mailed. The known folders may contain spaces."""
        known = [Path(path).parent for path in (self.state.path, self.warehouse, *self.state.sightings) if path]
        for folder in sorted({f"{each}{os.sep}" for each in known if each.is_absolute()}, key=len, reverse=True):
            if folder.count(os.sep) > 1:
                text = text.replace(folder, "")
        return ABSOLUTE_FOLDER.sub("", text)


def read_study(warehouse: Path, given: str) -> StoredStudy:
    name = stored_name(warehouse, given)
    state = read_state(warehouse, name)
    study, pointers = stored_study(name, state), state.pointers
    moves = {each: pointers.get(Key("analysis", each, "run")) for each in study.analyses}
    runs = {each: Run(warehouse, move.target) for each, move in moves.items() if move and move.target}
    gaps = [str(each) for each in standings(warehouse, name) if each.status != "current"]
    return StoredStudy(warehouse, study, state, runs, gaps)
