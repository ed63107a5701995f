"""What a subject's summary covers, when it is due, and when it may no longer be shown."""

from dataclasses import dataclass
from typing import Self

from contextloop._advice.entries import describe_entry, history
from contextloop._memory.context.line import escape
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._record import Time

NEWEST = 10
"""Entries that are left to the render, which shows them as they are."""
BATCH = 20
"""Older entries that make a request worth its cost. The window then has room for 70 more while it is made."""

# The render shows the present value of these. In a summary, a value would outlive its update.
_STATE = frozenset({"fact", "link", "task", "playbook"})

Mark = tuple[Time, str, str | None, str]


@dataclass(frozen=True)
class Summary:
    """A summary of one life of a subject under one owner. `covered` marks the entries that it took in."""

    created: Time | None
    owner: str | None
    text: str | None = None
    covered: frozenset[Mark] = frozenset()

    @classmethod
    def blank(cls, snapshot: Snapshot) -> Self:
        return cls(snapshot.created, snapshot.owner)

    def stands(self, snapshot: Snapshot | None) -> bool:
        """False once the subject or its owner has been forgotten, or the subject has changed hands."""
        if snapshot is None or (snapshot.created, snapshot.owner) != (self.created, self.owner):
            return False
        # An owner's entries go a moment before the subject does. Otherwise only a full window loses any.
        return len(snapshot.recent) == CAPS["recent"] or self.covered <= set(map(_identity, snapshot.recent))

    def next(self, snapshot: Snapshot) -> tuple[list[str], frozenset[Mark]] | None:
        """The lines to add and what will then be covered, or None if too few have gathered."""
        older = [entry for entry in history(snapshot)[:-NEWEST] if _may_summarise(snapshot, entry)]
        new = [entry for entry in older if _identity(entry) not in self.covered]
        # Among many entries that are never summarised, a few would otherwise leave the window unseen.
        leaving = bool(new) and _position(snapshot, new[0]) < len(snapshot.recent) - CAPS["recent"] + BATCH
        if len(new) < BATCH and not leaving:
            return None
        return [escape(describe_entry(entry)) for entry in new], frozenset(map(_identity, older))


def _may_summarise(snapshot: Snapshot, entry: Entry) -> bool:
    """Only what is erased with the subject itself: no snapshot shows that another's entry was forgotten."""
    return entry.origin is None and entry.owner in (None, snapshot.owner) and entry.type not in _STATE


def _identity(entry: Entry) -> Mark:
    return entry.time, entry.type, entry.name, entry.text[:64]


def _position(snapshot: Snapshot, entry: Entry) -> int:
    return list(map(_identity, snapshot.recent)).index(_identity(entry))
