"""What a flow tells Prefect: artifacts of its findings and runs, and the event of a new version."""

from pathlib import Path

from prefect.artifacts import create_table_artifact
from prefect.events import emit_event

from phosflow.tasks.core.summary import Summary

NEW_VERSION = "phosflow.input.new-version"
QUIET = ("unchanged", "reused", "waiting")


def publish(summaries: list[Summary]) -> None:
    """A run in which nothing happened leaves no artifact."""
    outcomes = [(each.study, outcome) for each in summaries for outcome in each.outcomes]
    if all(outcome.status in QUIET for _, outcome in outcomes):
        return
    rows = [
        {"study": study, "section": each.section, "name": each.name, "status": each.status, "id": each.id}
        for study, each in outcomes
    ]
    create_table_artifact(rows, key="run-summary", description="What became of each input and analysis.")
    for key, is_input in (("validation-findings", True), ("analysis-notes", False)):
        lines = [
            {"study": study, "name": each.name, "severity": severity, "finding": line}
            for study, each in outcomes
            if (each.section != "analysis") == is_input
            for severity, found in (("error", each.errors), ("note", each.notes))
            for line in found
        ]
        if lines:
            create_table_artifact(lines, key=key, description="The errors and warnings, and what was left out.")


def announce_versions(warehouse: Path, summaries: list[Summary], also: list[str]) -> None:
    if paths := sorted({*also, *(path for each in summaries for outcome in each.outcomes for path in outcome.paths)}):
        resource = {"prefect.resource.id": "phosflow.warehouse", "phosflow.warehouse": str(warehouse)}
        emit_event(NEW_VERSION, resource, payload={"paths": paths})
