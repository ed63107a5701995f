"""One event into one snapshot."""

import copy
from typing import assert_never

from contextloop._events import types as t
from contextloop._events.limits import LABELS
from contextloop._events.text import clip, describe, from_json
from contextloop._memory.calls.call import Call, read_call
from contextloop._memory.episodic import (
    arms,
    authors,
    examples,
    failures,
    incidents,
    ownership,
    recoveries,
    rules,
    rulings,
    runs,
    signals,
    state,
)
from contextloop._memory.episodic.bounded_lists import FIT_EVERY, Arrival, append, fit
from contextloop._memory.episodic.caps import CAPS, IDS_SEEN, LAST_ACTIONS, RUN_IDLE, SUBJECT_IDLE
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._record import Time

_SEEN_BYTES = 8 * (IDS_SEEN - 1)
_TEXT_CHARS = 90
_RESULT_CHARS = 40
_ERROR_CHARS = 90

_Listed = t.Fact | t.Link | t.Task | t.Change | t.Incident | t.RunStarted | t.RunEnded | t.WrittenPlaybook
"""The payloads, besides calls and signals, that get an entry in a snapshot's history."""


def event_time(event: t.Event, appended: Time) -> Time:
    """A clock that runs ahead must not win every contest for the newest value."""
    return appended if event.timestamp is None or event.timestamp > appended else event.timestamp


def has_seen(snapshot: Snapshot, event: t.Event) -> bool:
    return event.id is not None and digest(event.subject, event.id) in snapshot.seen


def fork(snapshot: Snapshot) -> Snapshot:
    """A copy that can be folded into without touching the original."""
    twin = copy.copy(snapshot)
    for name in (*CAPS, "labels", "dropped", "writers"):
        setattr(twin, name, getattr(twin, name).copy())
    if twin.run is not None:
        twin.run = run = copy.copy(twin.run)
        run.chain, run.failed = run.chain.copy(), run.failed.copy()
    return twin


def fold(
    snapshot: Snapshot, event: t.Event, appended: Time, observations: Observations, call: Call | None = None
) -> bool:
    """Apply a validated event, other than `forget`, in place. Returns False if its id has been seen.

    The snapshot is that of the event's subject or of one that it is `about`. Only the first counts the
    event in `observations`. The version is the caller's to set. `call` is the event's, if it has been read.
    """
    if event.id is not None:
        id_digest = digest(event.subject, event.id)
        if id_digest in snapshot.seen:
            return False
        snapshot.seen = snapshot.seen[-_SEEN_BYTES:] + id_digest
    arrival = _receive(snapshot, event, appended)
    payload = event.payload
    if isinstance(payload, t.ToolCall):
        _fold_call(snapshot, arrival, payload, call or read_call(payload), observations)
    elif isinstance(payload, t.Signal):
        if event.type == t.TOLD:
            arms.add_tokens(snapshot.run if arrival.origin is None else None, payload)
        elif event.type != t.RULING or not rulings.add_ruling(snapshot, arrival, payload, observations):
            signals.add_signal(snapshot, arrival, payload)
        if event.type == t.NOTE and arrival.origin is None:
            examples.write_note(snapshot, arrival, payload, observations)
        elif event.type == t.REVIEW and arrival.origin is None:
            rules.write_review(arrival, payload, observations)
    else:
        assert not isinstance(payload, t.Forget), "`FastMemory.forget` takes these"
        _fold_state(snapshot, arrival, payload, observations)
        if not isinstance(payload, t.RunCheckpoint):
            append(snapshot, "recent", _entry(arrival, payload))
    if snapshot.run is not None and snapshot.run.arm is not None:
        arms.count(snapshot.run, snapshot.run.arm, observations)
    if not snapshot.events % FIT_EVERY:
        fit(snapshot)
    renew(snapshot, appended)
    return True


def renew(snapshot: Snapshot, now: Time) -> None:
    """Set when the snapshot expires. Any run does; another subject stays while it holds standing state."""
    if snapshot.run is not None or snapshot.checkpoint is not None or snapshot.subject.startswith("run/"):
        snapshot.expires = Time(now + RUN_IDLE)
    elif (
        snapshot.rules
        or any(fact.value is not None and fact.expires is None for fact in snapshot.facts)
        or any(not link.removed for link in snapshot.links)
        or any(not task.done for task in snapshot.tasks)
        or any(incident.resolved is None for incident in snapshot.incidents)
    ):
        snapshot.expires = None
    else:
        snapshot.expires = Time(max([now + SUBJECT_IDLE, *(fact.expires or 0 for fact in snapshot.facts)]))


def _receive(snapshot: Snapshot, event: t.Event, appended: Time) -> Arrival:
    time = appended if event.timestamp is None else event_time(event, appended)
    own = event.subject == snapshot.subject
    if snapshot.earliest is None or snapshot.updated is None:
        snapshot.erased = False
        snapshot.created, snapshot.earliest, snapshot.updated = appended, time, time
        snapshot.owner = event.owner if own else None
    elif time > snapshot.updated:
        snapshot.updated = time
    elif time < snapshot.earliest:
        snapshot.earliest = time
    snapshot.events += 1
    if not own:
        return Arrival(event, time, event.subject, event.owner, event.scope)
    if event.share is not None or event.owner is not None:
        authors.note_sharing(snapshot, event)
    if event.owner is not None and event.owner != snapshot.owner:
        ownership.note_owner(snapshot, event)
    owner = event.owner or snapshot.owner or (snapshot.first_owner and ownership.owner_of(snapshot))
    if event.scope is not None:
        snapshot.scope = event.scope
    if event.source is not None:
        snapshot.source = event.source
    if event.labels:
        kept = [(name, value) for name, value in snapshot.labels.items() if name not in event.labels]
        snapshot.labels = dict([*kept, *event.labels.items()][-LABELS:])
        for name in event.labels:
            ownership.note_writer(snapshot, ownership.LABEL + name, owner)
        for name, _ in kept:
            if name not in snapshot.labels:
                ownership.note_writer(snapshot, ownership.LABEL + name, None)
    return Arrival(event, time, None, owner, snapshot.scope)


def _fold_call(
    snapshot: Snapshot, arrival: Arrival, payload: t.ToolCall, call: Call, observations: Observations
) -> None:
    blocked, own = payload.blocked, arrival.origin is None
    if call.error is not None:
        outcome: str | None = clip(call.error.line, _ERROR_CHARS)
    elif blocked:
        outcome = payload.error and clip(rulings.own_part(payload.error, call.tool), _ERROR_CHARS)
    else:
        outcome = payload.result and clip(payload.result, _RESULT_CHARS)
    entry = Entry(
        arrival.time,
        arrival.origin,
        arrival.owner,
        "tool_call",
        call.tool,
        clip(call.text, _TEXT_CHARS),
        payload.ok and not blocked,
        outcome,
        blocked,
        payload.receipt,
        None if call.error is None else call.error.error_class,
    )
    append(snapshot, "recent", entry)
    if own:
        caller = arrival.event.source, arrival.owner
        observations.call(snapshot.subject, payload, call, arrival.time, arrival.scope, caller)
    if blocked:
        arms.add_block(snapshot.run if own else None)
        return
    if own and snapshot.rulings:
        rulings.note_call(snapshot, call)
    if own and snapshot.run is not None:
        runs.count_call(snapshot.run, call)
    failures.note_call(snapshot, arrival, payload, call, observations)
    if own and snapshot.run is not None:
        examples.note_call(snapshot, snapshot.run, arrival, call)
    if not call.read_only:
        append(snapshot, "actions", entry, LAST_ACTIONS if snapshot.run else None)
        if snapshot.incidents:
            incidents.report_around(snapshot, arrival.time, observations)


def _fold_state(
    snapshot: Snapshot, arrival: Arrival, payload: _Listed | t.RunCheckpoint, observations: Observations
) -> None:
    match payload:
        case t.Fact():
            if state.set_fact(snapshot, arrival, payload):
                failures.note_change(snapshot)
        case t.Link():
            state.set_link(snapshot, arrival, payload)
        case t.Task():
            state.set_task(snapshot, arrival, payload)
        case t.Change():
            incidents.add_change(snapshot, arrival, payload, observations)
            failures.note_change(snapshot)
        case t.Incident():
            incidents.set_incident(snapshot, arrival, payload, observations)
        case t.RunStarted() | t.RunEnded() | t.RunCheckpoint() | t.WrittenPlaybook() if (
            arrival.origin is not None
        ):
            pass  # These change only the event's own subject.
        case t.RunStarted():
            runs.start_run(snapshot, arrival, payload)
        case t.RunEnded():
            run = runs.end_run(snapshot, arrival, payload, observations)
            examples.write_example(snapshot, run, arrival, observations)
            recoveries.note_run_end(snapshot, arrival, payload, observations)
        case t.RunCheckpoint():
            runs.set_checkpoint(snapshot, payload, arrival.owner)
        case t.WrittenPlaybook():
            rules.write_rule(snapshot, arrival, payload, observations)
        case _:
            assert_never(payload)


def _entry(arrival: Arrival, payload: _Listed) -> Entry:
    name, text, ok = None, None, None
    match payload:
        case t.RunStarted():
            name = payload.intent
        case t.RunEnded():
            text, ok = payload.summary, payload.ok
        case t.Fact():
            name, text = payload.name, describe(from_json(payload.value or '"removed"'))
        case t.Link():
            name, text = payload.relation, payload.target + (" removed" if payload.removed else "")
        case t.Task():
            name, text = payload.name, "done" if payload.done else "pending"
        case t.Change():
            name, text = payload.kind, payload.version or payload.summary
        case t.Incident():
            name, text = payload.kind or payload.id, payload.status
        case t.WrittenPlaybook():
            text = "removed" if payload.removed else payload.advice
        case _:
            assert_never(payload)
    return Entry(*arrival.stamp, arrival.event.type, name, clip(text or "", _TEXT_CHARS), ok)
