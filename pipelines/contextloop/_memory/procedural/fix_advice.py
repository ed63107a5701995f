"""What to tell an agent about an error: the exact fix if one is known, or else its class's playbook."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from contextloop._events.text import as_text, from_json, to_json
from contextloop._memory import calls, hearsay
from contextloop._memory.calls import conduct
from contextloop._memory.episodic.records import Failure
from contextloop._memory.episodic.runs import has_tool
from contextloop._memory.lessons import deeds, habits, traps, words
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.lessons.records import Case, Deed, Trap
from contextloop._memory.lessons.sharing import PROSE, Told
from contextloop._memory.procedural import errors
from contextloop._memory.procedural.fixes import describe_counts, name_of
from contextloop._memory.procedural.records import Fix, Playbook, Step
from contextloop._memory.semantic.tools import LIVE

_SHOWN = 2
_TRAPS_READ = 4
_LEAST_RATE = 0.25
_UNKNOWN_NAME = re.compile(rf"{words.NOT_FOUND.pattern}|unknown|unrecogni[sz]ed")
_SAME_SHAPE = re.compile(r"\S+ (.*) -> \1")
_TO_HIDDEN_NAME = re.compile(r".* -> .*<(?:name|text)>.*")


class Advice(NamedTuple):
    """A fix in words. `error` is the one that it fixed, where that is known and may not be the reader's."""

    how: str
    successes: int
    tries: int
    error: str | None = None
    is_whole: bool = True
    """None of its values is hidden from the reader."""
    is_exact: bool = True
    """It is a trap's, or else it has published values."""
    lesson: bytes = b""
    partial: bool = False

    @property
    def counted(self) -> tuple[str, str]:
        return self.how, describe_counts(self)


class Trouble(NamedTuple):
    """A call that failed, or is expected to. `line` is its error's, and `call` is from `deeds.kept`."""

    tool: str
    operation: str
    error_class: str
    template: str
    line: str
    call: str
    earlier_class: str | None = None
    was_repeated: bool = False

    @classmethod
    def of(cls, failure: Failure) -> "Trouble":
        what = failure.tool, failure.operation, failure.error_class, failure.template
        return cls(*what, failure.error, failure.call, failure.earlier_class, failure.count > 1)

    @property
    def names(self) -> frozenset[str]:
        return words.names_in_error(self.line, self.template, self.call)


def fixed_by(advice: list[Advice]) -> str:
    return "fixed by " + ", or ".join(" ".join(each.counted) for each in advice)


def for_trouble(reader: Reader, trouble: Trouble) -> list[Advice]:
    """The best fixes, without those that the reader has tried."""
    tried = {
        mark for each in reader.root.recoveries if each.operation == trouble.operation for mark in each.tried
    }
    marks = words.call_marks(from_json(trouble.call))
    known = reader.traps(trouble.tool)
    found = traps.fitting(known, trouble.error_class, words.marks_of(trouble.names), marks, reader.now)
    exact = [trap for trap in found if words.unpacked(trap.removes) <= words.unpacked(marks)]
    worded = [
        advice._replace(error=None) if exact else advice
        for trap in [each for each in reader.pinned_first(exact or found) if each.lesson not in tried][
            :_TRAPS_READ
        ]
        if (advice := for_trap(reader, trap, trouble.call))
    ]
    playbook = errors.find(reader.view, trouble.error_class, reader.scope, trouble.earlier_class)
    playbook = reader.screened(playbook, from_json(trouble.call))
    # Where this very error's fixes have stopped working, the playbook would only repeat them more vaguely.
    is_spent = not found and traps.is_spent(known, trouble.error_class, words.marks_of(trouble.names))
    general = list(_general(reader, playbook, trouble, tried, is_spent))
    return _better(worded, _unless_withheld(reader, general, found, trouble.call))


def for_class(reader: Reader, tool: str, error_class: str) -> list[Advice]:
    """The best fixes for an error of which only the class is known."""
    known = [trap for trap in reader.traps(tool) if trap.error_class == error_class]
    # The fix that has just worked is most likely that of the failure just seen.
    latest = sorted(traps.standing(known, reader.now), key=lambda trap: -max(trap.updated, reader.now - LIVE))
    latest = list(islice((trap for trap in reader.pinned_first(latest) if _allowed(reader, trap, None)), 1))
    # A fix for one name, such as a missing module, is told only together with that name.
    worded = [
        each for trap in latest if (each := for_trap(reader, trap)) and (each.is_whole or not trap.needs)
    ]
    playbook = reader.screened(errors.find(reader.view, error_class, reader.scope))
    general = list(_general(reader, playbook, None, (), bool(known) and not latest))
    return _better(worded, _unless_withheld(reader, general, known, None), keeps_names=True)


def for_trap(reader: Reader, trap: Trap, failed: str | None = None) -> Advice | None:
    """The trap's fix, or None if it would tell the reader nothing. `failed` is the reader's own call."""
    if not (cases := _allowed(reader, trap, failed)):
        return None
    case = reader.best(cases)
    steps = _own_steps(reader, case)
    just_failed = {
        deeds.call_digest(each.operation, each.call) for each in reader.root.failures if not each.solved
    }
    if not steps or any(
        step.call in just_failed or not has_tool(reader.root.run, step.tool) for step in steps
    ):
        return None
    told = [_told(reader, case, step, failed) for step in steps]
    if not any(_says_something(step, each) for step, each in zip(steps, told, strict=True)):
        return None
    how = " then ".join(each.text for each in told) + {"retry": " then retry", "instead": " instead"}.get(
        case.ending, ""
    )
    error = reader.told(case, case.heading, PROSE).text
    if failed is None and not reader.sees_values(case):
        met_by = [hearsay.witness(next(iter(each.owners), None), each.run) for each in cases]
        error = reader.wording(error, met_by)
    return Advice(
        how, trap.successes, trap.tries, error, not any(each.hidden for each in told), True, trap.lesson
    )


def _allowed(reader: Reader, trap: Trap, failed: str | None) -> list[Case]:
    """The trap's cases that people have not ruled out, by a review or by a written block."""
    values = from_json(failed) if failed else {}
    tool = trap.operation.partition(":")[0]
    return [
        case
        for case in reader.cases(trap.lesson)
        if reader.screen.passes_case(case, trap)
        and not reader.is_blocked(case, values)
        and not (case.ending == "retry" and reader.screen.blocks(tool, values.copy))
    ]


def _unless_withheld(
    reader: Reader, general: list[Advice], known: list[Trap], failed: str | None
) -> list[Advice]:
    """Where an exact fix is withheld, a playbook's fix with no values may be a hint at that very fix."""
    if any(not each.is_exact for each in general) and any(
        reader.cases(trap.lesson) and not _allowed(reader, trap, failed) for trap in known[:_TRAPS_READ]
    ):
        return [each for each in general if each.is_exact]
    return general


def _better(exact: list[Advice], general: list[Advice], keeps_names: bool = False) -> list[Advice]:
    """An exact fix that is partly hidden gives way to a playbook's fix that has values."""
    if whole := [each for each in exact if each.is_whole]:
        return _merged(whole)
    if exact and not (general and (general[0].is_exact or (keeps_names and " -> " not in exact[0].how))):
        return _merged(exact)
    return _merged(general)


def _merged(advice: list[Advice]) -> list[Advice]:
    """Fixes that differ only in steps that were left out are one."""
    merged: dict[str, Advice] = {}
    for each in advice:
        if known := merged.get(each.how):
            each = known._replace(
                successes=known.successes + each.successes,
                tries=known.tries + each.tries,
                partial=known.partial or each.partial,
            )
        merged[each.how] = each
    return list(merged.values())[:_SHOWN]


def _own_steps(reader: Reader, case: Case) -> list[Deed]:
    """The steps of a fix, less those that runs take anyway."""
    steps = [each for each in case.deeds if each.needed or not habits.is_routine(reader.habits(), each.habit)]
    return [each for each in steps if each.needed or not each.again] or steps


def _told(reader: Reader, case: Case, step: Deed, failed: str | None) -> Told:
    """An argument that repeated the failed call's is given the value that it has in the reader's."""
    told = reader.told(case, step.wording, step.tool)
    values = from_json(failed) if failed and step.copies else {}
    text = told.text
    for name, source in step.copies.items():
        pattern = rf'(?<=[( ]){re.escape(name)}=(?:"(?:[^"\\]|\\.)*"|[^,)]*)'
        if source in values and (found := re.search(pattern, text)):
            text = f"{text[: found.start()]}{name}={to_json(values[source])}{text[found.end() :]}"
    return Told(text, told.shown, told.hidden if words.has_shapes(text) else 0)


def _says_something(step: Deed, told: Told) -> bool:
    if not told.hidden:
        return True
    if step.operation != step.tool:
        return told.shown > 0
    parts = told.text.split(" and ")
    return bool(step.call) or not all(
        _SAME_SHAPE.fullmatch(part) or (not told.shown and _TO_HIDDEN_NAME.fullmatch(part)) for part in parts
    )


def _general(
    reader: Reader,
    playbook: Playbook | None,
    trouble: Trouble | None,
    tried: Collection[bytes],
    is_spent: bool,
) -> Iterator[Advice]:
    """A playbook's fixes that are worth telling."""
    best = 0.0
    for fix in errors.working(playbook) if playbook else ():
        if fix.score < errors.RUNNER_UP * best:
            return
        is_out = name_of(fix.steps) in tried or fix.faded_successes < _LEAST_RATE * fix.faded_tries
        if (
            is_out
            or (is_spent and fix.misses)
            or not all(has_tool(reader.root.run, step.tool) for step in fix.steps)
        ):
            continue
        # Where the usual fix is a platitude, silence is better than something that worked once.
        best = max(best, fix.score)
        if playbook and (worded := _worded(reader, playbook, fix, trouble)):
            yield worded


def _worded(reader: Reader, playbook: Playbook, fix: Fix, trouble: Trouble | None) -> Advice | None:
    """None for a platitude, such as `Edit then retry` or `change command`."""
    names, error = trouble.names if trouble else None, playbook.template or ""
    values = [errors.literals(fix, index, names) for index in range(len(fix.steps))]
    if not fix.steps:
        return None
    if trouble and values[-1] and fix.steps[-1].operation == trouble.operation:
        failed = from_json(trouble.call)
        if all(as_text(failed.get(name)) == value for name, value in values[-1].items()):
            return None
    *before, last = fix.steps
    if any(
        conduct.is_edit(step.operation) and not found
        for step, found in zip(fix.steps, values, strict=True)
        if step.role == "call"
    ):
        return None
    kept = [
        index
        for index, step in enumerate(before)
        if _is_telling(reader, step, values[index], error, len(before) == 1)
    ]
    has_values = any(values[index] for index in (*kept, -1))
    if not (kept or has_values or _stands_alone(reader, fix, error, trouble)) or (
        calls.is_wordless(error) and not has_values
    ):
        return None
    how = " then ".join(errors.describe_step(fix, index, names) for index in (*kept, len(before)))
    how = "retry unchanged" if how == "retry" else f"{how} instead" if last.role == "call" else how
    return Advice(how, fix.successes, fix.tries, is_exact=has_values, partial=fix.partial)


def _is_telling(reader: Reader, step: Step, values: dict[str, str], error: str, is_only: bool) -> bool:
    """Whether a step before the last is more than a habit, or a look at some file."""
    command = conduct.command_of(values)
    role = conduct.role(step.tool, step.operation, values, False)
    is_needed = habits.is_needed(command or step.operation, error, is_only and role == conduct.Role.WRITE)
    names = [
        habits.habit(step.operation),
        *([habits.habit(command)] if command and role == conduct.Role.WRITE else []),
    ]
    if not values and conduct.is_glance(step.operation):
        return is_needed
    # Many runs look at the schema anyway, but one that has just used an unknown name evidently has not.
    is_needed |= role == conduct.Role.LOOK and bool(_UNKNOWN_NAME.search(error))
    return is_needed or not all(habits.is_routine(reader.habits(), name) for name in names)


def _stands_alone(reader: Reader, fix: Fix, error: str, trouble: Trouble | None) -> bool:
    """Whether the last step says something with no values and nothing before it."""
    last = fix.steps[-1]
    if last.role == "retry":
        were_habits = all(
            habits.is_routine(reader.habits(), habits.habit(step.operation)) for step in fix.steps[:-1]
        )
        return were_habits and not (trouble and trouble.was_repeated)
    if last.role == "change":
        is_obvious = conduct.is_edit(last.operation) or (
            conduct.is_glance(last.operation) and words.NOT_FOUND.search(error)
        )
        return not is_obvious and not set(last.changed) <= set(calls.OPERATION_ARGUMENTS)
    return not conduct.is_glance(last.operation)
