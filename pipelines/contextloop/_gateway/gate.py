"""What every request passes, whatever its route: the access checks, the safety headers and the metrics."""

import logging
import re
import time
from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contextloop._errors import ContextLoopError
from contextloop._gateway import metrics, otlp_replies
from contextloop._gateway.access import Access, Right
from contextloop._gateway.refusals import Refusal, refusal_of

PROBES = ("/healthz", "/readyz", "/metrics")
TOKEN_PROTOCOL = "bearer."
"""A browser cannot set a WebSocket's headers, so it offers its token as a subprotocol with this prefix."""

# A CloudEvents sender may give its DNS name as the Origin. A browser's has a scheme, or is `null`.
_SENDER = re.compile(r"[\w-]+\.[\w.-]+")
_SAFETY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]

_log = logging.getLogger("contextloop.gateway")


class Gate:
    """ASGI middleware. A route that needs no token is listed here, so a new route is closed by default."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._open = ("/", "/v1/github") if access.github_secret else ("/",)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, answered = time.perf_counter(), False

        async def answer(message: Message) -> None:
            nonlocal answered
            if message["type"] in ("http.response.start", "websocket.http.response.start"):
                answered = True
                message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
                _count(scope, message["status"], time.perf_counter() - began)
            elif message["type"] == "websocket.accept":
                answered = True
            await send(message)

        try:
            self._admit(scope)
            await self._app(scope, receive, answer)
        except Exception as error:
            if answered:
                raise
            refusal, is_otlp = _refusal(error), scope["path"] == otlp_replies.PATH
            response = otlp_replies.refused(Headers(scope=scope), refusal) if is_otlp else refusal.response()
            await response(scope, receive, answer)

    def _admit(self, scope: Scope) -> None:
        path = scope["path"]
        if path in PROBES:
            return
        headers = Headers(scope=scope)
        origin, is_cloudevents = headers.get("origin"), path == "/v1/cloudevents"
        is_sender = is_cloudevents and _SENDER.fullmatch(origin or "")
        self._access.check_source(headers.get("host", ""), None if is_sender else origin)
        scope["auth"] = right = self._access.right(_token(scope, headers))
        is_handshake = is_cloudevents and scope.get("method") == "OPTIONS"
        if not (path in self._open or path.startswith("/static/") or is_handshake):
            right.require(Right.READ)


def right_of(connection: HTTPConnection) -> Right:
    right: Right = connection.auth
    return right


def needs(right: Right) -> Callable[[Request], Awaitable[None]]:
    """A route's dependency on more than the right to read."""

    async def check(request: Request) -> None:
        right_of(request).require(right)

    return check


def _token(scope: Scope, headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    offers: list[str] = scope.get("subprotocols", [])
    return next(
        (each.removeprefix(TOKEN_PROTOCOL) for each in offers if each.startswith(TOKEN_PROTOCOL)), None
    )


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, ContextLoopError):
        return refusal_of(error)
    _log.error("a request failed", exc_info=error)
    return Refusal(503, "the gateway could not answer; its log says why")


def _count(scope: Scope, status: int, seconds: float) -> None:
    route = getattr(scope.get("route"), "path_format", "/mcp" if scope["path"] == "/mcp" else "other")
    metrics.REQUESTS.labels(route, status).inc()
    metrics.REQUEST_SECONDS.labels(route).observe(seconds)
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("answered", extra={"fields": {"route": route, "status": status, "seconds": seconds}})
