"""The context topics, held in this process.

One thread writes, and any thread reads without a lock. Records stay encoded until they are read.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol

from contextloop._client.kafka.demand import Demand
from contextloop._client.listeners import Listeners
from contextloop._client.log import log
from contextloop._client.outbox import Position
from contextloop._client.subjects import Subjects
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import LESSON, scope_of
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat, subject_of
from contextloop._record import SECOND
from contextloop._wire import framing
from contextloop._wire.codec import BadRecord, R
from contextloop._wire.records import Heartbeat, is_heartbeat
from contextloop._wire.rereading import Parts
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import CONTEXT_TOPICS, Topic

SNAPSHOTS = (Topic.EPISODIC, Topic.LIVE)

_DECODED_RECORDS = 512
_STATS_SILENCE = 30 * SECOND


class Rows(Protocol):
    """Encoded records by key. A dict will do."""

    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...

    def pop(self, key: str, default: None, /) -> object: ...

    def __iter__(self) -> Iterator[str]: ...

    def clear(self) -> None: ...


class _MirroredTopic(Generic[R]):
    """One topic's records as bytes, with a small cache of those that have been decoded."""

    def __init__(self, cls: type[R], rows: Rows, store: SchemaStore) -> None:
        self.rows = rows
        self._cls = cls
        self._decoded: dict[str, tuple[bytes, R]] = {}
        self.use_store(store)

    def use_store(self, store: SchemaStore) -> None:
        self.reader = store.reader(self._cls)
        self._peek_version = self.reader.leading("version")
        self._known_schema: bytes | tuple[()] = ()

    def fetch_schema(self, value: bytes | None) -> None:
        """Fetch the value's schema if it is new, so that no read has to wait for it."""
        if value is not None and not value.startswith(self._known_schema):
            self.version(value)
            self._known_schema = framing.split(value, None)[0]

    def version(self, value: bytes | None) -> int:
        return -1 if value is None else int(self._peek_version(value)[0])

    def get(self, key: str) -> R | None:
        value = self.rows.get(key)
        if value is None:
            return None
        known = self._decoded.get(key)
        if known is not None and known[0] == value:
            return known[1]
        try:
            record = self._decode(key, value)
        except BadRecord as error:
            log.warning("cannot read the record %r: %s", key, error)
            return None
        if len(self._decoded) >= _DECODED_RECORDS:
            self._decoded.clear()
        self._decoded[key] = (value, record)
        return record

    def values(self) -> list[R]:
        return [record for key in list(self.rows) if (record := self.get(key)) is not None]

    def put(self, key: str, value: bytes | None) -> None:
        if value is None:
            self.rows.pop(key, None)
        else:
            self.rows[key] = value
        self._decoded.pop(key, None)

    def clear(self) -> None:
        self.rows.clear()
        self._decoded.clear()

    def _decode(self, key: str, value: bytes) -> R:
        return self.reader.decode(value)


class _BusyTopic(_MirroredTopic[R]):
    """For records that others change between any two reads, though only in a small part."""

    def __init__(self, cls: type[R], rows: Rows, store: SchemaStore) -> None:
        super().__init__(cls, rows, store)
        self._parts: dict[str, Parts] = {}

    def put(self, key: str, value: bytes | None) -> None:
        super().put(key, value)
        if value is None:
            self._parts.pop(key, None)

    def _decode(self, key: str, value: bytes) -> R:
        if len(self._parts) >= _DECODED_RECORDS:
            self._parts.clear()
        record, self._parts[key] = self.reader.decode_again(value, self._parts.get(key, {}))
        return record


class Mirror:
    """A `View` of what the loops have published. With `subjects=None` it keeps only the heartbeats."""

    def __init__(
        self, store: SchemaStore, subjects: Subjects | None, rows: Callable[[], Rows] = dict
    ) -> None:
        self.partitions = 0
        self.has_stats = True
        """This is False while the namespace has no topic of statistics."""
        self.loaded = False
        self.demand = Demand(subjects)
        self.keeps = self.demand.keeps
        self.listeners = Listeners()
        self.on_position: Callable[[int], object] = lambda _partition: None
        self.snapshots = _MirroredTopic(Snapshot, rows(), store)
        self.semantics = _BusyTopic(Semantic, {}, store)
        self.playbooks = _MirroredTopic(Playbook, {}, store)
        self.stat_records = _MirroredTopic(Stat, {}, store)
        self._stat_keys: dict[str, tuple[str, ...]] = {}
        self._stat_heartbeats: dict[int, Heartbeat] = {}
        self._tables: dict[Topic, _MirroredTopic[Any]] = {
            Topic.EPISODIC: self.snapshots,
            Topic.SEMANTIC: self.semantics,
            Topic.PROCEDURAL: self.playbooks,
        }
        self._last_failures: dict[str | None, dict[str, int]] = {}
        self._heartbeats: dict[tuple[Topic, int], Heartbeat] = {}
        self._caught_up: dict[tuple[Topic, int], float] = {}
        self.use_store(store)

    def use_store(self, store: SchemaStore) -> None:
        """Take a new store and a new lock, as the child of a fork must."""
        for table in self._tables.values():
            table.use_store(store)
        self.stat_records.use_store(store)
        self._heartbeat_reader = store.reader(Heartbeat)
        self._peek_last_failure = self.semantics.reader.leading("last_failure")
        self._condition = threading.Condition()

    def snapshot(self, subject: str) -> Snapshot | None:
        snapshot = self.snapshots.get(subject)
        return None if snapshot is None or snapshot.erased else snapshot

    def listed_playbooks(self) -> list[Playbook]:
        """The procedural records other than lessons, which are many and are read only by key."""
        keys = [key for key in list(self.playbooks.rows) if not key.startswith(LESSON)]
        return [record for key in keys if (record := self.playbooks.get(key)) is not None]

    def all_playbooks(self) -> list[Playbook]:
        return [
            record for key in list(self.playbooks.rows) if (record := self.playbooks.get(key)) is not None
        ]

    def semantic(self, key: str) -> Semantic | None:
        return self.semantics.get(key)

    def playbook(self, key: str) -> Playbook | None:
        return self.playbooks.get(key)

    def stats(self, subject: str) -> list[Stat]:
        return list(filter(None, map(self.stat_records.get, self._stat_keys.get(subject, ()))))

    def failing_keys(self, since: int, scopes: Iterable[str | None] | None = None) -> list[str]:
        """The keys of the records with a failure at `since` or later, in these scopes or else in all."""
        return sorted(
            key
            for scope in (list(self._last_failures) if scopes is None else set(scopes))
            for key, failed in self._last_failures.get(scope, {}).copy().items()
            if failed >= since
        )

    def failing(self, since: int, scope: str | None) -> list[Semantic]:
        return list(filter(None, map(self.semantics.get, self.failing_keys(since, [scope]))))

    def age(self) -> float:
        """Seconds since every partition of both loops was last known to be caught up."""
        caught_up = self._oldest_caught_up()
        return max(0.0, time.time() - caught_up / SECOND) if caught_up and self.loaded else math.inf

    def expect_heartbeats(self, partition: int, *, expected: bool) -> None:
        """Say whether this partition of the snapshots is being read.

        One that is not can be left out of the age, as the slow loop's heartbeats speak for the fast loop too.
        """
        place = Topic.EPISODIC, partition
        if not expected:
            self._caught_up[place] = math.inf
        elif self._caught_up.get(place) == math.inf:
            self._caught_up[place] = self._oldest_caught_up()

    def position(self, topic: Topic, partition: int) -> int:
        """The offset of the loop's source before which everything is in this topic, as read so far."""
        heartbeat = self._heartbeats.get((Topic.SEMANTIC if topic is Topic.STATS else topic, partition))
        if topic is Topic.STATS and heartbeat:
            # A checkpoint writes a heartbeat to both topics. If only the semantic topic gets them, the worker
            # is of a release without statistics, and that topic's position counts.
            own = self._stat_heartbeats.get(partition)
            heartbeat = own if own and heartbeat.time - own.time < _STATS_SILENCE else heartbeat
        return 0 if heartbeat is None else heartbeat.position

    def includes(self, subject: str, position: Position) -> bool:
        """Whether the event that was stored there has been folded into the subject's snapshot."""
        return (
            self.position(Topic.EPISODIC, position.partition) > position.offset
            or self.snapshots.version(self.snapshots.rows.get(subject)) >= position.offset
        )

    def hold(self, subjects: Iterable[str]) -> Callable[[], None]:
        """Keep these subjects too, from their next change until the function returned is called."""
        names, demand = list(subjects), self.demand

        def release() -> None:
            with self._condition:
                for subject in names:
                    demand.held[subject] -= 1
                    if demand.held[subject] <= 0:
                        del demand.held[subject]
                        self._let_go(subject)

        with self._condition:
            demand.held.update(names)
        return release

    def wait(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait until the condition holds, trying it again after each batch. False if the time ran out."""
        with self._condition:
            return bool(self._condition.wait_for(condition, timeout))

    def notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def apply(self, topic: Topic, partition: int, key: bytes, value: bytes | None) -> None:
        """Take one record. Raises `BadRecord`, or `Unavailable` if its schema cannot be fetched now."""
        if is_heartbeat(key):
            if value is not None and topic is not Topic.LIVE:
                self._put_heartbeat(topic, partition, self._heartbeat_reader.decode(value))
            return
        name = key.decode(errors="replace")
        if topic in SNAPSHOTS:
            if self.keeps(name) and self._replaces(name, value, live=topic is Topic.LIVE):
                self._put(Topic.EPISODIC, name, value)
        elif topic is Topic.STATS:
            self._put_stat(name, value)
        elif self.demand.subjects is not None:
            self._tables[topic].fetch_schema(value)
            if topic is Topic.SEMANTIC:
                self._note_failure(name, value)
            self._put(topic, name, value)

    def clear(self) -> None:
        """Drop everything, to load it again."""
        self.loaded = False
        self._caught_up.clear()
        self._heartbeats.clear()
        self._last_failures.clear()
        for topic, table in self._tables.items():
            keys = list(table.rows) if self.listeners else []
            table.clear()
            for key in keys:
                self.listeners.notify(topic, key)
        subjects, self._stat_keys = self._stat_keys, {}
        self._stat_heartbeats.clear()
        self.stat_records.clear()
        for subject in list(subjects):
            self.listeners.notify(Topic.STATS, subject)

    def _let_go(self, subject: str) -> None:
        self.demand.relaxed_subjects.discard(subject)
        if not self.keeps(subject):
            self.snapshots.put(subject, None)
            for key in self._stat_keys.pop(subject, ()):
                self.stat_records.put(key, None)

    def _oldest_caught_up(self) -> float:
        """This is 0 until every partition has been heard from."""
        times = list(self._caught_up.values())
        return min(times) if times and len(times) == len(CONTEXT_TOPICS) * self.partitions else 0

    def _replaces(self, subject: str, value: bytes | None, *, live: bool) -> bool:
        """Whether to replace the held snapshot. The higher version wins, and a committed one wins a tie."""
        held = self.snapshots.rows.get(subject)
        if value == held:
            return False
        if value is None:
            return not live
        newer = self.snapshots.version(value) - self.snapshots.version(held)
        return newer > 0 or (newer == 0 and not live)

    def _put(self, topic: Topic, key: str, value: bytes | None) -> None:
        self._tables[topic].put(key, value)
        if self.listeners:
            self.listeners.notify(topic, key)

    def _put_stat(self, key: str, value: bytes | None) -> None:
        """Store a statistic. A subject's keys are a new tuple each time, as other threads read them."""
        subject = subject_of(key)
        if not self.keeps(subject):
            return
        self.stat_records.fetch_schema(value)
        self.stat_records.put(key, value)
        keys = self._stat_keys.get(subject, ())
        if value is not None:
            self._stat_keys[subject] = keys if key in keys else (*keys, key)
        elif others := tuple(each for each in keys if each != key):
            self._stat_keys[subject] = others
        else:
            self._stat_keys.pop(subject, None)
        if self.listeners:
            self.listeners.notify(Topic.STATS, subject)

    def _note_failure(self, key: str, value: bytes | None) -> None:
        failed = None if value is None else self._peek_last_failure(value)[0]
        scope = scope_of(key)
        if failed is not None:
            self._last_failures.setdefault(scope, {})[key] = failed
        elif key in (failures := self._last_failures.get(scope, {})):
            del failures[key]
            if not failures:
                del self._last_failures[scope]

    def _put_heartbeat(self, topic: Topic, partition: int, heartbeat: Heartbeat) -> None:
        if topic is Topic.STATS:  # These do not count towards the age, since older workers write none.
            self._stat_heartbeats[partition] = heartbeat
            return
        self._heartbeats[topic, partition] = heartbeat
        self._caught_up[topic, partition] = heartbeat.caught_up
        if topic is Topic.EPISODIC:
            self.on_position(partition)
