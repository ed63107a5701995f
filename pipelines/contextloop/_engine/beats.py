"""The record with which a checkpoint ends each topic that it writes."""

import time

from contextloop._engine.checkpoint import Output
from contextloop._engine.shared import Shared
from contextloop._wire.records import Heartbeat, heartbeat_key

TICK_SECONDS = 1800.0


class Beats:
    """A heartbeat where the topic has them, and otherwise a tick now and then.

    Kafka compacts only closed segments, and closes one only on a write, so no table may stay silent.
    """

    def __init__(self, app: Shared, number: int, changelogs: list[str]) -> None:
        self._codecs = app.heartbeat_codecs
        self._number = number
        self._changelogs = changelogs
        self._next_tick = 0.0

    def by_topic(self, heartbeat: Heartbeat) -> dict[str, Output]:
        key = heartbeat_key(self._number)
        return self._ticks() | {
            topic: Output(topic, codec.encode(heartbeat), key, self._number)
            for topic, codec in self._codecs.items()
        }

    def _ticks(self) -> dict[str, Output]:
        if time.monotonic() < self._next_tick:
            return {}
        self._next_tick = time.monotonic() + TICK_SECONDS
        return {topic: Output(topic, None, b"_tick", self._number) for topic in self._changelogs}
