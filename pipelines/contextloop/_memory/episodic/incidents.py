"""Changes and incidents, and what a subject tells the slow loop about each incident that it sees.

Every subject that an incident reaches reports what it knows whenever that changes, and the slow loop
merges the reports. So the order in which the alert, the deploy and the action arrive does not matter.
"""

import bisect
from typing import TypeVar

from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import Change, Incident
from contextloop._memory import calls
from contextloop._memory.episodic.bounded_lists import Arrival, drop, make_room, take
from contextloop._memory.episodic.caps import CAPS, OPEN_INCIDENTS
from contextloop._memory.episodic.records import ChangeState, IncidentState, Remark, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._memory.semantic.records import IncidentAction, IncidentCase
from contextloop._record import MINUTE, Time

_Summarised = TypeVar("_Summarised", ChangeState, IncidentState)

CAUSE_WINDOW = 30 * MINUTE
"""A change is a candidate cause of the incidents that open within this time after it."""
_SUMMARY_CHARS = 200
_SUMMARIES = 8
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
    identity = incident.id or f"{event.subject}:{incident.kind}"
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
    old = take(snapshot.incidents, lambda item: item.id == identity)
    state = new if old is None else _merge(old, new)
    snapshot.incidents.append(state if state.resolved is None else replace(state, about=[]))
    _report(snapshot, state, out)
    _trim(snapshot)


def report_around(snapshot: Snapshot, time: Time, observations: Observations) -> None:
    """Report again on each incident that a change or an action at `time` bears on."""
    for incident in snapshot.incidents:
        if incident.opened is not None and incident.opened - CAUSE_WINDOW <= time <= (
            incident.resolved or time
        ):
            _report(snapshot, incident, observations)


def _trim(snapshot: Snapshot) -> None:
    incidents = snapshot.incidents
    still_open = [index for index, incident in enumerate(incidents) if incident.resolved is None]
    if len(still_open) > OPEN_INCIDENTS:
        drop(snapshot, "incidents", still_open[0])
    elif len(incidents) > CAPS["incidents"]:
        make_room(snapshot, "incidents", lambda incident: incident.resolved is not None)
    incidents[:-_SUMMARIES] = [_bare(each) if each.resolved else each for each in incidents[:-_SUMMARIES]]


def _bare(item: _Summarised) -> _Summarised:
    """Older changes and incidents are kept only to be matched with each other."""
    if isinstance(item, IncidentState) and item.remarks:
        return replace(item, summary=None, remarks=[])
    return replace(item, summary=None) if item.summary else item


def as_told(incident: IncidentState, remarks: list[Remark]) -> IncidentState:
    """The incident for a reader who may see these of its remarks."""
    for remark in remarks:
        cause, summary = remark.cause or incident.cause, remark.summary or incident.summary
        incident = replace(incident, cause=cause, summary=summary)
    return incident


def _merge(old: IncidentState, new: IncidentState) -> IncidentState:
    if new.opened is not None and old.resolved is not None and new.opened > old.resolved:
        return new  # It has come back.
    if new.resolved is not None and old.opened is not None and new.resolved < old.opened:
        return old  # The end of an earlier occurrence.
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
    actions = [IncidentAction(change.kind, change.time, True) for change in snapshot.changes]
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
