"""Commands on stored studies as a whole: their status, forgetting one, and a backup of all."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from phosflow.schemas.errors import PhosflowError, StudyError
from phosflow.tasks.commands.history import Listing
from phosflow.tasks.core.files import write_whole
from phosflow.tasks.core.progress import showing
from phosflow.tasks.core.text import printable
from phosflow.tasks.planning.status import Standing, standings, stored_name
from phosflow.tasks.running.update import waiting_for_turn
from phosflow.warehouse.change import Change
from phosflow.warehouse.commit import commit
from phosflow.warehouse.connection import beside, reading
from phosflow.warehouse.pointers import Move
from phosflow.warehouse.reads import read_state, read_studies


def status(warehouse: Path, given: str | None) -> Listing:
    with reading(warehouse):
        names = [stored_name(warehouse, given)] if given else read_studies(warehouse)
        rows = [(name, *each) for name in names for each in standings(warehouse, name)]
    return ["study", "section", "name", "status", "detail"], list(rows)


def warn_of_old_results(warehouse: Path) -> None:
    """Warn of study files and inputs that have changed since the results were computed."""
    with suppress(StudyError):
        for name, *each in status(warehouse, None)[1]:
            if (standing := Standing(*each)).status != "current" and standing.section != "analysis":
                print(printable(f"Warning, in {name}: {standing}"), file=sys.stderr)


def forget(warehouse: Path, given: str) -> str:
    """Withdraw a study from `latest`, and free its name. Its runs stay until they are pruned."""
    name = stored_name(warehouse, given)
    with waiting_for_turn(warehouse, name):
        state = read_state(warehouse, name)
        withdrawn = [Move(key, None) for key in state.pointers]
        commit(warehouse, Change(name, moves=withdrawn, definition={"path": str(state.path)}))
    return name


@showing("Copying the warehouse")
def back_up(warehouse: Path, output: Path) -> Path:
    """Copy the file between two commits."""
    output = output / warehouse.name if output.is_dir() else output
    if output.exists():
        raise PhosflowError(f"{output} exists. Choose another name, so that no earlier backup is lost.")
    if beside(warehouse, "wal").exists():
        commit(warehouse, Change(""))
    with FileLock(beside(warehouse, "lock")), reading(warehouse):
        if beside(warehouse, "wal").exists():
            raise PhosflowError(f"A run was interrupted while it wrote {warehouse}. Try again.")
        return write_whole(output, lambda path: shutil.copy(warehouse, path))
