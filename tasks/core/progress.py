"""Progress, on standard error: a live bar in a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from phosflow.models.core.parallel import observed_by
from phosflow.tasks.core.text import printable

FIRST_LINE_SECONDS = 3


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
    """A line after 3 s, and then at pauses that grow to a minute."""
    start, has_ended, latest = time.monotonic(), threading.Event(), ""

    def report(label: str, done: int, total: int) -> None:
        nonlocal latest
        latest = f" ({label}: {done / total:.0%})" * (done < total)

    def tell() -> None:
        while not has_ended.wait(min(max(FIRST_LINE_SECONDS, (time.monotonic() - start) / 2), 60)):
            announce(f"  {time.monotonic() - start:.0f} s so far{latest}")

    announce(step)
    threading.Thread(target=tell, daemon=True).start()
    try:
        with observed_by(report):
            yield
    finally:
        has_ended.set()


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
