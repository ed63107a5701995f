"""The transport that talks to Kafka: an outbox, and a mirror with this client's own writes over it."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable

from contextloop._advice.guard import Proposed, Verdict
from contextloop._advice.timeline import first_receipt_time, retold
from contextloop._client.kafka.feed import Bookmark
from contextloop._client.kafka.mirror import Mirror, Rows
from contextloop._client.kafka.mirror_consumer import MirrorConsumer
from contextloop._client.kafka.outbox import KafkaOutbox
from contextloop._client.kafka.progress import wait_until_processed
from contextloop._client.kafka.receipts import read_receipts
from contextloop._client.kafka.view import MirrorView
from contextloop._client.listeners import Listener
from contextloop._client.outbox import BUFFER_EVENTS
from contextloop._client.reading import Reading, RenderOptions
from contextloop._client.subjects import ALL, Subjects
from contextloop._client.transport import LocalTransport
from contextloop._errors import Unavailable
from contextloop._events.types import Event
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.receipts import Receipt
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.view import View
from contextloop._wire.records import STALE_SECONDS
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore

_CATCH_UP_SECONDS = 2.0
_open_transports: "weakref.WeakSet[KafkaTransport]" = weakref.WeakSet()


class KafkaTransport(LocalTransport):
    """`rows` is called once to make the mapping that holds the snapshots, which may be on disk."""

    def __init__(
        self,
        settings: Settings,
        subjects: Subjects = ALL,
        buffer: int = BUFFER_EVENTS,
        rows: Callable[[], Rows] = dict,
    ) -> None:
        settings.broker_list()
        self.settings = settings
        self._buffer = buffer
        self._store = SchemaStore(settings)
        self.mirror = Mirror(self._store, subjects, rows)
        self._paused_by_fork = False
        self._resume_lock = threading.Lock()
        self._create_parts(Bookmark())
        _open_transports.add(self)

    def start(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the mirror to load. Unless that is 0, a failure raises."""
        self._consumer.start(timeout)

    @property
    def view(self) -> View:
        self._resume_after_fork()
        return self._view

    @property
    def loaded(self) -> bool:
        return self.mirror.loaded

    def age(self) -> float:
        return self.mirror.age()

    def read(self, subject: str, options: RenderOptions) -> Reading:
        self.mirror.demand.note_read(subject)
        return super().read(subject, options)

    def check(self, subject: str, call: Proposed) -> Verdict:
        self.mirror.demand.note_read(subject)
        return super().check(subject, call)

    def relax(self, subject: str) -> None:
        self.mirror.demand.relax(subject)

    def send(self, event: Event) -> None:
        if not self.mirror.keeps(event.subject):
            self.outbox.send(event)
            return
        self._resume_after_fork(timeout=0)
        self._own_writes.send(self.outbox, event, self.now())

    def send_receipt(self, receipt: Receipt) -> None:
        self.outbox.send_receipt(receipt)

    def flush(self, timeout: float) -> None:
        self.outbox.flush(timeout)

    def wait_until_folded(self, subject: str, timeout: float) -> None:
        self.mirror.demand.hurry()
        self.flush(timeout)
        write = self._own_writes.last_stored(subject)
        position = write.position if write else None
        if position and not self.mirror.wait(lambda: self.mirror.includes(subject, position), timeout):
            raise Unavailable(
                f"the events of {subject} are stored, but the fast loop has not folded them "
                f"in {timeout:g} s; `contextloop doctor` can tell why"
            )

    def wait_until_processed(self, timeout: float) -> None:
        self._resume_after_fork()
        self.flush(timeout)
        wait_until_processed(self.settings, self.mirror, timeout)

    def subjects(self) -> list[str]:
        # The writes are listed first, because once they have gone the mirror is sure to hold their subject.
        return list({*self._own_writes.subjects(), *list(self.mirror.snapshots.rows)})

    def semantics(self) -> list[Semantic]:
        return self.mirror.semantics.values()

    def playbooks(self) -> list[Playbook]:
        return self.mirror.listed_playbooks()

    def playbooks_under(self, prefix: str) -> list[Playbook]:
        keys = [key for key in list(self.mirror.playbooks.rows) if key.startswith(prefix)]
        return list(filter(None, map(self.mirror.playbook, keys)))

    def receipts(self, subject: str) -> list[Receipt]:
        since = first_receipt_time(self.snapshot(subject))
        if since is None or not self.mirror.partitions:
            return []
        found = read_receipts(self.settings, self._store, self.mirror.partitions, subject, since)
        return retold(self.snapshot, found)

    def listen(self, listener: Listener, subjects: Subjects = ALL) -> Callable[[], object]:
        self._resume_after_fork()
        stops = self.mirror.listeners.add(listener, subjects), self.mirror.demand.watch()
        return lambda: [stop() for stop in stops]

    def listen_in_background(self, listener: Listener) -> Callable[[], object]:
        self._resume_after_fork()
        return self.mirror.listeners.add(listener, ALL)

    def hold(self, subjects: Iterable[str]) -> Callable[[], object]:
        return self.mirror.hold(subjects)

    def close(self) -> None:
        _open_transports.discard(self)
        self._paused_by_fork = False
        self._consumer.stop()
        self.outbox.close()
        if self._consumer.close():
            self._store.close()

    def _create_parts(self, bookmark: Bookmark) -> None:
        self.outbox = KafkaOutbox(self.settings, self._store, self._buffer)
        self._view = MirrorView(self.mirror)
        self._own_writes = self._view.own_writes
        self._consumer = MirrorConsumer(self.settings, self._store, self.mirror, bookmark)

    def _after_fork(self) -> None:
        """Keep the mirror's rows, and replace all that has a thread, a socket or a lock.

        The parent sends what was buffered. Threads start on first use, since most children never need them.
        """
        import ctypes

        # Freeing a Kafka client waits for its threads, which a child lacks. So the parent's are never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._store, self.outbox, self._consumer)))
        self._store = SchemaStore(self.settings)
        self.mirror.use_store(self._store)
        self._create_parts(self._consumer.bookmark)
        self._resume_lock = threading.Lock()
        self._paused_by_fork = True

    def _resume_after_fork(self, timeout: float = _CATCH_UP_SECONDS) -> None:
        """On first use in the child of a fork, start the consumer and let the mirror catch up."""
        if self._paused_by_fork:
            with self._resume_lock:
                if self._paused_by_fork:
                    self._consumer.start()
                    self._paused_by_fork = False
            self.mirror.wait(lambda: self.age() <= STALE_SECONDS, timeout)


def _after_fork() -> None:
    for transport in list(_open_transports):
        transport._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
