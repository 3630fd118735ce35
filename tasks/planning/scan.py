"""Make a study's plan from the files that are on disk now."""

import glob
import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from phosflow.models.dynamics.builtin import PREFIX, builtin_files
from phosflow.schemas.errors import DownloadError, StudyError, suggest
from phosflow.schemas.study import InputFile, Study
from phosflow.tasks.planning.petab_files import is_petab, members
from phosflow.tasks.planning.plan import Bundle, Plan, Source
from phosflow.warehouse.change import now

MAX_FILE_BYTES = 4 * 10**9
MAX_FILES = 10_000
UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart", "~")
# A second write within one tick of a file system's clock leaves a file's times as they were.
CLOCK_TICK_SECONDS = 2

_hashed: dict[Path, tuple[tuple[int, ...], str]] = {}


def stated_path(study_path: Path, file: InputFile) -> Path:
    """Where the study says that a file is, in the form by which studies know that they share it."""
    if file.path.startswith(PREFIX):
        files = {PREFIX + name: path for name, path in builtin_files().items()}
        if file.path not in files:
            raise StudyError(f"There is no built-in model {file.path!r}. {suggest(file.path, files)}")
        return files[file.path]
    return (study_path.parent / Path(file.path).expanduser()).resolve()


def matching(path: Path) -> list[Path]:
    """The file itself, else the files that it matches as a pattern, without editors' and downloads' leftovers."""
    if path.is_file():
        return [path]
    # The folders that exist are no part of the pattern, even if their names have brackets.
    root = next(folder for folder in path.absolute().parents if folder.is_dir())
    names = glob.glob(str(path.absolute().relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    found = (root / name for name in sorted(names) if not name.endswith(UNFINISHED))
    return [each for each in found if each.is_file() and not each.name.startswith("~$")]


def is_unsettled(path: Path, settle_seconds: float) -> bool:
    """Whether the file changed too recently. A copy can keep an old modification time, so the ctime counts too."""
    status = path.stat()
    return any(abs(time.time() - moment) < settle_seconds for moment in (status.st_mtime, status.st_ctime))


def needed_names(study: Study, only: Sequence[str]) -> list[str]:
    names = [name for name, _ in study.entries()]
    for name in only:
        if name not in names:
            raise StudyError(f"The study {study.name!r} has no input or analysis {name!r}. {suggest(name, names)}")
    return study.needed_for(list(only) or names)


def scan(study: Study, path: Path, warehouse: Path, only: Sequence[str], settle_seconds: float = 0) -> Plan:
    path, seen_at, needed = path.absolute().parent.resolve() / path.name, now(), needed_names(study, only)
    bundles = [bundle_of(study, name, path, settle_seconds) for name in needed if name not in study.analyses]
    return Plan(study, path, warehouse, bundles, [name for name in needed if name in study.analyses], seen_at)


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def known_sha256(path: Path) -> str | None:
    """The hash that this process has already taken, if nothing has touched the file since."""
    identity, digest = _hashed.get(path, ((), None))
    return digest if identity == _identity(path) else None


def _sha256(path: Path) -> str:
    if digest := known_sha256(path):
        return digest
    identity, is_fresh = _identity(path), is_unsettled(path, CLOCK_TICK_SECONDS)
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if not is_fresh:
        _hashed[path] = identity, digest
    return digest


def bundle_of(
    study: Study, name: str, study_path: Path, settle_seconds: float = 0, *, may_download: bool = True
) -> Bundle:
    bundle = Bundle(study.section_of(name), name, {}, study.control_of(name))
    for role, file in study.files_of(name).items():
        path = stated_path(study_path, file)
        try:
            if may_download and file.url and not path.exists():
                from phosflow.tasks.core.download import download

                download(file.url, path, sha256=file.sha256)
            named = members(path) if is_petab(role, path) and path.is_file() else []
            if absent := [each for each in named if not each.is_file()]:
                bundle.unreadable.append(f"{path} names {absent[0]}, and there is no such file.")
            elif not (paths := [path, *named] if named else matching(path)):
                others = [each.name for each in path.parent.glob("*") if each.is_file()]
                hint = suggest(path.name, others) if others else "Paths are relative to the study file."
                bundle.unreadable.append(f"{path}: there is no such file. {hint}")
            elif len(paths) > MAX_FILES or sum(each.stat().st_size for each in paths) > MAX_FILE_BYTES:
                bundle.unreadable.append(f"{path} is past the limit of 4 GB and 10,000 files. Save it as Parquet.")
            else:
                hashes = {each: _sha256(each) for each in paths}
                bundle.sources[role] = Source(role, path, file, hashes, study.expectations_of(name, role))
                if file.sha256 and [file.sha256] != list(hashes.values())[: 1 if named else None]:
                    bundle.unreadable.append(f"{path} does not have the sha256 in the study. Restore or delete it.")
                bundle.unsettled.extend(each for each in paths if is_unsettled(each, settle_seconds))
        except DownloadError as error:
            bundle.unreadable.append(str(error))
        except OSError as error:
            bundle.unreadable.append(f"{path} cannot be read: {error.strerror}.")
    return bundle
