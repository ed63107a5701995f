"""What a run does between a failure and its next try at that call: the evidence for playbooks and traps."""

from collections.abc import Collection

from msgspec.structs import replace

from contextloop._events.redaction import REDACTED
from contextloop._events.text import from_json, to_json
from contextloop._events.types import RunEnded
from contextloop._memory import calls, hearsay, keys
from contextloop._memory.calls import conduct
from contextloop._memory.calls.call import Call, Error
from contextloop._memory.calls.conduct import Role
from contextloop._memory.episodic import exact_fixes
from contextloop._memory.episodic.bounded_lists import Arrival, append
from contextloop._memory.episodic.examples import as_work
from contextloop._memory.episodic.ownership import serves_several
from contextloop._memory.episodic.records import Move, Recovery, Snag, Snapshot, Work
from contextloop._memory.keys import digest
from contextloop._memory.lessons import attempts, deeds, words
from contextloop._memory.lessons.attempts import Kind, Relation
from contextloop._memory.lessons.records import Relapse
from contextloop._memory.observations import Observations
from contextloop._memory.procedural import fixes, usages
from contextloop._memory.procedural.records import Argument, Attempt, Step

STEPS = 3
"""The most steps that a playbook's fix keeps, besides the operation's own next call."""
_CHANGED = 4
_LITERAL_CHARS = 200
_TRIED = 8
_ALIKE_COMMAND = 0.5
"""A run makes many commands, so one stands in for another only if they have this much in common."""


def note_call(snapshot: Snapshot, arrival: Arrival, call: Call, is_repeat: bool, out: Observations) -> None:
    """Take a call of the subject's own that was made. `is_repeat` says that it has failed before."""
    error, standing = call.error, None
    for recovery in [each for each in snapshot.recoveries if each.operation == call.operation]:
        if error is not None and error.kind == "unavailable" and not recovery.is_outage:
            return  # An outage says nothing of what was tried.
        relation = _relate(recovery, call)
        if error is not None and relation.kind is Kind.ASIDE and call.role == Role.LOOK:
            return  # A program's `--help` may well exit with an error.
        if relation.kind not in (Kind.ASIDE, Kind.HIDING):
            standing = _judge(snapshot, arrival, recovery, call, relation, out)
            snapshot.recoveries.remove(recovery)
        elif error is not None and not recovery.arguments.keys().isdisjoint(calls.QUERY_ARGUMENTS):
            # A query that was written anew has replaced the one before it.
            _observe(snapshot, arrival, recovery, _leading_to(recovery, call, relation, ()), False, out)
            snapshot.recoveries.remove(recovery)
    if error is not None:
        _open(snapshot, arrival, call, error, standing, out)
        if not is_repeat and error.kind in ("rejected", "denied") and not error.may_pass:
            marks = words.call_marks(from_json(deeds.kept(call))), words.marks_of(words.said_in(error.line))
            relapse = Relapse(call.operation, error.error_class, *marks)
            out.lesson(keys.traps_key(call.tool, arrival.scope), arrival.scope, relapse)
    elif snapshot.recoveries and not calls.is_note(call.tool):
        _note_step(snapshot, arrival, call, out)


def note_run_end(snapshot: Snapshot, arrival: Arrival, ended: RunEnded, out: Observations) -> None:
    """The call was never tried again, so what was done in its place stands or falls with the run."""
    if ended.ok is not None:
        for recovery in snapshot.recoveries:
            _report_instead(snapshot, arrival, recovery, ended.ok, out)
    snapshot.recoveries = []


def _relate(recovery: Recovery, call: Call) -> Relation:
    if call.fingerprint == recovery.fingerprint:
        return Relation(Kind.RETRY)
    if not recovery.snags:  # Release 0.1.0 opened it.
        return Relation(Kind.ANOTHER_JOB)
    return attempts.relate(recovery.snags[-1].call, recovery.snags[-1].error, call)


def _judge(
    snapshot: Snapshot,
    arrival: Arrival,
    recovery: Recovery,
    call: Call,
    relation: Relation,
    out: Observations,
) -> Recovery | None:
    """Report the attempt that ends with this call. Returns the recovery if its error still stands."""
    moves = _leading_to(recovery, call, relation, out.shared_arguments)
    ok = call.error is None or (relation.kind is not Kind.ANOTHER_JOB and _cleared(recovery, call, relation))
    _observe(snapshot, arrival, recovery, moves, ok, out)
    if relation.kind is Kind.ANOTHER_JOB:
        return None
    tried = [fixes.name_of([move.step for move in moves])] if relation.kind is Kind.RETRY else []
    # A change that fails is counted by the relapse that its call sends.
    for fix in _exact_fixes(recovery, call, relation, ok) if ok or recovery.since else ():
        tried.append(exact_fixes.report(snapshot, recovery, fix, ok, arrival.time, out))
    if ok:
        _solve(snapshot, recovery)
        return None
    return replace(recovery, tried=[*recovery.tried, *tried][-_TRIED:])


def _exact_fixes(recovery: Recovery, call: Call, relation: Relation, ok: bool) -> list[exact_fixes.Fix]:
    """Of a series of failures of one class, the first is worded, since a later run will meet that one."""
    found: dict[str, exact_fixes.Fix] = {}
    for snag in recovery.snags if ok and relation.kind is Kind.CHANGE else recovery.snags[-1:]:
        if snag.error_class in found:
            continue
        is_last = snag is recovery.snags[-1]
        kind, changes = relation if is_last else attempts.relate(snag.call, snag.error, call)
        if kind in (Kind.RETRY, Kind.CHANGE) and (
            fix := exact_fixes.after_call(call.tool, snag, recovery.since, changes)
        ):
            found[snag.error_class] = fix
    return list(found.values())


def _cleared(recovery: Recovery, call: Call, relation: Relation) -> bool:
    """Whether something was done, and the call then failed only on a further error."""
    if call.error is None or not recovery.snags:
        return False
    snag, wrote = recovery.snags[-1], any(step.role == Role.WRITE for step in recovery.since)
    names = words.names_in_error(snag.error, snag.template, snag.call)
    was_tried = relation.changes or (recovery.since and (wrote or call.error.template != snag.template))
    return bool(was_tried) and attempts.got_past(relation, names, snag.template, call.error, deeds.kept(call))


def _solve(snapshot: Snapshot, recovery: Recovery) -> None:
    """The series began with its first snag, so that failure and the operation's later ones are behind it."""
    began = False
    for index, failure in enumerate(snapshot.failures):
        if failure.operation == recovery.operation and failure.origin is None:
            began = began or any(failure.call == snag.call for snag in recovery.snags)
            if began:
                snapshot.failures[index] = replace(failure, solved=True)


def _open(
    snapshot: Snapshot,
    arrival: Arrival,
    call: Call,
    error: Error,
    standing: Recovery | None,
    out: Observations,
) -> None:
    snag = Snag(error.error_class, error.template, error.line, deeds.kept(call))
    recovery = Recovery(
        *arrival.stamp,
        operation=call.operation,
        error_class=error.error_class,
        template=error.template,
        scope=arrival.scope,
        fingerprint=call.fingerprint,
        read_only=call.read_only,
        arguments=_digests(call),
        tool=call.tool,
        snags=[*(first for first in (standing.snags[:1] if standing else ()) if first != snag), snag],
        tried=standing.tried if standing else [],
        is_outage=error.kind == "unavailable",
    )
    append(snapshot, "recoveries", recovery)
    if recovery.is_outage:
        return
    delta = out.error(error.error_class, call.operation, error.template, arrival.scope)
    delta.failures += 1
    delta.earlier = error.earlier_class
    if len(delta.met_by) < hearsay.WITNESSES:
        owner = digest(arrival.owner) if arrival.owner else None
        delta.met_by = hearsay.joined(delta.met_by, [hearsay.witness(owner, digest(snapshot.subject))])


def _note_step(snapshot: Snapshot, arrival: Arrival, call: Call, out: Observations) -> None:
    """Add a call that succeeded to each recovery that it has left open."""
    again = (
        snapshot.run is not None
        and deeds.habit_of(call.operation, call.arguments, call.role) in snapshot.run.habits
    )
    work = replace(as_work(arrival, call), again=again)
    still_open = []
    for recovery in snapshot.recoveries:
        if recovery.operation != call.operation:
            recovery = _add_move(recovery, call, out.shared_arguments)
        elif _relate(recovery, call).kind is Kind.HIDING:
            still_open.append(recovery)
            continue
        recovery = _add_work(recovery, work)
        failed = from_json(recovery.snags[-1].call) if recovery.snags else {}
        is_wrapped = conduct.wraps(conduct.command_of(call.arguments), conduct.command_of(failed))
        if (likeness := 1.0 if is_wrapped else _likeness(recovery, call)) >= recovery.likeness:
            move = _move(recovery, call, out.shared_arguments)
            recovery = replace(recovery, instead=move, substitute=work, likeness=likeness)
        if is_wrapped:
            _report_instead(snapshot, arrival, recovery, True, out)
            _solve(snapshot, recovery)
        else:
            still_open.append(recovery)
    snapshot.recoveries = still_open


def _likeness(recovery: Recovery, call: Call) -> float:
    """Below zero if the call cannot have done the failed one's job, as a read cannot have done a write's."""
    if not recovery.snags or not attempts.may_be_replaced(recovery.snags[-1].call, recovery.snags[-1].error):
        return -1
    tool, failed = recovery.tool, recovery.snags[-1].call
    wanted = conduct.role(tool, recovery.operation, from_json(failed), recovery.read_only)
    if call.role < wanted or conduct.hiding(call.arguments):
        return -1
    likeness = attempts.likeness(tool, failed, call)
    is_one_of_many = call.operation != call.tool or call.tool == tool
    return -1 if is_one_of_many and likeness < _ALIKE_COMMAND else likeness


def _report_instead(
    snapshot: Snapshot, arrival: Arrival, recovery: Recovery, ok: bool, out: Observations
) -> None:
    moves = [recovery.instead] if recovery.instead else []
    if moves and moves[0].step.operation == recovery.operation:
        # To a playbook, another call of the same operation is a change.
        changed = [name for name in recovery.arguments if name in calls.OPERATION_ARGUMENTS]
        moves = [
            *recovery.moves,
            replace(moves[0], step=replace(moves[0].step, role="change", changed=changed)),
        ]
    _observe(snapshot, arrival, recovery, moves, ok, out)
    work = recovery.substitute
    if work and (recovery.likeness or recovery.since == [work]) and not conduct.is_edit(work.operation):
        fix = exact_fixes.Fix(recovery.tool, recovery.snags[-1], [work], (), "instead")
        exact_fixes.report(snapshot, recovery, fix, ok, arrival.time, out)


def _add_work(recovery: Recovery, work: Work) -> Recovery:
    writes = [each for each in recovery.since if each.role == Role.WRITE]
    if work.role != Role.WRITE:
        return recovery if writes or work.role == Role.LOOK else replace(recovery, since=[work])
    others = [each for each in writes if (each.tool, each.call) != (work.tool, work.call)]
    # One more than a fix may have is enough to show that there were too many.
    return recovery if len(others) > exact_fixes.STEPS else replace(recovery, since=[*others, work])


def _add_move(recovery: Recovery, call: Call, shared: Collection[str]) -> Recovery:
    """Keep each operation once, and at the cap let a write take the place of the last read."""
    moves = recovery.moves
    known = call.operation in [move.step.operation for move in moves]
    if call.read_only and (known or len(moves) == STEPS):
        return recovery
    if not known and len(moves) == STEPS and (reads := [move for move in moves if move.read_only]):
        moves = [move for move in moves if move is not reads[-1]]
    if not known and len(moves) < STEPS:
        return replace(recovery, moves=[*moves, _move(recovery, call, shared)])
    return recovery if recovery.abridged else replace(recovery, abridged=True)


def _move(recovery: Recovery, call: Call, shared: Collection[str]) -> Move:
    return Move(Step(call.tool, call.operation), call.read_only, _usage(recovery, call, shared))


def _leading_to(recovery: Recovery, call: Call, relation: Relation, shared: Collection[str]) -> list[Move]:
    """The moves of the attempt that ends with this call of the failed operation."""
    tool, operation = call.tool, call.operation
    if relation.kind is Kind.RETRY:
        # If anything was written, that is what an unchanged call could notice, and the reads were looking.
        writes = [move for move in recovery.moves if not move.read_only]
        return [*(writes or recovery.moves), Move(Step(tool, operation, "retry"), call.read_only, [])]
    before, after = recovery.arguments, _digests(call)
    changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    changed = [name for name in changed if not conduct.is_narration(name)] or changed
    step = Step(tool, operation, "change", changed[:_CHANGED])
    # Only a call that worked is replayed.
    usage = _usage(recovery, call, shared) if call.error is None else None
    return [*recovery.moves, Move(step, call.read_only, usage)]


def _observe(
    snapshot: Snapshot, arrival: Arrival, recovery: Recovery, moves: list[Move], ok: bool, out: Observations
) -> None:
    if recovery.is_outage:
        return
    attempt = Attempt(arrival.time, [move.step for move in moves], ok)
    if ok:
        about = snapshot.run.about if snapshot.run else []
        attempt.witness = digest(recovery.owner or next(iter(about), snapshot.subject))
        # A run that may speak for any of several owners is no further witness for a value.
        if recovery.owner or not serves_several(snapshot):
            attempt.arguments = [move.arguments for move in moves]
        if any(each.value for move in moves for each in move.arguments or ()):
            out.taught.append((attempt.witness, keys.error_key(recovery.error_class, recovery.scope)))
        for snag in recovery.snags[-1:]:
            attempt.needs = usages.needs_of(words.names_in_error(snag.error, snag.template, snag.call))
        attempt.abridged = recovery.abridged and bool(moves) and moves[-1].step.role != "call"
    out.error(recovery.error_class, recovery.operation, recovery.template, recovery.scope).attempts.append(
        attempt
    )


def _digests(call: Call) -> dict[str, bytes]:
    return {name: digest(to_json(value)) for name, value in conduct.parameters(call.arguments).items()}


def _usage(recovery: Recovery, call: Call, shared: Collection[str]) -> list[Argument] | None:
    """The call's arguments as copies from the failed call and values that may be shared, if they all are."""
    if conduct.parameters(call.arguments) != call.arguments:
        return None
    usage = []
    for name, value in call.arguments.items():
        text = to_json(value)
        text_digest = digest(text)
        sources = [source for source, known in recovery.arguments.items() if known == text_digest]
        if sources:
            usage.append(Argument(name, copy_of=name if name in sources else sources[0]))
        elif _may_share(call, name, shared) and len(text) <= _LITERAL_CHARS and REDACTED not in text:
            usage.append(Argument(name, value=text))
        elif name in conduct.substance(call.arguments):
            return None
    return usage


def _may_share(call: Call, name: str, shared: Collection[str]) -> bool:
    tool = call.tool
    is_command = call.operation != tool and name in calls.OPERATION_ARGUMENTS
    return is_command or name in shared or f"{tool}.{name}" in shared
