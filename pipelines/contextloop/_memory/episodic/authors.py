"""Whose a run's lessons are, and how much of them it shares."""

from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.lessons.sharing import Author

_OWNERS = 4
"""A subject with more owners than this teaches nothing, since `forget` could not find all its lessons."""


def note_sharing(snapshot: Snapshot, event: Event) -> None:
    """Take one of the subject's own events, before the subject's owner is updated."""
    if event.share is not None and snapshot.share != "common":
        snapshot.share = event.share
    if event.owner is not None and (event.owner != snapshot.owner or not snapshot.owners):
        named = [*owners_of(snapshot), digest(event.owner)]
        snapshot.owners = list(dict.fromkeys(named))[: _OWNERS + 1]


def owners_of(snapshot: Snapshot) -> list[bytes]:
    """A snapshot from release 0.1.0 has its owner, but not the list."""
    return snapshot.owners or ([digest(snapshot.owner)] if snapshot.owner else [])


def author_of(snapshot: Snapshot) -> Author | None:
    """A new author, for one lesson."""
    owners = owners_of(snapshot)
    about = list(snapshot.run.about) if snapshot.run else []
    # An owner who only wrote to the run later has no claim on the values that it had by then.
    shares_values = snapshot.share == "values" and (snapshot.owner is not None or not owners)
    author = Author(digest(snapshot.subject), owners, about, shares_values)
    return author if len(owners) <= _OWNERS else None
