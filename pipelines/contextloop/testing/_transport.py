"""Both loops in this process. Whatever goes in or comes out passes through its Avro bytes."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from contextloop._advice.guard import Proposed, Verdict
from contextloop._advice.timeline import first_receipt_time, retold
from contextloop._client.listeners import Listener, Listeners
from contextloop._client.log import log
from contextloop._client.reading import Reading, RenderOptions
from contextloop._client.subjects import ALL, Subjects
from contextloop._client.transport import LocalTransport
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.records import Stat
from contextloop._memory.view import View
from contextloop._record import SECOND, Time
from contextloop._topology.in_memory import Pipeline
from contextloop._wire import codec
from contextloop._wire.codec import R
from contextloop._wire.topics import Topic
from contextloop.pipeline._app import App


def _through_avro(record: R) -> R:
    return codec.decode(type(record), codec.encode(record))


class _Copies:
    """A view of the pipeline that hands out copies, since the folds change their records in place."""

    def __init__(self, pipeline: Pipeline, lock: threading.RLock) -> None:
        self._pipeline = pipeline
        self._lock = lock
        self._playbooks: dict[str, Playbook] = {}
        self._snapshot: Snapshot | None = None

    def snapshot(self, subject: str) -> Snapshot | None:
        """A read asks for its subject more than once, so the last copy is kept until the subject changes."""
        with self._lock:
            record, copy = self._pipeline.snapshot(subject), self._snapshot
            if record and not (copy and (copy.subject, copy.version) == (subject, record.version)):
                self._snapshot = _through_avro(record)
            return record and self._snapshot

    def semantic(self, key: str) -> Semantic | None:
        return self._copy(self._pipeline.semantic, key)

    def playbook(self, key: str) -> Playbook | None:
        """As in a mirror, a playbook is decoded again only once it has changed."""
        with self._lock:
            record, copy = self._pipeline.playbook(key), self._playbooks.pop(key, None)
            if record is None:
                return None
            if copy is None or copy.version != record.version:
                copy = _through_avro(record)
            self._playbooks[key] = copy
            return copy

    def stats(self, subject: str) -> list[Stat]:
        with self._lock:
            return [_through_avro(record) for record in self._pipeline.stats(subject)]

    def failing(self, since: int, scope: str | None) -> list[Semantic]:
        with self._lock:
            return [_through_avro(record) for record in self._pipeline.failing(since, scope)]

    def _copy(self, find: Callable[[str], R | None], key: str) -> R | None:
        with self._lock:
            record = find(key)
            return None if record is None else _through_avro(record)


class MemoryTransport(LocalTransport):
    """Several clients may share one. `stale_for` is the age that it reports, in seconds."""

    def __init__(self, shared_arguments: Sequence[str] = (), app: App | None = None) -> None:
        self.stale_for = 0.0
        self.dead_letters: list[str] = []
        self._pipeline = Pipeline(frozenset(shared_arguments), app, self._refuse)
        self._validator = Validator()
        self._lock = threading.RLock()
        self._view = _Copies(self._pipeline, self._lock)
        self._listeners = Listeners()
        self._receipts: dict[str, list[Receipt]] = defaultdict(list)
        self._ahead = 0

    def now(self) -> Time:
        return Time(super().now() + self._ahead)

    def advance(self, seconds: float) -> None:
        """Move the clock forward, and expire what is then due."""
        with self._lock:
            self._ahead += round(seconds * SECOND)
            tables = (Topic.EPISODIC, Topic.SEMANTIC, Topic.PROCEDURAL)
            before = self._versions(tables)
            self._pipeline.expire(self.now())
            changed = before ^ self._versions(tables)
            subjects = self._pipeline.published.take_changed()
        self._notify((topic, key) for topic, key, _ in changed)
        self._notify((Topic.STATS, subject) for subject in subjects)

    @property
    def view(self) -> View:
        return self._view

    def age(self) -> float:
        return self.stale_for

    def send(self, event: Event) -> None:
        event = self._validator.validate(_through_avro(event))
        with self._lock:
            tables = (Topic.SEMANTIC, Topic.PROCEDURAL) if self._listeners else ()
            before = self._versions(tables)
            snapshots = self._pipeline.apply(event, self.now())
            learned = before ^ self._versions(tables)
            subjects = self._pipeline.published.take_changed()
        self._notify((Topic.EPISODIC, snapshot.subject) for snapshot in snapshots)
        self._notify((topic, key) for topic, key, _ in learned)
        self._notify((Topic.STATS, subject) for subject in subjects)

    def send_receipt(self, receipt: Receipt) -> None:
        with self._lock:
            self._receipts[receipt.subject].append(_through_avro(receipt))

    def flush(self, timeout: float) -> None:
        """This returns at once, since nothing is ever buffered."""

    def wait_until_folded(self, subject: str, timeout: float) -> None:
        """This returns at once, since an event is folded as it is sent."""

    def wait_until_processed(self, timeout: float) -> None:
        """This returns at once, since both loops see an event as it is sent."""

    def read(self, subject: str, options: RenderOptions) -> Reading:
        with self._lock:
            return super().read(subject, options)

    def check(self, subject: str, call: Proposed) -> Verdict:
        with self._lock:
            return super().check(subject, call)

    def subjects(self) -> list[str]:
        with self._lock:
            return list(self._pipeline.snapshots.rows)

    def semantics(self) -> list[Semantic]:
        with self._lock:
            return [_through_avro(record) for record in self._pipeline.semantics.rows.values()]

    def playbooks(self) -> list[Playbook]:
        with self._lock:
            records = self._pipeline.playbooks.rows.values()
            return [_through_avro(record) for record in records if record.lessons is None]

    def playbooks_under(self, prefix: str) -> list[Playbook]:
        with self._lock:
            return list(filter(None, map(self._view.playbook, self._pipeline.playbooks.scan(prefix))))

    def receipts(self, subject: str) -> list[Receipt]:
        with self._lock:
            since = first_receipt_time(self._pipeline.snapshot(subject))
            found = [] if since is None else [each for each in self._receipts[subject] if each.time >= since]
            return retold(self._pipeline.snapshot, found)

    def listen(self, listener: Listener, subjects: Subjects = ALL) -> Callable[[], object]:
        return self._listeners.add(listener, subjects)

    def close(self) -> None:
        """There is nothing to release."""

    def _refuse(self, reason: str) -> None:
        log.warning("dead letter: %s", reason)
        self.dead_letters.append(reason)

    def _versions(self, topics: Iterable[Topic]) -> set[tuple[Topic, str, int]]:
        pipeline = self._pipeline
        tables: dict[Topic, dict[str, Any]] = {
            Topic.EPISODIC: pipeline.snapshots.rows,
            Topic.SEMANTIC: pipeline.semantics.rows,
            Topic.PROCEDURAL: pipeline.playbooks.rows,
        }
        return {(topic, key, record.version) for topic in topics for key, record in tables[topic].items()}

    def _notify(self, changes: Iterable[tuple[Topic, str]]) -> None:
        for topic, key in dict.fromkeys(changes):
            self._listeners.notify(topic, key)
