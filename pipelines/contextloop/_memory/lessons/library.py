"""The slow loop's part: filing each case in its lesson's row, and keeping the index that leads there.

An observation's key is that of an index or a vocabulary. The rows that it leads to are kept on its partition,
so that one transaction changes both.
"""

from collections.abc import Callable
from typing import assert_never

from msgspec.structs import replace

from contextloop._memory import keys
from contextloop._memory.lessons import habits, shelves, traps, vocabulary
from contextloop._memory.lessons import records as r
from contextloop._memory.lessons.caps import CASES_PER_LESSON, LESSON_LIFE, TRAPS_PER_TOOL
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.table import Table
from contextloop._record import Time


class Library:
    """Applies one observation. `added` and `freed` are told the key of each row that is new or deleted."""

    def __init__(
        self,
        rows: Table[Playbook],
        added: Callable[[str], None],
        freed: Callable[[str], None],
        scope: str | None,
        now: Time,
        version: int,
    ) -> None:
        self._rows, self._added, self._freed = rows, added, freed
        self._scope, self._now, self._version = scope, now, version

    def apply(self, key: str, deltas: list[r.LessonDelta]) -> None:
        row = self._rows.get(key)
        if row is None and not any(map(_adds, deltas)):
            return
        index = (row and row.lessons) or r.Lessons()
        self._scope = row.scope if row else self._scope
        changes = [self._merge(key, index, delta) for delta in deltas]
        if any(changes) or row is None:
            if index.traps or index.postings:
                traps.arrange(index, self._now)
            self._put(key, index)

    def shed(self, key: str) -> None:
        """Drop this index's least useful lesson, and the index itself once it leads to none."""
        row = self._rows.get(key)
        if row is None:
            return
        index, self._scope = row.lessons or r.Lessons(), row.scope
        if index.shelf:
            self._evict_from(index.shelf)
        elif index.traps:
            self._evict_trap(index.traps)
            traps.arrange(index, self._now)
        if index.traps or (index.shelf and shelves.lessons_on(index.shelf)):
            self._rows.put(key, replace(row, version=self._version))
            return
        for each in dict.fromkeys((key, keys.common_key_beside(key))):
            self._rows.delete(each)
            self._freed(each)

    def _merge(self, key: str, index: r.Lessons, delta: r.LessonDelta) -> bool:
        """Returns whether the index changed."""
        match delta:
            case r.Filing():
                index.shelf = index.shelf or r.Shelf()
                return self._file(index.shelf, delta)
            case r.TrapTry():
                return self._try(index.traps, delta)
            case r.Relapse():
                return traps.count_relapse(index.traps, delta)
            case r.WordsUsed():
                self._change_words(key, lambda common: vocabulary.count(index.witnesses, common, delta))
            case r.Habits():
                index.habits = index.habits or r.Habits()
                habits.merge(index.habits, delta)
            case r.Erasure():
                self._erase(key, index, delta.who)
            case _:
                assert_never(delta)
        return True

    def _evict_from(self, shelf: r.Shelf) -> None:
        if lesson := shelves.least_useful(shelf):
            shelves.remove(shelf, lesson)
            self._delete(lesson)

    def _evict_trap(self, known: list[r.Trap]) -> None:
        known.remove(least := traps.least_useful(known))
        self._delete(least.lesson)

    def _file(self, shelf: r.Shelf, filing: r.Filing) -> bool:
        if evicted := not shelves.holds(shelf, filing.lesson) and shelves.is_full(shelf):
            self._evict_from(shelf)
        cases = self._add_case(filing.lesson, filing.case)
        return shelves.put(shelf, filing, sum(case.ok is True for case in cases)) or evicted

    def _try(self, known: list[r.Trap], tried: r.TrapTry) -> bool:
        trap = next((each for each in known if each.lesson == tried.trap.lesson), None)
        if tried.case is not None:
            if trap is None and len(known) >= TRAPS_PER_TOOL:
                self._evict_trap(known)
            self._add_case(tried.trap.lesson, tried.case)
            if trap is None:
                known.append(trap := replace(tried.trap))
            traps.supersede(known, trap)
        if trap is not None:
            traps.count_try(trap, tried)
        return trap is not None

    def _add_case(self, lesson: bytes, case: r.Case) -> list[r.Case]:
        """The lesson's cases with this one."""
        key = keys.lesson_key(lesson, self._scope)
        row = self._rows.get(key)
        cases = [each for each in _cases(row) if each.run != case.run and each.time + LESSON_LIFE > self._now]
        cases = sorted([*cases, case], key=lambda each: each.time)
        if len(cases) > CASES_PER_LESSON:
            cases.remove(_least_useful(cases))
        self._put(key, r.Lessons(cases))
        return cases

    def _change_words(self, key: str, change: Callable[[dict[str, str]], None]) -> None:
        """Readers need only the common words, which seldom change, so those have a row of their own."""
        key = keys.common_key_beside(key)
        row = self._rows.get(key)
        before = row.lessons.common if row and row.lessons else {}
        change(common := dict(before))
        is_ageing = row is not None and (row.expires or 0) < self._now + LESSON_LIFE // 2
        if common != before or is_ageing:
            self._put(key, r.Lessons(common=common))

    def _erase(self, key: str, index: r.Lessons, who: bytes) -> None:
        if index.witnesses:
            self._change_words(key, lambda common: vocabulary.erase(index.witnesses, common, who))
        for lesson in shelves.lessons_on(index.shelf) if index.shelf else ():
            if index.shelf and not self._erase_cases(lesson, who):
                shelves.remove(index.shelf, lesson)
        index.traps = [trap for trap in index.traps if self._erase_cases(trap.lesson, who)]

    def _erase_cases(self, lesson: bytes, who: bytes) -> bool:
        """Returns whether the lesson has a case left."""
        key = keys.lesson_key(lesson, self._scope)
        cases = _cases(self._rows.get(key))
        kept = [case for case in cases if who not in (case.run, *case.owners, *case.about)]
        if not kept:
            self._delete(lesson)
        elif len(kept) < len(cases):
            self._put(key, r.Lessons(kept))
        return bool(kept)

    def _put(self, key: str, lessons: r.Lessons) -> None:
        expires = Time(self._now + LESSON_LIFE)
        if self._rows.get(key) is None:
            self._added(key)
        self._rows.put(key, Playbook(key, self._version, expires, "written", self._scope, lessons=lessons))

    def _delete(self, lesson: bytes) -> None:
        key = keys.lesson_key(lesson, self._scope)
        if self._rows.get(key) is not None:
            self._rows.delete(key)
            self._freed(key)


def _adds(delta: r.LessonDelta) -> bool:
    """Whether the news is worth an index, where there is none yet."""
    if isinstance(delta, r.TrapTry):
        return delta.case is not None
    return not isinstance(delta, r.Relapse | r.Erasure)


def _cases(row: Playbook | None) -> list[r.Case]:
    return row.lessons.cases if row and row.lessons else []


def _least_useful(cases: list[r.Case]) -> r.Case:
    """The oldest, but for the latest success, and the latest success whose values everyone may see."""
    good = [case for case in reversed(cases) if case.ok]
    kept = good[:1] + [case for case in good if case.heading.text is not None and not case.owners][:1]
    return next(case for case in cases if case not in kept)
