"""What an ordinary year does to files and folders."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import phosflow
from phosflow.tasks.commands.studies import back_up, forget, status
from phosflow.tasks.running.execute import plain_steps
from phosflow.tasks.running.update import update_unattended
from support.small_study import MEASUREMENTS, study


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
    assert lab.sql("SELECT name, status FROM latest.input_status").rows() == [("d", "rejected")]
    assert "dataset d is rejected" in lab.command("export", "net", "--output", "net.csv").stderr
    assert (
        "dataset d is rejected" in phosflow.report("small", lab.folder / "r.html", warehouse=lab.warehouse).read_text()
    )
    (lab.folder / "measurements.csv").unlink()
    done = lab.command("status")
    assert (done.returncode, "missing" in done.stdout) == (1, True)
    lab.run(study(lab))
    assert (set(statuses(lab).values()), lab.count("latest.input_status")) == ({"current"}, 0)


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
    assert "may be cut short" in tick(lab)[0]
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
    with pytest.raises(phosflow.PhosflowError, match="is gone"):
        tick(lab)
    assert not lab.warehouse.exists()


def test_a_failure_is_notified_once_and_so_is_its_end(lab):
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
        inbox.shutdown()
    assert ["has failed" in each for each in received] == [True, False]
    assert b"token-123" not in lab.warehouse.read_bytes()
