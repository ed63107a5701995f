"""Events and receipts on their way to the gateway.

One batch is in flight at a time, which keeps the order. It is sent again until it is stored or refused,
so an outage of any length loses nothing that fitted in the buffer.
"""

import itertools
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from contextloop._client.http.connection import GatewayConnection, Refused
from contextloop._client.http.protocol import PREFIX
from contextloop._client.log import log
from contextloop._client.outbox import BUFFER_BYTES, Done, Position, events_were
from contextloop._errors import Unavailable
from contextloop._events.json_form import format_event
from contextloop._events.types import Event
from contextloop._memory.receipts import Receipt

BATCH = 128
"""Well below the 256 ids that a subject remembers, so that a batch sent twice counts once."""
_BATCH_BYTES = 512 << 10
_SEND_SECONDS = 15.0
_RETRY_SECONDS = (0.05, 1.0)
_FINAL_STATUSES = (400, 403, 413, 422)


class _Item(NamedTuple):
    body: bytes
    done: Done | None
    """None for a receipt."""


class HttpSender:
    """Holds up to `limit` records, and 64 MiB, that are not stored yet. Its thread starts on first use."""

    def __init__(self, connection: GatewayConnection, limit: int) -> None:
        self._connection = connection
        self._limit = limit
        self._condition = threading.Condition()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._queue: deque[_Item] = deque()
        self._bytes = 0
        self._finished = 0
        self._lost = 0
        self._loss = ""
        self._trouble = ""

    def send(self, event: Event, done: Done) -> None:
        item = _Item(msgspec.json.encode(format_event(event)), done)
        with self._condition:
            if len(self._queue) >= self._limit or self._bytes >= BUFFER_BYTES:
                raise Unavailable(
                    f"the buffer is full: {self._waiting()}. The event was not sent; "
                    "send it again once the gateway is back, or connect with a larger `buffer`"
                )
            self._take(item)

    def send_receipt(self, receipt: Receipt) -> None:
        """Receipts leave at least half of the buffer to events, and are dropped past that."""
        item = _Item(msgspec.json.encode(receipt), None)
        with self._condition:
            if len(self._queue) * 2 < self._limit and self._bytes * 2 < BUFFER_BYTES:
                self._take(item)

    def flush(self, timeout: float) -> None:
        with self._condition:
            last = self._finished + len(self._queue)
            if not self._condition.wait_for(lambda: self._finished >= last, timeout):
                raise Unavailable(f"after {timeout:g} s, {self._waiting()}")
            lost, self._lost = self._lost, 0
        if lost:
            raise Unavailable(f"{events_were(lost)} not stored: {self._loss}")

    def close(self) -> None:
        self._stopping.set()
        with self._condition:
            self._finish([Unavailable("the client was closed")] * len(self._queue))

    def _waiting(self) -> str:
        return f"{len(self._queue):,} records wait to be stored ({self._trouble or self._connection.url})"

    def _take(self, item: _Item) -> None:
        self._queue.append(item)
        self._bytes += len(item.body)
        self._condition.notify_all()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="contextloop-sender", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        pause, longest = _RETRY_SECONDS
        while batch := self._next_batch():
            try:
                outcomes = self._deliver(batch)
            except Unavailable as error:
                self._trouble = str(error)
                self._stopping.wait(pause)
                pause = min(longest, pause * 2)
                continue
            pause, self._trouble = _RETRY_SECONDS[0], ""
            with self._condition:
                if not self._stopping.is_set():
                    self._finish(outcomes)
        self._connection.close()

    def _next_batch(self) -> list[_Item]:
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._stopping.is_set())
            head = [] if self._stopping.is_set() else list(itertools.islice(self._queue, BATCH))
        sizes = itertools.accumulate(len(item.body) for item in head)
        return head[: max(1, sum(size <= _BATCH_BYTES for size in sizes))]

    def _deliver(self, batch: list[_Item]) -> list[Position | Unavailable | None]:
        """The outcomes of the first items of the batch: of all, unless one event is refused."""
        events = [msgspec.Raw(item.body) for item in batch if item.done]
        receipts = [msgspec.Raw(item.body) for item in batch if not item.done]
        try:
            parcel = {"events": events, "receipts": receipts}
            positions = iter(self._connection.call(f"{PREFIX}/send", parcel, list[Position], _SEND_SECONDS))
        except Refused as refused:
            if refused.status not in _FINAL_STATUSES:
                raise
            if refused.event is None:
                return [refused] * len(batch)
            culprit = [index for index, item in enumerate(batch) if item.done][refused.event - 1]
            return self._deliver(batch[:culprit]) if culprit else [refused]
        return [next(positions) if item.done else None for item in batch]

    def _finish(self, outcomes: Sequence[Position | Unavailable | None]) -> None:
        for outcome in outcomes:
            body, done = self._queue.popleft()
            self._bytes -= len(body)
            self._finished += 1
            if done is None or outcome is None:
                continue
            if isinstance(outcome, Unavailable):
                if not self._lost and not self._stopping.is_set():
                    log.warning("an event was not stored: %s", outcome)
                self._lost, self._loss = self._lost + 1, str(outcome)
            done(outcome)
        self._condition.notify_all()
