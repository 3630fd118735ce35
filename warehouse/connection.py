"""Opening the file: always attached to an in-memory connection, and held no longer than needed."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from phosflow.schemas.errors import WarehouseBusyError, WarehouseError

Connection = duckdb.DuckDBPyConnection
Result = TypeVar("Result")

# The oldest storage layout, so that any DuckDB 1.x or 2.x client can open the file.
NEW_FILE = "STORAGE_VERSION 'v1.0.0'"
FORMAT_VERSION = 1
POLL_SECONDS, LINGER_SECONDS = 0.1, 0.05
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Names repeat, so a dictionary always wins, and trying this method costs a sixth of a write.
    "disabled_compression_methods": "fsst",
}
# Threads take turns at the file, or a commit would copy it to get past one of our own readers.
THREAD_TURN = threading.RLock()

_open: dict[Path, tuple[Connection, ExitStack]] = {}
# The open files that no one is reading, and the timers that will close them.
_unused: dict[Path, threading.Timer] = {}
_lingers = ContextVar("lingers", default=False)
# Starting DuckDB costs more than attaching a file, so an instance that holds no file waits here for the next.
_idle: list[tuple[int, Connection]] = []


def literal(value: object) -> str:
    """Text as a SQL string, for the statements that take no parameters."""
    return "'" + str(value).replace("'", "''") + "'"


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


def patience() -> float:
    """Seconds to wait for a program that holds the file with write access."""
    setting = os.environ.get("PHOSFLOW_WAIT_SECONDS", "10")
    try:
        return float(setting)
    except ValueError:
        raise WarehouseError(f"PHOSFLOW_WAIT_SECONDS is {setting!r}. Set it to a number.") from None


def attach(path: Path, *, write: bool) -> Connection:
    """Open the file at once, or raise `WarehouseBusyError` with the program that holds it."""
    with THREAD_TURN:
        _, connection = _idle.pop() if _idle and _idle[-1][0] == os.getpid() else (0, duckdb.connect(config=SETTINGS))
    access = "READ_WRITE" if write else "READ_ONLY"
    if write and not path.exists():
        access = NEW_FILE
    try:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"ATTACH {literal(path)} AS warehouse (TYPE duckdb, {access})")
        connection.execute("USE warehouse")
    except duckdb.Error as error:
        connection.close()
        cause = str(error).partition(". See also")[0]
        if isinstance(error, duckdb.ResourceInUseException) or "lock" in cause or "already open" in cause:
            holder = "this process" if isinstance(error, duckdb.ResourceInUseException) else "another program"
            raise WarehouseBusyError(
                f"{path} is held by {holder}, for writing or over an unfinished log ({cause}). "
                "Close it there, or open it read-only: "
                "`duckdb -readonly`, or `duckdb.connect(path, read_only=True)`."
            ) from None
        raise WarehouseError(f"{path} cannot be opened as a warehouse: {cause}") from None
    return connection


@contextmanager
def detaching(connection: Connection) -> Iterator[Connection]:
    """Let go of the file at the end. After a fault, or long work that has filled its memory, the instance ends."""
    is_sound, start = False, time.monotonic()
    try:
        yield connection
        with suppress(duckdb.Error):
            connection.execute("USE memory; DETACH warehouse")
            is_sound = True
    finally:
        if is_sound and time.monotonic() - start < 1:
            _idle.append((os.getpid(), connection))
        else:
            connection.close()


def table_names(connection: Connection) -> set[str]:
    query = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'warehouse' AND schema_name = 'main'"
    return {name.lower() for (name,) in connection.execute(query).fetchall()}


def stored_format(connection: Connection, path: Path) -> tuple[str, str] | None:
    """The file's layout hash and owned tables, or None if phosflow has never written to it."""
    if "warehouse_format" not in table_names(connection):
        return None
    query = "SELECT format_version, layout_hash, tables FROM warehouse_format"
    [(version, layout_hash, tables)] = connection.execute(query).fetchall()
    if version > FORMAT_VERSION:
        raise WarehouseError(
            f"{path} has format {version}, and this phosflow knows formats up to {FORMAT_VERSION}. "
            "Upgrade phosflow. The file was not changed."
        )
    return layout_hash, tables


def _is_committing(path: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(beside(path, "lock"), timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


@contextmanager
def reading(path: Path) -> Iterator[Connection]:
    """A read-only connection. It waits out a commit, however long, and any other writer for a while.

    Opening costs more than most reads, so reads inside this context share its connection.
    """
    with THREAD_TURN:
        if timer := _unused.pop(path, None):
            timer.cancel()
        elif path in _open:
            yield _open[path][0]
            return
        else:
            _open[path] = (held := ExitStack()).enter_context(detaching(open_to_read(path))), held
        with _open[path][1] as held:
            try:
                if not timer:
                    stored_format(_open[path][0], path)
                yield _open[path][0]
            finally:
                connection, _ = _open.pop(path)
            if _lingers.get():
                _open[path] = connection, held.pop_all()
                _unused[path] = threading.Timer(LINGER_SECONDS, let_go, [path])
                _unused[path].start()


def let_go(path: Path) -> None:
    """Close the file if it is only lingering."""
    with THREAD_TURN:
        if timer := _unused.pop(path, None):
            timer.cancel()
            _open.pop(path)[1].close()


@contextmanager
def lingering(path: Path) -> Iterator[None]:
    """A run reads many small tables in a row, so inside this context the file stays open for a moment after each."""
    token = _lingers.set(True)
    try:
        yield
    finally:
        _lingers.reset(token)
        let_go(path)


def open_to_read(path: Path) -> Connection:
    if not path.exists():
        raise WarehouseError(f"There is no warehouse at {path}. Run a study first, or name the file with --warehouse.")
    return patiently(lambda: attach(path, write=False), lambda: _is_committing(path))


def patiently(attempt: Callable[[], Result], is_own_writer: Callable[[], bool] = lambda: False) -> Result:
    """Retry while another program holds the file, for `patience()` seconds after any commit of our own has ended."""
    seconds = patience()
    with suppress(WarehouseBusyError):
        return attempt()
    # Imported only now, as it would add a third to the time of a small query.
    from tenacity import Retrying, retry_if_exception_type, wait_fixed

    deadline = time.monotonic() + seconds

    def is_late(_: object) -> bool:
        nonlocal deadline
        if is_own_writer():
            deadline = time.monotonic() + max(seconds, 1)
        return time.monotonic() > deadline

    busy = retry_if_exception_type(WarehouseBusyError)
    return Retrying(retry=busy, stop=is_late, wait=wait_fixed(POLL_SECONDS), reraise=True)(attempt)
