"""A piece of learned advice, reduced to what a review needs to know of it."""

import hashlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from contextloop._events.text import from_json
from contextloop._events.types import Move, Review
from contextloop._memory import keys
from contextloop._memory.lessons import risks, words
from contextloop._memory.lessons.records import Case, Deed, Trap
from contextloop._memory.procedural.records import Fix, Playbook, Step

Kind = Literal["example", "fix", "note"]

NOTES = "(note)"
"""What a note has in the place of an error class and an operation."""
_ID_BYTES = 6
_MOVES = 6
_MARKS = 24
_REMEMBERED = 4096
_risks_by_content: dict[bytes, list[str]] = {}


class Gist(NamedTuple):
    """An id stays the same when the advice is learned again, whoever learns it and under whatever goal.

    The risks are part of it, so an approval never extends to a risk that came later.
    """

    id: str
    kind: Kind
    risks: list[str]
    problem: str = ""
    steps: tuple[tuple[str, bytes], ...] = ()

    def moves(self) -> list[Move]:
        return [
            Move(operation[:100], marks[: _MARKS * words.MARK_BYTES].hex())
            for operation, marks in self.steps[-_MOVES:]
        ]


def of_case(case: Case) -> Gist:
    """The gist of an example or a note."""
    if not case.deeds:
        note = case.note or keys.digest(case.heading.text or case.heading.words.hex())
        return of_note(note, case.risks)
    methods = [deed.method.hex() for deed in case.deeds]
    return _gist("example", methods, _risks(case.deeds), "", _steps(case.deeds))


def of_note(note: bytes, found: list[str]) -> Gist:
    return _gist("note", [note.hex()], found, NOTES, ((NOTES, note[-words.MARK_BYTES :]),))


def of_trap(trap: Trap, case: Case) -> Gist:
    return _gist("fix", [trap.lesson.hex()], _risks(case.deeds), trap.error_class, _steps(case.deeds))


def of_fix(playbook: Playbook, fix: Fix) -> Gist:
    """A playbook's fix. It is judged by every value that it has published, since any may be told."""
    steps = []
    for index, step in enumerate(fix.steps):
        if step.role != "retry":
            published = [_told(step, each) for each in published_arguments(fix, index)]
            marks = {mark for each in published for mark in words.unpacked(words.call_marks(each))}
            steps.append((step.operation, words.packed(marks)))
    problem = keys.error_class_of(playbook.key) if playbook.kind == "error" else playbook.name
    names = [f"{step.operation} {step.role} {step.changed}" for step in fix.steps]
    return _gist("fix", [problem, *names], risks_of_fix(fix), problem, tuple(steps))


def risks_of_fix(fix: Fix) -> list[str]:
    """Each render asks this of many fixes, whose steps and values seldom change, so it is remembered."""
    published = [(usage.step, usage.arguments) for usage in fix.usages if usage.arguments is not None]
    content = hashlib.blake2b(msgspec.msgpack.encode((fix.steps, published)), digest_size=16).digest()
    if (found := _risks_by_content.get(content)) is None:
        if len(_risks_by_content) >= _REMEMBERED:
            _risks_by_content.clear()
        found = _risks_by_content[content] = sorted(set(_find_risks(fix)))
    return found


def _find_risks(fix: Fix) -> Iterator[str]:
    for index, step in enumerate(fix.steps):
        if step.role != "retry":
            published = [_told(step, each) for each in published_arguments(fix, index)]
            yield from (risk for each in published or [{}] for risk in risks.in_call(step.operation, each))
            yield from (risk for name in step.changed if not published for risk in risks.in_name(name))


def risks_of(case: Case) -> list[str]:
    return _risks(case.deeds) if case.deeds else case.risks


def published_arguments(fix: Fix, index: int) -> Iterator[dict[str, Any]]:
    """Each set of constants with which the step is known to have worked."""
    for usage in fix.usages:
        if usage.step == index and usage.arguments is not None:
            yield {each.name: from_json(each.value) for each in usage.arguments if each.value}


def is_covered(gist: Gist, retired: Review) -> bool:
    """Whether the advice is the retired advice in another form.

    One fix can be known as a trap, in its error's playbook, and as a step of an example.
    """
    theirs = [(move.operation, words.unpacked(bytes.fromhex(move.marks))) for move in retired.moves]
    ours = [(operation[:100], words.unpacked(marks)) for operation, marks in gist.steps]
    if not (theirs and ours):
        return False
    if gist.kind == "example":
        return all(
            any(marks and name == operation and marks <= held for operation, held in ours)
            for name, marks in theirs
        )
    fewer, more = sorted((theirs, ours), key=len)
    return gist.problem == retired.problem and all(
        any(name == operation and (marks <= held or held <= marks) for operation, held in more)
        for name, marks in fewer
    )


def _told(step: Step, arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if step.role != "change" or name in step.changed}


def _gist(
    kind: Kind, parts: list[str], found: list[str], problem: str, steps: tuple[tuple[str, bytes], ...]
) -> Gist:
    return Gist(keys.digest(kind, *parts, *found)[:_ID_BYTES].hex(), kind, found, problem, steps)


def _risks(deeds: list[Deed]) -> list[str]:
    return sorted({risk for deed in deeds for risk in deed.risks})


def _steps(deeds: list[Deed]) -> tuple[tuple[str, bytes], ...]:
    return tuple((deed.operation, deed.marks) for deed in deeds)
