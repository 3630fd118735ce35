"""Spread independent blocks of work over threads, and tell an observer how far it has come.

Blocks are cut by the caller and never by the number of threads, so results do not depend on that number.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Observer = Callable[[str, int, int], None]
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

_mapper: ContextVar[Mapper | None] = ContextVar("mapper", default=None)
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


def kernel(**options: Any) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Compile a hot loop with Numba. It is cached on disk, and releases the GIL so that threads can share it."""
    import numba

    def compiled(function: Any) -> Any:
        dispatcher: Any = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        # Numba watches only a kernel's own file, and would keep the old code of a kernel that it imports.
        imported = [each for each in function.__globals__.values() if isinstance(each, type(dispatcher))]
        stamps = {each._cache._cache_file._source_stamp for each in imported if each.__module__ != function.__module__}
        index = dispatcher._cache._cache_file
        index._source_stamp = (index._source_stamp, *sorted(stamps, key=repr))
        return dispatcher

    return compiled


def thread_count() -> int:
    """`PHOSFLOW_THREADS`, else the cores that this process may use."""
    if setting := os.environ.get("PHOSFLOW_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise OSError(f"PHOSFLOW_THREADS is {setting!r}. Set it to a whole number from 1, or unset it.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def slices(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive blocks of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Inside this context `map_blocks` calls `observer(label, blocks done, blocks in all)`."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


@contextmanager
def mapped_by(mapper: Mapper) -> Iterator[None]:
    """Inside this context `map_blocks` hands its blocks to `mapper`, which may send them to other machines."""
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)


def counted(steps: Sequence[Block], label: str) -> Iterator[Block]:
    """Iterate over a loop that cannot be run in parallel, and report each step to the observer."""
    observer = _observer.get()
    for done, step in enumerate(steps, 1):
        yield step
        if observer:
            observer(label, done, len(steps))


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> Any:
    """Looking for BLAS takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()


def map_on_threads(work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    pool = ThreadPoolExecutor(thread_count())
    with _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
        try:
            yield from pool.map(work, blocks)
        finally:
            pool.shutdown(cancel_futures=True)


def map_blocks(work: Callable[[Block], Result], blocks: Sequence[Block], label: str) -> list[Result]:
    """Return `work(block)` for each block, in order.

    `work` should reduce its block to what is kept. It may run in another process, so it must return its result,
    change nothing that it shares, and close over nothing that cannot be pickled.
    """
    observer = _observer.get()
    results: list[Result] = []
    for result in (_mapper.get() or map_on_threads)(work, blocks):
        results.append(result)
        if observer:
            observer(label, len(results), len(blocks))
    return results
