"""The cheap way to answer `contextloop hook`: pass it to the gateway, which has all the code loaded.

Importing the client costs several times what all of this does, so this module keeps to a little of the
standard library. It reports no mistake. Whatever is unusual, or goes wrong, is left to the full command.
"""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from contextloop._client.http.address import Address
from contextloop._wire.settings import Settings

TIMEOUT = 5.0
FLAGS = ("brokers", "namespace", "timeout", "guard", "budget", "share", "holdout", "scope", "about")
"""With any other flag, such as `--redact`, the full command answers."""
_MOST_BYTES = 256 << 10
"""The full command cuts what it sends, which is worth its cost for a larger input."""
_STORING_SHARE = 0.8
"""The gateway waits for Kafka for this share of the time-out, so that its reply still comes in time."""


class Begun(NamedTuple):
    """A hook that has been read from standard input. `id` makes its events count once if it is sent twice."""

    body: bytes
    started: float
    id: str

    @classmethod
    def read(cls) -> "Begun":
        return cls(sys.stdin.buffer.read(), time.monotonic(), os.urandom(8).hex())


def relay(arguments: Sequence[str]) -> Begun | None:
    """Exit if the gateway answers the hook, or time runs out. Otherwise return the hook, if it was read."""
    try:
        options = _options(arguments)
        settings = Settings.load(brokers=options.pop("brokers", None), namespace=options.get("namespace"))
        timeout = float(options.pop("timeout", TIMEOUT))
    except ValueError:
        return None
    has_patterns = os.environ.get("CONTEXTLOOP_REDACT", "").strip()
    if has_patterns or not settings.uses_gateway or not 0 < timeout < threading.TIMEOUT_MAX:
        return None
    begun = Begun.read()
    options |= {"namespace": settings.namespace, "id": begun.id, "seconds": timeout * _STORING_SHARE}
    if len(begun.body) <= _MOST_BYTES:
        run_until(begun.started, timeout, lambda: _ask(settings, options, begun.body))
    return begun


def run_until(started: float, timeout: float, work: Callable[[], object]) -> None:
    """Do the work, but exit if it is not done `timeout` seconds after `started`."""
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(started + timeout - time.monotonic())
    if worker.is_alive():
        finish(f"gave up after {timeout:g} s; this step may not be recorded")


def finish(problem: str | None = None) -> NoReturn:
    """Exit with 0 at once. Closing in good order would keep Claude Code waiting, with nothing to send."""
    sys.stdout.flush()
    if problem:
        print(f"contextloop: {problem}", file=sys.stderr, flush=True)
    os._exit(0)


def _options(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags as text, for the gateway to check. Raises `ValueError`."""
    options: dict[str, Any] = {"share": os.environ.get("CONTEXTLOOP_SHARE") or "common", "about": []}
    words = iter(arguments)
    for word in words:
        flag, equals, attached = word.partition("=")
        name, value = flag[2:], attached if equals else next(words, None)
        if not flag.startswith("--") or name not in FLAGS or value is None:
            raise ValueError(word)
        options[name] = [*options[name], value] if name == "about" else value
    return options


def _ask(settings: Settings, options: dict[str, Any], body: bytes) -> None:
    """A hook that holds a secret is not sent. The full command reads it first, and redacts its events."""
    from contextloop._events.redaction import Redactor
    from contextloop._sources.projects import project_of, repository_name

    try:
        hook = dict(json.loads(body))
        project = project_of(hook.pop("cwd", None) or "", hook.pop("transcript_path", None))
        if Redactor().value(hook) != hook:
            return
        request = json.dumps({**options, "hook": hook, "repository": repository_name(project)})
        # A refusal has neither field. A gateway of release 0.1.0 has no such route.
        answer = json.loads(_post(Address(settings, None), "/v1/client/hook", request.encode()))
        reply, problem = answer["reply"], answer["problem"]
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return
    if reply:
        print(json.dumps(reply))
    finish(problem)


def _post(address: Address, path: str, body: bytes) -> bytes:
    """The body of the answer. Importing `http.client` would add a third to the CPU of the whole hook.

    The gateway states an answer's length. One that a proxy has chunked is not JSON, so it is a refusal.
    """
    headers = {**address.headers, "Host": address.netloc, "Content-Length": len(body), "Connection": "close"}
    head = [f"POST {address.prefix}{path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    plain = socket.create_connection((address.host, address.port))
    with address.tls.wrap_socket(plain, server_hostname=address.host) if address.tls else plain as connection:
        connection.sendall("\r\n".join([*head, "", ""]).encode() + body)
        return connection.makefile("rb").read().rpartition(b"\r\n\r\n")[2]
