"""Requests to one gateway, over urllib3's pool of sockets."""

import contextlib
import queue
import ssl
from http import HTTPStatus
from typing import TypeVar

import msgspec
import urllib3

from contextloop._client.http.address import Address
from contextloop._errors import Unavailable
from contextloop._wire.http import root_cause
from contextloop._wire.settings import Settings

Reply = TypeVar("Reply")

NETWORK_ERRORS = (OSError, urllib3.exceptions.HTTPError)
_SOCKET_WAS_CLOSED = (ConnectionResetError, BrokenPipeError, ssl.SSLEOFError)
_IDLE_SOCKETS = 64
"""More requests than this may be made at once, but urllib3 then closes the extra sockets, and logs it."""


class _ErrorBody(msgspec.Struct):
    error: str = "it does not answer as a contextloop gateway; check the URL"
    event: int | None = None


class Refused(Unavailable):
    """The gateway, or a proxy in front of it, answered with an error.

    `event` is the number of the event that was at fault, counting from 1, if the gateway named one.
    """

    status = 0
    event: int | None = None


class GatewayConnection:
    """It is safe for threads. It uses no proxy and follows no redirect, so the token goes nowhere else."""

    def __init__(self, settings: Settings, token: str | None) -> None:
        self._address = Address(settings, token)
        self.url = self._address.url
        self._pool = self._new_pool()

    def call(self, path: str, body: object, reply: type[Reply], timeout: float) -> Reply:
        """POST the body, or GET if it is None. The request may be made twice. Raises `Unavailable`."""
        encoded = None if body is None else msgspec.json.encode(body)
        try:
            return msgspec.json.decode(self._fetch(path, encoded, timeout), type=reply)
        except Refused:
            raise
        except NETWORK_ERRORS as error:
            raise Unavailable(
                f"could not reach the gateway at {self.url}: {root_cause(error)}. Check the URL, and that "
                "`contextloop serve` or `contextloop dev` is running"
            ) from None
        except msgspec.DecodeError:
            raise Unavailable(f"{self.url}: {_ErrorBody().error}") from None

    def open(self, path: str, body: bytes | None, timeout: float) -> urllib3.BaseHTTPResponse:
        """Make a request, and return its response unread. Raises `Refused`, or one of `NETWORK_ERRORS`."""
        response = self._pool.urlopen(
            "GET" if body is None else "POST",
            self._address.prefix + path,
            body,
            self._address.headers,
            retries=False,
            redirect=False,
            timeout=timeout,
            preload_content=False,
        )
        if response.status == HTTPStatus.OK:
            return response
        problem = _ErrorBody()
        with contextlib.suppress(msgspec.DecodeError):
            problem = msgspec.json.decode(response.read(), type=_ErrorBody)
        hint = " (set `token`, or CONTEXTLOOP_TOKEN)" if response.status == HTTPStatus.UNAUTHORIZED else ""
        refused = Refused(f"the gateway at {self.url} answered {response.status}: {problem.error}{hint}")
        refused.status, refused.event = response.status, problem.event
        raise refused

    def close(self) -> None:
        """Close the idle sockets. A later request opens a new one."""
        pool, self._pool = self._pool, self._new_pool()
        pool.close()

    def abandon_after_fork(self) -> None:
        """In the child of a fork, let go of the parent's sockets. Nothing may use this connection again."""
        # urllib3 locks the pool's queue when the pool is freed, or at exit. A thread of the parent may have
        # held that lock at the fork, so the queue is made anew, with a new lock.
        if self._pool.pool is not None:
            queue.LifoQueue.__init__(self._pool.pool)

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        tls = {"ssl_context": self._address.tls} if self._address.tls else {}
        return urllib3.connection_from_url(self.url, maxsize=_IDLE_SOCKETS, **tls)

    def _fetch(self, path: str, body: bytes | None, timeout: float) -> bytes:
        try:
            return self.open(path, body, timeout).read()
        except NETWORK_ERRORS as error:
            # The other end may close an idle socket just as it is taken from the pool.
            if not isinstance(root_cause(error), _SOCKET_WAS_CLOSED):
                raise
        return self.open(path, body, timeout).read()
