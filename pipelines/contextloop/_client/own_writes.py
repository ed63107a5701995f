"""A view in which a client sees its own events before the fast loop has folded them.

A write is dropped when its delivery fails, or when its subject's version or its partition's heartbeat passes
its offset. Until then, folding it over a snapshot that has it already does nothing, since its id is seen.
"""

import itertools
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field

from contextloop._client.kafka.mirror import Mirror
from contextloop._client.outbox import Position
from contextloop._errors import Unavailable
from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.fold import fold, fork
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.observations import Observations
from contextloop._record import Time
from contextloop._wire.topics import Topic

PER_SUBJECT = 1_000
"""Only so many of a subject's writes are shown, which bounds the time of a read."""
STORED = 20_000
"""Only so many writes that Kafka has stored are kept for a fast loop that is away."""


@dataclass(slots=True, eq=False)
class Write:
    event: Event
    time: Time
    position: Position | None = None


@dataclass(slots=True)
class _Trail:
    """One subject's writes, oldest first. `overlay` is `base` with all but the last `unfolded` of them."""

    writes: deque[Write] = field(default_factory=lambda: deque(maxlen=PER_SUBJECT))
    unfolded: int = 0
    base: Snapshot | None = None
    overlay: Snapshot | None = None


class OwnWrites:
    """The mirror, with this client's unconfirmed events folded over their subjects' snapshots."""

    def __init__(self, mirror: Mirror) -> None:
        self.semantic, self.playbook, self.failing = mirror.semantic, mirror.playbook, mirror.failing
        self.stats = mirror.stats
        self._mirror = mirror
        self._lock = threading.Lock()
        self._trails: dict[str, _Trail] = {}
        self._stored: dict[int, deque[Write]] = defaultdict(deque)
        mirror.on_position = self._release

    def add(self, event: Event, now: Time) -> Write:
        write = Write(event, now)
        with self._lock:
            trail = self._trails.get(event.subject) or self._trails.setdefault(event.subject, _Trail())
            trail.writes.append(write)
            trail.unfolded += 1
        return write

    def settle(self, write: Write, outcome: Position | Unavailable) -> None:
        """Note where the write was stored, or drop it since it was not."""
        if isinstance(outcome, Position):
            with self._lock:
                write.position = outcome
                self._stored[outcome.partition].append(write)
            self._release(outcome.partition)
        else:
            with self._lock:
                self._drop(write)

    def last_position(self, subject: str) -> Position | None:
        """Where the latest of the subject's unconfirmed writes was stored, if any was."""
        with self._lock:
            trail = self._trails.get(subject)
            writes = reversed(trail.writes) if trail else ()
            return next((write.position for write in writes if write.position), None)

    def subjects(self) -> set[str]:
        # The trails are listed first, as in `snapshot`.
        return {*list(self._trails), *list(self._mirror.snapshots.rows)}

    def snapshot(self, subject: str) -> Snapshot | None:
        # The trail is looked up first: once it has gone, the mirror is sure to hold its writes.
        if subject not in self._trails:
            return self._mirror.snapshot(subject)
        with self._lock:
            trail, base = self._trails.get(subject), self._mirror.snapshots.get(subject)
            snapshot = base if trail is None else _overlay(trail, subject, base)
        return None if snapshot is None or snapshot.erased else snapshot

    def _release(self, partition: int) -> None:
        passed = self._mirror.position(Topic.EPISODIC, partition)
        with self._lock:
            stored = self._stored[partition]
            limit = STORED // max(self._mirror.partitions, 1)
            while stored and (len(stored) > limit or _offset(stored[0]) < passed):
                self._drop(stored.popleft())

    def _drop(self, write: Write) -> None:
        trail = self._trails.get(write.event.subject)
        if trail is None:
            return
        # Writes leave in the order in which they came, but for one that fails.
        if trail.writes[0] is write:
            trail.writes.popleft()
        elif write.position is None and write in trail.writes:
            trail.writes.remove(write)
        trail.overlay = None
        if not trail.writes:
            del self._trails[write.event.subject]


def _offset(write: Write) -> float:
    return float("inf") if write.position is None else write.position.offset


def _overlay(trail: _Trail, subject: str, base: Snapshot | None) -> Snapshot:
    if trail.overlay is None or trail.base is not base:
        trail.base, trail.overlay, trail.unfolded = (
            base,
            base or Snapshot(subject, erased=True),
            len(trail.writes),
        )
    if trail.unfolded:
        newest = itertools.islice(reversed(trail.writes), trail.unfolded)
        version = trail.overlay.version
        if writes := [write for write in newest if _offset(write) > version]:
            trail.overlay = folded(trail.overlay, writes[::-1])
        trail.unfolded = 0
    return trail.overlay


def folded(snapshot: Snapshot, writes: list[Write]) -> Snapshot:
    snapshot, unused = fork(snapshot), Observations()
    for write in writes:
        if isinstance(write.event.payload, Forget):
            snapshot = Snapshot(snapshot.subject, snapshot.version, erased=True)
        else:
            fold(snapshot, write.event, write.time, unused)
    return snapshot
