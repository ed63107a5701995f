"""Changed rows, sent ahead of their checkpoint. Best effort: the committed record always follows."""

import asyncio
import contextlib
import time
from collections import deque
from typing import Any

from confluent_kafka import KafkaException

from contextloop._engine.metrics import LoopMetrics
from contextloop._engine.producers import LiveTopic
from contextloop._engine.table import Rows

HOT_KEY_SECONDS = 0.05


class LivePublisher:
    """Publishes a row at once, and then at most every `HOT_KEY_SECONDS`, ending with its last state."""

    def __init__(self, topic: LiveTopic, rows: Rows[Any], metrics: LoopMetrics) -> None:
        self._producer = topic.producer
        self._topic = topic.name
        self._rows = rows
        self._metrics = metrics
        self._resting: set[str] = set()
        self._rests: deque[tuple[float, set[str]]] = deque()  # When each group may be published again.
        self._waiting: set[str] = set()
        self._alarm: asyncio.TimerHandle | None = None
        self._closed = False

    def publish(self, keys: set[str]) -> None:
        if self._closed:
            return
        now = time.monotonic()
        while self._rests and self._rests[0][0] <= now:
            self._resting -= self._rests.popleft()[1]
        keys = keys | self._waiting
        self._waiting = keys & self._resting
        if due := keys - self._resting:
            self._send(due)
            self._resting |= due
            self._rests.append((now + HOT_KEY_SECONDS, due))
        if self._waiting and self._alarm is None:
            self._alarm = asyncio.get_running_loop().call_later(self._rests[0][0] - now, self._wake)

    def discard(self) -> None:
        """Publish none of the rows that wait, which may be half changed."""
        self._waiting = set()

    def close(self) -> None:
        self._closed = True

    def _wake(self) -> None:
        self._alarm = None
        self.publish(set())

    def _send(self, keys: set[str]) -> None:
        # One call wakes the producer's thread once, and makes one request of them all.
        # A row that cannot be encoded is left to its checkpoint, which finds the record behind it.
        with contextlib.suppress(BufferError, KafkaException, ValueError):
            records = [
                {"key": key, "value": data} for key in keys if (data := self._rows.encode(key)) is not None
            ]
            self._producer.produce_batch(self._topic, records, self._rows.store.partition)
            self._producer.poll(0)
        self._metrics.live_records.inc(len(keys))
