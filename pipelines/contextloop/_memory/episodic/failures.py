"""Calls that failed and have not succeeded since, which the guard reads."""

from msgspec.structs import replace

from contextloop._events.text import clip
from contextloop._events.types import PRECHECK_FAILED
from contextloop._memory.call import Call
from contextloop._memory.episodic import recoveries
from contextloop._memory.episodic.parts import Arrival, append
from contextloop._memory.episodic.records import Failure, Snapshot
from contextloop._memory.lessons import attempts, deeds
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.records import Retry

_ARGUMENT_CHARS = 160


def note_call(snapshot: Snapshot, arrival: Arrival, call: Call, out: Observations) -> None:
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
        if failures and not call.read_only:
            note_change(snapshot)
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
        changed_since=getattr(arrival.event.payload, "code", None) == PRECHECK_FAILED,
        template=error.template,
        retried=old is not None and not old.changed_since,
        earlier_class=error.earlier_class,
        call=deeds.kept(call),
    )
    append(snapshot, "failures", failure)


def note_change(snapshot: Snapshot) -> None:
    """Something happened that could make a failed call work."""
    snapshot.failures = [
        failure if failure.changed_since else replace(failure, changed_since=True)
        for failure in snapshot.failures
    ]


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
    if old is not None and not old.changed_since:
        if call.error is None or not old.retried:
            delta = out.error(old.error_class, old.operation, old.template, old.scope)
            delta.retries.append(Retry(first=not old.retried, ok=call.error is None))
        if call.error is not None:
            return
    if call.error is None or not call.error.may_pass:
        out.trial(call, old is not None, arrival.time, arrival.scope)
