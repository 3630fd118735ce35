"""The steps that read an input's files, validate them, prepare them and store them as versions."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from phosflow.schemas.errors import AnalysisError, InputError, TransientError
from phosflow.schemas.inputs import FEATURES, SAMPLES, TREATMENTS
from phosflow.schemas.kinds import require_ode_libraries
from phosflow.schemas.ledger import INPUT_NAMES, INPUT_NOTES, INPUT_READINGS, INPUT_VERSIONS, VALIDATION_RESULTS
from phosflow.schemas.prepared import PREPARED_MEASUREMENTS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.progress import showing
from phosflow.tasks.core.results import Results, conform, in_parts
from phosflow.tasks.ingest.plexes import mark_plexes
from phosflow.tasks.ingest.readers import read_file
from phosflow.tasks.ingest.readers.parsed import Parsed, Sheet
from phosflow.tasks.ingest.validation.dataset import dataset_checks
from phosflow.tasks.ingest.validation.expectations import Finding, has_errors, run_check, start_loading
from phosflow.tasks.ingest.validation.files import file_checks, settle_scale
from phosflow.tasks.ingest.validation.lab import lab_checks
from phosflow.tasks.ingest.validation.patterns import pattern_checks
from phosflow.tasks.planning.petab_files import is_petab
from phosflow.tasks.planning.plan import Bundle, Preparation, Source, content_id
from phosflow.tasks.planning.scan import known_sha256
from phosflow.tasks.prepare.measurements import prepared_tables
from phosflow.warehouse.change import Change, Record, now
from phosflow.warehouse.commit import commit
from phosflow.warehouse.connection import reading
from phosflow.warehouse.reads import read_state


class Staged:
    """What was read of a source. It is no dataclass, so that Prefect hands it on without looking inside."""

    def __init__(self, source: Source) -> None:
        self.source = source
        is_one = is_petab(source.role, source.path) and source.path in source.hashes
        self.contents = {path: _read(source, path) for path in ([source.path] if is_one else source.hashes)}
        self.records: list[Record] = []
        """Once it is checked, its rows move here. A step that is retried finds them so."""

    def take(self) -> dict[Path, Parsed | InputError]:
        """The contents, which can be had once. After that, the files are read again."""
        contents, self.contents = self.contents, {}
        return contents or Staged(self.source).contents


def _content(source: Source, path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} is gone, and it was never read with these options.", "Restore it.") from None
    except OSError as error:
        raise TransientError(f"{path} cannot be read: {error.strerror}.") from None
    if (known_sha256(path) or hashlib.sha256(content).hexdigest()) != source.hashes[path]:
        raise InputError(f"{path} changed before it could be read.", "Run the study again when it is complete.")
    return content


def _read(source: Source, path: Path) -> Parsed | InputError:
    is_problem = is_petab(source.role, source.path) and path == source.path
    named = {each: _content(source, each) for each in (source.hashes if is_problem else [path])}
    try:
        if is_problem:
            require_ode_libraries()
            from phosflow.tasks.ingest.readers.petab_problems import read_petab

            return read_petab(named[path], lambda name: named[path.parent / name], source.file.encoding)
        return read_file(named.pop(path), source.role, source.file, path.name)
    except InputError as error:
        return error


def ingest(source: Source) -> Staged:
    """Nothing reaches the warehouse before it is validated."""
    with showing(f"Reading {source.path.name}"):
        if source.is_table:
            start_loading()
        return Staged(source)


def validate(warehouse: Path, study: str, bundle: Bundle, staged: list[Staged]) -> str:
    """Store each source's version, then check a dataset's versions against each other."""
    with showing(f"Validating {bundle.name}"):
        for each in staged:
            each.records = each.records or _source_records(each.source, each.take())
        if records := [record for each in staged for record in each.records]:
            commit(warehouse, Change(study, records))
        staged.clear()
        state = read_state(warehouse, study)
        is_accepted = not bundle.is_rejected(state)
        if is_accepted and bundle.section == "dataset":
            with reading(warehouse):
                checks = list(dataset_checks(warehouse, bundle, bundle.targets(state)))
            findings = [finding for check in checks for finding in run_check(check)]
            is_accepted = not has_errors(findings)
            members = {role: target for role, target in bundle.targets(state).items() if role != "dataset"}
            records = _read_as(bundle.reading_id, findings, Results(), "dataset", members)
            commit(warehouse, Change(study, records))
    if not is_accepted:
        raise InputError(f"The {bundle.section} {bundle.name!r} was rejected.", "See validation_results.")
    return records[0].id if records else state.readings[bundle.reading_id]


def prepare(warehouse: Path, preparation: Preparation) -> str:
    with showing(f"Preparing {preparation.name}"):
        findings, inputs = [], Inputs(warehouse, {"dataset": preparation.ids})
        try:
            results = prepared_tables(inputs, **preparation.settings)
        except AnalysisError as error:
            results, findings = Results(), [_refusal(InputError(str(error), ""), "can_be_prepared", None)]
        row: dict[str, Any] = {"role": "prepared", "options": preparation.settings | preparation.ids}
        row["n_rows"] = len(results.tables.get(PREPARED_MEASUREMENTS, ()))
        commit(warehouse, Change(preparation.study, [_version(preparation.version_id, findings, results, **row)]))
    return preparation.version_id


def _version(version_id: str, findings: list[Finding], results: Results, **row: Any) -> Record:
    results.add(VALIDATION_RESULTS, findings)
    status = "rejected" if has_errors(findings) else "accepted"
    row = {"status": status, "provides": [], "n_rows": 0, "created_at": now()} | row
    return Record(INPUT_VERSIONS.name, version_id, row, results.frames(INPUT_NOTES))


def _read_as(
    reading_id: str, findings: list[Finding], results: Results, role: str, options: dict[str, Any], **row: Any
) -> list[Record]:
    """A reading and its version. That is known by what was read and noted, and not by where in a file it stood."""
    names, version_id = results.tables.pop(INPUT_NAMES, conform(INPUT_NAMES, [])), reading_id
    if not has_errors(findings):
        notes = {(note["note"], note["count"] or 0) for note in results.notes}
        notes |= {(each["check_name"], each["n_failures"]) for each in findings if not each["is_passed"]}
        # A lab's check that was edited may fail in as many places as before, and say something else.
        own = [each for each in findings if each["check_name"].startswith("expectations.") and not each["is_passed"]]
        notes |= {(f"{each['message']} {each['remedy']}", 0) for each in own}
        version_id = content_id(role, options, row.get("scale"), results.digest(), sorted(notes))
    read = {"version_id": version_id, "file_sha256": row.get("file_sha256"), "created_at": now()}
    places = {INPUT_NAMES.name: names.with_columns(version_id=pl.lit(version_id))}
    return [
        _version(version_id, findings, results, role=role, options=options, **row),
        Record(INPUT_READINGS.name, reading_id, read, places),
    ]


def _refusal(error: InputError, check_name: str, file_name: str | None) -> Finding:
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


def _file_findings(parsed: Parsed | InputError, name: str, source: Source) -> list[Finding]:
    if isinstance(parsed, InputError):
        return [_refusal(parsed, "file_is_readable", name)]
    if not source.is_table:
        return []
    findings = []
    try:
        settle_scale(parsed)
    except InputError as error:
        findings.append(_refusal(error, "scale_is_known", name))
    findings += [finding for check in file_checks(parsed) for finding in run_check(replace(check, file_name=name))]
    try:
        for check in () if has_errors(findings) else lab_checks(parsed, source.expectations):
            findings += run_check(replace(check, file_name=name))
    except InputError as error:
        findings.append(_refusal(error, "expectations_are_valid", name))
    return findings


def _source_records(source: Source, read: dict[Path, Parsed | InputError]) -> list[Record]:
    folder = os.path.commonpath([path.parent for path in read])
    contents = {str(path.relative_to(folder)): content for path, content in read.items()}
    row: dict[str, Any] = {
        "role": source.role,
        "file_name": ", ".join(contents),
        "file_sha256": ", ".join(source.hashes.values()),
        "options": source.options,
    }
    findings = [finding for name, content in contents.items() for finding in _file_findings(content, name, source)]
    files = {name: content for name, content in contents.items() if isinstance(content, Parsed)}
    if len(files) > 1 and not has_errors(findings):
        mark_plexes(files)
        findings += [finding for check in pattern_checks(files) for finding in run_check(check)]
    if has_errors(findings):
        return _read_as(source.reading_id, findings, Results(), **row)
    parsed = next(iter(files.values()))
    row |= {"layout": parsed.layout, "scale": parsed.scale}
    results = _joined([_stored_rows(each, name) for name, each in files.items()])
    design = [table.name for table in (SAMPLES, TREATMENTS) if table in results.tables]
    provides = [source.role, *(design if source.role == "measurements" else [])]
    n_rows = results.tables[parsed.sheets[0].table].height
    return _read_as(source.reading_id, findings, results, **row, provides=provides, n_rows=n_rows)


def _joined(parts: list[Results]) -> Results:
    """The files of a pattern as one. They may share features and samples, but no value."""
    if len(parts) == 1:
        return parts[0]
    whole = Results(notes=[note for part in parts for note in part.notes])
    for table in {table: None for part in parts for table in part.tables}:
        rows = pl.concat(part.tables[table].cast({pl.Enum: pl.String}) for part in parts if table in part.tables)
        if table == FEATURES:
            rows = rows.group_by("feature", maintain_order=True).sum()
        whole.add(table, rows.unique(table.key, keep="first", maintain_order=True) if table.key else rows)
    return whole


def _stored_rows(parsed: Parsed, file_name: str) -> Results:
    results = parsed.results
    for sheet in parsed.sheets:
        for name in ("sample", "condition"):
            if name in sheet.names:
                column = pl.lit(sheet.headings[name]) if name in sheet.headings else pl.col("column")
                places = sheet.rows.select(name_type=pl.lit(name), name=name, row_number="row", column_name=column)
                places = places.drop_nulls().unique("name", keep="first", maintain_order=True)
                results.add(INPUT_NAMES, places.with_columns(file_name=pl.lit(file_name), version_id=pl.lit("")))
        if sheet.value:
            results.note("missing values", sheet.rows[sheet.value].null_count())
        if sheet.is_stored:
            results.add(sheet.table, _taken_rows(sheet))
    return results


def _taken_rows(sheet: Sheet) -> pl.DataFrame:
    """The rows that have a value. The sheet gives up each part as it is copied, so the table is never held twice."""
    parts = in_parts(sheet.rows.select(each.name for each in sheet.table.columns if each.name in sheet.rows))
    sheet.rows = sheet.rows.clear()
    # An Enum takes half the memory of a Categorical.
    repeating = [name for name, dtype in parts[0].schema.items() if dtype == pl.Categorical and len(parts) > 1]
    known: dict[Any, pl.Enum] = {
        name: pl.Enum(pl.concat(part[name].unique() for part in parts).unique().cast(pl.String)) for name in repeating
    }
    return pl.concat([parts.pop(0).drop_nulls(sheet.value or []).cast(known) for _ in range(len(parts))])
