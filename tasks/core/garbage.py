"""Python's garbage collector, which slows down the start of a run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

THRESHOLD = 500_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing the libraries makes millions of objects and no garbage; collecting as usual costs a quarter more.

    Where calls overlap, only the one that changed the setting puts it back.
    """
    usual = gc.get_threshold()
    if is_changed := 0 < usual[0] < THRESHOLD:
        gc.set_threshold(THRESHOLD)
    try:
        yield
    finally:
        if is_changed:
            gc.set_threshold(*usual)
