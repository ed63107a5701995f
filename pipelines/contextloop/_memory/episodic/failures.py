"""Failed calls, which the guard reads, and the steps that follow them, which playbooks are learned from."""

from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import RunEnded
from contextloop._memory.call import Call, Error
from contextloop._memory.episodic.parts import Arrival, append, take
from contextloop._memory.episodic.records import Failure, Recovery, Snapshot
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.records import Attempt, Step

_ARGUMENT_CHARS = 160
_STEPS = 3


def note_call(snapshot: Snapshot, arrival: Arrival, call: Call, text: str, out: Observations) -> None:
    """Take a call that was made. `text` is its arguments as an agent reads them."""
    if arrival.origin is None:
        _follow_recoveries(snapshot, arrival, call, out)
    if call.error is None and not snapshot.failures:
        return
    fingerprint = call.fingerprint
    old = take(snapshot.failures, lambda failure: failure.fingerprint == fingerprint)
    if call.error is None:
        if not call.read_only:
            note_change(snapshot)
        return
    failure = Failure(
        *arrival.stamp,
        fingerprint=fingerprint,
        tool=call.payload.tool,
        operation=call.operation,
        arguments=clip(text, _ARGUMENT_CHARS),
        error=call.error.line,
        error_class=call.error.error_class,
        error_kind=call.error.kind,
        scope=arrival.scope,
        count=old.count + 1 if old else 1,
        changed_since=False,
    )
    append(snapshot, "failures", failure)


def note_change(snapshot: Snapshot) -> None:
    """Something happened that could make a failed call work."""
    snapshot.failures = [
        failure if failure.changed_since else replace(failure, changed_since=True)
        for failure in snapshot.failures
    ]


def note_run_end(snapshot: Snapshot, arrival: Arrival, ended: RunEnded, out: Observations) -> None:
    """The operation never succeeded, so the steps taken in its place count only if the run ended well."""
    for recovery in snapshot.recoveries:
        if recovery.steps and ended.ok is not None:
            _observe(recovery, arrival, recovery.steps, ended.ok, out)
    snapshot.recoveries = []


def _follow_recoveries(snapshot: Snapshot, arrival: Arrival, call: Call, out: Observations) -> None:
    error = call.error
    if error is not None and error.kind == "unavailable":
        return
    step = Step(call.payload.tool, call.operation)
    if ended := take(snapshot.recoveries, lambda recovery: recovery.operation == call.operation):
        _observe(ended, arrival, [*ended.steps, step], error is None, out)
    snapshot.recoveries = [
        replace(recovery, steps=[*recovery.steps, step])
        if len(recovery.steps) < _STEPS and step not in recovery.steps
        else recovery
        for recovery in snapshot.recoveries
    ]
    if error is not None:
        _open_recovery(snapshot, arrival, call, error, out)


def _open_recovery(snapshot: Snapshot, arrival: Arrival, call: Call, error: Error, out: Observations) -> None:
    recovery = Recovery(*arrival.stamp, call.operation, error.error_class, error.template, arrival.scope, [])
    append(snapshot, "recoveries", recovery)
    out.error(error.error_class, call.operation, error.template, arrival.scope).failures += 1


def _observe(recovery: Recovery, arrival: Arrival, steps: list[Step], ok: bool, out: Observations) -> None:
    delta = out.error(recovery.error_class, recovery.operation, recovery.template, recovery.scope)
    delta.attempts.append(Attempt(arrival.time, steps, ok))
