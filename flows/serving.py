"""`phosflow serve`: the deployments of prefect.yaml, run by this process, with a server of its own if need be."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml
from prefect import serve, settings
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.events import DeploymentEventTrigger
from prefect.types.entrypoint import EntrypointType
from tenacity import RetryError, Retrying, retry_if_exception_type, wait_fixed

from phosflow.flows import study
from phosflow.flows.access import guarded, secret_file
from phosflow.flows.engine import check_server
from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.progress import announce

HOST = "127.0.0.1"
START_SECONDS = 300
STOP_SECONDS = 10
MOST_RUNS_AT_ONCE = 4


def deployments(given: dict[str, Any], schedule: dict[str, Any] | None) -> list[Any]:
    """The deployments of prefect.yaml. Each flow gets whichever of the `given` parameters it takes."""
    declared, made = yaml.safe_load(Path(__file__).with_name("prefect.yaml").read_text(encoding="utf-8")), []
    for each in declared["deployments"]:
        flow = getattr(study, each["entrypoint"].rpartition(".")[2])
        taken = {name: value for name, value in given.items() if name in flow.parameters.properties}
        made.append(
            flow.to_deployment(
                each["name"],
                parameters=each["parameters"] | taken,
                concurrency_limit=ConcurrencyLimitConfig(**each["concurrency_limit"]),
                triggers=[DeploymentEventTrigger(**trigger) for trigger in each.get("triggers", ())],
                entrypoint_type=EntrypointType.MODULE_PATH,
                **(schedule or each["schedules"][0]) if "schedules" in each else {},
            )
        )
    return made


def _stop(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for process in psutil.wait_procs(processes, STOP_SECONDS)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def _own_server(port: int) -> Iterator[None]:
    """Prefect's server and UI, on loopback. It has its own session, so that it outlasts Ctrl-C until it is stopped."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise PhosflowError(
                f"Port {port} is not free ({error.strerror}). Choose another with --port, or set PREFECT_API_URL."
            ) from None
    url = f"http://{HOST}:{port}/api"
    announce(f"Starting Prefect's server; its pages will be at http://{HOST}:{port}")
    if not settings.get_current_settings().server.api.auth_string:
        announce(
            f"Sign in with the line in {secret_file()}. For Prefect's commands, put it in PREFECT_API_AUTH_STRING."
        )
    updates: dict[Any, Any] = guarded(f"http://{HOST}:{port}") | {"api.url": url}
    os.environ |= {f"PREFECT_{key.replace('.', '_').upper()}": str(value) for key, value in updates.items()}
    os.environ.setdefault("PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT", "false")
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True)
    with settings.temporary_settings(updates):
        try:
            Retrying(
                retry=retry_if_exception_type(PhosflowError),
                stop=lambda tried: server.poll() is not None or (tried.seconds_since_start or 0) > START_SECONDS,
                wait=wait_fixed(0.5),
            )(check_server)
        except RetryError:
            raise PhosflowError("Prefect's server did not start. Its own messages are above.") from None
        yield


def _refuse_to_take_over(warehouse: str) -> None:
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            other = deployment.parameters.get("warehouse")
            is_scheduled = any(schedule.active for schedule in deployment.schedules) and not deployment.paused
            if deployment.entrypoint == "phosflow.flows.study.run_studies" and is_scheduled and other != warehouse:
                raise PhosflowError(
                    f"This Prefect server already schedules the warehouse {other}. Stop or pause that deployment, "
                    "or use another server, with its own PREFECT_HOME."
                )


def serve_studies(
    studies: list[Path],
    warehouse: Path,
    port: int,
    schedule: dict[str, Any] | None,
    settle_seconds: float,
    dask: str | None,
) -> None:
    """Serve until interrupted, then stop every process that was started."""
    given = {"warehouse": str(warehouse), "settle_seconds": settle_seconds, "dask": dask}
    try:
        served = deployments(given | {"studies": [str(each.absolute()) for each in studies]}, schedule)
    except ValueError as error:
        raise PhosflowError(f"The schedule is not valid: {error}") from None
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        with nullcontext() if settings.get_current_settings().api.url else _own_server(port):
            check_server()
            _refuse_to_take_over(str(warehouse))
            announce("Serving run-studies/scheduled, reanalyse/on-new-version and reanalyse/on-demand. Ctrl-C stops.")
            serve(*served, limit=MOST_RUNS_AT_ONCE, print_starting_message=False, query_seconds=3)
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _stop(psutil.Process().children(recursive=True))
