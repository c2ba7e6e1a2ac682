"""Ranges of bytes from a checkpoint on the Hugging Face hub, under the hub's usual settings."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

CHECKPOINT = "model.safetensors"
_DEFAULT_TIMEOUT = 10.0
_PIECE = 2**16


class HubUnavailable(OSError):
    """The tables are not in the cache, and could not be fetched."""

    def __str__(self) -> str:
        return (
            f"{super().__str__()}. The chapter's saved figures can still be read without "
            f"running it. If you have the model's {CHECKPOINT}, give the path of that file."
        )


class Checkpoint:
    """A repository's safetensors file on the hub. Close it after use."""

    def __init__(self, repository: str) -> None:
        for variable in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
            if _switched_on(variable):
                raise HubUnavailable(f"{repository} is not in the cache, and {variable} is set")
        endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        self.url = f"{endpoint.rstrip('/')}/{repository}/resolve/main/{CHECKPOINT}"
        self._size: str | None = None
        # requests follows the proxy settings, and drops the token on a redirect to another host.
        self._session = requests.Session()
        self._session.headers["Accept-Encoding"] = "identity"
        if token := _token():
            self._session.headers["Authorization"] = f"Bearer {token}"
        retry_when_busy = Retry(
            total=2,
            connect=0,
            read=False,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.25,
            respect_retry_after_header=False,
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry_when_busy))

    def close(self) -> None:
        self._session.close()

    def read_range(self, start: int, length: int) -> Iterator[bytes]:
        span = f"{start}-{start + length - 1}"
        headers, timeout = {"Range": f"bytes={span}"}, _timeout()
        try:
            with self._session.get(
                self.url, headers=headers, timeout=timeout, stream=True
            ) as reply:
                self._check(reply, span)
                for piece in reply.iter_content(_PIECE):
                    length -= len(piece)
                    if length < 0:
                        raise self._failure("the server sent more bytes than were asked for")
                    yield piece
        except requests.RequestException as error:
            raise self._failure(_describe(error, timeout)) from None

    def _check(self, reply: requests.Response, span: str) -> None:
        status = reply.status_code
        if status == 200:
            raise self._failure("the server ignores range requests, and would send the whole model")
        if status != 206:
            advice = "; if you have set a token, check it" if status in (401, 403) else ""
            raise self._failure(f"the server answered {status} {reply.reason}{advice}")
        sent, _, size = reply.headers.get("Content-Range", "").partition("/")
        if sent != f"bytes {span}":
            raise self._failure("the server sent other bytes than were asked for")
        if self._size not in (None, size):
            raise self._failure("the file changed during the download")
        self._size = size

    def _failure(self, cause: str) -> HubUnavailable:
        return HubUnavailable(f"could not fetch {self.url}: {cause}")


def cache_folder() -> Path:
    """Where fetched tables are kept: by default, the hub's place for other libraries' files."""
    default = _path_setting("HF_HUB_CACHE") or _home() / "assets"
    return (_path_setting("HF_ASSETS_CACHE") or default) / "relpos"


def downloaded_checkpoint(repository: str) -> Path | None:
    """The whole checkpoint, if the hub's own client has already downloaded it."""
    models = _path_setting("HF_HUB_CACHE") or _home() / "hub"
    folder = models / f"models--{repository.replace('/', '--')}"
    with suppress(OSError, ValueError):
        revision = (folder / "refs" / "main").read_text().strip()
        if (file := folder / "snapshots" / revision / CHECKPOINT).is_file():
            return file
    return None


def _describe(error: requests.RequestException, timeout: float) -> str:
    # A stall in the middle of a reply is a ConnectionError, not a Timeout.
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"timed out after {timeout:g} s of silence (HF_HUB_DOWNLOAD_TIMEOUT sets the wait)"
    causes = {
        requests.exceptions.ChunkedEncodingError: "the reply was cut off",
        requests.exceptions.ProxyError: "the proxy cannot be reached, or refused the request",
        requests.exceptions.SSLError: "no secure connection (REQUESTS_CA_BUNDLE adds certificates)",
        requests.ConnectionError: "no connection; you may be offline",
    }
    return next((text for kind, text in causes.items() if isinstance(error, kind)), str(error))


def _home() -> Path:
    caches = _path_setting("XDG_CACHE_HOME") or Path.home() / ".cache"
    return _path_setting("HF_HOME") or caches / "huggingface"


def _token() -> str | None:
    if _switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return None
    token = os.environ.get("HF_TOKEN", "")
    with suppress(OSError, ValueError):
        token = token or (_path_setting("HF_TOKEN_PATH") or _home() / "token").read_text()
    # The models are public, so go without a malformed token rather than have an error quote it.
    return token.strip() if re.fullmatch(r"\s*[!-~]+\s*", token) else None


def _timeout() -> float:
    with suppress(ValueError):
        if (seconds := float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", ""))) > 0:
            return min(seconds, 86_400)  # Sockets refuse very large values.
    return _DEFAULT_TIMEOUT


def _path_setting(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.expandvars(value)).expanduser() if value else None


def _switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in {"1", "on", "true", "yes"}
