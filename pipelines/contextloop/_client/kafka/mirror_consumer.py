"""The thread that keeps a mirror current, whatever happens to Kafka."""

import threading
import time
from dataclasses import dataclass, field

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from contextloop._client.kafka.mirror import Mirror
from contextloop._client.log import log
from contextloop._errors import ContextLoopError, Unavailable
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, TOMBSTONE_RETENTION_MS, Topic

REBUILD_SECONDS = TOMBSTONE_RETENTION_MS / 2 / 1000
"""A mirror that has heard nothing for this long may have missed a deletion."""

_RECONNECT_SECONDS = 10.0
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.1
_JOIN_SECONDS = 1.0
_BATCH = 500
# To librdkafka this offset means "four records before the end", which takes in the last heartbeat.
_TAIL = -2000 - 4
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART)
_PROPERTIES = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "queued.max.messages.kbytes": 16_384,
}


@dataclass
class Bookmark:
    """How far the mirror has read, in which topics, and when it last heard from them."""

    topic_ids: dict[Topic, str] = field(default_factory=dict)
    offsets: dict[tuple[Topic, int], int] = field(default_factory=dict)
    heard: float = 0.0


class MirrorConsumer:
    """Feeds the mirror. With `tail`, it starts at the last heartbeats, and skips the live topic.

    `failure` is why the last try to connect or read failed, and None once one has worked.
    """

    def __init__(
        self,
        settings: Settings,
        store: SchemaStore,
        mirror: Mirror,
        bookmark: Bookmark | None = None,
        *,
        tail: bool = False,
    ) -> None:
        self.bookmark = bookmark or Bookmark()
        self.failure: ContextLoopError | None = None
        self._settings = settings
        self._store = store
        self._mirror = mirror
        self._start = _TAIL if tail else OFFSET_BEGINNING
        self._needed = CONTEXT_TOPICS if tail else (*CONTEXT_TOPICS, Topic.LIVE)
        self._topics: dict[str, Topic] = {}
        self._reach_seconds = clients.REACH_TIMEOUT
        self._unread: set[tuple[Topic, int]] = set()
        self._first_try_ended = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="contextloop-mirror", daemon=True)

    def start(self, timeout: float = 0) -> None:
        """Wait up to `timeout` seconds for the mirror to load. Unless that is 0, a failure raises."""
        deadline = time.monotonic() + timeout
        if timeout > 0:
            self._reach_seconds = min(timeout, clients.REACH_TIMEOUT)
        self._thread.start()
        if timeout > 0:
            self._first_try_ended.wait(timeout + self._reach_seconds)
            self._mirror.wait(lambda: self._mirror.loaded or self.failure, deadline - time.monotonic())
            if (failure := self.failure) is not None:
                raise type(failure)(str(failure))

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> bool:
        """Stop, and say whether the thread has ended. One that waits for an absent Kafka ends later."""
        self.stop()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(_JOIN_SECONDS)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._consume()
                continue
            except ContextLoopError as error:
                self._fail(error.with_traceback(None))
            except KafkaException as error:
                self._fail(Unavailable(f"Kafka at {self._settings.brokers}: {clients.describe(error)}"))
            except Exception as error:
                log.exception("the mirror failed, and will start again")
                self._fail(Unavailable(f"the mirror failed: {error!r}"))
            self._stopping.wait(_RETRY_SECONDS)

    def _fail(self, error: ContextLoopError) -> None:
        if self.failure is None and self._mirror.loaded:
            log.warning("context is stale until Kafka is back: %s", error)
        self.failure = error
        self._first_try_ended.set()
        self._mirror.notify_waiters()

    def _consume(self) -> None:
        """Connect and read, until there is a reason to look at the topics again."""
        self._check_topics()
        consumer = clients.consumer(self._settings, _PROPERTIES)
        try:
            self._assign(consumer)
            self.failure = None
            self._first_try_ended.set()
            reconnect = time.monotonic() + _RECONNECT_SECONDS
            while not self._stopping.is_set() and self._read(consumer):
                # Reconnecting looks at the topics again, and is put off while the mirror loads or is fresh.
                # Silence may mean that they were deleted and created again, which only their ids can tell.
                # And a namespace that lacks the topic of statistics may get it at any time.
                if self._unread or (self._mirror.age() <= STALE_SECONDS and self._mirror.has_stats):
                    reconnect = max(
                        reconnect, time.monotonic() + _RECONNECT_SECONDS - self._seconds_since_heard()
                    )
                if time.monotonic() > reconnect:
                    return
        finally:
            consumer.close()

    def _seconds_since_heard(self) -> float:
        return time.time() - self.bookmark.heard

    def _check_topics(self) -> None:
        admin = TopicAdmin(self._settings, self._reach_seconds)
        states = admin.require(self._needed) | admin.describe([Topic.STATS])
        self._topics = {self._settings.name(topic): topic for topic in states}
        self._mirror.has_stats = Topic.STATS in states
        self._store.load()
        ids: dict[Topic, str] = {
            topic: state.id for topic, state in states.items() if topic is not Topic.LIVE
        }
        if not self.bookmark.topic_ids.items() <= ids.items():
            self._rebuild("the topics were made anew")
        self.bookmark.topic_ids = ids
        self._mirror.partitions = states[Topic.EPISODIC].partitions

    def _assign(self, consumer: Consumer) -> None:
        starts = []
        for name, topic in self._topics.items():
            # Without this request, finding a partition's start or end waits half a second.
            consumer.list_topics(name, clients.REACH_TIMEOUT)
            default = OFFSET_END if topic is Topic.LIVE else self._start
            for partition in range(self._mirror.partitions):
                offset = self.bookmark.offsets.get((topic, partition), default)
                starts.append(TopicPartition(name, partition, offset))
        partitions = range(self._mirror.partitions)
        self._unread = {(topic, each) for topic in self.bookmark.topic_ids for each in partitions}
        consumer.assign(starts)

    def _read(self, consumer: Consumer) -> bool:
        """Apply one batch. Returns False if the mirror has to be loaded again."""
        first = consumer.poll(_POLL_SECONDS)
        if first is None:
            return True
        if self.bookmark.offsets and self._seconds_since_heard() > REBUILD_SECONDS:
            return self._rebuild("it is too far behind to have seen every deletion")
        for message in (first, *consumer.consume(_BATCH, 0)):
            error = message.error()
            if error is None:
                self._apply(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._unread.discard((self._topics[message.topic() or ""], message.partition() or 0))
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                return self._rebuild("Kafka no longer has the offset that it had reached")
            elif error.code() in _REFUSALS:
                raise Unavailable(f"could not read {message.topic()}: {clients.describe(error)}")
            else:
                continue
            self.bookmark.heard = time.time()
        if not self._unread:
            self._mirror.loaded = True
        self._mirror.notify_waiters()
        return True

    def _apply(self, message: Message) -> None:
        topic = self._topics[message.topic() or ""]
        partition, offset = message.partition() or 0, message.offset() or 0
        try:
            self._mirror.apply(topic, partition, message.key() or b"_", message.value())
        except BadRecord as error:
            log.warning("skipping %s/%d/%d: %s", message.topic(), partition, offset, error)
        if topic is not Topic.LIVE:
            self.bookmark.offsets[topic, partition] = offset + 1

    def _rebuild(self, reason: str) -> bool:
        """Empty the mirror so that it loads from the start. Returns False, for `_read` to pass on."""
        log.warning("loading the mirror again: %s", reason)
        self.bookmark.offsets.clear()
        self._mirror.clear()
        return False
