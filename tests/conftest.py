import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl
import pytest
import yaml

import phosflow
from phosflow.warehouse.change import Change
from phosflow.warehouse.commit import commit

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_modifyitems(items):
    """The files that start servers take longest, so they go first, and no process is left alone with them."""
    items.sort(key=lambda item: item.path.parent.name != "running")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which is not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def isolated_settings(tmp_path_factory):
    """No test reaches the developer's own warehouse or Prefect server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("PREFECT_", "PHOSFLOW_")):
                patch.delenv(name)
        patch.setenv("PHOSFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="module")
def browser():
    from support.browser import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as started:
        yield started


@cache
def empty_warehouse():
    with tempfile.TemporaryDirectory() as folder:
        commit(path := Path(folder) / "empty.duckdb", Change(""))
        return path.read_bytes()


@dataclass
class Lab:
    """A folder with files, a study and a real warehouse."""

    folder: Path

    @property
    def warehouse(self):
        return self.folder / "warehouse.duckdb"

    def started(self):
        """Making a warehouse's tables takes longer than most tests, so an empty one is copied."""
        if self.folder.is_dir() and not any(self.folder.glob("warehouse.duckdb*")):
            self.warehouse.write_bytes(empty_warehouse())
        return self.warehouse

    def write(self, name, content):
        """Write text, bytes, a mapping as YAML, or a frame as CSV or Parquet."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path) if name.endswith(".parquet") else content.write_csv(path)
        elif isinstance(content, dict):
            path.write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, study, **options):
        """Run a study file, or a mapping or YAML text saved as study.yaml, without Prefect."""
        path = study if isinstance(study, Path) else self.write("study.yaml", study)
        return phosflow.run(path, warehouse=self.started(), direct=True, **options)

    def run_frames(self, study):
        """Run a mapping in which frames stand for files."""
        return phosflow.run(study, warehouse=self.started(), direct=True)

    def fail(self, study, **options):
        """Run a study that must fail, and return the message."""
        with pytest.raises(phosflow.PhosflowError) as raised:
            self.run(study, **options)
        return str(raised.value)

    def sql(self, query, parameters=None):
        return phosflow.sql(query, parameters, warehouse=self.warehouse)

    def result(self, table):
        """A table's current rows, sorted, and without the ids that differ between runs."""
        return self.sql(f"SELECT COLUMNS(lambda c: c NOT IN ('run_id', 'version_id')) FROM latest.{table} ORDER BY ALL")

    def count(self, source):
        return self.sql(f"SELECT count(*) FROM {source}").item()

    def command(self, *arguments, **environment):
        """Run the command line in its own process, in this folder."""
        return subprocess.run(
            [sys.executable, "-m", "phosflow", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=400,
        )


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    """A lab that the tests of one file share, for a study that takes long."""
    return Lab(tmp_path_factory.mktemp("lab"))
