"""Loading events in bulk, with no mirror."""

from typing import Self

from contextloop._client.kafka.mirror import Mirror
from contextloop._client.kafka.mirror_consumer import MirrorConsumer
from contextloop._client.kafka.outbox import KafkaOutbox
from contextloop._client.kafka.progress import OnProgress, wait_until_processed
from contextloop._client.outbox import BUFFER_EVENTS
from contextloop._events.types import Event
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

PATIENCE = 30.0


class Loader:
    """Sends many events to Kafka. Creating it raises if Kafka or the topics are not there.

    Each method waits. It raises `Unavailable` if the loops do not move for `patience` seconds. Kafka itself
    is given at least 30 seconds.
    """

    def __init__(self, settings: Settings, patience: float = PATIENCE) -> None:
        TopicAdmin(settings).require([Topic.EVENTS])
        self._settings = settings
        self._patience = patience
        self._kafka_patience = max(patience, PATIENCE)
        self._store = SchemaStore(settings)
        self._outbox = KafkaOutbox(settings, self._store, BUFFER_EVENTS, bulk=True)

    def send(self, event: Event) -> None:
        """Send a validated event, once the buffer has room."""
        if self._outbox.room <= 0:
            self._outbox.wait_for_room(self._kafka_patience)
        self._outbox.send(event)

    def flush(self) -> None:
        """Wait until Kafka has stored every event."""
        self._outbox.flush(self._kafka_patience)

    def wait_until_processed(self, on_progress: OnProgress = lambda _: None) -> None:
        """Wait until every event is in the context. `on_progress` is told how many records are left."""
        self.flush()
        heartbeats = Mirror(self._store, subjects=None)
        consumer = MirrorConsumer(self._settings, self._store, heartbeats, tail=True)
        try:
            consumer.start(self._kafka_patience)
            wait_until_processed(self._settings, heartbeats, self._patience, on_progress)
        finally:
            consumer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._outbox.close()
        self._store.close()
