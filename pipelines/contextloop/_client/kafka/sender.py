"""Events and receipts on their way to Kafka.

Sending never waits. Until a background thread has published a topic's schema, records wait in a backlog;
from then on they go straight to the producer. Nothing times out, so an outage of any length loses nothing
that fitted in the buffer.
"""

import threading
from collections import OrderedDict
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from contextloop._client.log import log
from contextloop._client.outbox import BUFFER_BYTES, Done, Position, events_were
from contextloop._errors import ContextLoopError, Unavailable
from contextloop._events.types import Event
from contextloop._memory.receipts import Receipt
from contextloop._record import Record
from contextloop._wire import clients, codec
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

_RECORDS: dict[Topic, type[Record]] = {Topic.EVENTS: Event, Topic.RECEIPTS: Receipt}
_PROMPT = {"linger.ms": 0}
_BULK = {"linger.ms": 20, "compression.type": "lz4"}
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 0.5
_OPEN_SECONDS = 4.0
_JOIN_SECONDS = 1.0


class _Parcel(NamedTuple):
    topic: Topic
    size: int
    done: Done | None


class KafkaSender:
    """Holds up to `limit` records, and 64 MiB, that Kafka has not stored yet. It connects on first use."""

    def __init__(self, settings: Settings, store: SchemaStore, limit: int, *, bulk: bool = False) -> None:
        self._settings = settings
        self._store = store
        self._limit = limit
        self._properties = _BULK if bulk else _PROMPT
        self._condition = threading.Condition()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._producer: Producer | None = None
        self._routes: dict[Topic, tuple[str, bytes]] = {}
        self._backlog: dict[Topic, list[tuple[int, str, bytes]]] = {}
        self._unstored: OrderedDict[int, _Parcel] = OrderedDict()
        self._bytes = 0
        self._serial = 0
        self._lost = 0
        self._loss = ""
        self._trouble = ""
        self._receipts_failed = False

    @property
    def room(self) -> int:
        """How many more events the buffer takes."""
        return 0 if self._bytes >= BUFFER_BYTES else self._limit - len(self._unstored)

    def send(self, event: Event, done: Done | None = None) -> None:
        """Take an admitted event, or raise `Unavailable` if the buffer is full.

        `done` is told where the event was stored, or why it was not. It runs on any thread and must be quick.
        """
        body = codec.encode(event)
        with self._condition:
            if self.room <= 0:
                raise Unavailable(
                    f"the buffer is full: {self._waiting()}. The event was not sent; "
                    "send it again once Kafka is back, or connect with a larger `buffer`"
                )
            self._take(Topic.EVENTS, event.subject, body, done)

    def send_receipt(self, receipt: Receipt, done: Done | None = None) -> None:
        """Receipts leave at least half of the buffer to events, and are dropped past that."""
        body = codec.encode(receipt)
        with self._condition:
            if len(self._unstored) * 2 < self._limit and self._bytes * 2 < BUFFER_BYTES:
                self._take(Topic.RECEIPTS, receipt.subject, body, done)
            elif done is not None:
                done(Unavailable("the buffer is half full"))

    def wait_for_room(self, timeout: float) -> None:
        """Wait until `send` takes an event, or the time is up."""
        with self._condition:
            self._condition.wait_for(lambda: self.room > 0, timeout)

    def flush(self, timeout: float) -> None:
        """Wait for what was sent before this call. Raises if any event was lost since the last flush."""
        with self._condition:
            last = self._serial
            stored = self._condition.wait_for(lambda: next(iter(self._unstored), last + 1) > last, timeout)
            if not stored:
                raise Unavailable(f"after {timeout:g} s, {self._waiting()}")
            lost, self._lost = self._lost, 0
        if lost:
            raise Unavailable(f"{events_were(lost)} not stored: {self._loss}")

    def close(self) -> None:
        """Disconnect. Whatever is still unstored fails."""
        self._stopping.set()
        if self._thread is not None:
            self._thread.join(_JOIN_SECONDS)
        self._fail_all("the client was closed")

    def _waiting(self) -> str:
        cause = f" ({self._trouble})" if self._trouble else ""
        return f"{len(self._unstored):,} records wait for Kafka at {self._settings.brokers}{cause}"

    def _take(self, topic: Topic, key: str, body: bytes, done: Done | None) -> None:
        self._serial += 1
        self._unstored[self._serial] = _Parcel(topic, len(body), done)
        self._bytes += len(body)
        if self._stopping.is_set():
            self._finish(self._serial, Unavailable("the client was closed"))
        elif topic in self._routes:
            self._produce(topic, self._serial, key, body)
        else:
            self._backlog.setdefault(topic, []).append((self._serial, key, body))
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="contextloop-sender", daemon=True)
                self._thread.start()

    def _produce(self, topic: Topic, serial: int, key: str, body: bytes) -> None:
        assert self._producer is not None
        name, prefix = self._routes[topic]
        try:
            self._producer.produce(name, prefix + body, key, on_delivery=partial(self._delivered, serial))
        except KafkaException as error:
            self._finish(serial, Unavailable(clients.describe(error)))
        except BufferError:
            self._finish(serial, Unavailable("the producer's queue, as kafka_properties limits it, is full"))

    def _delivered(self, serial: int, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._trouble = ""
            self._finish(serial, Position(message.partition() or 0, message.offset() or 0))
        else:
            self._finish(serial, Unavailable(f"{message.topic()}: {clients.describe(error)}"))

    def _finish(self, serial: int, outcome: Position | Unavailable) -> None:
        with self._condition:
            parcel = self._unstored.pop(serial, None)
            if parcel is None:
                return
            self._bytes -= parcel.size
            if isinstance(outcome, Unavailable):
                self._note_loss(parcel.topic, str(outcome))
            # Under the lock, so that whatever `done` does has been done when a flush returns.
            if parcel.done is not None:
                try:
                    parcel.done(outcome)
                except Exception:
                    log.exception("a delivery callback failed")
            self._condition.notify_all()

    def _note_loss(self, topic: Topic, reason: str) -> None:
        if topic is Topic.EVENTS:
            if not self._lost and not self._stopping.is_set():
                log.warning("an event was not stored: %s", reason)
            self._lost += 1
            self._loss = reason
        elif not self._receipts_failed and not self._stopping.is_set():
            self._receipts_failed = True
            log.warning("a receipt was not stored: %s. Connect with receipts=False to leave none", reason)

    def _fail_all(self, reason: str) -> None:
        with self._condition:
            self._backlog.clear()
            self._routes.clear()
            for serial in list(self._unstored):
                self._finish(serial, Unavailable(reason))

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                for topic in list(self._backlog):
                    self._open(topic)
            except (ContextLoopError, KafkaException) as error:
                self._trouble = clients.describe(error) if isinstance(error, KafkaException) else str(error)
                self._stopping.wait(_RETRY_SECONDS)
            self._poll()
        self._drop_producer()

    def _open(self, topic: Topic) -> None:
        name = self._settings.name(topic)
        writer = self._store.writer(_RECORDS[topic], topic, _OPEN_SECONDS)
        if self._producer is None:
            unlimited = {"message.timeout.ms": 0, "queue.buffering.max.messages": 0}
            self._producer = clients.producer(
                self._settings, {**self._properties, **unlimited, "error_cb": self._note_error}
            )
        # Without this request, an idempotent producer's first send waits half a second.
        self._producer.list_topics(name, _OPEN_SECONDS)
        with self._condition:
            self._routes[topic] = (name, writer.prefix)
            for serial, key, body in self._backlog.pop(topic, ()):
                self._produce(topic, serial, key, body)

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
            self._routes.clear()
            producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge(blocking=False)

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._trouble = clients.describe(error).partition(" (after ")[0]
