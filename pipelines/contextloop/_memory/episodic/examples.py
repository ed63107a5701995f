"""The calls that did a run's work, which become its example, and the notes that it writes."""

import re

from msgspec.structs import replace

from contextloop._events.text import clip, describe, from_json
from contextloop._events.types import Signal, ToolCall
from contextloop._memory import calls, keys
from contextloop._memory.calls import conduct
from contextloop._memory.calls.call import Call
from contextloop._memory.calls.conduct import Role
from contextloop._memory.episodic.authors import author_of
from contextloop._memory.episodic.bounded_lists import Arrival
from contextloop._memory.episodic.caps import NOTE_CHARS
from contextloop._memory.episodic.records import RunState, Snapshot, Work
from contextloop._memory.lessons import cues, deeds, risks, words
from contextloop._memory.lessons.caps import SHELVES
from contextloop._memory.lessons.habits import habit
from contextloop._memory.lessons.records import Filing, Wording
from contextloop._memory.lessons.sharing import PROSE, Author, Said
from contextloop._memory.observations import Observations

DEEDS = 6
"""The most calls in an example."""
_LONGEST_RUN = 12
"""A run with more writes than this did too much for a few calls to show it."""
_READS = 3
_MISSTEPS = 8
_HABITS = 24
_HINTS = 16
_TOOL_NAME = re.compile(r"[A-Za-z_][\w-]*+")


def note_call(snapshot: Snapshot, run: RunState, arrival: Arrival, call: Call) -> None:
    """Take a call of the run's own that was made, after the open recoveries have."""
    has_purpose = run.goal is not None or run.intent is not None
    if call.error is not None:
        if has_purpose and call.error.kind in ("rejected", "denied") and not call.error.may_pass:
            method = deeds.method(call.operation, from_json(deeds.kept(call)), run.goal)
            run.missteps = list(dict.fromkeys([*run.missteps, method]))[-_MISSTEPS:]
        return
    role = call.role
    _note_habit(run, call, role, is_prompted=bool(snapshot.recoveries))
    # A call that leaves its operation's failure standing may only have hidden it.
    is_hiding = any(each.operation == call.operation for each in snapshot.recoveries) and conduct.hiding(
        call.arguments
    )
    if (
        has_purpose
        and not is_hiding
        and (role != Role.LOOK or call.read_only)
        and not calls.is_note(call.tool)
    ):
        _add(snapshot, run, as_work(arrival, call))


def as_work(arrival: Arrival, call: Call) -> Work:
    kept, found, payload = deeds.kept(call), b"", arrival.event.payload
    result = payload.result if isinstance(payload, ToolCall) else None
    if result and call.role == Role.READ and call.operation == call.tool:
        found = words.packed(words.ids_in(result) - words.ids_in(kept))
    return Work(*arrival.stamp, call.tool, call.operation, kept, call.role, found)


def write_example(snapshot: Snapshot, run: RunState, arrival: Arrival, out: Observations) -> None:
    """File what the run did. One that did not end well is filed too, since it speaks against its methods."""
    done = _work_done(snapshot, run) if run.ok is not None and run.writes <= _LONGEST_RUN else []
    found = purpose_cues(run)
    if not (found and (done or run.missteps) and (author := author_of(snapshot))):
        return
    case = author.case(arrival.time, Wording(None), [])
    case = replace(case, ok=run.ok if done else None, missteps=run.missteps)
    if run.ok and done:
        heading = author.write(PROSE, [Said(run.goal, PROSE) if run.goal else run.intent or ""])
        steps = [deeds.deed(author, each.tool, each.operation, each.call, run.goal) for each in done]
        case = replace(case, heading=heading, deeds=steps, ending="abridged" if run.writes > DEEDS else "")
        methods = [step.method.hex() for step in steps]
    else:
        methods = [deeds.method(each.operation, from_json(each.call), run.goal).hex() for each in done]
    named = " ".join(deeds.hints(each.operation, each.call, author.is_open) for each in done)
    hints = [*([cues.intent_cue(run.intent)] if run.intent else []), *cues.cues_of(named)[:_HINTS]]
    topic = keys.digest(*map(str, sorted(found)))
    filing = Filing(_lesson_id(author, topic.hex(), *methods), topic[:4], list(found), hints, case)
    key = keys.shelf_key(filing.lesson[0] % SHELVES, arrival.scope)
    out.teach(author, key, arrival.scope, filing, arrival.time)


def write_note(snapshot: Snapshot, arrival: Arrival, signal: Signal, out: Observations) -> None:
    """File a note at once. It is found by the run's goal, its own words, and the tools that it names."""
    text = clip(" ".join(describe(from_json(signal.data)).split()), NOTE_CHARS)
    author = author_of(snapshot)
    # With no owner to count, no word of a note could ever become common.
    if not text or author is None or not (author.keeps_text or author.owners):
        return
    run = snapshot.run or RunState(arrival.time)
    marks = dict.fromkeys(cues.tool_mark(word) for word in _TOOL_NAME.findall(text))
    used = b"".join(cues.tool_mark(operation.partition(":")[0]) for operation in run.chain + run.failed)
    hints = [cues.tool_cue(mark) for mark in marks if mark in run.tools + used][:_HINTS]
    hints += [*([cues.intent_cue(run.intent)] if run.intent else []), *cues.cues_of(text)]
    lesson = _lesson_id(author, "note", text.casefold())
    case = author.case(arrival.time, author.write(PROSE, [Said(text, PROSE)]), [])
    case = replace(case, note=deeds.note_digest(text), risks=risks.in_text(text))
    filing = Filing(lesson, keys.digest(text)[:4], list(purpose_cues(run) or [cues.ANY]), hints, case)
    out.teach(author, keys.notes_key(arrival.scope), arrival.scope, filing, arrival.time)


def purpose_cues(run: RunState) -> tuple[int, ...]:
    """The cues of the run's goal, or else that of its intent."""
    return cues.cues_of(run.goal or "") or ((cues.intent_cue(run.intent),) if run.intent else ())


def _lesson_id(author: Author, *parts: str) -> bytes:
    """An owner's values get a lesson of their own, so that other owners' cases do not push them out."""
    return keys.digest(*parts, author.owners[0].hex() if author.owners and author.keeps_text else "")


def _note_habit(run: RunState, call: Call, role: Role, *, is_prompted: bool) -> None:
    known = run.prompted if is_prompted else run.habits
    if len(known) < _HABITS:
        operation, step = habit(call.operation), deeds.habit_of(call.operation, call.arguments, role)
        if operation not in known or step not in known:
            setattr(run, "prompted" if is_prompted else "habits", [*dict.fromkeys([*known, operation, step])])


def _add(snapshot: Snapshot, run: RunState, new: Work) -> None:
    """Keep the latest writes, the latest reads, and a look only while there is nothing else."""
    work = [each for each in snapshot.work if each.role and (each.call, each.tool) != (new.call, new.tool)]
    if new.role == Role.LOOK and work:
        return
    if new.role == Role.WRITE:
        run.writes += len(work) == sum(bool(each.role) for each in snapshot.work)
        if any(each.found for each in work):
            wanted = words.ids_in(new.call) - words.ids_in(run.goal or "")
            work = [_as_needed(each, wanted) for each in work]
    work.append(new)
    for role, cap in ((Role.WRITE, DEEDS), (Role.READ, _READS)) if len(work) > _READS else ():
        for oldest in [each for each in work if each.role == role][:-cap]:
            work.remove(oldest)
    snapshot.work = work


def _as_needed(work: Work, wanted: set[bytes]) -> Work:
    """A read that found the id which a write then used is part of the work."""
    return (
        work if wanted.isdisjoint(words.unpacked(work.found)) else replace(work, role=Role.WRITE, found=b"")
    )


def _work_done(snapshot: Snapshot, run: RunState) -> list[Work]:
    """The writes, and the last read if that was the job rather than looking or checking."""
    writes = [each for each in snapshot.work if each.role == Role.WRITE]
    read = next((each for each in reversed(snapshot.work) if each.role != Role.WRITE), None)
    if read is None or not writes:
        return writes or snapshot.work[-1:]
    is_query = read.operation != read.tool and from_json(read.call).keys().isdisjoint(calls.COMMAND_ARGUMENTS)
    was_hard = read.operation in run.failed and read is snapshot.work[-1]
    if was_hard or (is_query and all(each.tool != read.tool for each in writes)):
        return [each for each in snapshot.work if each is read or each.role == Role.WRITE][-DEEDS:]
    return writes
