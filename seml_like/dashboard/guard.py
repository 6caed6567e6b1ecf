"""Lets only the owner in. On a login node, every user can reach the loopback address."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since `ssh -L` may forward from another one.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    # Plotly writes styles into the page.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Guard:
    """Takes the token as `Authorization: Bearer`, or in the address of `/`, where it is traded for a cookie."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._session = new_token()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            answer = self._intercept(HTTPConnection(scope)) or self._app
            await answer(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The dashboard answers only as localhost. Reach it through `ssh -L`.", 403)
        if _is_from_another_page(request, host):
            return PlainTextResponse("The dashboard answers only its own page.", 403)
        # Browsers do not keep cookies apart by port, so two dashboards need two names.
        cookie = f"seml-like-{host.rpartition(':')[2] if host[-1].isdigit() else 80}"
        if request.scope["path"] == "/" and _is_same(request.query_params.get("token", ""), self._token):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self._session, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _is_same(bearer, self._token):
            return None
        if not _is_same(request.cookies.get(cookie, ""), self._session):
            message = "Open the address that `seml-like dashboard` printed. It is new at every start."
            return PlainTextResponse(message, 401, {"www-authenticate": "Bearer"})
        if request.scope["method"] not in ("GET", "HEAD") and "origin" not in request.headers:
            return PlainTextResponse("A change needs the token, or must come from the dashboard's page.", 403)
        return None


def _is_from_another_page(request: HTTPConnection, host: str) -> bool:
    """Whether another page has sent it, other than by a link to ours. To a cookie, localhost is all one site."""
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return True
    return request.scope["path"] != "/" and request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
