"""The package in examples/plugin, installed with pip and used through the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.manual import documented

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"
DATASETS = {"data": {"measurements": {"path": "sites.csv", "scale": "linear"}, "samples": "samples.csv"}}
CVS = "SELECT analysis, feature, condition, round(cv, 9) AS cv FROM latest.feature_variation ORDER BY ALL"
EXPECTED = [("spread", "A_S1", "ctrl", 0.1), ("spread", "A_S1", "drug", 0.5), ("spread", "B_S1", "ctrl", 0)]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a command that has the package."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    words = documented("docs/extending.md", "pip install", {"./examples/plugin": source})
    command = [sys.executable, "-m", *words, *options, "--target", folder / "packages"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return {"PYTHONPATH": str(folder / "packages")}


@pytest.fixture(scope="module")
def analysed(module_lab, installed):
    lab = module_lab
    lab.write("sites.csv", "feature,a,b,c,d,e,f\nA_S1,900,1000,1100,1000,2000,3000\nB_S1,500,500,500,700,,\n")
    lab.write("samples.csv", "sample,condition\na,ctrl\nb,ctrl\nc,ctrl\nd,drug\ne,drug\nf,drug\n")
    analyses = {"spread": {"kind": "variation", "dataset": "data"}}
    lab.write("study.yaml", {"name": "ours", "datasets": DATASETS, "analyses": analyses})
    done = lab.command("run", "study.yaml", "--direct", **installed)
    assert done.returncode == 0, done.stderr
    assert "left out there: 1" in done.stderr
    return lab


def other_study(lab, name):
    analyses = {"changes": {"kind": "differential", "dataset": "data"}}
    datasets = {"data": DATASETS["data"] | {"control": "ctrl"}}
    return lab.write(f"{name}.yaml", {"name": name, "datasets": datasets, "analyses": analyses})


def test_its_rows_are_current_and_are_reused(analysed, installed):
    rows = json.loads(analysed.command("sql", CVS, "--format", "json", **installed).stdout)
    assert [tuple(row.values()) for row in rows] == EXPECTED
    assert "reused" in analysed.command("run", "study.yaml", "--direct", **installed).stdout


def test_the_report_has_its_section(analysed, installed):
    done = analysed.command("report", "study.yaml", **installed)
    assert done.returncode == 0, done.stderr
    page = (analysed.folder / "report.html").read_text(encoding="utf-8")
    assert "The replicates of drug agree least, with a median CV of 50%." in page
    assert "Variation among replicates" in page


def test_a_study_that_does_not_use_it_never_imports_its_step(analysed, installed):
    done = analysed.command("run", other_study(analysed, "other"), "--direct", PYTHONVERBOSE="1", **installed)
    assert done.returncode == 0 and "computed" in done.stdout
    assert "import 'phosflow_variation.parameters'" in done.stderr
    assert "import 'phosflow_variation.step'" not in done.stderr
    assert "import 'phosflow_variation.report'" not in done.stderr


def test_without_the_package_the_warehouse_keeps_its_rows_and_takes_new_runs(analysed):
    assert analysed.run(other_study(analysed, "later"))["changes"].status in ("computed", "reused")
    assert analysed.sql(CVS).rows() == EXPECTED
    assert "variation" in analysed.command("runs").stdout


@pytest.mark.parametrize(
    "command", ["run study.yaml --direct", "reanalyse ours --direct", "report ours", "export spread -o spread.csv"]
)
def test_without_the_package_messages_name_the_missing_kind(analysed, command):
    done = analysed.command(*command.split())
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "'variation'" in done.stderr
    assert analysed.sql(CVS).rows() == EXPECTED
