"""Posts JSON to an address that is a secret."""

from __future__ import annotations

import threading
from base64 import b64encode
from http.client import HTTPException
from queue import Empty, SimpleQueue
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from seml_like.util.text import human_duration


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one with a GET, whose success would pass for that of the POST."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post_json(url: str, body: bytes, timeout: float) -> str | None:
    """Posts the body. Returns None for a 2xx, or else what went wrong, in words that do not hold the address."""
    # A socket's time-out covers neither looking up the name, nor an answer that comes byte by byte.
    problems: SimpleQueue[str | None] = SimpleQueue()
    threading.Thread(target=lambda: problems.put(_post(url, body, 2 * timeout)), daemon=True).start()
    try:
        return problems.get(timeout=timeout)
    except Empty:
        return no_answer(timeout)


def no_answer(seconds: float) -> str:
    return f"no answer within {human_duration(seconds)}"


def _post(url: str, body: bytes, timeout: float) -> str | None:
    try:
        build_opener(_NoRedirects).open(_request(url, body), timeout=timeout).close()
    except (OSError, HTTPException, ValueError) as error:
        # An error's own text can quote the address.
        status = getattr(error, "code", None)
        return f"HTTP status {status}" if status else type(getattr(error, "reason", error)).__name__
    return None


def _request(url: str, body: bytes) -> Request:
    parts, headers = urlsplit(url), {"Content-Type": "application/json"}
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
    return Request(parts._replace(netloc=host).geturl(), body, headers)
