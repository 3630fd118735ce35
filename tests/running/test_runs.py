import json

import pandas as pd
import polars as pl
import pytest

import phosflow
from phosflow.tasks.analyses.networks import network
from support.small_study import MEASUREMENTS, TREATMENTS, VIABILITY, dataset, statuses, study

CHANGED = MEASUREMENTS.replace("7.25", "7.5")


def computed(summary):
    return {name for name, status in statuses(summary).items() if status == "computed"}


@pytest.fixture
def three(lab):
    definition = study(lab)
    definition["datasets"]["e"] = dataset(lab, "e_", measurements=MEASUREMENTS.replace("0.5\n", "0.25\n"))
    definition["analyses"] |= {
        "no_cues": {"kind": "network", "method": "dionesus", "dataset": "d", "cues": False},
        "other": {"kind": "network", "method": "dionesus", "dataset": "e"},
    }
    assert computed(lab.run(definition)) == {"net", "no_cues", "other"}
    return definition


def test_a_second_run_writes_nothing(lab, three):
    before = lab.warehouse.read_bytes()
    assert set(statuses(lab.run(three)).values()) == {"unchanged", "reused"}
    assert lab.warehouse.read_bytes() == before


def test_a_change_makes_exactly_the_affected_runs_anew(lab, three):
    lab.write("viability.csv", VIABILITY.replace("0.9", "0.95"))
    assert computed(lab.run(three)) == set()
    lab.write("treatments.csv", TREATMENTS + "c6,drugB,1\n")
    assert computed(lab.run(three)) == {"net"}
    lab.write("measurements.csv", CHANGED)
    assert computed(lab.run(three)) == {"net", "no_cues"}
    three["analyses"]["other"]["components"] = 3
    assert computed(lab.run(three)) == set()
    three["analyses"]["other"]["seed"] = 1
    assert computed(lab.run(three)) == {"other"}
    assert (lab.count("runs"), lab.count("latest.runs")) == (7, 3)
    assert lab.count("(SELECT DISTINCT run_id FROM edge_confidences)") == 7


def test_reverting_a_file_points_back_to_the_old_run(lab):
    first = lab.run(study(lab))["net"].id
    assert lab.run(study(lab, measurements=CHANGED))["net"].id != first
    assert lab.run(study(lab))["net"].status == "reused"
    assert lab.sql("SELECT run_id FROM latest.runs").item() == first
    assert lab.count("latest.measurements WHERE value = 7.25") == 1


def test_latest_never_shows_results_beside_other_inputs(lab, three):
    lab.write("measurements.csv", CHANGED)
    assert statuses(lab.run(three, only="no_cues")) == {"d": "ingested", "no_cues": "computed"}
    assert set(lab.sql("SELECT analysis FROM latest.edge_confidences")["analysis"]) == {"no_cues", "other"}
    assert "Did you mean 'other'?" in lab.fail(three, only="othr")


def test_what_is_removed_or_fails_leaves_latest(lab, three):
    del three["analyses"]["other"], three["datasets"]["e"], three["datasets"]["d"]["viability"]
    three["analyses"]["net"]["loading_controls"] = ["GAPDH"]
    for _ in range(2):
        assert "net: The loading control 'GAPDH' is not a measured feature" in lab.fail(three)
    assert lab.sql("SELECT DISTINCT analysis FROM latest.edge_confidences").item() == "no_cues"
    assert lab.sql("SELECT DISTINCT dataset FROM latest.measurements").item() == "d"
    assert (lab.count("latest.viability"), lab.count("runs WHERE status = 'failed'")) == (0, 1)


def test_a_fault_that_is_not_the_datas_is_stored_and_tried_again(lab, monkeypatch):
    def exhausted(*_):
        raise MemoryError("out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(network, "run", exhausted)
        assert "MemoryError: out of memory" in lab.fail(study(lab))
    assert lab.run(study(lab))["net"].status == "computed"
    assert lab.sql("SELECT status FROM runs ORDER BY started_at")["status"].to_list() == ["failed", "succeeded"]


def test_studies_share_versions_and_runs_whatever_their_names(lab):
    first = lab.run(study(lab))
    hostile = "x'); DROP TABLE runs; --"
    second = {
        "name": hostile,
        "datasets": {"<b>": dataset(lab)},
        "analyses": {'"': {"kind": "network", "method": "dionesus", "dataset": "<b>"}},
    }
    assert lab.run(lab.write("second.yaml", second))['"'].id == first["net"].id
    assert lab.count("runs") == 1
    assert sorted(lab.sql("SELECT study, analysis FROM latest.runs").rows()) == [("small", "net"), (hostile, '"')]


def test_a_name_belongs_to_one_file_while_that_exists(lab):
    lab.run(study(lab))
    rival = lab.write("rival.yaml", study(lab))
    assert "belongs to" in lab.fail(rival)
    (lab.folder / "study.yaml").unlink()
    assert lab.run(rival)["net"].status == "reused"


def test_a_run_records_its_lineage(lab):
    lab.run(study(lab))
    run = lab.sql("SELECT * FROM latest.runs").row(0, named=True)
    assert json.loads(run["parameters"])["components"] == 3
    assert json.loads(run["packages"])["polars"] == pl.__version__
    files = lab.sql("SELECT file_name FROM run_inputs JOIN input_versions ON input_id = version_id ORDER BY 1")
    assert files["file_name"].drop_nulls().to_list() == ["measurements.csv", "samples.csv", "treatments.csv"]
    assert phosflow.runs(warehouse=lab.warehouse)["current_as"].item() == "small/net"


def test_frames_stand_for_files(lab):
    lab.run(study(lab))
    frame = pl.read_csv(MEASUREMENTS.encode(), schema_overrides={"feature": pl.String})
    entry = {"measurements": {"frame": frame, "scale": "log2"}} | {
        role: lab.folder / f"{role}.csv" for role in ("samples", "treatments")
    }
    definition = {
        "name": "py",
        "datasets": {"d": entry},
        "analyses": {"net": {"kind": "network", "method": "dionesus", "dataset": "d"}},
    }
    assert phosflow.run(definition, warehouse=lab.warehouse, direct=True)["net"].status == "reused"

    indexed = pd.DataFrame({"a": [1.0, None], "b": [3.0, 4.0]}, index=["007", "NA"])
    assert phosflow.ingest("py", "more", indexed, scale="linear", warehouse=lab.warehouse).status == "ingested"
    cells = lab.sql("SELECT feature, sample, value FROM latest.measurements WHERE dataset = 'more' ORDER BY ALL")
    assert cells.rows() == [("007", "a", 1), ("007", "b", 3), ("NA", "b", 4)]
    assert lab.count("latest.runs WHERE study = 'py'") == 1
    with pytest.raises(phosflow.RunError, match="negative"):
        phosflow.ingest("py", "more", -indexed, scale="linear", warehouse=lab.warehouse)
