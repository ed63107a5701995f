"""Requests to one gateway, over connections that are kept open."""

import contextlib
import http.client
import os
import re
import ssl
from collections import deque
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._wire.settings import Settings

Reply = TypeVar("Reply")

_IDLE_CONNECTIONS = 16
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class _Problem(msgspec.Struct):
    error: str = "it does not answer as a contextloop gateway; check the URL"
    event: int | None = None


class Refused(Unavailable):
    """The gateway, or a proxy before it, answered with an error. `event` counts from 1."""

    status = 0
    event: int | None = None


class GatewayConnection:
    """Safe for threads. Every failure is an `Unavailable`. Redirects are not followed."""

    def __init__(self, settings: Settings, token: str | None) -> None:
        self.url = settings.brokers.rstrip("/")
        try:
            parts = urlsplit(self.url)
            self._host, self._port = parts.hostname or "", parts.port
            valid = (
                self._host and not (parts.query or parts.fragment) and re.fullmatch(r"[!-?A-~]+", self.url)
            )
        except ValueError:
            valid = False
        if not valid:
            shown = self.url.rpartition("@")[2].partition("?")[0]
            raise InvalidSetting(
                f"the gateway's URL at {shown!r} is malformed; expected one such as http://localhost:8080, "
                "with any token in `token` or CONTEXTLOOP_TOKEN"
            )
        self._prefix = parts.path
        self._tls = _tls_context(settings) if parts.scheme == "https" else None
        self._headers = {"Content-Type": "application/json"}
        if token := (os.environ.get("CONTEXTLOOP_TOKEN", "") if token is None else token).strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InvalidSetting("the token (CONTEXTLOOP_TOKEN) must be printable ASCII without spaces")
            self._headers["Authorization"] = f"Bearer {token}"
        self._idle: deque[http.client.HTTPConnection] = deque()

    def call(self, path: str, body: object, reply: type[Reply], timeout: float) -> Reply:
        """POST the body, or GET if it is None. The request may be made twice."""
        encoded = None if body is None else msgspec.json.encode(body)
        try:
            data = self._exchange(path, encoded, timeout)
            return msgspec.json.decode(data, type=reply)
        except Refused:
            raise
        except NETWORK_ERRORS as error:
            raise Unavailable(
                f"could not reach the gateway at {self.url}: {error}. Check the URL, and that "
                "`contextloop serve` or `contextloop dev` is running"
            ) from None
        except msgspec.DecodeError:
            raise Unavailable(f"{self.url}: {_Problem().error}") from None

    def connect(self, timeout: float) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(self._host, self._port, timeout=timeout)

    def request(
        self, connection: http.client.HTTPConnection, path: str, body: bytes | None = None
    ) -> http.client.HTTPResponse:
        """The response, unread, if it is a success. Raises `Refused`, or one of `NETWORK_ERRORS`."""
        connection.request("GET" if body is None else "POST", self._prefix + path, body, self._headers)
        response = connection.getresponse()
        if response.status == http.HTTPStatus.OK:
            return response
        problem = _Problem()
        with response, contextlib.suppress(msgspec.DecodeError):
            problem = msgspec.json.decode(response.read(), type=_Problem)
        hint = (
            " (set `token`, or CONTEXTLOOP_TOKEN)" if response.status == http.HTTPStatus.UNAUTHORIZED else ""
        )
        refused = Refused(f"the gateway at {self.url} answered {response.status}: {problem.error}{hint}")
        refused.status, refused.event = response.status, problem.event
        raise refused

    def close(self) -> None:
        """Close the idle connections. The connection can still be used."""
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _exchange(self, path: str, body: bytes | None, timeout: float) -> bytes:
        # The other end may have closed a connection while it was idle, which only using it reveals.
        with contextlib.suppress(IndexError, ConnectionResetError, BrokenPipeError, ssl.SSLEOFError):
            return self._use(self._idle.pop(), path, body, timeout)
        return self._use(self.connect(timeout), path, body, timeout)

    def _use(
        self, connection: http.client.HTTPConnection, path: str, body: bytes | None, timeout: float
    ) -> bytes:
        try:
            connection.timeout = timeout
            if connection.sock is not None:
                connection.sock.settimeout(timeout)
            data = self.request(connection, path, body).read()
        except BaseException:
            connection.close()
            raise
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()
        return data


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file or None)
        if settings.tls_cert_file:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, settings.tls_key_password)
    except ssl.SSLError as error:
        raise InvalidSetting(f"could not load the tls_* files: {error}") from None
    return context
