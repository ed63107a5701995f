"""Reads lessons on behalf of one subject, which gets of each only what it may see."""

import copy

from contextloop._memory import keys
from contextloop._memory.episodic import ownership
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.lessons import sharing
from contextloop._memory.lessons.records import LIFE, Case, Habits, Lessons, Trap, Wording
from contextloop._memory.lessons.sharing import Told
from contextloop._memory.view import View

_NOTHING = Lessons()


class Reader:
    """A reader lasts for one render."""

    def __init__(self, view: View, root: Snapshot, now: int) -> None:
        self.view, self.root, self.now, self.scope = view, root, now, root.scope
        self.audience = ownership.audience(view.snapshot, root)
        self.owner = keys.digest(self.audience.owner) if self.audience.owner else None
        self._rows: dict[str, Lessons] = {}

    def within(self, scope: str | None) -> "Reader":
        """The same reader, for the lessons of another scope."""
        reader = copy.copy(self)
        reader.scope = scope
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
            if case.time + LIFE > self.now
        ]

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
