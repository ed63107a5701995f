"""Incidents and their kinds, as the console lists and shows them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from contextloop._events.times import format_time
from contextloop._gateway.console.index import Entry, Listing
from contextloop._gateway.console.paging import Value, searchable
from contextloop._gateway.console.tables import Table
from contextloop._gateway.subject_reports import instant
from contextloop._memory.episodic.incidents import as_told
from contextloop._memory.episodic.records import IncidentState, Snapshot
from contextloop._memory.episodic.stories import Act, story_of
from contextloop._memory.keys import digest
from contextloop._memory.semantic.records import IncidentStats, Semantic
from contextloop._memory.view import View

_OPEN_FIRST = 2**60
"""More than any time."""


@dataclass
class Incident:
    key: str
    subject: str
    id: str
    kind: str
    subject_class: str | None
    scope: str | None
    opened: str
    resolved: str | None
    summary: str | None
    cause: str | None


@dataclass
class Kind:
    """The last 100 incidents of one kind and class."""

    key: str
    kind: str
    subject_class: str | None
    scope: str | None
    incidents: int
    after_change: int
    base_rate: float | None
    median_seconds_to_resolve: float | None
    summary: str

    def text(self) -> str:
        return searchable(self.kind, self.subject_class, self.scope, self.summary)


KIND_SORTS: dict[str, Callable[[Kind], Value]] = {
    "incidents": lambda row: row.incidents,
    "kind": lambda row: row.kind,
}


def kind_row(record: Semantic | None) -> Kind | None:
    if not (record and isinstance(stats := record.stats, IncidentStats)):
        return None
    return Kind(
        record.key,
        stats.kind,
        stats.subject_class,
        record.scope,
        len(stats.cases),
        stats.after_change,
        stats.base_rate,
        stats.median_seconds_to_resolve,
        record.summary,
    )


def opened(snapshot: Snapshot) -> list[IncidentState]:
    """Its incidents and those about it, less any of which only the resolution has been seen."""
    return [incident for incident in snapshot.incidents if incident.opened is not None]


def incident_row(snapshot: Snapshot, incident: IncidentState) -> Incident:
    subject, told = incident.origin or snapshot.subject, as_told(incident, incident.remarks)
    return Incident(
        _key(subject, incident),
        subject,
        incident.id,
        incident.kind or "",
        incident.subject_class,
        incident.scope,
        format_time(incident.opened or 0),
        instant(incident.resolved),
        incident.summary or told.summary,
        incident.cause or told.cause,
    )


def story(view: View, snapshot: Snapshot, incident: IncidentState) -> dict[str, Any]:
    found = story_of(view.snapshot, snapshot, incident)
    return {
        "changes": list(map(_act, found.changes)),
        "tried": list(map(_act, found.tried)),
        "resolved_by": found.resolved_by and _act(found.resolved_by),
        "cuts": ["Some changes or calls of that time are no longer kept."] if found.is_partial else [],
    }


def _act(act: Act) -> dict[str, Any]:
    fields = {name: getattr(act, name) for name in ("kind", "name", "text", "ok", "subject")}
    return {"time": format_time(act.time), **fields}


def _key(subject: str, incident: IncidentState) -> str:
    return digest(subject, incident.id, str(incident.opened)).hex()


def _entries(_view: View, snapshot: Snapshot, _now: int) -> Iterator[Entry]:
    subject = snapshot.subject
    for each in opened(snapshot):
        if each.origin is None:
            is_open = each.resolved is None
            columns = {
                "state": "open" if is_open else "resolved",
                "urgency": -(each.opened or 0) - _OPEN_FIRST * is_open,
                "opened": each.opened,
                "resolved": each.resolved or _OPEN_FIRST,
                "kind": each.kind or "",
                "scope": each.scope,
            }
            text = searchable(subject, each.id, each.kind, each.summary, each.cause, each.scope, *each.about)
            yield Entry(_key(subject, each), text, columns, partial(incident_row, snapshot, each))


INCIDENTS = Listing(
    Table(
        "incidents",
        ("state", "urgency", "opened", "resolved", "kind", "scope"),
        ["state", "subject", "opened, key", "urgency, key", "kind, key"],
    ),
    _entries,
    {"state": "urgency", **{column: column for column in ("opened", "resolved", "kind", "subject")}},
)
