"""A warehouse that release 0.1.0 wrote opens whole. Only the columns that it had are compared."""

import json
import lzma
import shutil
from collections import Counter
from pathlib import Path

import duckdb
import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

from phosflow.cli import app
from phosflow.schemas.catalog import all_tables
from support.small_study import study
from support.warehouse_digest import contents, digest, rows_of

RELEASE = Path(__file__).parent / "release_0_1_0"
CONTENTS = json.loads((RELEASE / "contents.json").read_text())
ANALYSES = yaml.safe_load((RELEASE / "study.yaml").read_text())["analyses"]
STUDY = "simulated screen"
# The one row of warehouse_format describes the file's present layout.
TABLES = [name for name in CONTENTS if name.startswith("main.") and name != "main.warehouse_format"]


@pytest.fixture(scope="module")
def released():
    return lzma.decompress((RELEASE / "warehouse.xz").read_bytes())


@pytest.fixture
def old(lab, released):
    lab.write(lab.warehouse.name, released)
    return lab


def command(lab, *arguments):
    """In this process, which saves starting Python for each of many commands."""
    done = CliRunner().invoke(app, [*map(str, arguments), "--warehouse", str(lab.warehouse)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def stored_rows(lab):
    with duckdb.connect(lab.warehouse, read_only=True) as client:
        return {name: Counter(rows_of(client, name, CONTENTS[name]["columns"])) for name in TABLES}


def assert_none_is_lost(lab, before):
    after = stored_rows(lab)
    assert [name for name in TABLES if before[name] - after[name]] == []


def assert_every_analysis_is_current(lab, printed):
    statuses = {words[1]: words[2] for words in map(str.split, printed.splitlines()) if words[:1] == ["analysis"]}
    assert statuses.keys() == ANALYSES.keys() and set(statuses.values()) <= {"computed", "reused"}
    current = lab.sql("SELECT analysis FROM latest.runs WHERE study = ? AND status = 'succeeded'", [STUDY])
    assert set(current["analysis"]) == ANALYSES.keys()


def test_the_file_holds_what_the_release_stored(old):
    with duckdb.connect(old.warehouse, read_only=True) as client:
        assert contents(client) == CONTENTS
    assert old.sql("SELECT count(DISTINCT kind) FROM latest.runs").item() == 20
    assert old.count("runs") == old.count("latest.runs") + 1
    assert old.count("input_versions WHERE status = 'rejected'") == 1


def test_every_released_column_is_still_declared_with_its_type():
    """A change other than an addition needs a new format and a migration."""
    for name in (*TABLES, "main.warehouse_format"):
        declared = {each.name: each.type for each in all_tables()[name.removeprefix("main.")].stored_columns}
        assert CONTENTS[name]["columns"].items() <= declared.items(), name


def test_commands_read_it_and_leave_it_as_it_is(old, released):
    [superseded] = old.sql("SELECT run_id FROM runs EXCEPT SELECT run_id FROM latest.runs")["run_id"]
    assert command(old, "sql", "SELECT count(*) AS n FROM latest.features", "--format", "csv").split() == ["n", "36"]
    assert len(json.loads(command(old, "runs", "--format", "json"))) == len(ANALYSES) + 1
    assert "sites.csv" in command(old, "runs", superseded)
    differences = json.loads(command(old, "diff", superseded, "net", "--format", "json"))
    assert {"aspect": "parameter", "item": "seed", "first": "1", "second": "0"} in differences

    command(old, "report", STUDY, "-o", old.folder / "report.html")
    page = (old.folder / "report.html").read_text(encoding="utf-8")
    assert all(run_id in page for run_id in old.sql("FROM latest.runs")["run_id"])
    assert not any(f"analysis {name} is missing" in page for name in ANALYSES)
    for name in ANALYSES:
        assert command(old, "export", name, "--format", "csv", "-o", old.folder / name)
    assert pl.read_csv(old.folder / "changes/differential_sites.csv").height == old.count("latest.differential_sites")
    figures = command(old, "export", "overview", "--format", "svg", "-o", old.folder / "figures").splitlines()
    assert figures and all("<svg" in Path(path).read_text(encoding="utf-8") for path in figures)
    assert old.warehouse.read_bytes() == released


def test_another_study_changes_no_old_row_and_nothing_that_is_current(old):
    before = stored_rows(old)
    assert old.run(study(old))["net"].status == "computed"
    assert_none_is_lost(old, before)
    with duckdb.connect(old.warehouse, read_only=True) as client:
        for name, view in CONTENTS.items():
            if name.startswith("latest."):
                is_old = f"study = '{STUDY}'" if "study" in view["columns"] else "path LIKE '/lab/screen/%'"
                assert digest(rows_of(client, name, view["columns"], is_old)) == view["rows"], name


def test_it_is_reanalysed_without_its_files(old):
    before = stored_rows(old)
    assert_every_analysis_is_current(old, command(old, "reanalyse", "--direct"))
    assert_none_is_lost(old, before)


def test_its_study_file_still_runs(old):
    before = stored_rows(old)
    folder = shutil.copytree(RELEASE, old.folder / "screen")
    assert_every_analysis_is_current(old, command(old, "run", folder / "study.yaml", "--direct"))
    assert_none_is_lost(old, before)
