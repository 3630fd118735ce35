"""Progress, on standard error: a live bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from phosflow.models.core.parallel import observed_by
from phosflow.tasks.core.text import printable

LOG_EVERY_SECONDS = 5


def announce(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def showing(step: str) -> Iterator[None]:
    """Announce a step, and follow the blocks of work that the models report inside it."""
    step = printable(step)
    with (_bar if sys.stderr.isatty() else _lines)(step):
        yield


@contextmanager
def _lines(step: str) -> Iterator[None]:
    last = time.monotonic()

    def report(label: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_EVERY_SECONDS:
            last = time.monotonic()
            announce(f"  {label}: {done / total:.0%}")

    announce(step)
    with observed_by(report):
        yield


@contextmanager
def _bar(step: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task(step, total=None)

        def report(label: str, done: int, total: int) -> None:
            progress.update(bar, description=f"{step}: {printable(label)}", completed=done, total=total + 1e-9)

        with observed_by(report):
            yield
