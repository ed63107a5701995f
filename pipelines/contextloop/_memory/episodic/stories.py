"""The story of an incident: the changes before it, what was tried, and what resolved it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from contextloop._memory.episodic.incidents import CAUSE_WINDOW, name_of_change
from contextloop._memory.episodic.ownership import Lookup
from contextloop._memory.episodic.records import IncidentState, Snapshot
from contextloop._memory.procedural.incidents import credited
from contextloop._record import Time


class Act(NamedTuple):
    """A change, or a call that is not a read. `subject` is that of its event, so for a call it is the run."""

    time: Time
    kind: Literal["change", "call"]
    name: str
    text: str | None
    ok: bool
    subject: str


class Story(NamedTuple):
    """Acts are oldest first. It `is_partial` if a subject may have lost some of them to a cap."""

    changes: list[Act]
    tried: list[Act]
    resolved_by: Act | None
    is_partial: bool


def story_of(lookup: Lookup, snapshot: Snapshot, incident: IncidentState) -> Story:
    """What the incident's subjects hold of it. This is for an operator: no owner's acts are left out."""
    opened, resolved = incident.opened or incident.time, incident.resolved
    others = filter(None, [incident.origin, *incident.about])
    subjects = [snapshot, *filter(None, map(lookup, others))]
    # One event can be about several of the subjects, and only some may still hold its summary.
    found: dict[Act, Act] = {}
    for act in (act for each in subjects for act in _acts(each)):
        found.setdefault(act._replace(text=None), act)
    acts = sorted(found.values(), key=lambda act: act.time)
    changes = [act for act in acts if act.kind == "change" and 0 <= opened - act.time <= CAUSE_WINDOW]
    tried = [act for act in acts if opened < act.time <= (resolved or act.time)]
    is_partial = any(
        part in each.dropped and all(item.time > start for item in getattr(each, part))
        for each in subjects
        for part, start in (("changes", opened - CAUSE_WINDOW), ("actions", opened))
    )
    return Story(changes, tried, credited(tried, resolved) if resolved else None, is_partial)


def _acts(snapshot: Snapshot) -> Iterator[Act]:
    for index, change in enumerate(snapshot.changes):
        versions = " -> ".join(filter(None, (change.previous, change.version)))
        text = ": ".join(filter(None, (versions, change.summary))) or None
        name = name_of_change(snapshot.changes, index)
        yield Act(change.time, "change", name, text, True, change.origin or snapshot.subject)
    for entry in snapshot.actions:
        if entry.name and not entry.blocked:
            subject = entry.origin or snapshot.subject
            yield Act(entry.time, "call", entry.name, entry.text, bool(entry.ok), subject)
