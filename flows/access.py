"""Who may use the Prefect servers that phosflow starts. Whoever reaches one can run code as its owner."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

LOOPBACK = ("127.0.0.1", "localhost")


def secret_file() -> Path:
    """It holds `user:password`, and only its owner can read it."""
    from prefect.settings import get_current_settings

    path = get_current_settings().home / "phosflow_secret"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "w") as file:
            file.write(f"phosflow:{secrets.token_urlsafe(24)}")
        # A link is made whole or not at all, so of two first runs one wins.
        with suppress(FileExistsError):
            os.link(name, path)
        Path(name).unlink()
    return path


def guarded(origin: str = "http://127.0.0.1") -> dict[Any, Any]:
    """The settings of a server of our own and of its clients. A password that the user has set stays."""
    from prefect.settings import get_current_settings

    stated = get_current_settings().server.api.auth_string
    password = stated.get_secret_value() if stated else secret_file().read_text()
    return {
        "server.api.auth_string": password,
        "api.auth_string": password,
        "server.api.csrf_protection_enabled": True,
        "server.api.cors_allowed_origins": origin,
    }


def bypass_proxy() -> None:
    """An institute's proxy cannot reach this machine's own addresses."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if listed != "*":
        hosts = ",".join(dict.fromkeys(filter(None, (*listed.split(","), *LOOPBACK))))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)
