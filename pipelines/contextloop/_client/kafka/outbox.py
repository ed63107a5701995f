"""Delivering a client's events and receipts straight to Kafka.

A topic's records wait in a backlog until the outbox's thread has published their schema. From then on, each
goes to the producer on the thread that sends it.
"""

from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from contextloop._client.outbox import Outbox, Outgoing, Position
from contextloop._errors import ContextLoopError, Unavailable
from contextloop._events.types import Event
from contextloop._memory.receipts import Receipt
from contextloop._record import Record
from contextloop._wire import clients, codec
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

_RECORDS: dict[Topic, type[Record]] = {Topic.EVENTS: Event, Topic.RECEIPTS: Receipt}
_LOW_LATENCY = {"linger.ms": 0}
_BULK = {"linger.ms": 20, "compression.type": "lz4"}
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 0.5
_OPEN_SECONDS = 4.0
_JOIN_SECONDS = 1.0


class KafkaOutbox(Outbox):
    """It connects on first use. With `bulk` it batches and compresses, at the cost of a short delay."""

    _destination = "Kafka"

    def __init__(self, settings: Settings, store: SchemaStore, limit: int, *, bulk: bool = False) -> None:
        super().__init__(limit)
        self._settings = settings
        self._store = store
        self._properties = _BULK if bulk else _LOW_LATENCY
        self._producer: Producer | None = None
        self._open_topics: dict[Topic, tuple[str, bytes]] = {}
        """Each topic's name in Kafka, and the bytes that name the schema at the start of its records."""
        self._backlog: dict[Topic, list[Outgoing]] = {}
        self._last_error = ""

    def close(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(_JOIN_SECONDS)
        super().close()

    def _encode(self, record: Event | Receipt) -> bytes:
        return codec.encode(record)

    def _enqueue(self, record: Outgoing) -> None:
        if record.topic in self._open_topics:
            self._produce(record)
        else:
            self._backlog.setdefault(record.topic, []).append(record)

    def _discard_queued(self) -> None:
        self._backlog.clear()
        self._open_topics.clear()

    def _waiting_for(self) -> str:
        cause = f" ({self._last_error})" if self._last_error else ""
        return f"for Kafka at {self._settings.brokers}{cause}"

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                for topic in list(self._backlog):
                    self._open(topic)
            except (ContextLoopError, KafkaException) as error:
                self._last_error = (
                    clients.describe(error) if isinstance(error, KafkaException) else str(error)
                )
                self._stopping.wait(_RETRY_SECONDS)
            self._poll()
        self._drop_producer()

    def _open(self, topic: Topic) -> None:
        """Publish the topic's schema, connect if need be, and hand its backlog to the producer."""
        name = self._settings.name(topic)
        writer = self._store.writer(_RECORDS[topic], topic, _OPEN_SECONDS)
        if self._producer is None:
            unlimited = {"message.timeout.ms": 0, "queue.buffering.max.messages": 0}
            self._producer = clients.producer(
                self._settings, {**self._properties, **unlimited, "error_cb": self._on_error}
            )
        # Without this request, an idempotent producer's first send waits half a second.
        self._producer.list_topics(name, _OPEN_SECONDS)
        with self._condition:
            self._open_topics[topic] = (name, writer.prefix)
            for record in self._backlog.pop(topic, ()):
                self._produce(record)

    def _produce(self, record: Outgoing) -> None:
        assert self._producer is not None
        serial, topic, key, body = record
        name, prefix = self._open_topics[topic]
        try:
            self._producer.produce(name, prefix + body, key, on_delivery=partial(self._on_report, serial))
        except KafkaException as error:
            self._finish(serial, Unavailable(clients.describe(error)))
        except BufferError:
            self._finish(serial, Unavailable("the producer's queue, as kafka_properties limits it, is full"))

    def _poll(self) -> None:
        if self._producer is None:
            self._stopping.wait(_POLL_SECONDS)
            return
        try:
            self._producer.poll(_POLL_SECONDS)
        except KafkaException as fatal:
            self._fail_all(clients.describe(fatal))
            self._drop_producer()

    def _drop_producer(self) -> None:
        with self._condition:
            self._open_topics.clear()
            producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge(blocking=False)

    def _on_report(self, serial: int, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._last_error = ""
            self._finish(serial, Position(message.partition() or 0, message.offset() or 0))
        else:
            self._finish(serial, Unavailable(f"{message.topic()}: {clients.describe(error)}"))

    def _on_error(self, error: KafkaError) -> None:
        # "All brokers are down" follows the error that says why, and would hide it.
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = clients.describe(error).partition(" (after ")[0]
