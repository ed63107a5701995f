"""Counts, during a backtest, the failures and look-ups that an earlier run had already paid for."""

from collections import defaultdict
from dataclasses import dataclass, field

from contextloop._memory import calls
from contextloop._memory.calls import conduct
from contextloop._memory.calls.call import Call
from contextloop._memory.context.line import escape, fix_text
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.lessons import deeds
from contextloop._memory.lessons.lines import examples_for
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.lessons.records import Filing, TrapTry
from contextloop._memory.observations import Observation
from contextloop._memory.procedural import fix_advice
from contextloop._memory.view import View

_TOP = 10


@dataclass(slots=True)
class Saving:
    """One line of advice, and the calls that it could have spared."""

    advice: str
    failures: int = 0
    look_ups: int = 0


@dataclass(slots=True)
class Savings:
    """docs/backtest.md defines each count."""

    repeated_failures: int = 0
    failures: int = 0
    same_fix: int = 0
    look_ups: int = 0
    examples_shown: int = 0
    examples_right: int = 0
    top: list[Saving] = field(default_factory=list)


@dataclass(slots=True)
class _Task:
    """What one run was offered for its goal, and the look-ups and failures that are not counted yet."""

    goal: str | None = None
    examples: dict[tuple[bytes, ...], str] = field(default_factory=dict)
    offered: dict[str, tuple[fix_advice.Advice, Saving, int]] = field(default_factory=dict)
    """Each operation's fix, its line, and the number of look-ups that came before the failure."""
    look_ups: int = 0
    failures: int = 0
    reads: set[bytes] = field(default_factory=set)
    """Digests of the look-ups, since one of them may turn out to be the job itself."""


class Ledger:
    """Is told of each event once memory has taken it."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._savings = Savings()
        self._lines: dict[object, Saving] = {}
        self._first_met: dict[object, str] = {}
        self._tasks: defaultdict[str, _Task] = defaultdict(_Task)

    def started(self, snapshot: Snapshot, now: int) -> None:
        run = snapshot.run
        if run and (snapshot.subject not in self._tasks or self._tasks[snapshot.subject].goal != run.goal):
            shown = examples_for(Reader(self._view, snapshot, now), run)
            examples = {tuple(deed.method for deed in case.deeds): line.text for line, case in shown}
            self._tasks[snapshot.subject] = _Task(run.goal, examples)
            self._savings.examples_shown += bool(examples)

    def called(self, snapshot: Snapshot, call: Call, now: int) -> None:
        task = self._tasks[snapshot.subject]
        if call.error is None:
            if call.role != conduct.Role.WRITE and not calls.is_note(call.tool):
                task.look_ups += 1
                task.reads.add(deeds.call_digest(call.operation, deeds.kept(call)))
            return
        trouble = fix_advice.Trouble.of(snapshot.failures[-1])
        error = (snapshot.scope, trouble.error_class, *sorted(trouble.names))
        is_repeat = self._first_met.setdefault(error, snapshot.subject) != snapshot.subject
        self._savings.repeated_failures += is_repeat
        advice = fix_advice.for_trouble(Reader(self._view, snapshot, now), trouble)
        if is_repeat and advice and advice[0].is_exact and not trouble.was_repeated:
            best = advice[0]
            line = self._line(
                (error, best.lesson or best.how), fix_text(best.error or trouble.line, [best.counted])
            )
            line.failures += 1
            task.offered.setdefault(call.operation, (best, line, task.look_ups))
        else:
            task.failures += 1

    def learned(self, subject: str, observations: list[Observation], is_read: bool) -> None:
        """Look-ups count only once the run has arrived at what it had been offered.

        `is_read` says that the event was a read, which is no look-up if it is the call that was fixed.
        """
        if (task := self._tasks.get(subject)) is None:
            return
        for lesson in [lesson for each in observations for lesson in each.lessons]:
            if isinstance(lesson, TrapTry) and lesson.case and lesson.trap.operation in task.offered:
                advice, line, before = task.offered.pop(lesson.trap.operation)
                if advice.lesson == lesson.trap.lesson:
                    self._savings.same_fix += 1
                    reads = task.reads & {deed.call for deed in lesson.case.deeds}
                    spared = max(0, task.look_ups - before - len(reads) - is_read)
                    line.look_ups += spared
                    task.look_ups -= spared
            elif isinstance(lesson, Filing) and lesson.case.ok:
                methods = tuple(deed.method for deed in lesson.case.deeds)
                if text := task.examples.pop(methods, None):
                    self._savings.examples_right += 1
                    line = self._line(methods, text)
                    reads = task.reads & {deed.call for deed in lesson.case.deeds}
                    line.failures += task.failures
                    line.look_ups += max(0, task.look_ups - len(reads))
                    task.failures = task.look_ups = 0

    def report(self) -> Savings:
        lines = [line for line in self._lines.values() if line.failures or line.look_ups]
        self._savings.failures = sum(line.failures for line in lines)
        self._savings.look_ups = sum(line.look_ups for line in lines)
        self._savings.top = sorted(lines, key=lambda line: -line.failures - line.look_ups)[:_TOP]
        return self._savings

    def _line(self, key: object, text: str) -> Saving:
        line = self._lines.setdefault(key, Saving(text))
        line.advice = escape(text)
        return line
