"""What a run does between a failure and that operation's next call: the evidence for playbooks."""

import re
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from contextloop._events.redaction import REDACTED
from contextloop._events.text import to_json
from contextloop._events.types import RunEnded
from contextloop._memory import calls
from contextloop._memory.call import Call, Error
from contextloop._memory.episodic.parts import Arrival, append
from contextloop._memory.episodic.records import Move, Recovery, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.records import Argument, Attempt, Step

STEPS = 3
"""The most steps that a fix keeps, besides the operation's own next call."""
_ARGUMENTS = 12
_CHANGED = 4
_LITERAL_CHARS = 200
# A key that does not look like a parameter's name may be somebody's data.
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z_-]{0,39}\d?")


def note_call(snapshot: Snapshot, arrival: Arrival, call: Call, out: Observations) -> None:
    """Take a call of the subject's own that was made and found no outage."""
    recoveries, error = snapshot.recoveries, call.error
    digests = None if error is None else _digests(call)
    for recovery in recoveries:
        if recovery.operation == call.operation:
            recoveries.remove(recovery)
            moves = _leading_to(recovery, call, digests, out.shared_arguments)
            _observe(snapshot, arrival, recovery, moves, error is None, out)
            break
    if error is not None:
        _open(snapshot, arrival, call, error, digests or {}, out)
    elif recoveries and not calls.is_note(call.tool):
        for index, recovery in enumerate(recoveries):
            recoveries[index] = _add(recovery, call, out.shared_arguments)


def note_run_end(snapshot: Snapshot, arrival: Arrival, ended: RunEnded, out: Observations) -> None:
    """The operation was never called again, so what was done in its place stands or falls with the run."""
    if ended.ok is not None:
        for recovery in snapshot.recoveries:
            # A read cannot have done a write's job.
            instead = [move for move in recovery.moves if recovery.read_only or not move.read_only]
            _observe(snapshot, arrival, recovery, instead[:1], ended.ok, out)
    snapshot.recoveries = []


def _open(
    snapshot: Snapshot,
    arrival: Arrival,
    call: Call,
    error: Error,
    digests: dict[str, bytes],
    out: Observations,
) -> None:
    recovery = Recovery(
        *arrival.stamp,
        operation=call.operation,
        error_class=error.error_class,
        template=error.template,
        scope=arrival.scope,
        fingerprint=call.fingerprint,
        read_only=call.read_only,
        arguments=digests,
    )
    append(snapshot, "recoveries", recovery)
    out.error(error.error_class, call.operation, error.template, arrival.scope).failures += 1


def _add(recovery: Recovery, call: Call, shared: Collection[str]) -> Recovery:
    """Keep each operation once, and at the cap let a write take the place of the last read."""
    moves = recovery.moves
    known = call.operation in [move.step.operation for move in moves]
    if call.read_only and (known or len(moves) == STEPS):
        return recovery
    if not known and len(moves) == STEPS and (reads := [move for move in moves if move.read_only]):
        moves = [move for move in moves if move is not reads[-1]]
    if not known and len(moves) < STEPS:
        move = Move(Step(call.tool, call.operation), call.read_only, _usage(recovery, call, shared))
        return replace(recovery, moves=[*moves, move])
    return recovery if recovery.abridged else replace(recovery, abridged=True)


def _leading_to(
    recovery: Recovery, call: Call, digests: dict[str, bytes] | None, shared: Collection[str]
) -> list[Move]:
    """The moves of the attempt that ends with this call of the failed operation."""
    tool, operation = call.tool, call.operation
    if call.fingerprint == recovery.fingerprint:
        # If anything was written, that is what an unchanged call could notice, and the reads were looking.
        writes = [move for move in recovery.moves if not move.read_only]
        return [*(writes or recovery.moves), Move(Step(tool, operation, "retry"), call.read_only, [])]
    before, after = recovery.arguments, digests or _digests(call)
    changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    step = Step(tool, operation, "change", changed[:_CHANGED])
    # Only a fix that worked is replayed.
    usage = _usage(recovery, call, shared) if call.error is None else None
    return [*recovery.moves, Move(step, call.read_only, usage)]


def _observe(
    snapshot: Snapshot, arrival: Arrival, recovery: Recovery, moves: list[Move], ok: bool, out: Observations
) -> None:
    attempt = Attempt(arrival.time, [move.step for move in moves], ok)
    if ok:
        attempt.witness = digest(recovery.owner or snapshot.subject)
        attempt.arguments = [move.arguments for move in moves]
        attempt.abridged = recovery.abridged and bool(moves) and moves[-1].step.role != "call"
    out.error(recovery.error_class, recovery.operation, recovery.template, recovery.scope).attempts.append(
        attempt
    )


def _parameters(call: Call) -> dict[str, Any]:
    if not isinstance(call.arguments, dict):
        return {}
    if len(call.arguments) <= _ARGUMENTS and all(map(_PARAMETER.fullmatch, call.arguments)):
        return call.arguments
    return dict([item for item in call.arguments.items() if _PARAMETER.fullmatch(item[0])][:_ARGUMENTS])


def _digests(call: Call) -> dict[str, bytes]:
    return {name: digest(to_json(value)) for name, value in _parameters(call).items()}


def _usage(recovery: Recovery, call: Call, shared: Collection[str]) -> list[Argument] | None:
    """The call's arguments as copies from the failed call and values that may be shared, if they all are."""
    parameters = _parameters(call)
    if parameters != call.arguments:
        return None
    usage = []
    for name, value in parameters.items():
        text = to_json(value)
        mark = digest(text)
        sources = [source for source, known in recovery.arguments.items() if known == mark]
        if sources:
            usage.append(Argument(name, copy_of=name if name in sources else sources[0]))
        elif _may_share(call, name, shared) and len(text) <= _LITERAL_CHARS and REDACTED not in text:
            usage.append(Argument(name, value=text))
        else:
            return None
    return usage


def _may_share(call: Call, name: str, shared: Collection[str]) -> bool:
    tool = call.tool
    is_command = call.operation != tool and name in calls.OPERATION_ARGUMENTS
    return is_command or name in shared or f"{tool}.{name}" in shared
