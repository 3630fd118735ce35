"""The end of the report: the checks on the data, what was dropped, and where everything came from."""

import json
from typing import Any

import polars as pl

from phosflow.schemas.ledger import INPUT_NOTES, INPUT_VERSIONS, VALIDATION_RESULTS
from phosflow.schemas.prepared import PREPARATIONS
from phosflow.tasks.report.section import counted
from phosflow.tasks.report.study import StoredStudy
from phosflow.tasks.report.tables import Listing
from phosflow.warehouse.reads import read_rows


class Appendix:
    def __init__(self, stored: StoredStudy) -> None:
        self.stored = stored
        pointers = stored.state.pointers
        self.names = {
            move.target: key.name for key, move in pointers.items() if move.target and key.section != "analysis"
        }
        self.checks = read_rows(stored.warehouse, VALIDATION_RESULTS, list(self.names))

    def _listing(self, title: str, caption: str, rows: list[dict[str, Any]]) -> list[Listing]:
        clean = [
            {key: self.stored.without_folders(value) if isinstance(value, str) else value for key, value in row.items()}
            for row in rows
        ]
        return [Listing(title, caption, pl.DataFrame(clean, infer_schema_length=None), True)] if rows else []

    def _failed(self) -> list[dict[str, Any]]:
        """The first place of each check that failed."""
        failed = [row for row in reversed(self.checks) if not row["is_passed"]]
        return list({(row["version_id"], row["check_name"]): row for row in failed}.values())[::-1]

    def warnings(self) -> list[str]:
        prepared = read_rows(self.stored.warehouse, PREPARATIONS, list(self.names))
        return [f"{self.names[row['version_id']]}: {row['doubt']}" for row in prepared if row["doubt"]] + [
            self.stored.without_folders(
                f"A check of {row['file_name'] or self.names[row['version_id']]} warned in "
                f"{counted(row['n_failures'], 'place')}: {row['message']}"
            )
            for row in self._failed()
        ]

    def verdict(self) -> str:
        passed = sum(row["is_passed"] for row in self.checks)
        return f"The current inputs passed {counted(passed, 'check')}, with {counted(len(self._failed()), 'warning')}."

    def quality(self) -> list[Listing]:
        shown = ("file_name", "check_name", "n_failures", "row_number", "column_name", "message", "remedy")
        rows = [{"input": self.names[row["version_id"]]} | {key: row[key] for key in shown} for row in self._failed()]
        return self._listing("Warnings", "Each check that warned, with the first place where it did.", rows)

    def dropped(self) -> list[Listing]:
        notes = read_rows(self.stored.warehouse, INPUT_NOTES, list(self.names))
        rows = [{"step": self.names[row.pop("version_id")]} | row for row in notes]
        rows += [{"step": name} | row for name, run in self.stored.runs.items() for row in run["run_notes"].to_dicts()]
        return self._listing(
            "Notes", "What was left out, filled in or assumed while the files were read and analysed.", rows
        )

    def provenance(self) -> list[Listing]:
        shown = ("role", "file_name", "layout", "scale", "n_rows", "file_sha256")
        files = [
            {"input": self.names[row["version_id"]]} | {key: row[key] for key in shown}
            for row in read_rows(self.stored.warehouse, INPUT_VERSIONS, list(self.names))
            if row["file_name"]
        ]
        runs = [
            {
                "analysis": name,
                "kind": run.kind,
                "run_id": run.id,
                "started_utc": f"{run.row['started_at']:%Y-%m-%d %H:%M}",
                "code_id": run.row["code_id"],
                "parameters": json.dumps(run.parameters, ensure_ascii=False),
            }
            for name, run in self.stored.runs.items()
        ]
        used = sorted({pair for run in self.stored.runs.values() for pair in run.row["packages"].items()})
        return [
            *self._listing("Files", "The inputs, with the SHA-256 of their bytes.", files),
            *self._listing("Runs", "Each analysis with all of its parameters.", runs),
            *self._listing(
                "Software", "The software that computed the results.", [{"package": a, "version": b} for a, b in used]
            ),
        ]
