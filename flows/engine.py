"""Prefect's settings for a flow that a command or a script starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from filelock import FileLock

from phosflow.flows.access import bypass_proxy, guarded
from phosflow.schemas.errors import PhosflowError

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
# Set on import, which comes before that of Prefect in every flow, and passed on to the servers that we start.
os.environ.update(NO_TELEMETRY)
bypass_proxy()


def check_server() -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    try:
        with get_client(sync_client=True) as client:
            fault = client.api_healthcheck()
    except (RuntimeError, OSError, ValueError) as error:
        fault = error
    if fault:
        url = get_current_settings().api.url
        raise PhosflowError(
            f"Prefect's server {f'at {url} does not answer' if url else 'did not start'} ({fault}). "
            "Start it, unset PREFECT_API_URL, or run with --direct."
        )


@contextmanager
def prefect_engine() -> Iterator[None]:
    """Use the configured server, else start the embedded one, with its log kept off the terminal."""
    import logging

    from prefect import settings
    from prefect.logging.configuration import ensure_logging_setup

    from phosflow.tasks.core.progress import showing

    ensure_logging_setup()
    # This line comes as the process exits, after the command's own last word.
    logging.getLogger("prefect").addFilter(lambda record: not str(record.msg).startswith("Stopping temporary server"))
    # The commands report failures themselves; Prefect would add a traceback for each. Its API still gets them.
    consoles = {
        handler: handler.level
        for logger in (logging.getLogger(), logging.getLogger("prefect"))
        for handler in logger.handlers
        if type(handler).__name__ == "PrefectConsoleHandler" and not os.environ.get("PHOSFLOW_DEBUG")
    }
    updates: dict[Any, Any] = {
        "server.analytics_enabled": False,
        "server.ephemeral.enabled": True,
        "server.ephemeral.startup_timeout_seconds": 300,
    }
    url = settings.get_current_settings().api.url
    try:
        for handler in consoles:
            handler.setLevel(logging.CRITICAL)
        with settings.temporary_settings(updates | ({} if url else guarded())):
            doing = "Connecting to Prefect" if url else "Starting Prefect's embedded server (--direct skips it)"
            # Two servers that start at once would both migrate Prefect's database.
            start = nullcontext() if url else FileLock(settings.get_current_settings().home / "phosflow_start.lock")
            with showing(doing), start:
                check_server()
            yield
    finally:
        for handler, level in consoles.items():
            handler.setLevel(level)
