"""Changes and incidents, and what a subject tells the slow loop about each incident that it sees.

Every subject that an incident reaches reports what it knows whenever that changes, and the slow loop
merges the reports. So the order in which the alert, the deploy and the action arrive does not matter.
"""

import bisect
import math

from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import Change, Event, Incident
from contextloop._memory import calls
from contextloop._memory.calls.templates import terse
from contextloop._memory.episodic.bounded_lists import Arrival, drop, make_room, take
from contextloop._memory.episodic.caps import CAPS, RESOLVED_INCIDENTS, SHOWN_INCIDENTS
from contextloop._memory.episodic.records import ChangeState, IncidentState, Remark, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._memory.semantic.records import IncidentAction, IncidentCase
from contextloop._record import MINUTE, Time

CAUSE_WINDOW = 30 * MINUTE
"""A change is a candidate cause of the incidents that open within this time after it."""
_SUMMARY_CHARS = 200
_SUMMARIES = 8
_RESOLVED_SUMMARIES = 32
_UNDONE = 10
"""How many changes back a rollback is looked for."""
_REMARKS = 3


def add_change(snapshot: Snapshot, arrival: Arrival, change: Change, observations: Observations) -> None:
    summary = change.summary and clip(change.summary, _SUMMARY_CHARS)
    state = ChangeState(*arrival.stamp, change.kind, change.version, change.previous, summary)
    before = _covered(snapshot.changes)
    bisect.insort(snapshot.changes, state, key=lambda item: item.time)
    snapshot.after_changes += _covered(snapshot.changes) - before
    if len(snapshot.changes) > CAPS["changes"]:
        drop(snapshot, "changes", 0)
    snapshot.changes[:-_SUMMARIES] = map(_bare, snapshot.changes[:-_SUMMARIES])
    report_around(snapshot, arrival.time, observations)


def set_incident(snapshot: Snapshot, arrival: Arrival, incident: Incident, out: Observations) -> None:
    event = arrival.event
    identity = _identity(event, incident)
    opens = incident.status == "open"
    new = IncidentState(
        *arrival.stamp,
        id=identity,
        kind=incident.kind,
        subject_class=event.labels.get("class"),
        scope=event.scope,
        opened=arrival.time if opens else None,
        resolved=None if opens else arrival.time,
        cause=incident.cause and clip(incident.cause, _SUMMARY_CHARS),
        summary=incident.summary and clip(incident.summary, _SUMMARY_CHARS),
        about=[subject for subject in event.about if subject != snapshot.subject],
    )
    old = _occurrence([each for each in snapshot.incidents if each.id == identity], new)
    if old is not None:
        take(snapshot.incidents, lambda each: each is old)
    snapshot.incidents.append(state := new if old is None else _merge(old, new))
    _report(snapshot, state, out)
    _trim(snapshot)


def report_around(snapshot: Snapshot, time: Time, observations: Observations) -> None:
    """Report again on the incidents that a change or an action at `time` bears on.

    In a storm only the latest report it at once. The others do so when they are resolved.
    """
    ongoing = others = 0
    for incident in reversed(snapshot.incidents):
        opened, resolved = incident.opened, incident.resolved
        if opened is None or not opened - CAUSE_WINDOW <= time <= (resolved or time):
            continue
        is_ongoing = resolved is None and time > opened
        ongoing, others = ongoing + is_ongoing, others + (not is_ongoing)
        if ongoing <= SHOWN_INCIDENTS if is_ongoing else others <= RESOLVED_INCIDENTS:
            _report(snapshot, incident, observations)


def still_open_on(snapshot: Snapshot, event: Event) -> list[str]:
    """The other subjects of the open incident that the event resolves, unless that is another owner's."""
    if not isinstance(event.payload, Incident) or event.payload.status != "resolved":
        return []
    identity = _identity(event, event.payload)
    for each in snapshot.incidents:
        is_theirs = event.owner is None or each.owner in (None, event.owner)
        if each.id == identity and each.resolved is None and each.origin is None and is_theirs:
            return each.about
    return []


def name_of_change(changes: list[ChangeState], index: int) -> str:
    """A change's kind. Most sources report a rollback as one more deploy, so the versions must tell."""
    change = changes[index]
    if change.kind != "deploy" or change.version is None:
        return change.kind
    versions = [
        version
        for each in changes[max(0, index - _UNDONE) : index]
        if each.kind in ("deploy", "rollback") and each.origin == change.origin
        for version in (each.previous, each.version)
        if version is not None
    ]
    return "rollback" if change.version in versions and change.version != versions[-1] else change.kind


def _identity(event: Event, incident: Incident) -> str:
    return incident.id or f"{event.subject}:{incident.kind}"


def _occurrence(known: list[IncidentState], new: IncidentState) -> IncidentState | None:
    """Of the incidents with an event's id, the one that it belongs to by its time. None if it is another."""
    if new.opened is not None:
        lasting = [each for each in known if each.resolved is None or each.resolved >= new.opened]
        return min(lasting, key=lambda each: each.resolved or math.inf, default=None)
    begun = [each for each in known if (each.opened or each.resolved or 0) <= new.time]
    return max(begun, key=lambda each: each.opened or each.resolved or 0, default=None)


def _trim(snapshot: Snapshot) -> None:
    incidents = snapshot.incidents
    resolved = [index for index, incident in enumerate(incidents) if incident.resolved is not None]
    for index in resolved[:-_RESOLVED_SUMMARIES]:
        if incidents[index].summary or incidents[index].remarks:
            incidents[index] = replace(incidents[index], summary=None, remarks=[])
    if len(resolved) > RESOLVED_INCIDENTS or len(incidents) > CAPS["incidents"]:
        make_room(snapshot, "incidents", lambda incident: incident.resolved is not None)


def _bare(change: ChangeState) -> ChangeState:
    """Older changes are kept only to be matched with incidents."""
    return replace(change, summary=None) if change.summary else change


def as_told(incident: IncidentState, remarks: list[Remark]) -> IncidentState:
    """The incident for a reader who may see these of its remarks."""
    for remark in remarks:
        cause, summary = remark.cause or incident.cause, remark.summary or incident.summary
        incident = replace(incident, cause=cause, summary=summary)
    return incident


def _merge(old: IncidentState, new: IncidentState) -> IncidentState:
    opening, other = (new, old) if old.opened is None else (old, new)
    # It is nobody's as soon as an event with no owner has opened it.
    holder = other if other.owner is None and other.opened is not None else opening
    remarks = old.remarks
    for each in (old, new):
        if each.owner not in (None, holder.owner):
            remarks = _with_remark(remarks, each)
    old, new = (
        each if each.owner in (None, holder.owner) else replace(each, cause=None, summary=None, about=[])
        for each in (old, new)
    )
    return replace(
        opening,
        origin=opening.origin if opening.owner == holder.owner else holder.origin,
        owner=holder.owner,
        remarks=remarks,
        time=max(old.time, new.time),
        kind=opening.kind or other.kind,
        resolved=old.resolved or new.resolved,
        cause=new.cause or old.cause,
        summary=new.summary or old.summary,
        about=new.about or old.about,
    )


def _with_remark(remarks: list[Remark], said: IncidentState) -> list[Remark]:
    if not (said.cause or said.summary):
        return remarks
    earlier = [each for each in remarks if (each.owner, each.origin) == (said.owner, said.origin)]
    cause = said.cause or next((each.cause for each in earlier), None)
    summary = said.summary or next((each.summary for each in earlier), None)
    others = [each for each in remarks if each not in earlier]
    return [*others, Remark(said.time, said.origin, said.owner, cause, summary)][-_REMARKS:]


def _report(snapshot: Snapshot, incident: IncidentState, observations: Observations) -> None:
    if incident.opened is None or incident.kind is None:
        return
    opened = incident.opened
    case = IncidentCase(digest(incident.id), opened, incident.resolved)
    case.cause = incident.cause and calls.mask(incident.cause)
    if case.cause and incident.owner:
        case.cause = terse(case.cause)  # Every owner is told the commonest cause.
    earlier = [change for change in snapshot.changes if change.time <= opened]
    if earlier and opened - earlier[-1].time <= CAUSE_WINDOW:
        case.changed, case.change_kind, case.change_version = (
            earlier[-1].time,
            earlier[-1].kind,
            earlier[-1].version,
        )
    # The base rate stops a window short of the incident, so that it does not count the suspect itself.
    until = opened - CAUSE_WINDOW
    case.watched = max(0, until - (snapshot.earliest or until))
    later = _covered(snapshot.changes) - _covered(snapshot.changes, until)
    case.after_changes = min(case.watched, snapshot.after_changes - later)
    actions = [
        IncidentAction(name_of_change(snapshot.changes, index), change.time, True)
        for index, change in enumerate(snapshot.changes)
        if opened < change.time <= (incident.resolved or change.time)
    ]
    actions += [
        IncidentAction(entry.name, entry.time, bool(entry.ok))
        for entry in snapshot.actions
        if entry.name and not entry.blocked
    ]
    case.actions = [
        action for action in actions if opened < action.time <= (incident.resolved or action.time)
    ]
    observations.incident(incident.kind, incident.subject_class, incident.scope).cases.append(case)


def _covered(changes: list[ChangeState], until: int | None = None) -> int:
    """How much time, up to `until`, lies within the window after one of these changes."""
    total = reach = 0
    for change in changes:
        end = change.time + CAUSE_WINDOW if until is None else min(change.time + CAUSE_WINDOW, until)
        total += max(0, end - max(change.time, reach))
        reach = max(reach, end)
    return total
