"""Reads lessons on behalf of one subject, which gets of each only what it may see."""

import copy
from collections.abc import Collection
from functools import partial
from typing import Any

from contextloop._memory import hearsay, keys
from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.lessons import sharing, told_calls
from contextloop._memory.lessons.caps import LESSON_LIFE
from contextloop._memory.lessons.records import Case, Deed, Habits, Lessons, Trap, Wording
from contextloop._memory.lessons.sharing import Told
from contextloop._memory.procedural import errors, gists, written
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.procedural.screen import Screen
from contextloop._memory.view import View

_NOTHING = Lessons()


class Reader:
    """A reader lasts for one render."""

    def __init__(self, view: View, root: Snapshot, now: int) -> None:
        self.view, self.root, self.now, self.scope = view, root, now, root.scope
        self.audience = ownership.audience(view.snapshot, root)
        self.owner = keys.digest(self.audience.owner) if self.audience.owner else None
        self._rows: dict[str, Lessons] = {}
        self.screen = self._screen()

    def _screen(self) -> Screen:
        return Screen(
            self.view.playbook, self.scope, partial(written.known_to, self.view, self.root, self.now)
        )

    def within(self, scope: str | None) -> "Reader":
        """The same reader, for the lessons of another scope."""
        reader = copy.copy(self)
        reader.scope = scope
        reader.screen = self.screen if scope == self.scope else reader._screen()
        return reader

    def row(self, key: str) -> Lessons:
        if key not in self._rows:
            record = self.view.playbook(key)
            self._rows[key] = (record and record.lessons) or _NOTHING
        return self._rows[key]

    def cases(self, lesson: bytes) -> list[Case]:
        return [
            case
            for case in self.row(keys.lesson_key(lesson, self.scope)).cases
            if case.time + LESSON_LIFE > self.now
        ]

    def allowed(self, lesson: bytes) -> list[Case]:
        """The cases of an example or a note, less the successes that may not be told."""
        return [
            case
            for case in self.cases(lesson)
            if not case.ok or (self.screen.passes_case(case) and not self.is_blocked(case))
        ]

    def is_blocked(self, case: Case, failed: dict[str, Any] | None = None) -> bool:
        """Whether a written rule blocks a step. `failed` has the arguments that a change applies to."""

        def arguments(deed: Deed) -> dict[str, Any]:
            text = deed.wording.text or self.told(case, deed.wording, deed.tool).text
            copies = {
                name: failed[source] for name, source in deed.copies.items() if failed and source in failed
            }
            return told_calls.arguments_of(deed, text, failed or {}) | copies

        return any(self.screen.blocks(deed.tool, partial(arguments, deed)) for deed in case.deeds)

    def is_pinned(self, case: Case, trap: Trap | None = None) -> bool:
        screen = self.screen
        return screen.has_pins and screen.is_pinned(
            gists.of_trap(trap, case) if trap else gists.of_case(case)
        )

    def pinned_first(self, traps: list[Trap]) -> list[Trap]:
        if not self.screen.has_pins:
            return traps
        return sorted(
            traps, key=lambda trap: not any(self.is_pinned(each, trap) for each in self.cases(trap.lesson))
        )

    def screened(self, playbook: Playbook | None, failed: dict[str, Any] | None = None) -> Playbook | None:
        return playbook and self.screen.screened(playbook, failed)

    def wording(self, template: str, witnesses: Collection[bytes]) -> str:
        """The template of an error that these witnesses have met."""
        return hearsay.wording(template, witnesses, self.owner, self.audience.is_operator)

    def as_told(self, playbook: Playbook | None) -> Playbook | None:
        return playbook and errors.as_told(playbook, self.owner, self.audience.is_operator)

    def traps(self, tool: str) -> list[Trap]:
        return self.row(keys.traps_key(tool, self.scope)).traps

    def habits(self) -> Habits:
        return self.row(keys.habits_key(self.scope)).habits or Habits()

    def sees_values(self, case: Case) -> bool:
        """The values of a run with no owner belong to whoever owns what it was about, which must be known."""
        if not sharing.sees_values(case, self.owner):
            return False
        about = [each for each in map(self.view.snapshot, case.subjects) if each is not None]
        return len(about) == len(case.subjects) and all(map(self.audience.sees, ownership.served_by(about)))

    def best(self, cases: list[Case]) -> Case:
        """The latest case whose values the reader sees, its owner's first, or else the latest of all."""
        return max(
            cases, key=lambda case: ((seen := self.sees_values(case)), seen and bool(case.owners), case.time)
        )

    def told(self, case: Case, wording: Wording, vocabulary: str) -> Told:
        if wording.text is not None and self.sees_values(case):
            return Told(wording.text, 1, 0)
        key = keys.common_key_beside(keys.witnesses_key(vocabulary, self.scope))
        return sharing.common_view(wording, self.row(key).common if wording.words else {})
