"""The same run id always means the same rows, and the same request or the same rows never make a new id."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.kinds import kinds
from phosflow.tasks.analyses.networks import network
from phosflow.tasks.planning import code
from support.small_study import FILES, MEASUREMENTS, SAMPLES, statuses, study

ROOT = Path(__file__).parents[2]
SCORES = {
    "name": "scores",
    "datasets": {"d": {"contrasts": "c.csv"}},
    "priors": {"p": "p.csv"},
    "analyses": {
        "kinases": {"kind": "kinase_activity", "contrasts": "d", "prior": "p"},
        "states": {"kind": "gmm", "contrasts": "d", "method": "p_value"},
    },
}


@pytest.fixture
def release(tmp_path_factory):
    """A copy of the package, laid out as the wheel is, that a test may edit."""
    package = tmp_path_factory.mktemp("release") / "phosflow"
    shutil.copytree(ROOT / "phosflow", package)
    for folder in ("flows", "models", "schemas", "tasks", "warehouse"):
        shutil.copytree(ROOT / folder, package / folder)
    return package


def test_a_changed_function_makes_new_runs_of_the_kinds_that_use_it(lab, release):
    sites = [f"P{number}_S1" for number in range(40)]
    changes = [-2 * (number < 8) + 0.01 * number for number in range(40)]
    lab.write("c.csv", pl.DataFrame({"feature": sites, "condition": "drug", "log2_fc": changes, "adj_p": 0.01}))
    lab.write("p.csv", pl.DataFrame({"enzyme": "K", "site": sites[:8]}))
    first, query = lab.run(SCORES), "SELECT run_id, score FROM latest.kinase_activities"
    [(old_id, old_score)] = lab.sql(query).rows()
    with (release / "models/kinases/set_scores.py").open("a") as shared:
        shared.write("\n_unit = Background.unit\nBackground.unit = lambda *given: -_unit(*given)\n")
    done = lab.command("reanalyse", "--direct", PYTHONPATH=str(release.parent))
    assert done.returncode == 0, done.stderr
    [(new_id, new_score)] = lab.sql(query).rows()
    assert (new_id != old_id, old_score < 0 < new_score) == (True, True)
    assert [each.id for each in lab.run(SCORES).outcomes] == [each.id for each in first.outcomes]


def test_a_changed_reader_reads_again_and_the_same_rows_are_the_same_version(lab, release):
    before = lab.run(study(lab))["net"].id
    with (release / "tasks/ingest/readers/grid.py").open("a") as reader:
        reader.write("\nUNUSED = 1\n")
    counts = lab.count("input_readings"), lab.count("input_versions")
    done = lab.command("run", "study.yaml", "--direct", PYTHONPATH=str(release.parent))
    assert ("reused" in done.stdout, before in done.stdout) == (True, True), done.stderr
    assert (lab.count("input_readings"), lab.count("input_versions")) == (2 * counts[0], counts[1])


@pytest.mark.parametrize("name", ["differential", "logic", "simulate"])
def test_the_identity_covers_every_module_that_python_loads_for_a_step(name, monkeypatch):
    step = kinds()[name].step.partition(":")[0]
    script = (
        f"import json, sys, {step}\n"
        "print(json.dumps([n for n, m in sys.modules.items() if n.startswith('phosflow.') and not hasattr(m, '__path__')]))"
    )
    loaded = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    read, reader = set(), code._read
    monkeypatch.setattr(code, "_read", lambda module: (read.add(module), reader(module))[1])
    assert "numpy" in code.code_of.__wrapped__(step).libraries
    assert set(loaded) <= read
    assert not any("report" in module or "ingest" in module for module in read)


def test_a_compiled_kernel_follows_a_change_in_one_that_it_imports(tmp_path):
    head = "from phosflow.models.core.parallel import kernel\n"
    (tmp_path / "outer.py").write_text(f"{head}from inner import one\n@kernel()\ndef twice():\n    return 2 * one()\n")
    for value in (1, 100):
        (tmp_path / "inner.py").write_text(f"{head}@kernel()\ndef one():\n    return {value}\n")
        command = [sys.executable, "-c", "import outer; print(outer.twice())"]
        assert int(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout) == 2 * value


def resaved(text):
    header, *rows = text.splitlines()
    return "\r\n".join([header, *reversed(rows)]) + "\r\n"


def test_other_line_endings_and_row_order_are_no_new_version(lab):
    first = lab.run(study(lab))
    versions = lab.count("input_versions")
    again = study(lab, **{role: resaved(text) for role, text in FILES.items()})
    assert statuses(lab.run(again)) == {"d": "unchanged", "net": "reused"}
    assert lab.count("input_versions") == versions
    lab.warehouse.unlink()
    assert [each.id for each in lab.run(again).outcomes] == [each.id for each in first.outcomes]


def test_values_that_change_places_are_a_new_version(lab):
    lab.run(study(lab))
    swapped = MEASUREMENTS.replace("1.5,2.25,3.5", "2.25,1.5,3.5")
    assert statuses(lab.run(study(lab, measurements=swapped))) == {"d": "ingested", "net": "computed"}


def test_an_error_names_the_row_in_the_file_as_it_is_now(lab):
    sheet = SAMPLES.replace("s6,", "stray,")
    assert "row 7" in lab.fail(study(lab, samples=sheet))
    assert "row 2" in lab.fail(study(lab, samples=resaved(sheet)))


def test_only_a_seed_that_is_used_makes_a_new_run(lab):
    definition = study(lab)
    definition["analyses"] |= {
        "ranks": {"kind": "network", "dataset": "d", "method": "spearman"},
    }
    lab.run(definition)
    for analysis in definition["analyses"].values():
        analysis["seed"] = 7
    assert statuses(lab.run(definition)) == {
        "d": "unchanged",
        "net": "computed",
        "ranks": "reused",
    }


def test_force_computes_again_and_replaces_the_stored_rows(lab):
    run_id, query = lab.run(study(lab))["net"].id, "FROM edge_confidences ORDER BY source, target"
    edges = lab.sql(query)
    with duckdb.connect(lab.warehouse) as connection:
        connection.execute("UPDATE edge_confidences SET confidence = -1")
    done = lab.command("run", "study.yaml", "--direct", "--force")
    assert ("computed" in done.stdout, run_id in done.stdout) == (True, True), done.stderr
    assert (lab.sql(query).equals(edges), lab.count("runs")) == (True, 1)


def test_a_result_that_repeats_its_key_is_not_stored(lab, monkeypatch):
    def doubled(parameters, inputs, run=network.run):
        results = run(parameters, inputs)
        results.add(EDGE_CONFIDENCES, results.tables[EDGE_CONFIDENCES].head(1))
        return results

    monkeypatch.setattr(network, "run", doubled)
    assert "edge_confidences repeats the key" in lab.fail(study(lab))
    assert lab.count("edge_confidences") == 0
