"""Delivering a client's events and receipts to a gateway.

Only one batch is in flight at a time, which keeps the order. It is sent again until it is stored or refused.
"""

import itertools
from collections import deque

import msgspec

from contextloop._client.http.connection import GatewayConnection, Refused
from contextloop._client.http.protocol import PREFIX
from contextloop._client.outbox import Outbox, Outgoing, Position
from contextloop._errors import Unavailable
from contextloop._events.json_form import format_event
from contextloop._events.types import Event
from contextloop._memory.receipts import Receipt
from contextloop._wire.topics import Topic

BATCH = 128
"""This is well below the 256 ids that a subject remembers, so that a batch sent twice counts once."""
_BATCH_BYTES = 512 << 10
_SEND_SECONDS = 15.0
_RETRY_SECONDS = (0.05, 1.0)
_FINAL_STATUSES = (400, 403, 413, 422)
"""With these statuses, the same request would only be refused again."""


class HttpOutbox(Outbox):
    """It reports the outcomes of events only, since the gateway does not say what became of a receipt."""

    _destination = "the gateway"

    def __init__(self, connection: GatewayConnection, limit: int) -> None:
        super().__init__(limit)
        self._connection = connection
        self._queue: deque[Outgoing] = deque()
        self._last_error = ""

    def _encode(self, record: Event | Receipt) -> bytes:
        return msgspec.json.encode(format_event(record) if isinstance(record, Event) else record)

    def _enqueue(self, record: Outgoing) -> None:
        self._queue.append(record)
        self._condition.notify_all()

    def _discard_queued(self) -> None:
        self._queue.clear()

    def _waiting_for(self) -> str:
        return f"to be stored ({self._last_error or self._connection.url})"

    def _run(self) -> None:
        pause, longest = _RETRY_SECONDS
        while batch := self._next_batch():
            try:
                outcomes = self._post(batch)
            except Unavailable as error:
                self._last_error = str(error)
                self._stopping.wait(pause)
                pause = min(longest, pause * 2)
                continue
            pause, self._last_error = _RETRY_SECONDS[0], ""
            with self._condition:
                if not self._stopping.is_set():
                    for outcome in outcomes:
                        self._finish(self._queue.popleft().serial, outcome)
        self._connection.close()

    def _next_batch(self) -> list[Outgoing]:
        """Wait for records, and return the oldest, which stay queued. Once closed, return none."""
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._stopping.is_set())
            oldest = [] if self._stopping.is_set() else list(itertools.islice(self._queue, BATCH))
        sizes = itertools.accumulate(len(record.body) for record in oldest)
        return oldest[: max(1, sum(size <= _BATCH_BYTES for size in sizes))]

    def _post(self, batch: list[Outgoing]) -> list[Position | Unavailable | None]:
        """Send the batch, and return an outcome for each record.

        If the gateway refuses one event, there are fewer outcomes: those of the records before that event,
        or its own if it comes first. The rest are left for the next batch.
        """
        is_event = [record.topic is Topic.EVENTS for record in batch]
        request = {
            "events": [msgspec.Raw(record.body) for record in batch if record.topic is Topic.EVENTS],
            "receipts": [msgspec.Raw(record.body) for record in batch if record.topic is Topic.RECEIPTS],
        }
        try:
            positions = iter(self._connection.call(f"{PREFIX}/send", request, list[Position], _SEND_SECONDS))
        except Refused as refused:
            if refused.status not in _FINAL_STATUSES:
                raise
            if refused.event is None:
                return [refused if each else None for each in is_event]
            culprit = [index for index, each in enumerate(is_event) if each][refused.event - 1]
            return self._post(batch[:culprit]) if culprit else [refused]
        return [next(positions) if each else None for each in is_event]
