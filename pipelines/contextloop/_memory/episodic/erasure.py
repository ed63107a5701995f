"""Taking data out of a snapshot: all of it, or one owner's."""

from contextloop._memory.episodic.parts import CAPS
from contextloop._memory.episodic.records import Item, Snapshot
from contextloop._memory.episodic.rules import withdraw_rule
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._record import DAY, Time

MARKER_LIFE = DAY
"""How long an erasure is remembered, so that a late copy or live record cannot undo it."""


def erased(snapshot: Snapshot, now: Time, observations: Observations) -> Snapshot:
    """The empty marker that takes the snapshot's place. The version is the caller's to set."""
    for mark in snapshot.rules:
        withdraw_rule(mark, now, observations)
    return Snapshot(snapshot.subject, snapshot.version, expires=Time(now + MARKER_LIFE), erased=True)


def erase_entries(snapshot: Snapshot, owner: str, now: Time, observations: Observations) -> None:
    """Remove, in place, whatever `owner` owns or sent here through `about`."""
    for mark in snapshot.rules:
        if _belongs(mark, owner):
            withdraw_rule(mark, now, observations)
    for part in CAPS:
        setattr(snapshot, part, [item for item in getattr(snapshot, part) if not _belongs(item, owner)])
    if digest(owner) in snapshot.owners:
        # These mix the calls and words of all the run's owners.
        snapshot.recoveries = []
        if snapshot.run is not None:
            snapshot.run.goal = None


def owners(snapshot: Snapshot) -> set[str | None]:
    """Everyone whose erasure would change the snapshot."""
    items = [item for part in CAPS for item in getattr(snapshot, part)]
    return {snapshot.owner, *(item.owner for item in items), *(item.origin for item in items)}


def _belongs(item: Item, owner: str) -> bool:
    return owner in (item.owner, item.origin)
