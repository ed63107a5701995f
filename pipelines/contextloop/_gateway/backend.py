"""What the routes, the streams and MCP share: storing events, and waiting to read them back."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from contextloop._client.client import Client
from contextloop._client.kafka.progress import wait_until_processed
from contextloop._client.outbox import Position
from contextloop._errors import Unavailable
from contextloop._events.types import Event
from contextloop._gateway import deliveries, metrics, reports
from contextloop._gateway.access import Right, needs_admin
from contextloop._gateway.bodies import numbered
from contextloop._gateway.console.index import Index
from contextloop._gateway.console.listings import LISTINGS
from contextloop._gateway.cursor import Cursor
from contextloop._gateway.deliveries import Delivery, ReportingTransport
from contextloop._gateway.disk import Disk, SubjectIndex
from contextloop._gateway.refusals import Refusal
from contextloop._memory.episodic import ownership
from contextloop._memory.receipts import Receipt
from contextloop._recall.options import Recall
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

Result = TypeVar("Result")

STORE_SECONDS = 8.0
"""Long enough for a partition to change leaders, and shorter than most senders' own time-outs."""
WAIT_SECONDS = 10.0
_CHUNK = 500
_RECEIPT_READERS = 2
_RECEIPT_SECONDS = 3.0
_POLL_SECONDS = (0.002, 0.05)


class Backend:
    """One client for the whole process. Its coroutines belong to one event loop."""

    def __init__(
        self, settings: Settings, disk: Disk, redact: Sequence[str], recall: Recall, *, index_now: bool
    ) -> None:
        self.settings = settings
        self.transport = ReportingTransport(settings, rows=lambda: disk.snapshots)
        self.mirror = self.transport.mirror
        self.index = SubjectIndex(disk, self.mirror.snapshots.reader)
        self.console = Index(disk.console, LISTINGS, self.mirror, self.transport.now)
        self.changes = dict.fromkeys(Topic, 0)
        """How many records of each topic have changed."""
        self.transport.listen(self._changed)
        self.client = Client(self.transport, redact=redact, recall=recall if index_now else None)
        self.client._background.options = recall
        self._overdue: Delivery | None = None
        self._waiting = asyncio.Lock()
        self._processed_to = 0.0
        self._reading_receipts = asyncio.Semaphore(_RECEIPT_READERS)

    def validate(self, events: Sequence[Event], right: Right) -> list[Event]:
        """The events, fit to store and each with an id. Refuses all if one is bad or needs more right."""
        for number, event in enumerate(events, 1):
            if right < Right.ADMIN and needs_admin(event):
                reason = f"event {number}: this `{event.type}` needs a token with the admin right"
                raise Refusal(403, reason, event=number, field="type")
            event.id = event.id or self.client._new_id()
        validated = numbered(self.client._validator.validate, events)
        ownership.claim_all(self.transport.snapshot, validated)
        return validated

    async def store(self, events: Sequence[Event], route: str) -> list[Position]:
        """Return once Kafka has stored these validated events, or raise `Unavailable`."""

        def send(chunk: Sequence[Event]) -> None:
            for event in chunk:
                self.transport.send(event)

        positions = []
        for start in range(0, len(events), _CHUNK):
            _, stored = await self.storing(partial(send, events[start : start + _CHUNK]), route)
            positions += stored
        return positions

    async def store_receipts(self, receipts: Sequence[Receipt]) -> None:
        """Wait a little for Kafka to store them. Losing a receipt is no reason to fail."""
        delivery = Delivery()
        for receipt in receipts:
            self.transport.outbox.send_receipt(receipt, delivery.expect())
        with contextlib.suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(_RECEIPT_SECONDS):
                await delivery.positions()

    async def storing(self, send: Callable[[], Result], route: str) -> tuple[Result, list[Position]]:
        """Call `send`, and wait until Kafka has stored what it gave to the client.

        An event that timed out cannot be called back, and may yet be stored. To keep those few, nothing
        more is taken until it has been.
        """
        if self._overdue is not None and self._overdue.pending:
            raise Unavailable("Kafka is not storing events, so these were not taken")
        deliveries.current.set(delivery := Delivery())
        result = send()
        try:
            async with asyncio.timeout(STORE_SECONDS):
                positions = await delivery.positions()
        except TimeoutError:
            self._overdue = delivery
            raise Unavailable(
                f"Kafka did not confirm the events in {STORE_SECONDS:g} s. They may still be stored, "
                "so send them again with the same ids"
            ) from None
        metrics.EVENTS.labels(route).inc(len(positions))
        return result, positions

    async def catch_up(self, cursor: Cursor, subject: str) -> None:
        """Return once a read of the subject shows the cursor's writes, or raise `Unavailable`."""
        if cursor.is_only(subject):
            await self._until(lambda: all(self.mirror.includes(subject, each) for each in cursor.positions))
            return
        position = self.mirror.position
        await self._until(lambda: all(position(Topic.EPISODIC, p) > offset for p, offset in cursor.positions))
        if cursor.copied:
            await self.wait_until_processed()

    async def wait_until_processed(self) -> None:
        """Return once all that is stored now is in all three memories. Those who wait share one wait."""
        asked = time.monotonic()
        async with self._waiting:
            began = time.monotonic()
            if self._processed_to < asked:
                if began - asked > WAIT_SECONDS:
                    raise _behind()
                await asyncio.to_thread(wait_until_processed, self.settings, self.mirror, WAIT_SECONDS)
                self._processed_to = began

    async def receipts(self, subject: str) -> list[Receipt]:
        """A thread cannot be cancelled, so it keeps its turn until it ends, even if its caller has gone."""
        await self._reading_receipts.acquire()
        reading = asyncio.get_running_loop().run_in_executor(None, self.transport.receipts, subject)
        reading.add_done_callback(self._end_reading)
        return await asyncio.shield(reading)

    def _end_reading(self, reading: asyncio.Future[list[Receipt]]) -> None:
        self._reading_receipts.release()
        if not reading.cancelled():
            reading.exception()  # Otherwise asyncio logs an error that no caller was left to take.

    async def _until(self, condition: Callable[[], bool]) -> None:
        deadline, (pause, longest) = time.monotonic() + WAIT_SECONDS, _POLL_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise _behind()
            await asyncio.sleep(pause)
            pause = min(longest, pause * 1.5)

    def _changed(self, topic: Topic, key: str) -> None:
        self.changes[topic] += 1
        if topic is Topic.EPISODIC:
            self.console.note(key, urgent=self.index.changed(key))
        elif topic is Topic.STATS:
            self.console.note(key)


def _behind() -> Unavailable:
    return Unavailable(
        f"the events are not in the context after {WAIT_SECONDS:g} s; `contextloop doctor` can tell why"
    )


def stored_report(events: Sequence[Event], positions: Sequence[Position]) -> reports.Stored:
    return reports.Stored([event.id or "" for event in events], str(Cursor.of(events, positions)))
