"""Hearing from the gateway which subjects have changed, as a stream of server-sent events."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from urllib.parse import urlencode

import msgspec
import urllib3

from contextloop._client.http.connection import NETWORK_ERRORS, GatewayConnection
from contextloop._client.http.protocol import KEEP_ALIVE_SECONDS, MAX_PATTERNS, PREFIX
from contextloop._client.log import log
from contextloop._client.subjects import Subjects
from contextloop._wire.http import root_cause

_OPEN_SECONDS = 2.0
_RETRY_SECONDS = 0.5
_READ_BYTES = 64 << 10


class ChangeStream:
    """Calls `changed` with each subject that changes, on a thread of its own, and reconnects after a break.

    What changed during a break is not known. So it then reports every subject that is named in full, and
    none of those that only a prefix matches.
    """

    def __init__(
        self, connection: GatewayConnection, subjects: Subjects, changed: Callable[[str], object]
    ) -> None:
        self._connection = connection
        self._subjects = subjects
        self._changed = changed
        self._response: urllib3.BaseHTTPResponse | None = None
        self._process = os.getpid()
        self._first_try_ended = threading.Event()
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="contextloop-watch", daemon=True).start()

    def wait_until_open(self) -> None:
        self._first_try_ended.wait(_OPEN_SECONDS)
        self._first_try_ended.set()

    def close(self) -> None:
        self._stopping.set()
        # A forked child shares the socket with its parent, and must not shut it down.
        if (response := self._response) is not None and os.getpid() == self._process:
            # This wakes the thread from its read. urllib3 raises these errors if the stream has ended.
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    def _run(self) -> None:
        warned = False
        while not self._stopping.is_set():
            try:
                self._read_stream()
                warned = False
            except (*NETWORK_ERRORS, msgspec.DecodeError) as error:
                if not (warned or self._stopping.is_set()):
                    log.warning("a watch hears nothing until the gateway is back: %s", root_cause(error))
                warned = True
            self._first_try_ended.set()
            self._stopping.wait(_RETRY_SECONDS)

    def _read_stream(self) -> None:
        # The gateway refuses too many patterns. In that case, ask for every subject and filter them here.
        patterns = self._subjects.patterns if len(self._subjects.patterns) <= MAX_PATTERNS else ["*"]
        query = urlencode({"subject": patterns}, doseq=True)
        response = self._connection.open(f"{PREFIX}/changes?{query}", None, 3 * KEEP_ALIVE_SECONDS)
        self._response = response
        try:
            if not self._stopping.is_set():
                self._report_changes(_lines(response))
        finally:
            self._response = None
            response.close()
            response.release_conn()

    def _report_changes(self, lines: Iterator[bytes]) -> None:
        next(lines, None)  # The gateway writes its first line once it has subscribed.
        if self._first_try_ended.is_set():
            for pattern in self._subjects.patterns:
                if not pattern.endswith("*"):
                    self._changed(pattern)
        self._first_try_ended.set()
        for line in lines:
            if line.startswith(b'data: "'):
                subject = msgspec.json.decode(line.removeprefix(b"data: "), type=str)
                if subject in self._subjects:
                    self._changed(subject)


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    """Each line as soon as it arrives. urllib3's own iterator waits for 64 KiB unless the body is chunked."""
    rest = b""
    while data := response.read1(_READ_BYTES):
        *lines, rest = (rest + data).split(b"\n")
        yield from lines
