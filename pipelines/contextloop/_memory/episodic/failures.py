"""What the guard reads of a subject: calls that failed and have not succeeded since, and repeated reads."""

import re

from msgspec.structs import replace

from contextloop._events.text import clip, from_json
from contextloop._events.types import PRECHECK_FAILED, ToolCall
from contextloop._memory import calls
from contextloop._memory.calls import conduct, cures
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic import recoveries
from contextloop._memory.episodic.bounded_lists import Arrival, append
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.records import Failure, Reading, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.lessons import attempts, deeds
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.records import Retry

_ARGUMENT_CHARS = 160
_TARGET = re.compile(r"(?i)(?:path|file|filename|url|uri|id|key)$")


def note_call(snapshot: Snapshot, arrival: Arrival, payload: ToolCall, call: Call, out: Observations) -> None:
    """Take a call that was made."""
    failures, error, old = snapshot.failures, call.error, None
    for failure in failures:
        if failure.fingerprint == call.fingerprint:
            failures.remove(failure)
            old = failure if failure.origin == arrival.origin else None
            break
    if arrival.origin is None and (error is None or error.kind != "unavailable"):
        _observe(arrival, call, old, out)
    if arrival.origin is None and (snapshot.recoveries or error is not None):
        recoveries.note_call(snapshot, arrival, call, old is not None, out)
    if error is None:
        if failures and arrival.origin is not None:
            _solve_copies(snapshot, arrival, call)
        _note_success(snapshot, arrival, payload, call)
        return
    failure = Failure(
        *arrival.stamp,
        fingerprint=call.fingerprint,
        tool=call.tool,
        operation=call.operation,
        arguments=clip(call.text, _ARGUMENT_CHARS),
        error=error.line,
        error_class=error.error_class,
        error_kind=error.kind,
        scope=arrival.scope,
        count=old.count + 1 if old else 1,
        # The guard is asked about a repeat of such a call only once the check passes.
        changed_since=payload.code == PRECHECK_FAILED,
        template=error.template,
        retried=old is not None and not old.changed_since,
        earlier_class=error.earlier_class,
        call=deeds.kept(call),
        cure=cures.cure(error.line, payload.error or payload.result or ""),
        retry_at=cures.retry_at(payload, error.kind, arrival.time),
        dependency=payload.dependency,
    )
    append(snapshot, "failures", failure)


def note_change(snapshot: Snapshot) -> None:
    """Something happened that could make a failed call work."""
    snapshot.readings = []
    snapshot.failures = [
        failure if failure.changed_since else replace(failure, changed_since=True)
        for failure in snapshot.failures
    ]


def _note_success(snapshot: Snapshot, arrival: Arrival, payload: ToolCall, call: Call) -> None:
    readings = snapshot.readings
    if not call.read_only and (snapshot.failures or readings):
        note_change(snapshot)
    if arrival.origin is not None or calls.is_note(call.tool):
        return
    for index, failure in enumerate(snapshot.failures):
        if not failure.changed_since and failure.origin is None and _was_asked_for(call, failure):
            snapshot.failures[index] = replace(failure, changed_since=True)
    if call.read_only or call.role is conduct.Role.READ:
        snapshot.readings = _with_reading(readings, arrival, call, payload.result)


def _was_asked_for(read: Call, failure: Failure) -> bool:
    """Whether the error named this tool, or asked for a read and this is not plainly of something else."""
    if failure.cure != "read":
        return "_" in read.tool and read.tool != failure.tool and read.tool in failure.error
    # Both are compared as they are kept, since long values are shortened.
    ours, theirs = (conduct.parameters(from_json(text)) for text in (deeds.kept(read), failure.call))
    targets = [name for name in ours if name in theirs and _TARGET.search(name)]
    return not targets or any(_last_part(ours[name]) == _last_part(theirs[name]) for name in targets)


def _last_part(value: object) -> str:
    """A file may be named by a relative path in one call and an absolute one in the next."""
    return str(value).rpartition("/")[2]


def _with_reading(readings: list[Reading], arrival: Arrival, call: Call, result: str | None) -> list[Reading]:
    others = [each for each in readings if each.fingerprint != call.fingerprint]
    if result is None:
        return others
    result_digest = digest(result)
    before = 0
    for each in readings:
        if each.fingerprint == call.fingerprint and each.result == result_digest:
            before = each.count
    count = 1 if before and cures.is_unfinished(result) else before + 1
    return [*others, Reading(*arrival.stamp, call.fingerprint, result_digest, count)][-CAPS["readings"] :]


def _solve_copies(snapshot: Snapshot, arrival: Arrival, call: Call) -> None:
    """Another run has no recoveries here, so each of its failures is compared with its call that worked."""
    for index, failure in enumerate(snapshot.failures):
        if (failure.origin, failure.operation, failure.solved) == (arrival.origin, call.operation, False):
            kind = attempts.relate(failure.call, failure.error, call).kind
            if kind in (attempts.Kind.RETRY, attempts.Kind.CHANGE):
                snapshot.failures[index] = replace(failure, solved=True)


def _observe(arrival: Arrival, call: Call, old: Failure | None, out: Observations) -> None:
    if old is not None and old.error_kind == "unavailable":
        old = None
    unchanged = old is not None and not old.changed_since
    if old is not None and unchanged and (call.error is None or not old.retried):
        delta = out.error(old.error_class, old.operation, old.template, old.scope)
        delta.retries.append(Retry(first=not old.retried, ok=call.error is None))
    if call.error is None or not call.error.may_pass:
        out.trial(call, old is not None, arrival.time, arrival.scope, unchanged and call.error is not None)
