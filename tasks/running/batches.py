"""On a Dask worker: compute an analysis, and hand the blocks of its long parts to the other workers."""

import copyreg
import pickle
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

import cloudpickle
from dask.delayed import delayed
from distributed import worker_client
from numba.core.registry import CPUDispatcher

from phosflow.models.core.parallel import map_on_threads, mapped_by, slices
from phosflow.schemas.errors import AnalysisError, PhosflowError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.planning.code import Code
from phosflow.tasks.planning.plan import Request
from phosflow.tasks.running.analyse import compute
from phosflow.warehouse.change import Record

WORTH_SENDING_SECONDS = 2.0
BATCHES_PER_THREAD = 4


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _by_name(kernel: Any) -> Any:
    """Pickle a kernel by its name, so that a worker finds it in its own cache and need not compile it again."""
    module, name = kernel.py_func.__module__, kernel.py_func.__qualname__
    return (_imported, (module, name)) if getattr(sys.modules[module], name, None) is kernel else kernel.__reduce__()


def _run_batch(packed_work: bytes, packed_blocks: bytes) -> list[Any]:
    return list(map_on_threads(pickle.loads(packed_work), pickle.loads(packed_blocks)))


def _map_on_cluster(work: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
    """The first block is done here, and its time tells whether the others are worth sending."""
    start = time.perf_counter()
    yield from map_on_threads(work, blocks[:1])
    rest = blocks[1:]
    if len(rest) < 2 or (time.perf_counter() - start) * len(rest) < WORTH_SENDING_SECONDS:
        yield from map_on_threads(work, rest)
        return
    copyreg.pickle(CPUDispatcher, _by_name)
    with worker_client() as client:
        # Held in the graph and not scattered, so that it outlives the death of any worker.
        packed_work = delayed(cloudpickle.dumps(work), pure=False, traverse=False)
        size = -(-len(rest) // (BATCHES_PER_THREAD * max(1, sum(client.nthreads().values()))))
        batches = [
            delayed(_run_batch, pure=False)(packed_work, cloudpickle.dumps(rest[part]))
            for part in slices(len(rest), size)
        ]
        for future in client.compute(batches):
            yield from future.result()


def compute_on_worker(request: Request, inputs: Inputs, code: Code) -> tuple[Record, AnalysisError | None]:
    """`code` is what the sending machine has, and what the run's id stands for."""
    if request.code != code:
        differing = [name for name, version in code.libraries.items() if request.code.libraries.get(name) != version]
        raise PhosflowError(
            f"A Dask worker has another version of {', '.join(differing) or 'phosflow or its plug-in'} than this "
            "machine. Install the same on all."
        )
    with mapped_by(_map_on_cluster):
        return compute(request, inputs)
