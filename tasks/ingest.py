"""The steps that read an input's files, validate them and store them as versions."""

import hashlib
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import SAMPLES, TREATMENTS
from phosflow.schemas.ledger import INPUT_NAMES, INPUT_NOTES, INPUT_VERSIONS, VALIDATION_RESULTS
from phosflow.tasks.plan import Bundle, Source
from phosflow.tasks.progress import showing
from phosflow.tasks.readers import read_file
from phosflow.tasks.readers.parsed import Parsed
from phosflow.tasks.results import Results
from phosflow.tasks.validation.dataset import dataset_checks
from phosflow.tasks.validation.expectations import Finding, has_errors, run_check
from phosflow.tasks.validation.files import file_checks, settle_scale
from phosflow.warehouse.change import Change, Record, now
from phosflow.warehouse.commit import commit
from phosflow.warehouse.reads import read_state


@dataclass(frozen=True)
class _Staged:
    source: Source
    content: Parsed | InputError


def ingest(source: Source, scratch: Path) -> Path:
    """Read a file into the private folder `scratch`. Nothing reaches the warehouse before it is validated."""
    with showing(f"Reading {source.path.name}"):
        try:
            content = source.path.read_bytes()
        except OSError as error:
            raise InputError(f"{source.path} cannot be read: {error.strerror}.", "Run again.") from None
        if hashlib.sha256(content).hexdigest() != source.sha256:
            raise InputError(f"{source.path} changed while it was read.", "Run again when it is complete.")
        try:
            staged = _Staged(source, read_file(content, source.role, source.file))
        except InputError as error:
            staged = _Staged(source, error)
        path = scratch / source.version_id
        with path.open("wb") as file:
            pickle.dump(staged, file, pickle.HIGHEST_PROTOCOL)
        return path


def validate(warehouse: Path, study: str, bundle: Bundle, staged: list[Path]) -> None:
    """Store each file's version, then check them against each other and make them current together."""
    with showing(f"Validating {bundle.name}"):
        if records := [_file_record(pickle.loads(path.read_bytes())) for path in staged]:
            commit(warehouse, Change(study, records))
        state = read_state(warehouse, study)
        is_accepted = all(source.version_id in state.accepted for source in bundle.sources.values())
        if is_accepted and bundle.section == "dataset":
            checks = dataset_checks(warehouse, bundle, bundle.targets(state.accepted))
            findings = [finding for check in checks for finding in run_check(check)]
            is_accepted = not has_errors(findings)
            record = _record(bundle.version_id, findings, Results(), role="dataset", options=bundle.members)
            moves = bundle.moves(state, state.accepted) if is_accepted else []
            commit(warehouse, Change(study, [record], moves))
    if not is_accepted:
        raise InputError(f"The {bundle.section} {bundle.name!r} was rejected.", "See validation_results.")


def _record(version_id: str, findings: list[Finding], results: Results, **row: Any) -> Record:
    results.add(VALIDATION_RESULTS, findings)
    status = "rejected" if has_errors(findings) else "accepted"
    row = {"status": status, "provides": [], "n_rows": 0, "created_at": now()} | row
    return Record(INPUT_VERSIONS.name, version_id, row, results.frames(INPUT_NOTES))


def _refusal(error: InputError, check_name: str, file_name: str) -> Finding:
    return {
        "check_name": check_name,
        "severity": "error",
        "is_passed": False,
        "n_failures": 1,
        "file_name": file_name,
        "row_number": error.row,
        "column_name": error.column,
        "message": error.problem,
        "remedy": error.remedy,
    }


def _file_record(staged: _Staged) -> Record:
    source, parsed, name = staged.source, staged.content, staged.source.path.name
    row: dict[str, Any] = {
        "role": source.role,
        "file_name": name,
        "file_sha256": source.sha256,
        "options": source.options,
    }
    if isinstance(parsed, InputError):
        return _record(source.version_id, [_refusal(parsed, "file_is_readable", name)], Results(), **row)
    findings = []
    try:
        settle_scale(parsed)
    except InputError as error:
        findings.append(_refusal(error, "scale_is_known", name))
    for check in file_checks(parsed):
        findings += run_check(replace(check, file_name=name))
    row |= {"layout": parsed.layout, "scale": parsed.scale}
    if has_errors(findings):
        return _record(source.version_id, findings, Results(), **row)
    results = _stored_rows(parsed)
    design = [table.name for table in (SAMPLES, TREATMENTS) if table in results.tables]
    provides = [source.role, *(design if source.role == "measurements" else [])]
    n_rows = results.tables[parsed.sheets[0].table].height
    return _record(source.version_id, findings, results, **row, provides=provides, n_rows=n_rows)


def _stored_rows(parsed: Parsed) -> Results:
    results = parsed.results
    for sheet in parsed.sheets:
        rows = sheet.rows
        for name in ("sample", "condition"):
            if name in sheet.names:
                column = pl.lit(sheet.headings[name]) if name in sheet.headings else pl.col("column")
                places = rows.select(name_type=pl.lit(name), name=name, row_number="row", column_name=column)
                results.add(INPUT_NAMES, places.drop_nulls().unique("name", keep="first", maintain_order=True))
        if sheet.value:
            results.note("missing values, which have no row", rows[sheet.value].null_count())
            rows = rows.drop_nulls(sheet.value)
        if sheet.is_stored:
            results.add(sheet.table, rows.select(each.name for each in sheet.table.columns if each.name in rows))
    return results
