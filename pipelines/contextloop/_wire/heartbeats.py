"""Listens to the loops' heartbeats, for those who ask whether the context is moving."""

from typing import Self

from confluent_kafka import OFFSET_END, TopicPartition

from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.records import Heartbeat, is_heartbeat
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, Topic


class HeartbeatListener:
    """`latest` has every partition of the context topics, with its last heartbeat since creation."""

    def __init__(self, admin: TopicAdmin) -> None:
        settings = admin.settings
        self._topics = {settings.name(topic): topic for topic in CONTEXT_TOPICS}
        self.latest: dict[tuple[Topic, int], Heartbeat | None] = {
            (topic, partition): None
            for topic, state in admin.require(CONTEXT_TOPICS).items()
            for partition in range(state.partitions)
        }
        self._store = SchemaStore(settings)
        self._reader = self._store.reader(Heartbeat)
        self._consumer = clients.consumer(settings, {"fetch.wait.max.ms": 100})
        self._consumer.assign(
            [TopicPartition(settings.name(topic), partition, OFFSET_END) for topic, partition in self.latest]
        )

    def listen(self, seconds: float) -> None:
        for message in self._consumer.consume(10_000, seconds):
            value = message.value()
            if value and not message.error() and is_heartbeat(message.key()):
                place = self._topics[message.topic() or ""], message.partition() or 0
                self.latest[place] = self._reader.decode(value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._consumer.close()
        self._store.close()
