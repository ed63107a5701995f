"""Hearing from the gateway which subjects have changed."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable
from urllib.parse import urlencode

import msgspec

from contextloop._client.http.connection import NETWORK_ERRORS, GatewayConnection
from contextloop._client.http.protocol import KEEP_ALIVE_SECONDS, MAX_PATTERNS, PREFIX
from contextloop._client.log import log
from contextloop._client.subjects import Subjects

_OPEN_SECONDS = 2.0
_RETRY_SECONDS = 0.5


class ChangeStream:
    """One stream and its thread. After a break it reports every subject that it names in full.

    Changes under a prefix during the break are not known, and so not reported.
    """

    def __init__(
        self, connection: GatewayConnection, subjects: Subjects, changed: Callable[[str], object]
    ) -> None:
        self._connection = connection
        self._subjects = subjects
        self._changed = changed
        self._socket: socket.socket | None = None
        self._process = os.getpid()
        self._tried = threading.Event()
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="contextloop-watch", daemon=True).start()

    def wait_until_open(self) -> None:
        self._tried.wait(_OPEN_SECONDS)
        self._tried.set()

    def close(self) -> None:
        self._stopping.set()
        # A forked child shares the socket, and must not shut it down.
        if (open_socket := self._socket) is not None and os.getpid() == self._process:
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        warned = False
        while not self._stopping.is_set():
            try:
                self._follow()
                warned = False
            except (*NETWORK_ERRORS, msgspec.DecodeError) as error:
                if not (warned or self._stopping.is_set()):
                    log.warning("a watch hears nothing until the gateway is back: %s", error)
                warned = True
            self._tried.set()
            self._stopping.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        # The gateway refuses more patterns than this, so then hear of everything, and choose here.
        patterns = self._subjects.patterns if len(self._subjects.patterns) <= MAX_PATTERNS else ["*"]
        query = urlencode({"subject": patterns}, doseq=True)
        with contextlib.closing(self._connection.connect(3 * KEEP_ALIVE_SECONDS)) as connection:
            connection.connect()
            self._socket = connection.sock
            if self._stopping.is_set():
                return
            with self._connection.request(connection, f"{PREFIX}/changes?{query}") as response:
                response.readline()  # The gateway writes its first line once it has subscribed.
                if self._tried.is_set():
                    for pattern in self._subjects.patterns:
                        if not pattern.endswith("*"):
                            self._changed(pattern)
                self._tried.set()
                for line in response:
                    if line.startswith(b'data: "'):
                        subject = msgspec.json.decode(line.removeprefix(b"data: "), type=str)
                        if subject in self._subjects:
                            self._changed(subject)
