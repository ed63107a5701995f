"""Taking data out of a snapshot: all of it, or one owner's."""

from msgspec.structs import replace

from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.records import Item, Snapshot
from contextloop._memory.episodic.rules import withdraw_rule
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._record import DAY, Time

MARKER_LIFE = DAY
"""How long an erasure is remembered, so that a late copy or live record cannot undo it."""


def erased(snapshot: Snapshot, now: Time, observations: Observations) -> Snapshot:
    """The empty marker that takes the snapshot's place. The version is the caller's to set."""
    for rule in snapshot.rules:
        withdraw_rule(rule, now, observations)
    return Snapshot(snapshot.subject, snapshot.version, expires=Time(now + MARKER_LIFE), erased=True)


def erase_entries(
    snapshot: Snapshot, owner: str, now: Time, version: int, observations: Observations
) -> None:
    """Remove, in place, whatever `owner` owns or sent here through `about`."""
    snapshot.purged = version
    if any(item.origin == owner and item.owner != owner for item in _items(snapshot)):
        snapshot.purged_copies = version
    ownership.erase_parts(snapshot, owner)
    for rule in snapshot.rules:
        if _belongs(rule, owner):
            withdraw_rule(rule, now, observations)
    for part in CAPS:
        setattr(snapshot, part, [item for item in getattr(snapshot, part) if not _belongs(item, owner)])
    snapshot.incidents = [
        replace(incident, remarks=[each for each in incident.remarks if not _belongs(each, owner)])
        for incident in snapshot.incidents
    ]
    if digest(owner) in snapshot.owners:
        # These mix the calls and words of all the run's owners.
        snapshot.recoveries, snapshot.source = [], None
        snapshot.rulings = [replace(each, reason="") for each in snapshot.rulings]
        snapshot.recent = [replace(each, outcome=None) if each.blocked else each for each in snapshot.recent]


def owners(snapshot: Snapshot) -> set[str | None]:
    """Everyone whose erasure would change the snapshot."""
    named = {name for item in _items(snapshot) for name in (item.owner, item.origin)}
    return {snapshot.owner, snapshot.first_owner, *snapshot.writers.values(), *named}


def _items(snapshot: Snapshot) -> list[Item]:
    remarks = [remark for incident in snapshot.incidents for remark in incident.remarks]
    return [*(item for part in CAPS for item in getattr(snapshot, part)), *remarks]


def _belongs(item: Item, owner: str) -> bool:
    return owner in (item.owner, item.origin)
