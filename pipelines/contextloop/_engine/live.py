"""Changed rows, sent ahead of their checkpoint. Best effort: the committed record always follows."""

import asyncio
import contextlib
from typing import Any

from confluent_kafka import KafkaException

from contextloop._engine.metrics import LoopMetrics
from contextloop._engine.producers import acquaint
from contextloop._engine.table import Rows
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

HOT_KEY_SECONDS = 0.05


class LiveTopic:
    """Its producer is shared by a table's partitions."""

    def __init__(self, settings: Settings, topic: Topic) -> None:
        self.name = settings.name(topic)
        self.producer = clients.producer(
            settings,
            {
                "enable.idempotence": False,
                "acks": 1,
                "linger.ms": 0,
                "message.timeout.ms": 2000,
                "queue.buffering.max.kbytes": 16 << 10,
                "delivery.report.only.error": True,
            },
        )
        acquaint(self.producer, [self.name])


class LivePublisher:
    """Publishes a row at once, and then at most every `HOT_KEY_SECONDS`, ending with its last state."""

    def __init__(self, topic: LiveTopic, rows: Rows[Any], metrics: LoopMetrics) -> None:
        self._producer = topic.producer
        self._topic = topic.name
        self._rows = rows
        self._metrics = metrics
        self._resting: set[str] = set()
        self._waiting: set[str] = set()
        self._closed = False

    def publish(self, keys: set[str]) -> None:
        self._waiting |= keys & self._resting
        due = keys - self._resting
        if not due or self._closed:
            return
        partition = self._rows.store.partition
        with contextlib.suppress(BufferError, KafkaException):
            for key in due:
                if (data := self._rows.encode(key)) is not None:
                    self._producer.produce(self._topic, data, key, partition)
        self._metrics.live_records.inc(len(due))
        self._resting |= due
        asyncio.get_running_loop().call_later(HOT_KEY_SECONDS, self._wake, due)

    def close(self) -> None:
        self._closed = True

    def _wake(self, keys: set[str]) -> None:
        self._producer.poll(0)
        self._resting -= keys
        changed = keys & self._waiting
        self._waiting -= changed
        self.publish(changed)
