"""Learning, on the event loop, whether Kafka has stored the events of one request."""

import asyncio
from contextvars import ContextVar
from functools import partial

from contextloop._client.kafka.transport import KafkaTransport
from contextloop._client.outbox import OnDelivery, Position
from contextloop._errors import Unavailable
from contextloop._events.types import Event


class Delivery:
    """Records that are sent together. Expect all of them before the first `await`."""

    def __init__(self) -> None:
        self._expected = 0
        self._outcomes: dict[int, Position | Unavailable] = {}
        self._loop = asyncio.get_running_loop()
        self._complete = asyncio.Event()

    @property
    def pending(self) -> bool:
        return len(self._outcomes) < self._expected

    def expect(self) -> OnDelivery:
        self._expected += 1
        return partial(self._finish, self._expected)

    async def positions(self) -> list[Position]:
        """Where each event was stored. Raises `Unavailable` if one was not."""
        while self.pending:
            await self._complete.wait()
            self._complete.clear()
        positions = []
        for _, outcome in sorted(self._outcomes.items()):
            if isinstance(outcome, Unavailable):
                raise Unavailable(f"an event was not stored: {outcome}")
            positions.append(outcome)
        return positions

    def _finish(self, index: int, outcome: Position | Unavailable) -> None:
        self._outcomes[index] = outcome
        if not self.pending and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._complete.set)


current: ContextVar[Delivery] = ContextVar("delivery")
"""Whatever is sent through a `ReportingTransport` joins this delivery."""


class ReportingTransport(KafkaTransport):
    """Tells each request of its own events. A flush would wait for, and fail for, everybody's."""

    def send(self, event: Event) -> None:
        write, report = self._own_writes.add(event, self.now()), current.get().expect()

        def done(outcome: Position | Unavailable) -> None:
            self._own_writes.on_delivery(write, outcome)
            report(outcome)

        try:
            self.outbox.send(event, done)
        except Unavailable:
            done(full := Unavailable("the gateway's buffer is full"))
            raise full from None
