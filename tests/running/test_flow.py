import sqlite3
from contextlib import closing

from support.small_study import MEASUREMENTS, dataset, study


def test_run_is_a_prefect_flow_on_the_embedded_server(lab):
    definition = study(lab)
    definition["datasets"]["bad"] = dataset(lab, "bad_", measurements=MEASUREMENTS.replace("6.25", "oops"))
    done = lab.command("run", lab.write("study.yaml", definition), PREFECT_HOME=str(lab.folder / "prefect"))
    assert done.returncode == 1
    assert "'oops' is text" in done.stderr
    assert "Traceback" not in done.stderr
    assert lab.count("latest.edge_confidences") > 0
    with closing(sqlite3.connect(lab.folder / "prefect/prefect.db")) as prefect:
        assert prefect.execute("SELECT state_type FROM flow_run").fetchall() == [("FAILED",)]
        tasks = dict(prefect.execute("SELECT name, state_type FROM task_run"))
    assert tasks["validate bad"] == "FAILED"
    assert {tasks[name] for name in ("ingest measurements.csv", "validate d", "analyse net")} == {"COMPLETED"}
