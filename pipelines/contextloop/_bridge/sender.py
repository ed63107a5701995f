"""Stores events and dead letters, in order and with no gaps."""

import time

from confluent_kafka import KafkaError, Message

from contextloop._bridge.feed import Item
from contextloop._engine.dedup import origin_header
from contextloop._engine.producers import prefetch_metadata
from contextloop._errors import ContextLoopError
from contextloop._events.types import Event
from contextloop._record import Time
from contextloop._wire import clients
from contextloop._wire.records import DeadLetter, dead_letter
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import MAX_RECORD_BYTES, Topic


class Sender:
    def __init__(self, settings: Settings, store: SchemaStore) -> None:
        self._events, self._letters = settings.name(Topic.EVENTS), settings.name(Topic.DEAD_LETTERS)
        self._event_writer = store.writer(Event, Topic.EVENTS)
        self._letter_writer = store.writer(DeadLetter, Topic.DEAD_LETTERS)
        self._error: KafkaError | None = None
        # It never gives up on a record and goes on to the next. The size of a batch bounds its queue.
        properties = {
            "enable.gapless.guarantee": True,
            "message.timeout.ms": 0,
            "queue.buffering.max.messages": 0,
            "compression.type": "lz4",
            "message.max.bytes": MAX_RECORD_BYTES,
            "on_delivery": self._delivered,
        }
        self._producer = clients.producer(settings, properties)
        prefetch_metadata(self._producer, [self._events])

    def send(self, item: Item, events: list[Event]) -> None:
        for index, event in enumerate(events):
            origin = [origin_header(item.origin, item.partition, item.offset, index)] if item.origin else []
            value = self._event_writer.encode(event)
            self._producer.produce(self._events, value, event.subject.encode(), headers=[*origin])

    def refuse(self, item: Item, reason: str) -> str:
        """Send a dead letter, and return its origin."""
        letter = dead_letter(
            topic=item.source.name,
            partition=item.partition,
            offset=item.offset,
            time=item.time or Time(time.time_ns() // 1000),
            reason=reason.encode(errors="replace").decode(),
            key=item.key,
            value=item.value,
            headers=item.headers,
        )
        self._producer.produce(self._letters, self._letter_writer.encode(letter), letter.origin.encode())
        return letter.origin

    def flush(self, timeout: float) -> bool:
        """Whether all is stored. After an error nothing more may be sent: it would follow a gap."""
        waiting = self._producer.flush(timeout)
        if self._error:
            raise ContextLoopError(f"Kafka refused the bridge's events: {clients.describe(self._error)}")
        return not waiting

    def _delivered(self, error: KafkaError | None, _message: Message) -> None:
        self._error = self._error or error
