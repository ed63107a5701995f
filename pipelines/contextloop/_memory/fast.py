"""One partition of the fast loop: events into snapshots, with `forget` and expiry.

Forgetting reaches every partition, each of which looks the owner up in its own index. A partition also
remembers the erasure for a day, and ignores the owner's events from before it that arrive late.
"""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from contextloop._events.types import Event, Forget, ToolCall
from contextloop._memory.calls.call import Call, read_call
from contextloop._memory.episodic import erasure, incidents, ownership
from contextloop._memory.episodic.fold import event_time, fold, renew
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.lessons.caps import LESSON_LIFE
from contextloop._memory.lessons.records import Erasure
from contextloop._memory.observations import Observations
from contextloop._memory.table import Table
from contextloop._record import DAY, SECOND, Time

_SEPARATOR = "\t"  # No subject holds a control character.
_CLOCK_SKEW = 5 * SECOND
"""How far before its arrival a `forget` may be timed, so that what its sender emits next is kept."""
_TAUGHT_RENEWAL = DAY
"""The row that leads from a subject to an index of its lessons is written again only once it is this old."""
_TAUGHT_LIFE = 2 * LESSON_LIFE + _TAUGHT_RENEWAL
"""A case is dropped when its row is next written after its life, or else with the row, one life later."""


def targets(event: Event) -> list[str]:
    """The subjects that the event is applied to, its own first. A `forget` erases only its own."""
    return [event.subject] if isinstance(event.payload, Forget) else [event.subject, *event.about]


def read_calls(events: Iterable[Event]) -> list[Call | None]:
    """The part of folding validated events that needs no state."""
    return [read_call(event.payload) if isinstance(event.payload, ToolCall) else None for event in events]


def _taught_by(who: bytes) -> str:
    """What the rows start with that lead from a subject's digest to the indexes of its lessons."""
    return f"{_SEPARATOR}{who.hex()}{_SEPARATOR}"


def _serving(owner: str) -> str:
    """What the rows start with that lead from an owner to the ownerless runs about her subjects."""
    return f"{_SEPARATOR}{_SEPARATOR}{owner}{_SEPARATOR}"


class FastMemory:
    """The fold of one partition.

    `appended` is when the broker first stored an event, and `version` its offset in this partition.
    """

    def __init__(
        self, snapshots: Table[Snapshot], owners: Table[Ownership], shared_arguments: Collection[str] = ()
    ) -> None:
        self._snapshots = snapshots
        self._owners = owners
        self.observations = Observations(shared_arguments)

    def as_copied(self, event: Event) -> Event:
        """The event for the subjects that it is `about`, with the owner that its own subject gives it."""
        own = self._snapshots.get(event.subject) if event.owner is None and event.about else None
        owner = own and ownership.owner_of_copies(own)
        return replace(event, owner=owner) if owner else event

    def as_addressed(self, event: Event) -> Event:
        """A resolution that is about nothing must still reach the subjects that its opening was about."""
        own = None if event.about else self._snapshots.get(event.subject)
        about = own and incidents.still_open_on(own, event)
        return replace(event, about=about) if about else event

    def as_timed(self, forget: Event, appended: Time) -> Event:
        """A `forget` as it comes from its sender, timed so that a slow clock cannot make it miss anything."""
        subject, time = forget.subject, event_time(forget, appended)
        marker, own = self._owners.get(subject), self._snapshots.get(subject)
        if marker is None or marker.time != time:
            latest = (own and own.updated) or 0
            time = self._after_marker(subject, max(time, appended - _CLOCK_SKEW, latest))
        return Event(forget.type, subject, forget.payload, timestamp=time)

    def apply(
        self, event: Event, subject: str, appended: Time, version: int, call: Call | None = None
    ) -> Snapshot | None:
        """Apply a validated event, other than `forget`, to one of its targets. `call` is from `read_calls`.

        Returns the snapshot, or None if the event is a repeat or its owner has been forgotten.
        """
        snapshot = self._snapshots.get(subject) or Snapshot(subject)
        owners: Sequence[str] = ()
        # An event from before the subject's present life may be from before an erasure.
        is_early = snapshot.created is None or (event.timestamp or appended) <= snapshot.created
        if event.subject != subject or event.owner is not None or is_early:
            owners = [each for each in (event.subject, event.owner) if each is not None and each != subject]
            late = [subject] if event.subject != subject or is_early else []
            time = event_time(event, appended)
            for each in (*owners, *late):
                if self._forgotten(each, time):
                    return None
        if not fold(snapshot, event, appended, self.observations, call):
            return None
        for owner in owners:
            row = owner + _SEPARATOR + subject
            if self._owners.get(row) is None:
                self._owners.put(row, Ownership(appended))
        if event.type == "run_started" and event.subject != subject and event.owner in (None, event.subject):
            # The run may be on another partition, which does not know whom it works for.
            for owner in ownership.served_by([snapshot]):
                self._owners.put(_serving(owner) + event.subject, Ownership(appended))
        while self.observations.taught:
            who, key = self.observations.taught.pop()
            known = self._owners.get(row := _taught_by(who) + key)
            if known is None or known.time + _TAUGHT_RENEWAL < appended:
                self._owners.put(row, Ownership(appended))
        snapshot.version = version
        self._snapshots.put(subject, snapshot)
        return snapshot

    def forget(self, event: Event, appended: Time, version: int) -> list[Event]:
        """Do this partition's part of a `forget`, which every partition must be given. A repeat is harmless.

        Returns a `forget` for each subject here that the forgotten one owned. Every partition, this one
        included, must be given those in turn.
        """
        owner, time = event.subject, event_time(event, appended)
        if self._forgotten(owner, time):
            return []
        self._owners.put(owner, Ownership(time))
        for row in list(self._owners.scan(prefix := _taught_by(digest(owner)))):
            self._owners.delete(row)
            self.observations.lesson(row.removeprefix(prefix), None, Erasure(digest(owner)))
        changed, cascade = [], []
        for row in list(self._owners.scan(prefix := _serving(owner))):
            self._owners.delete(row)
            run = row.removeprefix(prefix)
            cascade.append(Event("forget", run, Forget(), timestamp=self._after_marker(run, time)))
        if own := self._snapshots.get(owner):
            marker = erasure.erased(own, appended, self.observations)
            marker.purged = marker.purged_copies = version
            changed.append(marker)
        for row in list(self._owners.scan(owner + _SEPARATOR)):
            self._owners.delete(row)
            snapshot = self._snapshots.get(row.partition(_SEPARATOR)[2])
            if snapshot is None or snapshot.erased:
                continue
            if snapshot.owner == owner:
                then = self._after_marker(snapshot.subject, time)
                cascade.append(Event("forget", snapshot.subject, Forget(), timestamp=then))
            erasure.erase_entries(snapshot, owner, appended, version, self.observations)
            renew(snapshot, appended)
            changed.append(snapshot)
        for snapshot in changed:
            self._store(snapshot, version)
        return cascade

    def expire(self, subject: str, now: Time, version: int) -> None:
        """Replace the snapshot with a marker if it has expired, and delete a marker that has."""
        snapshot = self._snapshots.get(subject)
        if snapshot is None or snapshot.expires is None or snapshot.expires > now:
            return
        if snapshot.erased:
            self._snapshots.delete(subject)
        else:
            self._store(erasure.erased(snapshot, now, self.observations), max(version, snapshot.version))

    def expire_ownership(self, row: str, now: Time) -> None:
        """Delete a row of the index, once it is a day old, if it no longer leads to anything."""
        entry = self._owners.get(row)
        if entry is None or entry.time + erasure.MARKER_LIFE > now:
            return
        owner, _, subject = row.partition(_SEPARATOR)
        if not owner and entry.time + _TAUGHT_LIFE > now:
            return
        snapshot = self._snapshots.get(subject) if subject else None
        if snapshot is None or owner not in erasure.owners(snapshot):
            self._owners.delete(row)

    def _after_marker(self, subject: str, time: int) -> Time:
        marker = self._owners.get(subject)
        return Time(time if marker is None else max(time, marker.time + 1))

    def _forgotten(self, owner: str, time: Time) -> bool:
        marker = self._owners.get(owner)
        return marker is not None and time <= marker.time

    def _store(self, snapshot: Snapshot, version: int) -> None:
        snapshot.version = version
        self._snapshots.put(snapshot.subject, snapshot)
