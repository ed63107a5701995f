"""The buffer of events and receipts that a client has accepted and that are not stored yet.

Sending never waits, and nothing in the buffer times out. So an outage of any length loses nothing that
fitted in it. The two ways to deliver are in `kafka/outbox.py` and `http/outbox.py`.
"""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from contextloop._client.log import log
from contextloop._errors import Unavailable
from contextloop._events.types import Event
from contextloop._memory.receipts import Receipt
from contextloop._wire.topics import Topic

BUFFER_EVENTS = 50_000
BUFFER_BYTES = 64 << 20
_CLOSED = "the client was closed"


class Position(NamedTuple):
    """Where an event is stored in the `events` topic."""

    partition: int
    offset: int


OnDelivery = Callable[[Position | Unavailable], object]
"""A callback that is told where a record was stored, or why it was not."""


class Outgoing(NamedTuple):
    """An encoded event or receipt. `serial` counts the records in the order in which they were accepted."""

    serial: int
    topic: Topic
    key: str
    body: bytes


class _Unstored(NamedTuple):
    topic: Topic
    size: int
    on_delivery: OnDelivery | None


def events_were(count: int) -> str:
    return "1 event was" if count == 1 else f"{count:,} events were"


class Outbox(ABC):
    """Holds up to `limit` records and 64 MiB, and counts the events that are lost. It is safe for threads.

    A subclass is handed each record in `_enqueue`, and must report it to `_finish` in the end. Its `_run`
    gets a thread when the first record is sent.
    """

    _destination: str
    """What the records are sent to, as an error message names it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._condition = threading.Condition()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._unstored: OrderedDict[int, _Unstored] = OrderedDict()
        self._bytes = 0
        self._serial = 0
        self._lost_events = 0
        self._loss_reason = ""
        self._warned_of_receipts = False

    @property
    def room(self) -> int:
        """How many more events the buffer takes."""
        return 0 if self._bytes >= BUFFER_BYTES else self._limit - len(self._unstored)

    def send(self, event: Event, on_delivery: OnDelivery | None = None) -> None:
        """Accept a validated event, or raise `Unavailable` if the buffer is full.

        `on_delivery` may be called on any thread, and must be quick.
        """
        body = self._encode(event)
        with self._condition:
            if self.room <= 0:
                raise Unavailable(
                    f"the buffer is full: {self._describe_wait()}. The event was not sent; "
                    f"send it again once {self._destination} is back, or connect with a larger `buffer`"
                )
            self._accept(Topic.EVENTS, event.subject, body, on_delivery)

    def send_receipt(self, receipt: Receipt, on_delivery: OnDelivery | None = None) -> None:
        """Accept a receipt, or drop it if the buffer is half full. The other half is kept for events."""
        body = self._encode(receipt)
        with self._condition:
            if len(self._unstored) * 2 < self._limit and self._bytes * 2 < BUFFER_BYTES:
                self._accept(Topic.RECEIPTS, receipt.subject, body, on_delivery)
            elif on_delivery is not None:
                on_delivery(Unavailable("the buffer is half full"))

    def wait_for_room(self, timeout: float) -> None:
        """Wait until `send` would accept an event, or the time is up."""
        with self._condition:
            self._condition.wait_for(lambda: self.room > 0, timeout)

    def flush(self, timeout: float) -> None:
        """Wait for what was sent before this call. Raises if any event was lost since the last flush."""
        with self._condition:
            last = self._serial
            stored = self._condition.wait_for(lambda: next(iter(self._unstored), last + 1) > last, timeout)
            if not stored:
                raise Unavailable(f"after {timeout:g} s, {self._describe_wait()}")
            lost, self._lost_events = self._lost_events, 0
        if lost:
            raise Unavailable(f"{events_were(lost)} not stored: {self._loss_reason}")

    def close(self) -> None:
        """Stop delivering. Every record that is still unstored fails."""
        self._stopping.set()
        self._fail_all(_CLOSED)

    @abstractmethod
    def _encode(self, record: Event | Receipt) -> bytes: ...

    @abstractmethod
    def _enqueue(self, record: Outgoing) -> None:
        """Start the record on its way. The lock is held, so this must not wait."""

    @abstractmethod
    def _discard_queued(self) -> None:
        """Forget the records that `_enqueue` was given, as they are about to fail. The lock is held."""

    @abstractmethod
    def _run(self) -> None:
        """Deliver records until `_stopping` is set."""

    @abstractmethod
    def _waiting_for(self) -> str:
        """The end of the sentence "3 records wait ...", with the cause if it is known."""

    def _describe_wait(self) -> str:
        return f"{len(self._unstored):,} records wait {self._waiting_for()}"

    def _accept(self, topic: Topic, key: str, body: bytes, on_delivery: OnDelivery | None) -> None:
        self._serial += 1
        self._unstored[self._serial] = _Unstored(topic, len(body), on_delivery)
        self._bytes += len(body)
        if self._stopping.is_set():
            self._finish(self._serial, Unavailable(_CLOSED))
            return
        self._enqueue(Outgoing(self._serial, topic, key, body))
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="contextloop-sender", daemon=True)
            self._thread.start()

    def _finish(self, serial: int, outcome: Position | Unavailable | None) -> None:
        """Take a record out of the buffer and report its outcome. With None, nothing is reported."""
        with self._condition:
            record = self._unstored.pop(serial, None)
            if record is None:
                return
            self._bytes -= record.size
            if isinstance(outcome, Unavailable):
                self._note_loss(record.topic, str(outcome))
            # The callback runs under the lock, so that its work is done by the time that a flush returns.
            if record.on_delivery is not None and outcome is not None:
                try:
                    record.on_delivery(outcome)
                except Exception:
                    log.exception("a delivery callback failed")
            self._condition.notify_all()

    def _fail_all(self, reason: str) -> None:
        with self._condition:
            self._discard_queued()
            for serial in list(self._unstored):
                self._finish(serial, Unavailable(reason))
            self._condition.notify_all()

    def _note_loss(self, topic: Topic, reason: str) -> None:
        if topic is Topic.EVENTS:
            if not self._lost_events and not self._stopping.is_set():
                log.warning("an event was not stored: %s", reason)
            self._lost_events += 1
            self._loss_reason = reason
        elif not self._warned_of_receipts and not self._stopping.is_set():
            self._warned_of_receipts = True
            log.warning("a receipt was not stored: %s. Connect with receipts=False to leave none", reason)
