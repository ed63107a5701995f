"""What a run is told before its first call: worked examples, its tools' traps, and other runs' notes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from contextloop._events.text import clip, from_json
from contextloop._memory import calls, keys
from contextloop._memory.calls import conduct
from contextloop._memory.context import ranks
from contextloop._memory.context.line import Line, fix_text, quoted
from contextloop._memory.context.tokens import estimate
from contextloop._memory.episodic.examples import purpose_cues
from contextloop._memory.episodic.records import RunState
from contextloop._memory.episodic.runs import has_tool
from contextloop._memory.lessons import cues, deeds, postings, shelves, traps, words
from contextloop._memory.lessons.caps import SHELVES
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.lessons.records import Case, Trap
from contextloop._memory.lessons.sharing import PROSE
from contextloop._memory.procedural import fix_advice

NEAR = 0.25
"""The least score of a goal that is near enough for its example or note to be shown."""
_RUNNER_UP = 0.6
_WORTH_READING = 0.5
_SAME = 0.9
_GOOD_ROWS = 5
_BAD_ROWS = 3
_SHOWN = 3
_EXAMPLE_TOKENS = 200
_TRAP_TOKENS = 130
_GOAL_CHARS = 140
_TOOLS_READ = 8
_READABLE = 0.7
"""The share of a note's or a goal's words that must be common for it to be worth showing."""


@dataclass(slots=True)
class _Example:
    """The runs that took the same methods, under goals near the reader's."""

    methods: tuple[bytes, ...]
    score: float
    nearest: list[Case]
    cases: list[Case] = field(default_factory=list)


def opening_lines(reader: Reader, run: RunState) -> tuple[list[Line], set[str]]:
    """The lines, and the error classes whose fixes are among them."""
    found, examples = _cues(run), list(examples_for(reader, run))
    used = {deed.operation for _, case in examples for deed in case.deeds}
    known = dict(_traps(reader, run, found, used)) if found or run.tools else {}
    lines = [*(line for line, _ in examples), *known, *_notes(reader, run, found)]
    return lines, set(known.values())


def _cues(run: RunState) -> list[int]:
    return [*purpose_cues(run), *([cues.intent_cue(run.intent)] if run.intent else [])]


def examples_for(reader: Reader, run: RunState) -> Iterator[tuple[Line, Case]]:
    """The examples that are worth showing, best first, each with the case that it shows."""
    found = _cues(run)
    rows = (reader.row(keys.shelf_key(number, reader.scope)) for number in range(SHELVES))
    if not found or not (known := [row.shelf for row in rows if row.shelf]):
        return
    near = _near(shelves.search(known, found, reader.owner, reader.now), run)
    good = [match for match in near if match.slot.successes]
    if reader.screen.has_pins:
        good.sort(key=lambda match: not _is_pinned(reader, match.slot.lesson))
    # What may not be told must not take the place of what may.
    told = (match for match in good if any(case.ok for case in reader.allowed(match.slot.lesson)))
    good = list(islice(told, _GOOD_ROWS))
    good = [match for match in good if match.score >= _WORTH_READING * min(good[0].score, 1)]
    bad = [match for match in near if not match.slot.successes][: _BAD_ROWS * bool(good)]
    read = [(match, reader.allowed(match.slot.lesson)) for match in good + bad]
    every = [case for _, cases in read for case in cases]
    room, best, shown = _EXAMPLE_TOKENS, 0.0, set[str]()
    ends: set[bytes] = set()
    for example in _grouped(reader, read):
        case = reader.best(example.nearest)
        against = _against(example, case, every)
        if example.score < (_SAME if best >= _SAME else _RUNNER_UP) * min(best, 1) or len(shown) == _SHOWN:
            return
        if against is None or not all(has_tool(run, deed.tool) for deed in case.deeds):
            continue
        best = max(best, example.score)
        if not _is_ahead(reader, run, case):
            return
        steps = _steps(reader, case)
        if not steps or steps in shown or example.methods[-1] in ends:
            continue
        successes = sum(each.ok is True for each in example.cases)
        text = f"WORKED for {_goal(reader, case)} ({successes} of {successes + against} runs): {steps}"
        room -= estimate(text)
        if room >= 0 or not shown:
            yield (
                Line("example", text, ranks.EXAMPLE.at(len(shown)), len(shown), ("example", example.methods)),
                case,
            )
            shown.add(steps)
            ends.add(example.methods[-1])


def _is_pinned(reader: Reader, lesson: bytes) -> bool:
    return any(case.ok and reader.is_pinned(case) for case in reader.cases(lesson))


def _near(matches: list[shelves.Match], run: RunState) -> list[shelves.Match]:
    intent = cues.intent_cue(run.intent) if run.intent else None
    return [match for match in matches if match.score >= NEAR or intent in match.shared]


def _grouped(reader: Reader, read: list[tuple[shelves.Match, list[Case]]]) -> list[_Example]:
    """Nearest first. Among goals as near, the way that more runs took comes first, and then the shorter."""
    examples: dict[tuple[bytes, ...], _Example] = {}
    for match, cases in read:
        if good := [case for case in cases if case.ok]:
            methods = tuple(deed.method for deed in good[-1].deeds)
            example = examples.setdefault(methods, _Example(methods, match.score, good))
            example.cases += cases
            if reader.sees_values(reader.best(good)) and not reader.sees_values(reader.best(example.nearest)):
                example.nearest = good
    return sorted(
        examples.values(),
        key=lambda each: (
            not any(map(reader.is_pinned, each.nearest)),
            -round(each.score, 1),
            -sum(case.ok is True for case in each.cases),
            len(each.methods),
        ),
    )


def _against(example: _Example, shown: Case, every: list[Case]) -> int | None:
    """How many runs have failed this way, or None if it has stopped working.

    It has stopped once two have failed since it last worked, or one has failed and then found another way.
    """
    failed = [case for case in example.cases if case.ok is False]
    failed += [
        case
        for case in every
        if case not in example.cases and not set(case.missteps).isdisjoint(example.methods)
    ]
    last = max(case.time for case in example.cases if case.ok)
    since = [case for case in failed if case.time > last]
    refused = {deed.operation for deed in shown.deeds for case in since if deed.method in case.missteps}
    is_replaced = any(
        deed.operation in refused and deed.method not in example.methods
        for case in since
        for deed in case.deeds
    )
    return None if is_replaced or len(since) >= traps.MISSES else len(failed)


def _is_ahead(reader: Reader, run: RunState, case: Case) -> bool:
    """False once the run has done all that the example does, or has just failed at its next step."""
    done = {deeds.method(each.operation, from_json(each.call), run.goal) for each in reader.root.work}
    step = next((deed for deed in case.deeds if deed.method not in done), None)
    failures = reader.root.failures
    failed = {deeds.call_digest(each.operation, each.call) for each in failures}
    # The example's earlier steps may have fixed another error of the class. Its traps tell the two apart.
    for failure in [each for each in failures if not each.solved and len(case.deeds) > 1]:
        is_in_it = any(deed.operation == failure.operation for deed in case.deeds)
        if is_in_it and any(trap.error_class == failure.error_class for trap in reader.traps(failure.tool)):
            return False
    return step is not None and step.method not in run.missteps and step.call not in failed


def _steps(reader: Reader, case: Case) -> str:
    """Empty if the reader may see no word of the calls, and they are commands, queries or a lone read."""
    told = [reader.told(case, deed.wording, deed.tool) for deed in case.deeds]
    if all(each.hidden and not each.shown for each in told):
        roles = [conduct.role(deed.tool, deed.operation, {}, False) for deed in case.deeds]
        if all(deed.operation != deed.tool for deed in case.deeds) or max(roles) < conduct.Role.WRITE:
            return ""
    return " then ".join([*(["…"] if case.ending else []), *(each.text for each in told)])


def _goal(reader: Reader, case: Case) -> str:
    told = reader.told(case, case.heading, PROSE)
    is_readable = told.shown >= (told.shown + told.hidden) / 2
    return quoted(clip(told.text, _GOAL_CHARS)) if is_readable else "a goal like this"


def _traps(reader: Reader, run: RunState, found: list[int], used: set[str]) -> Iterator[tuple[Line, str]]:
    """Those met under goals like this one or by the examples' calls, or else the surest of the rest."""
    # Once the run has called an operation, its own result says more than a warning could.
    called = {each.operation for each in reader.root.work} | {each.operation for each in reader.root.failures}
    called.update(run.chain if run.goal is None else ())
    tools = [tool for tool in reader.habits().tools if has_tool(run, tool)]
    named = {tool: sum(cue in found for cue in cues.cues_of(tool)) for tool in tools}
    used_tools = {operation.partition(":")[0] for operation in used}
    tools.sort(key=lambda tool: tool in used_tools or named[tool] > 0)
    near: list[tuple[int, Trap]] = []
    far: list[tuple[int, Trap]] = []
    for tool in tools[-_TOOLS_READ:]:
        row = reader.row(keys.traps_key(tool, reader.scope))
        counts = Counter(b"".join(postings.places(row.postings, found)))
        places = {
            *sorted(counts, key=counts.__getitem__, reverse=True)[:_SHOWN],
            *range(min(_SHOWN, len(row.traps))),
        }
        for place in sorted(places):
            trap, shared = row.traps[place], named[tool] + counts[place]
            is_specific = trap.operation != tool and (trap.strict or bool(trap.needs))
            if shared >= max(1 + is_specific, len(found) / 3) or (trap.operation in used and not is_specific):
                near.append((shared + 2 * (trap.operation in used), trap))
            elif (
                run.tools and not used and (trap.successes > 1 or len(row.traps) <= _SHOWN or not is_specific)
            ):
                far.append((0, trap))
    near, far = (
        [each for each in side if each[1].operation not in called and traps.stands(each[1], reader.now)]
        for side in (near, far)
    )
    ranked = sorted(
        near or far, key=lambda each: (-each[0], each[1].misses, -each[1].successes, -each[1].updated)
    )
    room, shown = _TRAP_TOKENS, set[tuple[str, bytes]]()
    for trap in reader.pinned_first([trap for _, trap in ranked])[: 2 * _SHOWN]:
        if len(shown) == _SHOWN - (not near and bool(found)) or room < 0:
            return
        advice = fix_advice.for_trap(reader, trap) if (trap.error_class, trap.needs) not in shown else None
        if advice and advice.error and not calls.is_wordless(advice.error):
            where = "" if trap.operation in used else f" in {trap.operation}"
            text = fix_text(advice.error, [advice.counted]) + where
            room -= estimate(text)
            if room >= 0 or not shown:
                rank = (ranks.NEAR_TRAP if near else ranks.FAR_TRAP).at(len(shown))
                yield (
                    Line("example", text, rank, _SHOWN + len(shown), ("trap", trap.lesson)),
                    trap.error_class,
                )
                shown.add((trap.error_class, trap.needs))


def _notes(reader: Reader, run: RunState, found: list[int]) -> Iterator[Line]:
    """Those near the run's goal, then those that name one of its tools or were written under no goal."""
    if (shelf := reader.row(keys.notes_key(reader.scope)).shelf) is None:
        return
    near = [match.slot for match in _near(shelves.search([shelf], found, reader.owner, reader.now), run)]
    wider = [cues.ANY, *(cues.tool_cue(mark) for mark in words.unpacked(run.tools))]
    lessons = dict.fromkeys(slot.lesson for slot in near + shelves.having(shelf, wider, reader.now))
    own, shown = keys.digest(reader.root.subject), set[str]()
    ranked = sorted(lessons, key=lambda each: not (reader.screen.has_pins and _is_pinned(reader, each)))
    for lesson in islice(filter(reader.allowed, ranked), 4 * _SHOWN):
        if (
            len(shown) < _SHOWN
            and (cases := reader.allowed(lesson))
            and all(case.run != own for case in cases)
        ):
            case = reader.best(cases)
            text, common, hidden = reader.told(case, case.heading, PROSE)
            if common >= _READABLE * (common + hidden) and text not in shown:
                is_near = any(slot.lesson == lesson for slot in near)
                rank = (ranks.NEAR_NOTE if is_near else ranks.FAR_NOTE).at(len(shown))
                yield Line(
                    "example",
                    f"NOTE from an earlier run: {quoted(text)}",
                    rank,
                    2 * _SHOWN + len(shown),
                    text,
                )
                shown.add(text)
