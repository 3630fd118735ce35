"""What became of each input and analysis of a study."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from phosflow.schemas.errors import PhosflowError
from phosflow.schemas.ledger import INPUT_NOTES, RUN_NOTES, VALIDATION_RESULTS
from phosflow.tasks.core.text import as_table, printable
from phosflow.warehouse.connection import reading
from phosflow.warehouse.reads import read_rows

Status = Literal[
    "ingested", "prepared", "unchanged", "waiting", "rejected", "held back", "computed", "reused", "failed", "skipped"
]
PLACES_SHOWN = 5


@dataclass(frozen=True)
class Outcome:
    section: str
    name: str
    status: Status
    id: str | None = None
    """The input's version id, or the analysis's run id."""
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """The input's paths whose content has changed since the warehouse last saw them."""


@dataclass(frozen=True)
class Summary:
    study: str
    outcomes: list[Outcome]

    def __getitem__(self, name: str) -> Outcome:
        return {outcome.name: outcome for outcome in self.outcomes}[name]

    @property
    def errors(self) -> list[str]:
        return [f"{each.name}: {error}" for each in self.outcomes for error in each.errors]

    @property
    def notes(self) -> list[str]:
        return [f"{each.name}: {note}" for each in self.outcomes for note in each.notes]

    def __str__(self) -> str:
        rows = [(each.section, each.name, each.status, each.id or "") for each in self.outcomes]
        return as_table(("section", "name", "status", "id"), rows)


class RunError(PhosflowError):
    """Some inputs were rejected or some analyses failed. The rest was done, as the summaries say."""

    def __init__(self, summaries: list[Summary]) -> None:
        super().__init__(summaries)
        self.summaries = summaries
        self.summary = next(summary for summary in summaries if summary.errors)

    def __str__(self) -> str:
        several = len(self.summaries) > 1
        return printable(
            "\n".join(f"{each.study}/" * several + line for each in self.summaries for line in each.errors)
        )


def succeeded(summaries: list[Summary]) -> list[Summary]:
    if any(summary.errors for summary in summaries):
        raise RunError(summaries)
    return summaries


def _note(row: dict[str, Any]) -> str:
    count = "" if row["count"] is None else f": {row['count']:,}"
    return str(row["note"]) + count + (f" ({row['examples']})" if row["examples"] else "")


def _finding(row: dict[str, Any], file_name: str | None) -> str:
    place = [
        file_name,
        row["row_number"] and f"row {row['row_number']}",
        row["column_name"] and f"column {row['column_name']!r}",
    ]
    where = ", ".join(part for part in place if part)
    return f"{where}{': ' if where else ''}{row['message']} {row['remedy']}".rstrip()


def _file_at_fault(stated: str | None, row: dict[str, Any]) -> str | None:
    """The file's present name, which may differ from the stored one. For a pattern, only the stored name is known."""
    return stated if stated and Path(stated).is_file() else row["file_name"]


def findings(warehouse: Path, files: dict[str, str | None], severity: str) -> list[str]:
    """The failed checks of some versions, as sentences. `files` gives each version's present file name."""
    checks: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in read_rows(warehouse, VALIDATION_RESULTS, list(files)):
        if not row["is_passed"] and row["severity"] == severity:
            checks.setdefault((row["version_id"], row["check_name"]), []).append(row)
    lines = []
    for (version_id, check), rows in checks.items():
        shown = rows[: PLACES_SHOWN if severity == "error" else 1]
        lines += [_finding(row, _file_at_fault(files[version_id], row)) for row in shown]
        if (more := rows[0]["n_failures"] - len(shown)) > 0:
            lines[-1] += f" ({more:,} more like it: see {check} in validation_results.)"
    return lines


def input_notes(warehouse: Path, files: dict[str, str | None]) -> list[str]:
    with reading(warehouse):
        rows, warnings = read_rows(warehouse, INPUT_NOTES, list(files)), findings(warehouse, files, "warning")
    notes = [": ".join(filter(None, (Path(files[row["version_id"]] or "").name, _note(row)))) for row in rows]
    return notes + [f"warning: {line}" for line in warnings]


def run_notes(warehouse: Path, run_id: str) -> list[str]:
    return [_note(row) for row in read_rows(warehouse, RUN_NOTES, [run_id])]
