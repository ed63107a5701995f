"""The thread that keeps a mirror current, whatever happens to Kafka."""

import threading
import time
from contextlib import closing

from confluent_kafka import KafkaException

from contextloop._client.kafka.bundles import newest_bundles
from contextloop._client.kafka.feed import Bookmark, Feed, MustRebuild
from contextloop._client.kafka.mirror import Mirror
from contextloop._client.log import log
from contextloop._errors import ContextLoopError, Unavailable
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import BUNDLED, CONTEXT_TOPICS, Topic

_RECONNECT_SECONDS = 10.0
_RETRY_SECONDS = 0.5
_JOIN_SECONDS = 1.0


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
        self._tail = tail
        self._uses_bundles = mirror.demand.is_lean
        self._reach_seconds = clients.REACH_TIMEOUT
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
            except MustRebuild as reason:
                self._rebuild(str(reason))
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
        """Connect and read, until there is a reason to look at the topics again or to change pace."""
        mirror, topics = self._mirror, self._check_topics()
        if self._uses_bundles and not self.bookmark.offsets:
            self._load_bundles()
        with closing(Feed(self._settings, mirror, self.bookmark, topics, tail=self._tail)) as feed:
            feed.assign()
            self.failure = None
            self._first_try_ended.set()
            reconnect = time.monotonic() + _RECONNECT_SECONDS
            while not self._stopping.is_set() and feed.is_prompt == mirror.demand.is_prompt:
                feed.read()
                # Reconnecting looks at the topics again, and is put off while the mirror loads or is fresh.
                # Silence may mean that they were deleted and created again, which only their ids can tell.
                # And a namespace that lacks the topic of statistics may get it at any time.
                if feed.unread or (mirror.age() <= STALE_SECONDS and mirror.has_stats):
                    quiet = self.bookmark.seconds_since_heard()
                    reconnect = max(reconnect, time.monotonic() + _RECONNECT_SECONDS - quiet)
                if time.monotonic() > reconnect:
                    return

    def _check_topics(self) -> list[Topic]:
        """The topics to read."""
        admin = TopicAdmin(self._settings, self._reach_seconds)
        needed = CONTEXT_TOPICS if self._tail else (*CONTEXT_TOPICS, Topic.LIVE)
        states = admin.require(needed) | admin.describe([Topic.STATS])
        self._mirror.has_stats = Topic.STATS in states
        self._store.load()
        ids: dict[Topic, str] = {
            topic: state.id for topic, state in states.items() if topic is not Topic.LIVE
        }
        if not self.bookmark.topic_ids.items() <= ids.items():
            self._rebuild("the topics were made anew")
        self.bookmark.topic_ids = ids
        self._mirror.partitions = states[Topic.EPISODIC].partitions
        return list(states)

    def _load_bundles(self) -> None:
        """A bundle of a topic that has since been made anew is of no use."""
        tables = {(topic.value, self.bookmark.topic_ids[topic]): topic for topic in BUNDLED}
        positions = {}
        for number, parts in newest_bundles(self._settings, self._store).items():
            for part in parts:
                if topic := tables.get((part.table, part.topic_id)):
                    positions[topic, number] = part.position
                    for key, value in part.rows.items():
                        try:
                            self._mirror.apply(topic, number, key.encode(), value)
                        except BadRecord as error:
                            log.warning("skipping %s of %s: %s", key, topic, error)
        for place, position in positions.items():
            self.bookmark.jump(place, position)

    def _rebuild(self, reason: str) -> None:
        """Empty the mirror so that it loads from the start, and from no bundle, which may be the cause."""
        log.warning("loading the mirror again: %s", reason)
        self._uses_bundles = False
        self.bookmark.offsets.clear()
        self._mirror.clear()
