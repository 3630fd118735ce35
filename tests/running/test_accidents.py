"""What an ordinary year does to files and folders."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import httpx
import numpy as np
import pytest

import phosflow
from phosflow.tasks.commands.history import prunable, prune
from phosflow.tasks.commands.studies import back_up, forget, status
from phosflow.tasks.running.execute import plain_steps
from phosflow.tasks.running.update import update_unattended
from support.small_study import MEASUREMENTS, study, wide


def statuses(lab):
    return {name: found for _, _, name, found, _ in status(lab.warehouse, None)[1]}


def tick(lab, pattern="study.yaml"):
    return [
        error
        for each in update_unattended([str(lab.folder / pattern)], lab.warehouse, plain_steps(), 0)
        for error in each.errors
    ]


def test_changed_rejected_and_deleted_data_are_named_wherever_results_are_shown(lab):
    lab.run(given := study(lab))
    assert set(statuses(lab).values()) == {"current"}
    lab.write("measurements.csv", MEASUREMENTS.replace("7.25", "oops"))
    assert statuses(lab) == {"small": "current", "d": "stale", "net": "stale"}
    lab.fail(given)
    assert dict(lab.sql("SELECT name, status FROM latest.status").rows()) == {"d": "rejected", "net": "stale"}
    assert "dataset d is rejected" in lab.command("export", "net", "--output", "net.csv").stderr
    assert (
        "dataset d is rejected" in phosflow.report("small", lab.folder / "r.html", warehouse=lab.warehouse).read_text()
    )
    (lab.folder / "measurements.csv").unlink()
    done = lab.command("status")
    assert (done.returncode, "missing" in done.stdout) == (1, True)
    lab.run(study(lab))
    assert (set(statuses(lab).values()), lab.count("latest.status WHERE status = 'current'")) == ({"current"}, 2)


def test_a_name_follows_a_move_and_passes_to_other_data_only_when_forgotten(lab):
    home, warehouse = lab.folder, lab.warehouse
    lab.folder = home / "first"
    phosflow.run(lab.write("study.yaml", study(lab)), warehouse=warehouse, direct=True)
    phosflow.run(lab.folder.rename(home / "moved") / "study.yaml", warehouse=warehouse, direct=True)
    lab.folder = shutil.copytree(home / "moved", home / "copy")
    lab.write("measurements.csv", MEASUREMENTS.replace("7.25", "7.5"))
    shutil.rmtree(home / "moved")
    with pytest.raises(phosflow.PhosflowError, match="phosflow forget"):
        phosflow.run(lab.folder / "study.yaml", warehouse=warehouse, direct=True)
    forget(warehouse, "small")
    assert [phosflow.sql(f"FROM latest.{name}", warehouse=warehouse).height for name in ("studies", "runs")] == [0, 0]
    assert phosflow.run(lab.folder / "study.yaml", warehouse=warehouse, direct=True)["net"].status == "computed"


def test_files_that_were_cut_short_are_held_back_unattended(lab):
    lab.run(given := study(lab))
    lab.write("study.yaml", given | {"analyses": {}})
    assert "0 of its 1 analyses" in tick(lab)[0]
    lab.write("study.yaml", given)
    lab.write("measurements.csv", "\n".join(MEASUREMENTS.splitlines()[:3]))
    assert "may be incomplete" in tick(lab)[0]
    assert (statuses(lab)["d"], lab.count("latest.runs")) == ("held back", 1)
    lab.run(given, only="d")
    assert (statuses(lab)["d"], lab.count("latest.features")) == ("current", 2)


def test_a_lost_folder_or_warehouse_is_a_failure_and_a_backup_is_whole(lab):
    lab.run(study(lab))
    (lab.folder / "study.yaml").unlink()
    assert "study.yaml" in tick(lab, "stud*.yaml")[0]
    copy = back_up(lab.warehouse, lab.folder / "copy.duckdb")
    assert phosflow.sql("FROM latest.edge_confidences", warehouse=copy).height == lab.count("latest.edge_confidences")
    lab.warehouse.unlink()
    assert "is gone" in tick(lab)[0] and "is gone" in tick(lab, "stud*.yaml")[0]
    assert not lab.warehouse.exists()


def test_a_failure_is_notified_once_and_so_is_its_end(lab):
    from prefect import get_client
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    from phosflow.flows import prefect_engine
    from phosflow.flows.study import run_studies

    received = []

    class Inbox(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    lab.run(study(lab) | {"notify": "custom-webhook/inbox"})
    with HTTPServer(("127.0.0.1", 0), Inbox) as inbox, prefect_engine():
        threading.Thread(target=inbox.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{inbox.server_port}/token-123"
        CustomWebhookNotificationBlock(name="inbox", url=url, json_data={"text": "{{subject}}"}).save("inbox")
        for content in (MEASUREMENTS.replace("7.25", "oops"),) * 2 + (MEASUREMENTS,) * 2:
            lab.write("measurements.csv", content)
            run_studies([str(lab.folder / "study.yaml")], str(lab.warehouse), 0, return_state=True)
        moved = lab.warehouse.rename(lab.folder / "moved.duckdb")
        assert run_studies([str(lab.folder / "study.yaml")], str(lab.warehouse), 0, return_state=True).is_failed()
        inbox.shutdown()
        with get_client(sync_client=True) as client:
            assert httpx.get(client.api_url.join("admin/settings")).status_code == 401
            assert not any("token-123" in each.message for each in client.read_logs())
    assert ["has failed" in each for each in received] == [True, False, True]
    assert b"token-123" not in moved.read_bytes()


def test_a_notebook_that_connects_again_sees_the_new_results(lab):
    lab.run(study(lab))
    with phosflow.connect(warehouse=lab.warehouse) as old:
        lab.run(study(lab, measurements=MEASUREMENTS.replace("7.25", "7.5")))
        with phosflow.connect(warehouse=lab.warehouse) as new:
            assert [each.sql("SELECT count(*) FROM runs").fetchall() for each in (old, new)] == [[(1,)], [(2,)]]


def test_after_fifty_edits_and_a_prune_the_warehouse_is_small_again(lab):
    data = {"measurements": {"path": "m.parquet", "scale": "log2"}}
    given = {"name": "s", "datasets": {"d": data}, "analyses": {"seen": {"kind": "explore", "dataset": "d"}}}
    sizes = []
    for edit in range(51):
        lab.write("m.parquet", wide(np.random.default_rng(edit).normal(20, 1, (1500, 12))))
        lab.run(given, only=() if edit % 25 == 0 else "d")
        sizes.append(lab.warehouse.stat().st_size)
    with duckdb.connect(lab.warehouse) as own:
        own.execute("CREATE TABLE mine AS SELECT 7 AS n; CREATE VIEW my_runs AS FROM latest.runs")
    lab.warehouse.chmod(0o640)
    comments = "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
    before = [
        lab.sql(query)
        for query in (
            "FROM prepared_measurements SEMI JOIN latest.input_versions USING (version_id) ORDER BY ALL",
            comments,
        )
    ]
    prune(lab.warehouse, [row[0] for row in prunable(lab.warehouse, 0, False)[1]])
    assert lab.warehouse.stat().st_size < 1.2 * sizes[0] < 0.6 * sizes[-1]
    assert lab.sql("FROM prepared_measurements ORDER BY ALL").equals(before[0]) and lab.sql(comments).equals(before[1])
    assert (lab.count("mine, my_runs"), lab.count("input_versions"), lab.warehouse.stat().st_mode & 0o777) == (
        1,
        3,
        0o640,
    )
    assert lab.run(given)["seen"].status == "reused"
    lab.write("m.parquet", wide(np.random.default_rng(0).normal(20, 1, (1500, 12))))
    assert lab.run(given)["seen"].status == "computed"
