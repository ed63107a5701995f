"""Whose an item is, who reads a subject's context, and so who may see what. Every reader asks here."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from contextloop._events.limits import LABELS
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot

Lookup = Callable[[str], Snapshot | None]

CHECKPOINT, GOAL, SUMMARY, LABEL = "checkpoint", "goal", "summary", "label/"
"""The keys of `Snapshot.writers`. A label's name follows `LABEL`."""

SEVERAL = "contextloop/several-owners"
"""The label by which a run's sender says that the run is about the subjects of several owners."""


class Audience(NamedTuple):
    """Who reads. Only a reader that has nothing to do with any owner `is_operator`."""

    owner: str | None
    is_operator: bool = False

    def sees(self, owner: str | None, *, named: bool = False) -> bool:
        """`named` says that the item is in a subject which the reader asked for, not one behind a link."""
        return owner is None or owner == self.owner or (named and self.is_operator)


def audience(lookup: Lookup, root: Snapshot) -> Audience:
    """The reader of the subject's context. Where that is in doubt, it is one who sees only unowned items."""
    if root.owner is not None:
        return Audience(root.owner)
    if not is_run(root):
        return Audience(None, is_operator=True)
    if root.contested or root.first_owner is not None:
        return Audience(owner_of(root))
    if served := served_by(filter(None, map(lookup, root.run.about if root.run else ()))):
        return Audience(served.pop() if len(served) == 1 else None)
    # A snapshot from release 0.1.0 has no list of owners, so its entries are asked too.
    is_shared = root.owners or any(entry.owner and not entry.origin for entry in root.recent)
    return Audience(None, is_operator=not is_shared)


def served_by(about: Iterable[Snapshot]) -> set[str]:
    """The owners for whom a run with none of its own works, given the subjects that it is about."""
    return {owner for each in about if (owner := each.owner or each.first_owner)}


def claim(lookup: Lookup, event: Event) -> None:
    """Give a run that starts with no owner the one owner of what it is about, as the event is sent.

    If there are several it gets a label, since its worker cannot look those subjects up.
    """
    if event.type == "run_started" and event.owner is None and event.about:
        run, served = lookup(event.subject), served_by(filter(None, map(lookup, event.about)))
        if run is not None and (run.owner or run.first_owner):
            return
        if len(served) == 1:
            event.owner = served.pop()
        elif served and len(event.labels) < LABELS:
            event.labels = {**event.labels, SEVERAL: "true"}


def claim_all(lookup: Lookup, events: Sequence[Event]) -> None:
    """Claim the runs of a batch, whose earlier events may be the first of what a run is about."""
    named = {subject for event in events if event.type == "run_started" for subject in event.about}
    new: dict[str, Snapshot] = {}
    for event in events:
        claim(lambda subject: new.get(subject) or lookup(subject), event)
        if event.subject in named and event.subject not in new and lookup(event.subject) is None:
            new[event.subject] = Snapshot(event.subject, owner=event.owner)


def is_run(snapshot: Snapshot) -> bool:
    return snapshot.run is not None or snapshot.subject.startswith("run/")


def owner_of(snapshot: Snapshot) -> str | None:
    """Whose an event of the subject's is, if it names no owner. A run stays with the one who started it."""
    if snapshot.first_owner is None or snapshot.contested or not is_run(snapshot):
        return snapshot.owner
    return snapshot.first_owner


def serves_several(snapshot: Snapshot) -> bool:
    """Whether it is a run whose unowned events may hold the data of any of several owners."""
    return snapshot.contested or SEVERAL in snapshot.labels


def owner_of_copies(snapshot: Snapshot) -> str | None:
    """Whose such an event is in other subjects. A run of several owners owns it, so no other run sees it."""
    return snapshot.subject if serves_several(snapshot) else owner_of(snapshot)


def note_owner(snapshot: Snapshot, event: Event) -> None:
    """Take one of the subject's own events that names an owner other than the subject's."""
    starts = event.type == "run_started"
    if snapshot.owner is not None:
        for part in _parts(snapshot):
            snapshot.writers.setdefault(part, snapshot.owner)
        snapshot.first_owner, snapshot.owner = snapshot.owner, None
    elif starts and snapshot.run is None and snapshot.first_owner is None:
        snapshot.owner = event.owner
    if starts and snapshot.first_owner not in (None, event.owner):
        # Before it has started, the run is still free for whoever starts it.
        snapshot.contested = snapshot.run is not None
        snapshot.first_owner = snapshot.first_owner if snapshot.contested else event.owner


def note_writer(snapshot: Snapshot, part: str, owner: str | None) -> None:
    """Record whose one of the parts is that are not items, and so do not say that themselves."""
    if owner is not None and owner != snapshot.owner:
        snapshot.writers[part] = owner
    else:
        snapshot.writers.pop(part, None)


def erase_parts(snapshot: Snapshot, owner: str) -> None:
    """Remove the labels, checkpoint, goal and summary that the owner wrote. Call it while her items stand."""
    # Release 0.1.0 did not record who wrote what in a shared run, so any of it may be hers.
    may_be_hers = (
        is_run(snapshot)
        and not (snapshot.owner or snapshot.first_owner or snapshot.writers)
        and any(entry.owner == owner and not entry.origin for entry in snapshot.recent)
    )
    for part in _parts(snapshot):
        if not (may_be_hers or snapshot.writers.get(part) == owner):
            continue
        if part == CHECKPOINT:
            snapshot.checkpoint = None
        elif part.startswith(LABEL):
            del snapshot.labels[part.removeprefix(LABEL)]
        else:
            setattr(snapshot.run, part, None)
    snapshot.writers = {part: each for part, each in snapshot.writers.items() if each != owner}
    if snapshot.first_owner == owner:
        # Its reader is gone, and nobody takes her place.
        snapshot.first_owner, snapshot.contested = None, is_run(snapshot)


def _parts(snapshot: Snapshot) -> list[str]:
    run = snapshot.run
    held = {CHECKPOINT: snapshot.checkpoint, GOAL: run and run.goal, SUMMARY: run and run.summary}
    return [part for part, value in held.items() if value] + [LABEL + name for name in snapshot.labels]
