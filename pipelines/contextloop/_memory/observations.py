"""What the fast loop tells the slow loop: one mergeable delta per key, however many events were behind it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter
from typing import Annotated, TypeVar, assert_never

import msgspec
from msgspec.structs import astuple, replace

from contextloop._events.types import ToolCall
from contextloop._memory import keys, sizes
from contextloop._memory.calls import cures
from contextloop._memory.calls.call import Call, Error
from contextloop._memory.impact import cohorts
from contextloop._memory.impact.records import Cohort, Ruled
from contextloop._memory.lessons import habits
from contextloop._memory.lessons.records import Habits, LessonDelta, WordsUsed
from contextloop._memory.lessons.sharing import Author
from contextloop._memory.procedural.records import ErrorDelta, RuleDelta
from contextloop._memory.semantic import tools, windows
from contextloop._memory.semantic.caps import DEPENDENCY_USERS, TOOL_SAMPLES
from contextloop._memory.semantic.records import (
    Bucket,
    ErrorClass,
    Hold,
    IncidentCase,
    IncidentDelta,
    IntentDelta,
    Sample,
    SuspectDelta,
    ToolDelta,
    Trial,
)
from contextloop._record import Record, Time

Delta = ToolDelta | IntentDelta | IncidentDelta | ErrorDelta | RuleDelta | SuspectDelta
DeltaT = TypeVar("DeltaT", bound=Delta)
T = TypeVar("T")

_Name = tuple[str, str | None, bool]
"""A tool or a dependency: its name, its scope, and whether it is a dependency."""
_Caller = tuple[str | None, str | None]
"""An event's source and owner."""

_ITEMS_PER_RECORD = 100
_BUCKETS_PER_RECORD = 25  # Each brings up to 8 error classes with it.


class _Made(msgspec.Struct, gc=False):
    """A call, as a tool's statistics need it. `retry_at` is the end of the wait that its error stated."""

    time: Time
    subject: str
    operation: str
    error: Error | None
    duration_ms: float | None
    caller: _Caller
    blocked: bool
    retry_at: Time | None


class Observation(Record):
    """A record of the private `observations` topic."""

    key: Annotated[str, "The key of the record that it bears on."]
    scope: Annotated[str | None, "That record's scope."]
    delta: Annotated[Delta, "The news."]
    lessons: Annotated[list[LessonDelta], "News for an index of lessons, in order, in place of `delta`."] = []
    impact: Annotated[Cohort | Ruled | None, "News of a holdout or the guard's log, likewise."] = None

    def misfit(self) -> TypeError:
        """The error for news that no fold takes under this key. In a worker it makes a dead letter."""
        news = self.impact or next(iter(self.lessons), self.delta)
        return TypeError(f"nothing folds a {type(news).__name__} into {self.key}")


_NO_DELTA = SuspectDelta("")
"""Goes with lessons. A slow loop of release 0.1.0 reads only this, and does nothing with it."""


class Observations:
    """Gathers deltas until they are drained. Each method returns the delta to add to.

    `shared_arguments` names the arguments, as `name` or `tool.name`, whose values playbooks may hold.
    """

    def __init__(self, shared_arguments: Collection[str] = ()) -> None:
        self.shared_arguments = frozenset(shared_arguments)
        self._pending: dict[str, Observation] = {}
        # Nearly every event adds to these two, so they take it as it is, and `drain` does the rest.
        self._calls: defaultdict[_Name, list[_Made]] = defaultdict(list)
        self._trials: defaultdict[tuple[str, str | None], list[Trial]] = defaultdict(list)
        self._dependencies: dict[_Name, str] = {}
        self._users: defaultdict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)
        self._lessons: dict[str, Observation] = {}
        self._habits: defaultdict[str | None, Habits] = defaultdict(Habits)
        self._impact: dict[tuple[object, ...], Observation] = {}
        self.taught: list[tuple[bytes, str]] = []
        """The digest of each subject that has had a part in a lesson, with the key of that lesson's index."""

    def drain(self) -> list[Observation]:
        """Take all that has gathered, as records that each fit in a Kafka message."""
        drained = []
        for (name, scope, is_dependency), made in self._calls.items():
            key = (keys.dependency_key if is_dependency else keys.tool_key)(name, scope)
            delta = ToolDelta(name, is_dependency, self._dependencies.get((name, scope, is_dependency)))
            delta.users = (
                list(self._users.pop((name, scope), ()))[-DEPENDENCY_USERS:] if is_dependency else []
            )
            drained += [Observation(key, scope, part) for part in _count(delta, made)]
        for (operation, scope), trials in self._trials.items():
            key = keys.suspects_key(operation, scope)
            drained += [Observation(key, scope, SuspectDelta(operation, part)) for part in _chunks(trials)]
        drained += [
            replace(each, delta=part) for each in self._pending.values() for part in _split(each.delta)
        ]
        for scope, counted in self._habits.items():
            self.lesson(keys.habits_key(scope), scope, counted)
        # These go first, so that an erasure follows them.
        drained += self._impact.values()
        self._impact.clear()
        drained += [
            replace(each, lessons=part) for each in self._lessons.values() for part in _fitted(each.lessons)
        ]
        for gathered in (
            self._calls,
            self._trials,
            self._dependencies,
            self._pending,
            self._lessons,
            self._habits,
        ):
            gathered.clear()
        return drained

    def call(
        self,
        subject: str,
        payload: ToolCall,
        call: Call,
        time: Time,
        scope: str | None,
        caller: _Caller = (None, None),
    ) -> None:
        """Count a call, for its tool and for its dependency."""
        made = (time, subject, call.operation, call.error, payload.duration_ms, caller, payload.blocked)
        retry_at = cures.retry_at(payload, call.error.kind, time) if call.error else None
        # A tool may reach many services, so a wait is kept with the dependency if the call names one.
        own_wait = None if payload.dependency else retry_at
        self._calls[call.tool, scope, False].append(_Made(*made, own_wait))
        if payload.dependency is not None:
            self._dependencies[call.tool, scope, False] = payload.dependency
            self._users[payload.dependency, scope][call.tool] = None
            self._calls[payload.dependency, scope, True].append(_Made(*made, retry_at))

    def trial(self, call: Call, again: bool, time: Time, scope: str | None, repeat: bool = False) -> None:
        """Report a call's outcome, in digests, to its operation's suspects."""
        trial = Trial(time, call.fingerprint, call.names, again, repeat=repeat)
        if call.error is not None:
            trial.error_class, trial.blamed = call.error.error_class, call.error.blamed
        self._trials[call.operation, scope].append(trial)

    def intent(self, intent: str, scope: str | None) -> IntentDelta:
        return self._delta(keys.intent_key(intent, scope), scope, lambda: IntentDelta(intent))

    def incident(self, kind: str, subject_class: str | None, scope: str | None) -> IncidentDelta:
        key = keys.incident_key(kind, subject_class, scope)
        return self._delta(key, scope, lambda: IncidentDelta(kind, subject_class))

    def error(self, error_class: str, operation: str, template: str, scope: str | None) -> ErrorDelta:
        return self._delta(keys.error_key(error_class, scope), scope, lambda: ErrorDelta(operation, template))

    def rules(self, key: str, scope: str | None) -> RuleDelta:
        return self._delta(key, scope, RuleDelta)

    def lesson(self, key: str, scope: str | None, delta: LessonDelta) -> None:
        """A key's news keeps its order, so that an erasure follows what it erases. That names no scope."""
        observation = self._lessons.get(key)
        if observation is None:
            observation = self._lessons[key] = Observation(key, scope, _NO_DELTA)
        observation.scope = observation.scope or scope
        observation.lessons.append(delta)

    def teach(self, author: Author, key: str, scope: str | None, delta: LessonDelta, time: Time) -> None:
        """Send a lesson that the author has written, and the words that its owner used in it."""
        self.lesson(key, scope, delta)
        self.taught += [(who, key) for who in (author.run, *author.owners, *author.about)]
        for vocabulary, used in author.used.items():
            key = keys.witnesses_key(vocabulary, scope)
            self.lesson(key, scope, WordsUsed(author.owners[0], time, used))
            self.taught.append((author.owners[0], key))

    def habits(self, scope: str | None, delta: Habits) -> None:
        habits.merge(self._habits[scope], delta)

    def cohort(self, scope: str | None, change: Cohort) -> None:
        place = scope, *cohorts.place(change)
        if (known := self._impact.get(place)) and isinstance(known.impact, Cohort):
            cohorts.add(known.impact, change)
        else:
            self._impact[place] = Observation(keys.cohorts_key(scope), scope, _NO_DELTA, impact=change)

    def ruled(self, scope: str | None, run: Ruled) -> None:
        key = keys.ruled_key(scope)
        self._impact[scope, run.subject] = Observation(key, scope, _NO_DELTA, impact=run)
        self.taught.append((keys.digest(run.subject), key))

    def _delta(self, key: str, scope: str | None, new: Callable[[], DeltaT]) -> DeltaT:
        observation = self._pending.get(key)
        if observation is None:
            observation = self._pending[key] = Observation(key, scope, new())
        return observation.delta  # type: ignore[return-value]  # A key has one kind of delta.


def _count(delta: ToolDelta, made: list[_Made]) -> Iterator[ToolDelta]:
    by_start: defaultdict[Time, list[_Made]] = defaultdict(list)
    classes: dict[str, ErrorClass] = {}
    for each in made:
        by_start[Time(each.time - each.time % windows.FINEST)].append(each)
        if (error := each.error) and error.error_class not in classes:
            classes[error.error_class] = ErrorClass(error.error_class, each.operation, error.template)
    buckets = [_bucket(start, calls) for start, calls in by_start.items()]
    latest = sorted([each for each in made if not each.blocked], key=attrgetter("time"))[-TOOL_SAMPLES:]
    samples = [_sample(each) for each in latest]
    holds = tools.longest(
        Hold(each.time, each.retry_at, each.operation, tools.name_digest(each.caller[1]))
        for each in made
        if each.retry_at is not None
    )
    for chunk in _chunks(buckets, _BUCKETS_PER_RECORD):
        named = {name for bucket in chunk for name in bucket.errors}
        named.update(sample.error_class for sample in samples if sample.error_class)
        yield replace(
            delta,
            buckets={str(bucket.start): bucket for bucket in chunk},
            samples=samples,
            holds=holds,
            error_classes={name: classes[name] for name in sorted(named)},
        )
        samples, holds = [], []


def _bucket(start: Time, made: list[_Made]) -> Bucket:
    errors = [each.error.error_class if each.error else None for each in made if not each.blocked]
    durations = [each.duration_ms for each in made if not each.blocked]
    return windows.trimmed(windows.counted(start, errors, durations, blocked=len(made) - len(errors)))


def _sample(made: _Made) -> Sample:
    time, run, error, duration_ms = made.time, keys.digest(made.subject), made.error, made.duration_ms
    if error is None:
        return Sample(time, run, None, None, duration_ms)
    producer, whose = tools.caller(*made.caller)
    return Sample(time, run, error.error_class, error.kind, duration_ms, whose, producer)


def _split(delta: Delta) -> Iterator[Delta]:
    match delta:
        case IntentDelta():
            yield from (replace(delta, runs=runs) for runs in _fitted(delta.runs))
        case IncidentDelta():
            yield from (replace(delta, cases=cases) for cases in _fitted(list(_news(delta.cases))))
        case RuleDelta():
            yield from (RuleDelta([rule]) for rule in delta.rules)
            yield from (RuleDelta(reviews=[review]) for review in delta.reviews)
        case ErrorDelta():
            first, *rest = _fitted(delta.attempts)
            yield replace(delta, attempts=first)
            yield from (replace(delta, failures=0, attempts=attempts, retries=[]) for attempts in rest)
        case ToolDelta() | SuspectDelta():
            yield delta
        case _:
            assert_never(delta)


def _news(cases: list[IncidentCase]) -> Iterator[IncidentCase]:
    """Each report lists all that was done so far, so leave out what the one before it listed."""
    before: dict[bytes, tuple[tuple[Time, Time | None], set[tuple[object, ...]]]] = {}
    for case in cases:
        span, listed = before.get(case.id, (None, set()))
        before[case.id] = (case.opened, case.resolved), set(map(astuple, case.actions))
        if span == (case.opened, case.resolved):
            case = replace(case, actions=[each for each in case.actions if astuple(each) not in listed])
        yield case


def _fitted(items: list[T]) -> list[list[T]]:
    """Chunks of items that hold users' text, which are bounded in bytes too."""
    if len(items) < 2:
        return [items]
    return [piece for chunk in _chunks(items) for piece in sizes.pieces(chunk)]


def _chunks(items: list[T], most: int = _ITEMS_PER_RECORD) -> list[list[T]]:
    """At least one chunk, even of nothing."""
    return [items[start : start + most] for start in range(0, len(items) or 1, most)]
