"""Sends records to other partitions of the source at once, outside the transaction. See `dedup`."""

import asyncio

from confluent_kafka import KafkaError, Message

from contextloop._engine.failure import Failure, fail
from contextloop._engine.producers import prefetch_metadata
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import MAX_EVENT_BYTES

MAX_FORWARD_BYTES = MAX_EVENT_BYTES - (16 << 10)
"""Leaves room for the key and the headers, and for data that compression makes larger."""


class TooLarge(ValueError):
    """The record belongs in the dead letters: failing to send it would leave a gap, which `dedup` forbids."""


def check_size(value: bytes) -> None:
    if len(value) > MAX_FORWARD_BYTES:
        raise TooLarge(f"it takes {len(value):,} bytes, and at most {MAX_FORWARD_BYTES:,} can be forwarded")


class Sent:
    """The records that one checkpoint has to wait for."""

    def __init__(self) -> None:
        self.unconfirmed = 0
        self.size = 0

    def on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            fail(Failure(f"could not forward a record to {message.topic()}: {clients.describe(error)}"))
        self.unconfirmed -= 1


class Forwarder:
    """Shared by a loop's partitions, and used only from the event loop."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._topic = topic
        # It never gives up on a record and goes on to the next. Back-pressure, not its queue, bounds it.
        self._producer = clients.producer(
            settings,
            {
                "enable.gapless.guarantee": True,
                "message.timeout.ms": 0,
                "linger.ms": 1,
                "compression.type": "lz4",
                "message.max.bytes": MAX_EVENT_BYTES,
                "queue.buffering.max.messages": 0,
            },
        )
        prefetch_metadata(self._producer, [topic])

    def send(
        self, sent: Sent, partition: int, key: str, value: bytes, headers: list[tuple[str, bytes]]
    ) -> None:
        self._producer.produce(
            self._topic, value, key, partition, on_delivery=sent.on_delivery, headers=[*headers]
        )
        sent.unconfirmed += 1
        sent.size += len(value)

    async def confirm(self, sent: Sent) -> None:
        """Unlike the producer's `flush`, this does not wait for records that are sent meanwhile."""
        while sent.unconfirmed:
            if not self._producer.poll(0):
                await asyncio.sleep(0.002)
