"""Lets a client read its own events before the fast loop has folded them.

A write is folded over its subject's published snapshot until its delivery fails, or the fast loop is known
to have passed it. Folding it over a snapshot that has it already does nothing, since its id has been seen.
"""

import itertools
import math
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from contextloop._client.outbox import Outbox, Position
from contextloop._errors import Unavailable
from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.fold import fold, fork
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.observations import Observations
from contextloop._record import Time

PER_SUBJECT = 1_000
"""Only this many of a subject's writes are kept, which bounds the time of a read."""
STORED = 20_000
"""Only this many stored writes are kept, which bounds the memory while the fast loop is away."""


@dataclass(slots=True, eq=False)
class Write:
    """An event that this client sent. `position` is None until it is stored."""

    event: Event
    time: Time
    position: Position | None = None
    dropped: bool = False

    @property
    def offset(self) -> float:
        return math.inf if self.position is None else self.position.offset


@dataclass(slots=True)
class _SubjectWrites:
    """One subject's writes, oldest first. `overlay` is `base` with all but the last `unfolded` of them."""

    writes: deque[Write] = field(default_factory=deque)
    unfolded: int = 0
    base: Snapshot | None = None
    overlay: Snapshot | None = None


class OwnWrites:
    """The writes that may be missing from the published snapshots. It is safe for threads.

    `published` looks up a subject's snapshot, erased or not. `folded_before` gives the offset in a partition
    before which every event is in those snapshots. An owner that cannot tell calls `drop_through` instead.
    """

    def __init__(
        self,
        published: Callable[[str], Snapshot | None],
        folded_before: Callable[[int], int] = lambda _partition: 0,
    ) -> None:
        self._published = published
        self._folded_before = folded_before
        self._lock = threading.Lock()
        self._by_subject: dict[str, _SubjectWrites] = {}
        self._stored = 0
        self._by_partition: dict[int, OrderedDict[Write, None]] = defaultdict(OrderedDict)
        """Each partition's stored writes, as an ordered set with the oldest first."""

    def send(self, outbox: Outbox, event: Event, now: Time) -> None:
        """Send the event, and show it from now on. Raises `Unavailable` if the outbox is full."""
        write = self.add(event, now)
        try:
            outbox.send(event, partial(self.on_delivery, write))
        except Unavailable as full:
            self.on_delivery(write, full)
            raise

    def add(self, event: Event, now: Time) -> Write:
        """Show the event from now on. The caller sends it, and reports to `on_delivery`."""
        write = Write(event, now)
        with self._lock:
            own = self._by_subject.get(event.subject)
            if own is None:
                own = self._by_subject[event.subject] = _SubjectWrites()
            own.writes.append(write)
            own.unfolded += 1
            if len(own.writes) > PER_SUBJECT:
                # The overlay is kept, or else each read of a busy subject would fold every write again.
                self._untrack(own.writes.popleft())
        return write

    def on_delivery(self, write: Write, outcome: Position | Unavailable) -> None:
        """Note where the write was stored, or drop it since it was not."""
        with self._lock:
            if write.dropped:
                return
            if isinstance(outcome, Unavailable):
                self._drop(write)
                return
            write.position = outcome
            self._by_partition[outcome.partition][write] = None
            self._stored += 1
            if self._stored > STORED:
                # Kafka acknowledges one partition at a time, so the first acknowledged may be a new write.
                fullest = max(self._by_partition.values(), key=len)
                self._drop(next(iter(fullest)))
        # The fast loop may have been heard from before the acknowledgement came.
        self.drop_folded(outcome.partition)

    def drop_folded(self, partition: int) -> None:
        """Drop the partition's writes that `folded_before` says are in the published snapshots."""
        end = self._folded_before(partition)
        with self._lock:
            stored = self._by_partition[partition]
            while stored and (oldest := next(iter(stored))).offset < end:
                self._drop(oldest)

    def drop_through(self, subject: str, offset: int) -> None:
        """Drop the subject's writes up to this offset. Its published snapshot must have them already."""
        with self._lock:
            if own := self._by_subject.get(subject):
                for write in [each for each in own.writes if each.offset <= offset]:
                    self._drop(write)

    def last_stored(self, subject: str) -> Write | None:
        """The latest of the subject's writes that is stored, and not yet known to be in its snapshot."""
        with self._lock:
            own = self._by_subject.get(subject)
            return next((write for write in reversed(own.writes) if write.position), None) if own else None

    def subjects(self) -> list[str]:
        return list(self._by_subject)

    def snapshot(self, subject: str) -> Snapshot | None:
        """The published snapshot with this client's writes, or None if the subject is unknown or erased."""
        # The writes are looked up first, because once they have gone the snapshot is sure to hold them.
        if subject not in self._by_subject:
            snapshot = self._published(subject)
        else:
            with self._lock:
                own, base = self._by_subject.get(subject), self._published(subject)
                snapshot = base if own is None else _overlay(own, subject, base)
        return None if snapshot is None or snapshot.erased else snapshot

    def _drop(self, write: Write) -> None:
        self._untrack(write)
        own = self._by_subject[write.event.subject]
        own.writes.remove(write)  # This is quick, since it is nearly always the first.
        own.overlay = None
        if not own.writes:
            del self._by_subject[write.event.subject]

    def _untrack(self, write: Write) -> None:
        write.dropped = True
        if write.position is not None:
            del self._by_partition[write.position.partition][write]
            self._stored -= 1


def _overlay(own: _SubjectWrites, subject: str, base: Snapshot | None) -> Snapshot:
    """Bring the overlay up to date. While the base is unchanged, only the new writes are folded."""
    if own.overlay is None or own.base is not base:
        own.base, own.unfolded = base, len(own.writes)
        own.overlay = base or Snapshot(subject, erased=True)
    if own.unfolded:
        newest = itertools.islice(reversed(own.writes), own.unfolded)
        version = own.overlay.version
        if writes := [write for write in newest if write.offset > version]:
            own.overlay = _with_writes(own.overlay, writes[::-1])
        own.unfolded = 0
    return own.overlay


def _with_writes(snapshot: Snapshot, writes: list[Write]) -> Snapshot:
    snapshot, unused = fork(snapshot), Observations()
    for write in writes:
        if isinstance(write.event.payload, Forget):
            snapshot = Snapshot(snapshot.subject, snapshot.version, erased=True)
        else:
            fold(snapshot, write.event, write.time, unused)
    return snapshot
