"""All learned advice with its evidence and state, for whoever may see every owner's values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from contextloop._events.conditions import WHOLE_SCOPE
from contextloop._events.text import to_json
from contextloop._events.times import format_time
from contextloop._events.types import REVIEW, Event, Review, ReviewState, Signal
from contextloop._memory import keys
from contextloop._memory.lessons import sharing, shelves, told_calls
from contextloop._memory.lessons.caps import LESSON_LIFE
from contextloop._memory.lessons.records import Case, Lessons, Wording
from contextloop._memory.procedural import errors, gists
from contextloop._memory.procedural.fixes import describe_actions
from contextloop._memory.procedural.gists import Gist, Kind
from contextloop._memory.procedural.records import Playbook, Reviewed
from contextloop._memory.procedural.screen import Screen, State

SUBJECT = "contextloop/reviews"
"""The subject of the events that carry reviews."""


@dataclass(slots=True)
class AdviceRow:
    """A fix, an example or a note. `about` is its error or goal, and `blocked` says that a rule hides it."""

    id: str
    kind: Kind
    scope: str | None
    state: State
    about: str
    advice: str
    successes: int
    tries: int
    updated: str
    risks: list[str]
    blocked: bool = False
    who: str | None = None
    why: str | None = None
    reviewed: str | None = None
    partial: bool = False


@dataclass(slots=True)
class AdviceList:
    """`approved_only` has the scopes that show nothing else, with null for the runs that have no scope."""

    advice: list[AdviceRow]
    total: int
    approved_only: list[str | None]


@dataclass(slots=True)
class Evidence:
    """A piece of advice's tools, and digests of the runs that taught it or else the errors that it fixed."""

    tools: set[str] = field(default_factory=set)
    runs: set[bytes] = field(default_factory=set)
    errors: set[str] = field(default_factory=set)


class Inventory:
    """It takes every row of `context.procedural`, lessons included."""

    def __init__(self, playbooks: Iterable[Playbook], now: int) -> None:
        self._rows, self._now = {each.key: each for each in playbooks}, now
        self._screens = {each.scope: Screen(self._rows.get, each.scope) for each in self._rows.values()}
        self._found: dict[tuple[str | None, str], tuple[Gist, AdviceRow]] = {}
        self.evidence: dict[tuple[str | None, str], Evidence] = defaultdict(Evidence)
        for playbook in self._rows.values():
            for gist, row in (*self._fixes(playbook), *self._lessons(playbook)):
                known = self._found.setdefault((row.scope, row.id), (gist, row))[1]
                if known is not row:
                    known.successes, known.tries = known.successes + row.successes, known.tries + row.tries
                    known.partial |= row.partial
                    known.updated = max(known.updated, row.updated)
        for playbook in self._rows.values():
            for gist, row in self._outlived(playbook):
                self._found.setdefault((row.scope, row.id), (gist, row))

    def listed(
        self, scope: str | None = None, kind: str | None = None, state: str | None = None, text: str = ""
    ) -> AdviceList:
        """What is held back comes first, and then what has worked most. None stands for any."""
        rows = [
            row
            for _, row in self._found.values()
            if scope in (None, row.scope) and kind in (None, row.kind) and state in (None, row.state)
            if text.casefold() in f"{row.id}\n{row.about}\n{row.advice}".casefold()
        ]
        rows.sort(key=lambda row: (row.state != "held back", -row.successes, row.id, row.scope or ""))
        strict = [name for name, screen in self._screens.items() if screen.approved_only]
        return AdviceList(rows, len(rows), sorted(strict, key=str))

    def review(self, name: str, scope: str | None, state: ReviewState, who: str, why: str) -> Event:
        """The event that makes a decision. Raises `LookupError` unless the id names one piece of advice."""
        review = Review(name.strip().lower(), state, who, why)
        if review.id != WHOLE_SCOPE:
            scopes = [each for each, known in self._found if known == review.id and scope in (None, each)]
            if not scopes:
                raise LookupError(f"no advice has the id {name[:40]!r}{f' in {scope}' if scope else ''}")
            if len(scopes) > 1 and None not in scopes:
                raise LookupError(f"{review.id} is in {', '.join(sorted(map(str, scopes)))}; name the scope")
            scope = scopes[0] if len(scopes) == 1 else None
            if state == "retired":
                gist = self._found[scope, review.id][0]
                review.problem, review.moves = gist.problem, gist.moves()
        return Event(REVIEW, SUBJECT, Signal(to_json(review)), scope=scope)

    def _fixes(self, playbook: Playbook) -> Iterator[tuple[Gist, AdviceRow]]:
        describe = errors.describe_fix if playbook.kind == "error" else describe_actions
        about = f"{playbook.name}: {playbook.template}" if playbook.template else f"incident {playbook.name}"
        for fix in playbook.fixes:
            if fix.successes:
                gist = gists.of_fix(playbook, fix)
                row = self._row(gist, playbook.scope, about, describe(fix), fix.updated)
                row.successes, row.tries, row.partial = fix.successes, fix.tries, fix.partial
                row.blocked = self._screens[playbook.scope].blocks_fix(fix)
                evidence = self.evidence[playbook.scope, gist.id]
                evidence.tools.update(step.tool for step in fix.steps)
                evidence.errors.add(gist.problem)
                yield gist, row

    def _lessons(self, playbook: Playbook) -> Iterator[tuple[Gist, AdviceRow]]:
        index, scope = playbook.lessons or Lessons(), playbook.scope
        for trap in index.traps:
            found = [(gists.of_trap(trap, case), case) for case in self._cases(trap.lesson, scope)]
            for gist, case in found:
                self._note_evidence(gist, scope, case).tools.add(trap.operation)
            for gist, case in {each[0].id: each for each in found}.values():
                row = self._case_row(gist, scope, case)
                row.about = f"{trap.operation}: {row.about}"
                row.successes, row.tries = trap.successes, trap.tries
                yield gist, row
        for lesson in shelves.lessons_on(index.shelf) if index.shelf else ():
            cases = self._cases(lesson, scope)
            failed = sum(case.ok is False for case in cases)
            for case in reversed([case for case in cases if case.ok]):
                row = self._case_row(gist := gists.of_case(case), scope, case)
                self._note_evidence(gist, scope, case)
                row.tries, failed = row.tries + failed, 0
                yield gist, row

    def _note_evidence(self, gist: Gist, scope: str | None, case: Case) -> Evidence:
        evidence = self.evidence[scope, gist.id]
        evidence.tools.update(deed.tool for deed in case.deeds)
        evidence.runs.add(case.run)
        return evidence

    def _outlived(self, playbook: Playbook) -> Iterator[tuple[Gist, AdviceRow]]:
        """A decision stays in force, and can be taken back, after its advice has been dropped."""
        for name, each in playbook.reviews.items():
            review = each.review
            if name != WHOLE_SCOPE and review.state != "cleared":
                steps = tuple((move.operation, bytes.fromhex(move.marks)) for move in review.moves)
                kind: Kind = (
                    "note" if review.problem == gists.NOTES else "fix" if review.problem else "example"
                )
                gist = Gist(name, kind, [], review.problem, steps)
                yield gist, self._row(gist, playbook.scope, "", "(no longer stored)", each.time, 0)

    def _cases(self, lesson: bytes, scope: str | None) -> list[Case]:
        row = self._rows.get(keys.lesson_key(lesson, scope))
        return [
            case
            for case in (row.lessons.cases if row and row.lessons else ())
            if case.time + LESSON_LIFE > self._now
        ]

    def _case_row(self, gist: Gist, scope: str | None, case: Case) -> AdviceRow:
        heading = self._text(case.heading, sharing.PROSE, scope)
        steps = [self._text(deed.wording, deed.tool, scope) for deed in case.deeds]
        if gist.kind == "note":
            return self._row(gist, scope, "", heading, case.time)
        ending = {"retry": " then retry", "instead": " instead"}.get(case.ending, "")
        row = self._row(gist, scope, heading, " then ".join(steps) + ending, case.time)
        row.blocked = any(
            self._screens[scope].blocks(deed.tool, partial(told_calls.arguments_of, deed, text, {}))
            for deed, text in zip(case.deeds, steps, strict=True)
        )
        return row

    def _text(self, wording: Wording, vocabulary: str, scope: str | None) -> str:
        if wording.text is not None:
            return wording.text
        row = self._rows.get(keys.common_key_beside(keys.witnesses_key(vocabulary, scope)))
        return sharing.common_view(wording, row.lessons.common if row and row.lessons else {}).text

    def _row(
        self, gist: Gist, scope: str | None, about: str, advice: str, time: int, runs: int = 1
    ) -> AdviceRow:
        screen = self._screens[scope]
        state = screen.state(gist)
        row = AdviceRow(
            gist.id, gist.kind, scope, state, about, advice, runs, runs, format_time(time), gist.risks
        )
        found: Reviewed | None = screen.review_of(gist)
        if found:
            row.who, row.why, row.reviewed = found.review.who, found.review.why, format_time(found.time)
        return row
