"""Against a real Prefect server, worker and Dask cluster, which these tests start on loopback."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from phosflow.flows.engine import NO_TELEMETRY
from support.manual import documented, exported
from support.small_study import MEASUREMENTS, dataset, study, wide

DOCUMENTED_URL, DOCUMENTED_SCHEDULER = "http://127.0.0.1:4200/api", "tcp://10.0.0.1:8786"
CHANGED = MEASUREMENTS.replace("7.25", "7.5")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(0.5)
    pytest.fail(f"still not so after {seconds} s")


@contextmanager
def started(folder, *command, **environment):
    """A `python -m` process, which is ended afterwards with all that it started."""
    with (folder / f"{command[0]}-{command[1]}.log").open("w") as log:
        process = psutil.Popen(
            [sys.executable, "-m", *map(str, command)],
            cwd=folder,
            env=os.environ | NO_TELEMETRY | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


SECRETS = {}


def listed(url, what):
    """With the password of a server that phosflow started, and then with a token against forgery too."""
    secret = SECRETS.get(url)
    if secret and not secret.exists():
        return []
    with httpx.Client(auth=secret and tuple(secret.read_text().split(":")), trust_env=False, timeout=60) as client:
        if secret:
            token = client.get(f"{url}/csrf-token", params={"client": "test"}).json()["token"]
            client.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "test"})
        return client.post(f"{url}/{what}/filter", json={}).json()


def flow_states(url, deployment):
    ids = {each["id"] for each in listed(url, "deployments") if each["name"] == deployment}
    return [run["state_type"] for run in listed(url, "flow_runs") if run["deployment_id"] in ids]


@pytest.fixture(scope="module")
def server(module_lab):
    folder, port = module_lab.folder, free_port()
    with started(folder, "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, PREFECT_HOME=str(folder)):
        url = f"http://127.0.0.1:{port}/api"
        until(lambda: httpx.get(f"{url}/health", trust_env=False).is_success)
        yield url


def two_studies_and_a_changed_file(lab):
    """Only `small` is scheduled, so only an event can bring `other` up to date. Its study file is gone."""
    lab.run(study(lab))
    analyses = {"net": {"kind": "network", "method": "dionesus", "dataset": "d", "components": 2}}
    other = lab.write("other.yaml", {"name": "other", "datasets": {"d": dataset(lab)}, "analyses": analyses})
    lab.run(other)
    other.unlink()
    lab.write("measurements.csv", CHANGED)


def check_reanalysed(lab, url):
    until(lambda: "COMPLETED" in flow_states(url, "on-new-version"))
    assert (lab.count("(SELECT DISTINCT run_id FROM edge_confidences)"), lab.count("latest.runs")) == (4, 2)
    assert lab.count("latest.measurements WHERE value = 7.5") == 2
    summaries = [json.loads(each["data"]) for each in listed(url, "artifacts") if each["key"] == "run-summary"]
    assert {"small", "other"} <= {row["study"] for rows in summaries for row in rows if row["status"] == "computed"}


def test_runs_are_assets_and_idle_or_failing_ticks_leave_prefects_database_as_it_was(lab, module_lab, server):
    """This comes first, while the server has no schedule that adds runs of its own."""
    from prefect.logging.handlers import APILogHandler
    from prefect.settings import temporary_settings

    from phosflow.flows.study import run_studies

    def ticks(n, keep_days):
        with temporary_settings({"api.url": server}):
            for _ in range(n):
                run_studies([str(path)], str(lab.warehouse), 0, keep_days=keep_days, return_state=True)
                APILogHandler().flush()

    def rows():
        """Events are left out: the server expires those by itself."""
        with closing(sqlite3.connect(module_lab.folder / "prefect.db", timeout=60)) as prefect:
            tables = ("flow_run", "flow_run_state", "task_run", "task_run_state", "artifact", "log", "variable")
            return np.array([prefect.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables])

    def materialised():
        wanted = {"filter": {"event": {"name": ["prefect.asset.materialization.succeeded"]}}}
        events = httpx.post(f"{server}/events/filter", json=wanted, trust_env=False).json()["events"]
        found = {each["resource"]["prefect.resource.name"]: each for each in events}
        return {"ticking/d", "ticking/net"} <= found.keys() and found

    path = lab.write("study.yaml", study(lab) | {"name": "ticking"})
    ticks(1, 14)
    data, network = map(until(materialised).get, ("ticking/d", "ticking/net"))
    assert network["payload"]["id"] == lab.sql("SELECT run_id FROM latest.runs").item()
    assert {
        "prefect.resource.id": data["resource"]["prefect.resource.id"],
        "prefect.resource.role": "asset",
    } in network["related"]
    ticks(2, 0)
    late_logs = np.array([0, 0, 0, 0, 0, 4, 0])
    others, sizes = len(listed(server, "flow_runs")), [rows()]
    ticks(4, 14)
    assert rows()[0] == sizes[0][0] + 4
    ticks(4, 0)
    until(lambda: (rows() <= sizes[0] + late_logs).all(), 30)
    (lab.folder / "measurements.csv").unlink()
    for _ in range(2):
        ticks(4, 0)
        sizes.append(rows())
    until(lambda: (rows() <= sizes[1] + late_logs).all(), 30)
    assert len(listed(server, "flow_runs")) == others
    settings = httpx.get(f"{server}/admin/settings", trust_env=False).json()["server"]
    assert "events" in settings["services"]["db_vacuum"]["enabled"]


def test_prefect_yaml_deploys_to_a_worker_which_drops_ticks_that_piled_up(lab, server):
    lab.folder = lab.folder / "[2025] phospho"
    lab.folder.mkdir()
    two_studies_and_a_changed_file(lab)
    definitions = Path(__file__).parents[2] / "prefect.yaml"
    lab.write(
        "prefect.yaml",
        definitions.read_text().replace("interval: 300", "interval: 15").replace("seconds: 15", "seconds: 1"),
    )
    address = documented(
        "docs/operating.md", "export PREFECT_API_URL=http://127.0.0.1:4200/api DO", {DOCUMENTED_URL: server}
    )
    paths = {"/data/warehouse.duckdb": lab.warehouse, "/data/studies/*/study.yaml": lab.folder / "stud*.yaml"}
    settings = exported(address) | exported(documented("docs/operating.md", "export PHOSFLOW_WAREHOUSE", paths))
    settings["PREFECT_WORKER_QUERY_SECONDS"] = "1"

    def prefect(words):
        command = [sys.executable, "-m", "prefect", "--no-prompt", *words[1:]]
        done = subprocess.run(
            command,
            cwd=lab.folder,
            env=os.environ | NO_TELEMETRY | settings,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    with started(lab.folder, *documented("docs/operating.md", "prefect worker"), **settings):
        until(lambda: listed(server, "work_pools"))
        prefect(documented("docs/operating.md", "prefect deploy --all"))
        check_reanalysed(lab, server)
        prefect(
            documented("docs/operating.md", "prefect deployment", {"melanoma": "other", "signalling": "net", "2": 1})
        )
        until(lambda: "COMPLETED" in flow_states(server, "on-demand"))
    assert (lab.count("runs WHERE is_one_off"), lab.count("latest.runs WHERE is_one_off")) == (1, 0)
    [scheduled] = [each["id"] for each in listed(server, "deployments") if each["name"] == "scheduled"]
    with httpx.Client(base_url=server, trust_env=False, timeout=60) as client:

        def posted(path, content, key):
            """A busy server may refuse a request, and Prefect's own client then asks again too."""
            return until(lambda: client.post(path, json=content).json().get(key), 60)

        late = [posted(f"deployments/{scheduled}/create_flow_run", {}, "id") for _ in range(6)]
        picked = [posted(f"flow_runs/{each}/set_state", {"state": {"type": "PENDING"}}, "state") for each in late]
    assert [each["type"] for each in picked][2:] == ["CANCELLED"] * 4


def test_serve_does_the_same_behind_a_password_and_ctrl_c_stops_all_of_it(lab):
    lab.folder = lab.folder / "[2025] phospho"
    lab.folder.mkdir()
    two_studies_and_a_changed_file(lab)
    port = free_port()
    secret = SECRETS[url := f"http://127.0.0.1:{port}/api"] = lab.folder / "prefect/phosflow_secret"
    here = {"/data/studies/*/": "", "/data/": "", "300": 10}
    arguments = (*documented("docs/operating.md", "phosflow serve", here)[1:], "--port", port, "--settle", 1)
    with started(
        lab.folder,
        "phosflow",
        *arguments,
        PREFECT_HOME=str(lab.folder / "prefect"),
        HTTP_PROXY=f"http://127.0.0.1:{free_port()}",
        NO_PROXY="",
        no_proxy="",
    ) as serving:
        check_reanalysed(lab, url)
        refused = httpx.get(f"{url}/admin/settings", headers={"Origin": "http://other.invalid"}, trust_env=False)
        assert (refused.status_code, "access-control-allow-origin" in refused.headers) == (401, False)
        line = documented(
            "docs/operating.md",
            "export PREFECT_API_URL=http://127.0.0.1:4200/api PREFECT",
            {DOCUMENTED_URL: url, "~/.prefect": "prefect"},
        )
        given = exported(line)
        password = subprocess.check_output(
            f'printf %s "{given["PREFECT_API_AUTH_STRING"]}"', shell=True, cwd=lab.folder, text=True
        )
        assert httpx.get(
            f"{given['PREFECT_API_URL']}/admin/settings", auth=tuple(password.split(":")), trust_env=False
        ).is_success
        assert secret.stat().st_mode & 0o077 == 0
        assert httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).is_success
        family = serving.children(recursive=True)
        listening = [
            each.laddr for each in psutil.net_connections() if each.status == "LISTEN" and each.laddr.port == port
        ]
        assert listening == [("127.0.0.1", port)]
        assert "is not free" in lab.command(*arguments).stderr
        os.killpg(serving.pid, signal.SIGINT)
        assert serving.wait(90) == 0
        assert [each for each in family if each.is_running() and each.status() != "zombie"] == []


def test_only_passing_faults_are_retried_and_findings_become_artifacts(lab, server):
    definition = study(lab)
    definition["datasets"]["bad"] = dataset(lab, "bad_", measurements=MEASUREMENTS.replace("6.25", "oops"))
    definition["analyses"]["hopeless"] = {
        "kind": "network",
        "method": "dionesus",
        "dataset": "d",
        "loading_controls": ["x"],
    }
    lab.write("study.yaml", definition)
    script = """if True:
        import phosflow, phosflow.tasks.analyses.networks.network as network
        real, faults = network.run, [MemoryError("once")]
        def run(parameters, inputs):
            if faults and not parameters.loading_controls:
                raise faults.pop()
            return real(parameters, inputs)
        network.run = run
        phosflow.run("study.yaml")
    """
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=lab.folder,
        env=os.environ | {"PREFECT_API_URL": server},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "RunError" in done.stderr
    attempts = lab.sql("SELECT requested_by, status FROM runs ORDER BY started_at").rows()
    assert attempts == [("small/net", "failed"), ("small/net", "succeeded"), ("small/hopeless", "failed")]
    assert done.stderr.count("Validating bad") == 1
    assert any(
        "'oops' is text" in each["data"] for each in listed(server, "artifacts") if each["key"] == "validation-findings"
    )


ROWS = "SELECT * FROM latest.edge_confidences ORDER BY analysis, source, target"


def test_local_dask_workers_give_the_same_rows(lab, server):
    lab.run(study(lab), only="d")
    done = lab.command("run", "study.yaml", "--dask", "local", PREFECT_API_URL=server)
    assert done.returncode == 0, done.stderr
    spread = lab.sql(ROWS)
    lab.warehouse.unlink()
    lab.run(study(lab))
    assert spread.equals(lab.sql(ROWS))


def test_two_dask_workers_give_the_same_rows_when_one_is_killed(lab, server):
    from distributed import Client

    lab.write("m.parquet", wide(np.random.default_rng(0).normal(size=(12_000, 90))))
    analyses = {
        f"n{each}": {"kind": "network", "method": "dionesus", "dataset": "d", "components": each, "max_parents": 3}
        for each in (2, 3)
    }
    lab.run(
        {
            "name": "s",
            "datasets": {"d": {"measurements": {"path": "m.parquet", "scale": "log2"}}},
            "analyses": analyses,
        },
        only="d",
    )
    shutil.copy(lab.warehouse, lab.folder / "spread.duckdb")
    lab.run(lab.folder / "study.yaml")
    expected = lab.sql(ROWS)

    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = documented("docs/operating.md", "dask worker", {"16": 1, DOCUMENTED_SCHEDULER: address})
    worker += ["--host", "127.0.0.1", "--no-nanny", *quiet]
    threads = exported(documented("docs/operating.md", "export PHOSFLOW_THREADS"))
    with (
        started(lab.folder, *documented("docs/operating.md", "dask scheduler", {"10.0.0.1": address}), *quiet),
        started(lab.folder, *worker, **threads) as first,
        started(lab.folder, *worker, **threads) as second,
        Client(address, timeout=120, set_as_default=False) as client,
    ):
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        with started(
            lab.folder,
            *documented("docs/operating.md", "phosflow run study.yaml --dask", {DOCUMENTED_SCHEDULER: address}),
            "--warehouse",
            "spread.duckdb",
            PREFECT_API_URL=server,
        ) as run:

            def busy_with_batches():
                return [
                    pids[each]
                    for each, keys in client.processing().items()
                    if "_run_batch" in str(keys) and "compute" in str(keys)
                ]

            {first.pid: first, second.pid: second}[until(busy_with_batches)[0]].kill()
            assert run.wait(300) == 0, (lab.folder / "phosflow-run.log").read_text()
    (lab.folder / "spread.duckdb").replace(lab.warehouse)
    assert lab.sql(ROWS).equals(expected)
    assert lab.count("runs") == 2
