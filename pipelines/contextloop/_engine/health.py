"""Probes, metrics and the watchdog. They have threads of their own, so they work when the loop does not."""

import json
import socket
import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Protocol
from urllib.parse import urlsplit

from prometheus_client import MetricsHandler

from contextloop._engine.failure import Failure, fail
from contextloop._engine.metrics import State
from contextloop._engine.status import Status
from contextloop._errors import InvalidSetting

LIVENESS_SECONDS = 30.0


class Probed(Protocol):
    """Times are from `time.monotonic`."""

    loop: str
    state: State
    is_ready: bool
    turned_at: float


def is_live(status: Probed) -> bool:
    """The event loop turns. Whether Kafka answers is not asked: a restart would not repair that."""
    return time.monotonic() - status.turned_at < LIVENESS_SECONDS


def serve(host: str, port: int, loops: Sequence[Probed]) -> ThreadingHTTPServer:
    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            match urlsplit(self.path).path:
                case "/metrics":
                    super().do_GET()
                case "/healthz":
                    self._answer(all(is_live(status) for status in loops))
                case "/readyz":
                    self._answer(all(status.is_ready for status in loops))
                case _:
                    self.send_error(HTTPStatus.NOT_FOUND, "Try /healthz, /readyz or /metrics")

        def _answer(self, ok: bool) -> None:
            body = json.dumps({status.loop: status.state for status in loops}).encode()
            self.send_response(HTTPStatus.OK if ok else HTTPStatus.SERVICE_UNAVAILABLE)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            """A prober that hangs up is no reason to print a traceback among the JSON lines."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InvalidSetting(
            f"could not listen on {host}:{port}: {error.strerror}; change --health-host or --health-port"
        ) from None
    threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
    return server


def watch(loops: Sequence[Status], timeout: float) -> None:
    """Exit when a loop has had work, or no way to find out, and has not moved for `timeout` seconds."""

    def check() -> None:
        while True:
            time.sleep(min(1.0, timeout / 4))
            for status in loops:
                if time.monotonic() - status.moved_at > timeout:
                    stall = f"the {status.loop} loop made no progress for {timeout:g} s while {status.state}"
                    fail(Failure(f"{stall}; exiting, so that it can be started again"))

    threading.Thread(target=check, name="watchdog", daemon=True).start()
