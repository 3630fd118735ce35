import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support.small_study import MEASUREMENTS, dataset, study


def test_two_first_runs_at_once_are_flows_on_the_embedded_server_with_their_lineage(lab):
    lab.run(study(lab) | {"name": "other"}, only="d")
    other = (lab.folder / "study.yaml").rename(lab.folder / "other.yaml")
    other.write_text(other.read_text().replace("net:", "'{net}':").replace("name: other", "name: second"))
    definition = study(lab)
    definition["datasets"]["bad"] = dataset(lab, "bad_", measurements=MEASUREMENTS.replace("6.25", "oops"))
    definition["analyses"]["net"]["components"] = 1
    with ThreadPoolExecutor(2) as pool:
        done, second = pool.map(
            lambda path: lab.command("run", path, PREFECT_HOME=str(lab.folder / "prefect")),
            [lab.write("study.yaml", definition), other],
        )
    assert (done.returncode, second.returncode) == (1, 0)
    assert "'oops' is text" in done.stderr
    assert "Traceback" not in done.stderr + second.stderr and len(second.stderr.splitlines()) < 12
    assert lab.count("latest.runs") == 2
    with closing(sqlite3.connect(lab.folder / "prefect/prefect.db")) as prefect:
        assert sorted(prefect.execute("SELECT state_type FROM flow_run")) == [("COMPLETED",), ("FAILED",)]
        tasks = prefect.execute("SELECT id, name, state_name, task_inputs FROM task_run").fetchall()
    names = {id_: name for id_, name, _, _ in tasks}
    graph = {
        name: (state, [names[each["id"]] for each in json.loads(given).get("wait_for", ())])
        for _, name, state, given in tasks
    }
    assert graph["validate bad"][0] == "Failed" and "ingest bad_measurements.csv" in graph["validate bad"][1]
    assert graph["analyse {net}"] == graph["analyse net"] == ("Completed", ["reuse d"])
    assert graph["reuse d"] == ("Reused", [])
