"""Updates of one study take turns, so that none is computed twice or overtaken by an older one."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from phosflow.schemas.errors import WarehouseError
from phosflow.warehouse.connection import beside


def turn_of(path: Path, study: str, before_waiting: Callable[[], None]) -> AbstractContextManager[None]:
    return _holding(path, hashlib.sha256(study.encode()).hexdigest()[:16], before_waiting)


@contextmanager
def all_turns(path: Path, before_waiting: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as held:
        for file in sorted(beside(path, "turns").glob("*")):
            held.enter_context(_holding(path, file.name, before_waiting))
        yield


@contextmanager
def _holding(path: Path, name: str, before_waiting: Callable[[], None]) -> Iterator[None]:
    """Hold the lock. The system frees it when the process ends, even after a crash."""
    lock = FileLock(beside(path, "turns") / name)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            before_waiting()
            lock.acquire()
    except OSError as error:
        raise WarehouseError(f"The folder of {path} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
