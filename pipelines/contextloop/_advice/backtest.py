"""What the guard and the playbooks would have done on a log. Each prediction is made before its answer is
learned, by the same folds and the same guard as in production.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from contextloop._advice.guard import judge
from contextloop._advice.render import render
from contextloop._advice.savings import Ledger, Savings
from contextloop._events.types import PRECHECK_FAILED, Event, RunEnded, RunStarted, ToolCall
from contextloop._memory import keys
from contextloop._memory.calls.call import read_call
from contextloop._memory.context.line import escape
from contextloop._memory.context.tokens import estimate
from contextloop._memory.episodic.fold import has_seen
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.observations import Observation
from contextloop._memory.procedural import errors, fix_advice
from contextloop._memory.procedural.records import ErrorDelta, Playbook, Step
from contextloop._record import MILLISECOND, Time
from contextloop._topology.in_memory import Pipeline

_PLAYBOOKS_SHOWN = 10


@dataclass(slots=True)
class Flagged:
    """Calls that the guard spoke up about, and how they turned out in the log."""

    calls: int = 0
    failed: int = 0
    succeeded: int = 0

    def count(self, ok: bool) -> None:
        self.calls += 1
        self.failed += not ok
        self.succeeded += ok


@dataclass(slots=True)
class FirstSteps:
    """Of the fixes in the log, those for which a playbook had advice, and how often its first step was right.

    The baseline is the commonest first step of the same tool's earlier fixes, judged on the same cases.
    """

    fixes: int = 0
    predicted: int = 0
    right: int = 0
    baseline_right: int = 0
    both_right: int = 0


@dataclass(slots=True)
class Sizes:
    """Estimated tokens, summed over the runs: each one's context at its end, and all its calls in full."""

    budget: int
    context_tokens: int = 0
    transcript_tokens: int = 0


@dataclass(slots=True)
class Lesson:
    """A playbook as it stood at the end of the log."""

    operation: str
    template: str
    scope: str | None
    failures: int
    advice: str | None


@dataclass(slots=True)
class Report:
    """The figures of a backtest. This is also what `--json` prints."""

    sizes: Sizes
    events: int = 0
    runs: int = 0
    calls: int = 0
    failures: int = 0
    blocked: Flagged = field(default_factory=Flagged)
    warned: Flagged = field(default_factory=Flagged)
    rules: dict[str, Flagged] = field(default_factory=dict)
    first_steps: FirstSteps = field(default_factory=FirstSteps)
    playbooks: list[Lesson] = field(default_factory=list)
    savings: Savings = field(default_factory=Savings)


def timed(events: Iterable[Event]) -> Iterator[tuple[Time, Event]]:
    """An event with no timestamp comes a millisecond after the one before it."""
    time = Time(0)
    for event in events:
        time = Time(time + MILLISECOND) if event.timestamp is None else event.timestamp
        yield time, event


class Backtest:
    """Takes validated events in order of time. `budget` is that of the contexts that it measures."""

    def __init__(self, budget: int = 500, pipeline: Pipeline | None = None) -> None:
        self.pipeline = pipeline or Pipeline()
        self._report = Report(Sizes(budget))
        self._ledger = Ledger(self.pipeline)
        self._now = Time(0)
        self._runs: set[str] = set()
        self._unmeasured: set[str] = set()
        self._by_tool: defaultdict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
        self._guesses: defaultdict[str, dict[str, _Guess]] = defaultdict(dict)

    def take(self, time: Time, event: Event) -> None:
        self._now = time
        before = self.pipeline.snapshot(event.subject)
        if before is not None and has_seen(before, event):
            return
        self._report.events += 1
        payload = event.payload
        call = payload if isinstance(payload, ToolCall) and not payload.blocked else None
        if call is not None:
            self._score_guard(event.subject, call)
        elif isinstance(payload, RunEnded):
            self._measure(event.subject)
        self.pipeline.fold(event, time)
        learned = self.pipeline.learn(time)
        self._score_fixes(event.subject, learned)
        self._count_savings(event, call, learned)
        if call is not None and not call.ok:
            self._guess(event.subject, call.tool)

    def report(self) -> Report:
        for subject in sorted(self._unmeasured):
            self._measure(subject)
        learned = [playbook for playbook in self.pipeline.playbooks.rows.values() if playbook.kind == "error"]
        learned.sort(key=lambda playbook: -playbook.occurrences)
        self._report.playbooks = [
            _lesson(self.pipeline, playbook, self._now) for playbook in learned[:_PLAYBOOKS_SHOWN]
        ]
        self._report.savings = self._ledger.report()
        self._report.runs = len(self._runs)
        return self._report

    def _count_savings(self, event: Event, made: ToolCall | None, learned: list[Observation]) -> None:
        if (snapshot := self.pipeline.snapshot(event.subject)) is None:
            return
        call = read_call(made) if made else None
        if call is not None:
            self._ledger.called(snapshot, call, self._now)
        elif isinstance(event.payload, RunStarted):
            self._ledger.started(snapshot, self._now)
        self._ledger.learned(event.subject, learned, call is not None and call.read_only)

    def _score_guard(self, subject: str, call: ToolCall) -> None:
        report = self._report
        report.calls += 1
        report.failures += not call.ok
        self._runs.add(subject)
        self._unmeasured.add(subject)
        report.sizes.transcript_tokens += estimate(
            f"{call.tool} {call.arguments} {call.error or call.result or ''}"
        )
        rule, verdict = judge(
            self.pipeline, subject, call.tool, call.arguments, self._now, dependency=call.dependency
        )
        if verdict.action != "allow" and call.code != PRECHECK_FAILED:
            (report.blocked if verdict.action == "block" else report.warned).count(call.ok)
            report.rules.setdefault(f"{verdict.action}: {rule}", Flagged()).count(call.ok)

    def _guess(self, subject: str, tool: str) -> None:
        """Note what the playbook and the baseline would advise now, to be judged once the fix is known."""
        snapshot = self.pipeline.snapshot(subject)
        if snapshot is None or not snapshot.recoveries or snapshot.failures[-1].error_kind == "unavailable":
            return
        recovery = snapshot.recoveries[-1]
        playbook = self.pipeline.playbook(keys.error_key(recovery.error_class, recovery.scope))
        best = errors.best_fix(playbook) if playbook else None
        earlier = self._by_tool[recovery.scope, tool]
        baseline = max(earlier, key=earlier.__getitem__, default=None)
        self._guesses[subject][recovery.operation] = _Guess(
            _first(best.steps) if best else None, baseline, earlier
        )

    def _score_fixes(self, subject: str, observations: list[Observation]) -> None:
        tally = self._report.first_steps
        for observation in observations:
            if not isinstance(delta := observation.delta, ErrorDelta):
                continue
            for attempt in delta.attempts:
                guess = self._guesses[subject].pop(delta.operation, None)
                if guess is None or not attempt.ok:
                    continue
                first = _first(attempt.steps)
                guess.earlier[first] += 1
                tally.fixes += 1
                if guess.playbook is not None:
                    tally.predicted += 1
                    tally.right += guess.playbook == first
                    tally.baseline_right += guess.baseline == first
                    tally.both_right += guess.playbook == guess.baseline == first

    def _measure(self, subject: str) -> None:
        if subject in self._unmeasured:
            self._unmeasured.remove(subject)
            self.pipeline.summarise()
            sizes = self._report.sizes
            sizes.context_tokens += render(self.pipeline, subject, self._now, budget=sizes.budget).tokens


@dataclass(slots=True)
class _Guess:
    playbook: str | None
    baseline: str | None
    earlier: Counter[str]


def _first(steps: list[Step]) -> str:
    """Retrying and changing arguments go by those names, so that a tool's operations can share them."""
    if not steps:
        return "(nothing)"
    return steps[0].operation if steps[0].role == "call" else f"({steps[0].role})"


def _lesson(view: Pipeline, playbook: Playbook, now: Time) -> Lesson:
    """Its advice is what another run would be told."""
    reader = Reader(view, Snapshot("", scope=playbook.scope), now)
    tool = next(
        (step.tool for fix in playbook.fixes for step in fix.steps if step.operation == playbook.name),
        playbook.name,
    )
    advice = fix_advice.for_class(reader, tool, keys.error_class_of(playbook.key))
    told = escape(fix_advice.fixed_by(advice)) if advice else None
    return Lesson(playbook.name, playbook.template or "", playbook.scope, playbook.occurrences, told)
