"""The commit: whole or not at all, one at a time, and never blocked by a reader.

DuckDB lets no process write a file that another has open. So, under a lock of our own:

- a free file is written in place;
- a file that is open read-only is copied, and the copy is written and renamed over it. The reader keeps
  its snapshot;
- a file that is open for writing is waited for. It is never replaced, because the holder's write-ahead
  log would be replayed onto the new file.
"""

import os
import shutil
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

import duckdb
from filelock import FileLock

from phosflow.schemas.errors import WarehouseBusyError, WarehouseError
from phosflow.warehouse import pending
from phosflow.warehouse.change import Change, apply_change
from phosflow.warehouse.connection import (
    NEW_FILE,
    THREAD_TURN,
    attach,
    beside,
    detaching,
    let_go,
    literal,
    patiently,
)
from phosflow.warehouse.layout import apply_layout


def commit(path: Path, change: Change) -> None:
    """Commit `change`, after any that wait on disk. If a writer stays in the way, `change` joins those."""
    try:
        patiently(lambda: _commit_now(path, [change]))
    except WarehouseBusyError as busy:
        if not change.records:
            raise
        folder = pending.save(path, change)
        raise WarehouseError(
            f"{busy} The finished work is kept in {folder.parent}, and the next command commits it."
        ) from None


def commit_waiting(path: Path) -> None:
    """Commit what waits on disk, if the file can be written now."""
    if pending.waiting(path) and os.access(path, os.W_OK):
        with suppress(WarehouseBusyError):
            _commit_now(path, [])


def _lock_of(path: Path) -> AbstractContextManager[object]:
    let_go(path)
    return FileLock(beside(path, "lock"))


def _commit_now(path: Path, changes: list[Change]) -> None:
    copy = beside(path, "copy")
    try:
        with THREAD_TURN, _lock_of(path):
            folders = pending.waiting(path)
            try:
                _remove(copy)
                _write(path, copy, [*map(pending.load, folders), *changes])
            finally:
                _remove(copy)
            for folder in folders:
                pending.discard(folder)
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise WarehouseError(
            f"{path} could not be written: {error}. Check the free space and the permissions, and run again."
        ) from None


def _write(path: Path, copy: Path, changes: list[Change]) -> None:
    if not path.exists():
        # A file that is killed while it is being created must not take the warehouse's name.
        beside(path, "wal").unlink(missing_ok=True)
        return _write_and_swap(path, copy, changes)
    try:
        return _transact(path, path, changes)
    except WarehouseBusyError:
        if beside(path, "wal").exists() or os.name == "nt":
            raise
    # Closing any descriptor of a file drops the process's locks on it, so ours stays open until the rename.
    with closing(attach(path, write=False)), path.open("rb") as original:
        copy.touch()
        _share_alike(path, copy)
        with copy.open("wb") as duplicate:
            shutil.copyfileobj(original, duplicate, 1 << 22)
        return _write_and_swap(path, copy, changes)


def _share_alike(path: Path, copy: Path) -> None:
    shutil.copymode(path, copy)
    with suppress(PermissionError):
        os.chown(copy, -1, path.stat().st_gid)
        os.chown(copy, path.stat().st_uid, -1)


def compact(path: Path) -> None:
    """Write the rows into a new file that takes its place, since DuckDB gives back no space of deleted rows."""
    copy = beside(path, "copy")
    with THREAD_TURN, _lock_of(path), closing(attach(path, write=False)) as connection:
        try:
            if beside(path, "wal").exists() or os.name == "nt":
                raise OSError("it cannot be replaced now")
            _remove(copy)
            connection.execute(f"ATTACH {literal(copy)} AS fresh (TYPE duckdb, {NEW_FILE})")
            _share_alike(path, copy)
            connection.execute("COPY FROM DATABASE warehouse TO fresh; DETACH fresh")
            _swap(path, copy)
        except (OSError, duckdb.Error) as error:
            raise WarehouseError(
                f"{path} is whole, but keeps its size ({error}). Later runs reuse the space."
            ) from None
        finally:
            _remove(copy)


def _write_and_swap(path: Path, copy: Path, changes: list[Change]) -> None:
    _transact(copy, path, changes)
    _swap(path, copy)


def _swap(path: Path, copy: Path) -> None:
    if beside(copy, "wal").exists():
        raise OSError("DuckDB could not finish its checkpoint")
    with copy.open("rb+") as written:
        os.fsync(written.fileno())
    copy.replace(path)


def _transact(file: Path, path: Path, changes: list[Change]) -> None:
    with detaching(attach(file, write=True)) as connection:
        connection.execute("BEGIN")
        apply_layout(connection, path)
        for change in changes:
            apply_change(connection, change)
        connection.execute("COMMIT")


def _remove(copy: Path) -> None:
    copy.unlink(missing_ok=True)
    beside(copy, "wal").unlink(missing_ok=True)
