"""Updates of one study take turns, so that none is computed twice or overtaken by an older one."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from phosflow.schemas.errors import WarehouseError
from phosflow.warehouse.connection import beside


@contextmanager
def turn_of(path: Path, study: str, before_waiting: Callable[[], None]) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    lock = FileLock(beside(path, "turns") / hashlib.sha256(study.encode()).hexdigest()[:16])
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
