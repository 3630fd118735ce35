"""Download one file over HTTPS. It gets its final name only once it is complete and checked."""

import hashlib
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_chain, wait_fixed

from phosflow.schemas.errors import DownloadError
from phosflow.tasks.core.progress import announce

TIMEOUT = httpx.Timeout(120, connect=15)
MAX_SECONDS = 1800
MAX_BYTES = 4 * 10**9
PAUSES = (1.0, 4.0, 10.0)
TRANSIENT_STATUSES = (408, 413, 429, 500, 502, 503, 504)
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _require_https(url: httpx.URL, first: httpx.URL) -> None:
    """Refuse plain HTTP, also in a redirect. The only exception is a server on this machine that the user named."""
    if url.scheme != "https" and not (url.scheme == "http" and url.host == first.host and url.host in LOOPBACK):
        raise DownloadError(f"{url} is not an https address, and is not fetched.")


def _stream(url: httpx.URL, partial: Path) -> str:
    deadline, digest, size = time.monotonic() + MAX_SECONDS, hashlib.sha256(), 0
    hooks = {"request": [lambda request: _require_https(request.url, url)]}
    with (
        httpx.Client(
            timeout=TIMEOUT, follow_redirects=True, event_hooks=hooks, trust_env=url.host not in LOOPBACK
        ) as client,
        client.stream("GET", url) as reply,
        partial.open("wb") as file,
    ):
        reply.raise_for_status()
        for chunk in reply.iter_bytes():
            size += file.write(chunk)
            digest.update(chunk)
            if size > MAX_BYTES or time.monotonic() > deadline:
                raise DownloadError(f"{url} passed the limit of 4 GB or 30 minutes. Download it by other means.")
    return digest.hexdigest()


def _cause(error: BaseException | None) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answered {error.response.status_code} {error.response.reason_phrase}"
    return str(error) or type(error).__name__


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in TRANSIENT_STATUSES
    return isinstance(error, httpx.TransportError)


def _with_retries(url: httpx.URL, partial: Path) -> str:
    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(len(PAUSES) + 1),
        wait=wait_chain(*map(wait_fixed, PAUSES)),
        before_sleep=lambda state: announce(
            f"  {_cause(state.outcome.exception() if state.outcome else None)}; trying again"
        ),
        reraise=True,
    )
    try:
        return retrying(_stream, url, partial)
    except httpx.HTTPError as error:
        raise DownloadError(f"{url} could not be fetched: {_cause(error)}. Nothing was replaced.") from None


def download(url: str, path: Path, *, sha256: str | None = None, check: Callable[[bytes], None] | None = None) -> str:
    """Return the file's SHA-256. `check` raises if the content is not what was asked for."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise DownloadError(f"{url!r} is not a valid address: {error}") from None
    _require_https(address, address)
    announce(f"Fetching {url}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        digest = _with_retries(address, partial)
        if sha256 and digest != sha256:
            raise DownloadError(f"{url} has the sha256 {digest}, not the study's {sha256}. It was not kept.")
        if check:
            check(partial.read_bytes())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return digest
