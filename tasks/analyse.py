"""The step that computes one analysis and commits it as a run."""

import logging
import platform
import time
import uuid
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

from phosflow.models.errors import ModelError
from phosflow.schemas.errors import AnalysisError, WarehouseError
from phosflow.schemas.ledger import RUN_INPUTS, RUN_NOTES, RUNS
from phosflow.tasks.inputs import Inputs
from phosflow.tasks.plan import Request
from phosflow.tasks.progress import showing
from phosflow.tasks.results import Results
from phosflow.warehouse.change import Change, Record, now
from phosflow.warehouse.commit import commit

PACKAGES = (
    "phosflow",
    "numpy",
    "scipy",
    "numba",
    "polars",
    "duckdb",
    "highspy",
    "scikit-learn",
    "libroadrunner",
)
logger = logging.getLogger("phosflow")


def _package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _compute(warehouse: Path, request: Request) -> Results:
    parameters = request.parameters
    with showing(f"Analysing {request.name} ({parameters.kind})"):
        module = import_module(f"phosflow.tasks.analyses.{parameters.kind}")
        results: Results = module.run(parameters, Inputs(warehouse, request.ids))
    if undeclared := [table.name for table in results.tables if table not in parameters.tables]:
        raise TypeError(f"{parameters.kind} does not declare the tables {undeclared}")
    return results


def analyse(warehouse: Path, request: Request) -> str:
    """Return the run's id. A failure is stored as a run without results, and raised as `AnalysisError`."""
    started_at, start = now(), time.perf_counter()
    results, error, is_retryable = Results(), None, None
    try:
        results = _compute(warehouse, request)
    except WarehouseError:
        raise
    except (AnalysisError, ModelError) as refusal:
        error, is_retryable = str(refusal), False
    except Exception as fault:
        logger.debug("The analysis %s raised", request.name, exc_info=True)
        error, is_retryable = f"{type(fault).__name__}: {fault} (PHOSFLOW_DEBUG=1 shows where)", True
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
        "method_version": request.parameters.version,
        "packages": _package_versions(),
        "requested_by": f"{request.study}/{request.name}",
        "started_at": started_at,
        "seconds": time.perf_counter() - start,
        "error": error,
        "is_retryable": is_retryable,
    }
    record = Record(RUNS.name, run_id, row, results.frames(RUN_NOTES))
    commit(warehouse, Change(request.study, [record], [request.move(run_id if error is None else None)]))
    if error is not None:
        raise AnalysisError(error)
    return run_id
