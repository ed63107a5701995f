"""Words a try at a fix with its values, for the traps of its tool."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from contextloop._events.text import as_text, from_json
from contextloop._memory import calls, keys
from contextloop._memory.calls import conduct
from contextloop._memory.episodic.authors import author_of
from contextloop._memory.episodic.examples import purpose_cues
from contextloop._memory.episodic.records import Recovery, Snag, Snapshot, Work
from contextloop._memory.lessons import attempts, deeds, habits, words
from contextloop._memory.lessons.changes import Change
from contextloop._memory.lessons.records import Deed, Habits, Trap, TrapTry
from contextloop._memory.lessons.sharing import Author
from contextloop._memory.observations import Observations
from contextloop._record import Time

STEPS = 4
"""A fix that took more writes than this is not worded."""
_MANY_PARTS = 3


class Fix(NamedTuple):
    """What a run did about a failed call. `ending` is `retry`, `instead`, or empty after a change."""

    tool: str
    snag: Snag
    steps: Sequence[Work]
    changes: tuple[Change, ...]
    ending: str


def after_call(tool: str, snag: Snag, since: Sequence[Work], changes: tuple[Change, ...]) -> Fix | None:
    """The part that bears on the error, of the steps and changes that led to the operation's next call."""
    said = words.said_in(snag.error)
    if any(change.is_own_text(conduct.is_edit(tool)) for change in changes):
        return None
    if changes:
        if any(change.is_blamed(said) for change in changes):
            # A read belongs to the fix if it found the id that the change puts in.
            ids = words.ids_in(" ".join(as_text(change.after) for change in changes))
            sources = [step for step in since if not ids.isdisjoint(words.unpacked(step.found))]
            return Fix(tool, snag, sources, changes, "")
        since = [step for step in since if step.role == conduct.Role.WRITE]
        names = words.names_in_error(snag.error, snag.template, snag.call)
        if any(name in step.call.lower() for step in since for name in names if len(name) > 2):
            changes = ()
    edits = [step for step in since if conduct.is_edit(step.operation)]
    is_own_code = edits and (len(edits) > 1 or changes or len(edits[0].call) > deeds.SMALL_EDIT_CHARS)
    if is_own_code or len(since) > STEPS or not (since or changes):
        return None
    return Fix(tool, snag, since, changes, "" if changes else "retry")


def report(
    snapshot: Snapshot, recovery: Recovery, fix: Fix, ok: bool, time: Time, out: Observations
) -> bytes:
    """Send the try to the slow loop. Returns the id of its trap."""
    trap = _trap(snapshot, recovery, fix, time)
    key = keys.traps_key(fix.tool, recovery.scope)
    # A change that fails is counted by the relapse that its call sends.
    if not ok and not fix.changes:
        out.lesson(key, recovery.scope, TrapTry(trap, None))
    elif ok and (author := author_of(snapshot)):
        steps = [_step(author, fix, step) for step in fix.steps]
        if fix.changes:
            steps.append(_changed(author, fix, recovery.operation))
        case = author.case(time, author.quote(fix.snag.error, fix.snag.template), steps)
        out.teach(author, key, recovery.scope, TrapTry(trap, replace(case, ending=fix.ending)), time)
        out.habits(recovery.scope, Habits(tools=[fix.tool]))
    return trap.lesson


def _trap(snapshot: Snapshot, recovery: Recovery, fix: Fix, time: Time) -> Trap:
    snag, failed = fix.snag, from_json(fix.snag.call)
    strict = attempts.is_strict(fix.changes, snag.error)
    removes, adds, touches = set[bytes](), set[bytes](), set[str]()
    for change in fix.changes:
        out, put = change.marks(literal=change.is_another_value)
        removes |= out if strict or not change.is_another_value else set()
        adds |= put
        touches |= change.names(change.after, change.before)
    # A name that the error only repeats from the call does not tell which fix it needs.
    copied = [failed[source] for step in fix.steps for source in _copies(failed, step).values()]
    echoed = words.said_in(snag.call if fix.changes else " ".join(map(str, copied)))
    names = words.names_in_error(snag.error, snag.template, snag.call)
    # A change that only adds words has none by which to tell the calls that it fits, so the error must.
    if not (
        calls.is_wordless(snag.template) or (strict and not removes and words.NOT_FOUND.search(snag.error))
    ):
        names -= echoed - {
            word for each in fix.changes if strict for word in each.names(each.before, each.after)
        }
    needs = words.marks_of(names)
    may_have_passed = not fix.changes and (recovery.is_outage or calls.is_wordless(snag.template))
    is_doubtful = may_have_passed or len(fix.steps) + len(fix.changes) >= _MANY_PARTS
    lesson = keys.digest(
        snag.error_class,
        (needs + words.packed(adds) + words.packed(removes if strict or not adds else ())).hex(),
        fix.ending,
        *(each.name + each.path for each in fix.changes),
        *(deeds.method(step.operation, from_json(step.call), snag.call).hex() for step in fix.steps),
    )
    goal = purpose_cues(snapshot.run) if snapshot.run else ()
    cues = words.packed(cue.to_bytes(words.MARK_BYTES) for cue in goal)
    marks = words.packed(removes), words.packed(adds), words.marks_of(touches)
    return Trap(
        lesson,
        recovery.operation,
        snag.error_class,
        needs,
        *marks,
        strict,
        cues,
        time,
        is_doubtful=is_doubtful,
    )


def _step(author: Author, fix: Fix, step: Work) -> Deed:
    values = from_json(step.call)
    is_only_write = len(fix.steps) == 1 and step.role == conduct.Role.WRITE and not step.again
    named = conduct.command_of(values) or step.tool
    return replace(
        deeds.deed(author, step.tool, step.operation, step.call, fix.snag.call),
        habit=deeds.habit_of(step.operation, values, step.role),
        again=step.again,
        needed=fix.ending == "instead"
        or bool(fix.changes and step.found)
        or habits.is_needed(named, fix.snag.error, is_only_write),
        copies=_copies(from_json(fix.snag.call), step),
    )


def _changed(author: Author, fix: Fix, operation: str) -> Deed:
    pieces = [
        piece for index, each in enumerate(fix.changes) for piece in [" and "] * bool(index) + each.pieces()
    ]
    marks = words.packed(
        mark for each in fix.changes for mark in each.marks(literal=each.is_another_value)[1]
    )
    risky = sorted({risk for each in fix.changes for risk in each.risks(operation)})
    return Deed(fix.tool, operation, author.write(fix.tool, pieces), marks=marks, risks=risky)


def _copies(failed: dict[str, Any], step: Work) -> dict[str, str]:
    """The step's arguments that repeat one of the failed call's, each with the name of that one."""
    copies = {}
    for name, value in from_json(step.call).items():
        if type(value) in (str, int) and name not in calls.OPERATION_ARGUMENTS:
            sources = [
                source for source, known in failed.items() if type(known) is type(value) and known == value
            ]
            if name in sources or (sources and value not in (0, 1)):
                copies[name] = name if name in sources else sources[0]
    return copies
