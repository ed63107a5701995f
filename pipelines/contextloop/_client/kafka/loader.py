"""Loading events in bulk, with no mirror."""

from typing import Self

from contextloop._client.kafka.mirror import Mirror
from contextloop._client.kafka.mirror_consumer import MirrorConsumer
from contextloop._client.kafka.outbox import KafkaOutbox
from contextloop._client.kafka.progress import Advance, wait_until_processed
from contextloop._client.outbox import BUFFER_EVENTS
from contextloop._events.types import Event
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

PATIENCE = 30.0


class Loader:
    """Raises on creation if Kafka or the topics are not there.

    Each method waits, and raises `Unavailable` once the loops have not moved for `patience` seconds, or Kafka
    for as long but at least 30.
    """

    def __init__(self, settings: Settings, patience: float = PATIENCE) -> None:
        TopicAdmin(settings).require([Topic.EVENTS])
        self._settings = settings
        self._patience = patience
        self._kafka_patience = max(patience, PATIENCE)
        self._store = SchemaStore(settings)
        self._outbox = KafkaOutbox(settings, self._store, BUFFER_EVENTS, bulk=True)

    def send(self, event: Event) -> None:
        """Send an admitted event, once the buffer has room."""
        if self._outbox.room <= 0:
            self._outbox.wait_for_room(self._kafka_patience)
        self._outbox.send(event)

    def flush(self) -> None:
        """Wait until Kafka has stored every event."""
        self._outbox.flush(self._kafka_patience)

    def wait_until_processed(self, advance: Advance = lambda _: None) -> None:
        """Wait until every event is in the context. `advance` is told how many records are left."""
        self.flush()
        heartbeats = Mirror(self._store, subjects=None)
        consumer = MirrorConsumer(self._settings, self._store, heartbeats, tail=True)
        try:
            consumer.start(self._kafka_patience)
            wait_until_processed(self._settings, heartbeats, self._patience, advance)
        finally:
            consumer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._outbox.close()
        self._store.close()
