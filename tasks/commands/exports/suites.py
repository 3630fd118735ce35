"""The input tables' expectation suites, as Great Expectations' own JSON."""

import json
from pathlib import Path

from phosflow.schemas.expectations import CHECKED_TABLES, MEASURED_SAMPLES
from phosflow.tasks.ingest.validation.declared import suite_of
from phosflow.tasks.ingest.validation.expectations import built, load_expectations
from phosflow.tasks.ingest.validation.lab import lab_expectation
from phosflow.tasks.planning.study_file import load_study

SEVERITIES = {"error": "critical", "warning": "warning"}


def write_suites(study: Path | None, folder: Path) -> list[Path]:
    """A file for each table, with the study's own expectations after those of the table's declaration."""
    own = load_study(study).expectations if study else {}
    load_expectations()
    from great_expectations.core.expectation_suite import ExpectationSuite

    texts = {}
    for table in CHECKED_TABLES.values():
        rules = () if table == MEASURED_SAMPLES else suite_of(table)
        expectations = [built(rule.column, rule.expectation, meta={"check_name": rule.name}) for rule in rules]
        for name, stated in own.items():
            if stated.table == table.name:
                meta = {"check_name": f"expectations.{name}", "remedy": stated.remedy, "inputs": list(stated.inputs)}
                severity = SEVERITIES[stated.severity]
                expectations.append(built(None, lab_expectation(name, stated), meta=meta, severity=severity))
        if expectations:
            suite = ExpectationSuite(f"phosflow.{table.name}", expectations, notes=table.doc)
            texts[folder / f"{table.name}.json"] = json.dumps(suite.to_json_dict(), indent=2) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return list(texts)
