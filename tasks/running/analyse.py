"""The step that computes one analysis and commits it as a run."""

import logging
import platform
import time
import uuid
from importlib import metadata
from pathlib import Path

from phosflow.models.core.errors import ModelError
from phosflow.schemas.errors import AnalysisError, TransientAnalysisError, WarehouseError
from phosflow.schemas.kinds import kind_named, load
from phosflow.schemas.ledger import RUN_INPUTS, RUN_NOTES, RUNS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.progress import showing
from phosflow.tasks.core.results import Results
from phosflow.tasks.planning.plan import Request
from phosflow.warehouse.change import Change, Record, now
from phosflow.warehouse.commit import commit

logger = logging.getLogger("phosflow")


def _results(request: Request, inputs: Inputs) -> Results:
    parameters = request.parameters
    results: Results = load(kind_named(parameters.kind).step)(parameters, inputs)
    if undeclared := [table.name for table in results.tables if table not in parameters.tables]:
        raise TypeError(f"{parameters.kind} does not declare the tables {undeclared}")
    results.check_keys()
    return results


def compute(request: Request, inputs: Inputs) -> tuple[Record, AnalysisError | None]:
    """The run, ready to be committed, and its failure if it failed. This writes nothing."""
    started_at, start = now(), time.perf_counter()
    results, error, is_retryable, failure = Results(), None, None, AnalysisError
    try:
        results = _results(request, inputs)
    except WarehouseError:
        raise
    except (AnalysisError, ModelError) as refusal:
        error, is_retryable = str(refusal), False
    except Exception as fault:
        logger.debug("The analysis %s raised an error", request.name, exc_info=True)
        error, is_retryable = f"{type(fault).__name__}: {fault} (set PHOSFLOW_DEBUG=1 to see where this happened)", True
        failure = TransientAnalysisError if isinstance(fault, MemoryError | OSError) else AnalysisError
    run_id = request.request_id if error is None else f"{request.request_id}-{uuid.uuid4().hex[:6]}"
    results.add(
        RUN_INPUTS,
        [
            {"slot": slot, "role": role, "input_id": input_id}
            for slot, roles in request.ids.items()
            for role, input_id in roles.items()
        ],
    )
    row = {
        "request_id": request.request_id,
        "kind": request.parameters.kind,
        "status": "succeeded" if error is None else "failed",
        "parameters": request.resolved,
        "code_id": request.code.id,
        "packages": {"python": platform.python_version(), "phosflow": metadata.version("phosflow")}
        | request.code.libraries,
        "requested_by": f"{request.study}/{request.name}",
        "is_one_off": request.is_one_off,
        "started_at": started_at,
        "seconds": time.perf_counter() - start,
        "error": error,
        "is_retryable": is_retryable,
    }
    record = Record(RUNS.name, run_id, row, results.frames(RUN_NOTES), request.is_forced)
    return record, None if error is None else failure(error)


def store(warehouse: Path, request: Request, record: Record, failure: AnalysisError | None) -> str:
    """Commit a run and return its id. A failed one is stored without results, and then raised."""
    moves = [] if request.is_one_off else [request.move(None if failure else record.id)]
    commit(warehouse, Change(request.study, [record], moves))
    if failure:
        raise failure
    return record.id


def analyse(warehouse: Path, request: Request) -> str:
    with showing(f"Analysing {request.name} ({request.parameters.kind})"):
        return store(warehouse, request, *compute(request, Inputs(warehouse, request.ids)))
