"""What the fast loop tells the slow loop: one mergeable delta per key, however many events were behind it."""

from collections.abc import Callable, Collection, Iterator
from typing import Annotated, TypeVar

from msgspec.structs import replace

from contextloop._memory import calls, keys
from contextloop._memory.call import Call
from contextloop._memory.procedural.records import ErrorDelta, RuleDelta
from contextloop._memory.semantic import tools, windows
from contextloop._memory.semantic.records import (
    Bucket,
    ErrorClass,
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

_ITEMS_PER_RECORD = 100


class Observation(Record):
    """A record of the private `observations` topic."""

    key: Annotated[str, "The key of the record that it bears on."]
    scope: Annotated[str | None, "That record's scope."]
    delta: Annotated[Delta, "The news."]


class Observations:
    """Gathers deltas until they are drained. Each method returns the delta to add to.

    `shared_arguments` names the arguments, as `name` or `tool.name`, whose values playbooks may hold.
    """

    def __init__(self, shared_arguments: Collection[str] = ()) -> None:
        self.shared_arguments = frozenset(shared_arguments)
        self._pending: dict[str, Observation] = {}

    def __bool__(self) -> bool:
        return bool(self._pending)

    def drain(self) -> list[Observation]:
        """Take all that has gathered, as records that each fit in a Kafka message."""
        pending, self._pending = self._pending, {}
        return [replace(each, delta=part) for each in pending.values() for part in _split(each.delta)]

    def call(self, subject: str, call: Call, time: Time, scope: str | None) -> None:
        """Count a call, for its tool and for its dependency."""
        tool, dependency, error = call.payload.tool, call.payload.dependency, call.error
        sample = None
        if not call.payload.blocked:
            error_class, kind = (error.error_class, error.kind) if error else (None, None)
            sample = Sample(time, keys.digest(subject), error_class, kind, call.payload.duration_ms)
        delta = self._delta(keys.tool_key(tool, scope), scope, lambda: ToolDelta(tool))
        _count(delta, call, time, sample)
        if dependency is not None:
            delta.dependency = dependency
            key = keys.dependency_key(dependency, scope)
            _count(self._delta(key, scope, lambda: ToolDelta(dependency, True)), call, time, sample)

    def trial(self, call: Call, again: bool, time: Time, scope: str | None) -> None:
        """Report a call's outcome, in digests, to its operation's suspects."""
        trial = Trial(
            time, call.fingerprint, calls.name_digests(calls.names_in(call.payload.arguments)), again
        )
        if error := call.error:
            blamed = calls.blamed_name(error.line, error.template, call.arguments)
            trial.error_class, trial.blamed = error.error_class, blamed and calls.name_digests([blamed])
        key = keys.suspects_key(call.operation, scope)
        self._delta(key, scope, lambda: SuspectDelta(call.operation)).trials.append(trial)

    def intent(self, intent: str, scope: str | None) -> IntentDelta:
        return self._delta(keys.intent_key(intent, scope), scope, lambda: IntentDelta(intent))

    def incident(self, kind: str, subject_class: str | None, scope: str | None) -> IncidentDelta:
        key = keys.incident_key(kind, subject_class, scope)
        return self._delta(key, scope, lambda: IncidentDelta(kind, subject_class))

    def error(self, error_class: str, operation: str, template: str, scope: str | None) -> ErrorDelta:
        return self._delta(keys.error_key(error_class, scope), scope, lambda: ErrorDelta(operation, template))

    def rules(self, key: str, scope: str | None) -> RuleDelta:
        return self._delta(key, scope, RuleDelta)

    def _delta(self, key: str, scope: str | None, new: Callable[[], DeltaT]) -> DeltaT:
        observation = self._pending.get(key)
        if observation is None:
            observation = self._pending[key] = Observation(key, scope, new())
        return observation.delta  # type: ignore[return-value]  # A key has one kind of delta.


def _count(delta: ToolDelta, call: Call, time: Time, sample: Sample | None) -> None:
    start = Time(time - time % windows.FINEST)
    name = str(start)
    bucket = delta.buckets.get(name)
    if bucket is None:
        bucket = delta.buckets[name] = Bucket(start)
    if sample is None:
        bucket.blocked += 1
        return
    windows.count(bucket, sample)
    delta.samples.append(sample)
    if (error := call.error) and error.error_class not in delta.error_classes:
        delta.error_classes[error.error_class] = ErrorClass(error.error_class, call.operation, error.template)


def _split(delta: Delta) -> Iterator[Delta]:
    match delta:
        case ToolDelta():
            yield from _split_calls(delta)
        case SuspectDelta():
            yield from (replace(delta, trials=trials) for trials in _chunks(delta.trials))
        case IntentDelta():
            yield from (replace(delta, runs=runs) for runs in _chunks(delta.runs))
        case IncidentDelta():
            yield from (replace(delta, cases=cases) for cases in _chunks(delta.cases))
        case RuleDelta():
            yield from (RuleDelta([rule]) for rule in delta.rules)
        case ErrorDelta():
            first, *rest = _chunks(delta.attempts)
            yield replace(delta, attempts=first)
            yield from (replace(delta, failures=0, attempts=attempts, retries=[]) for attempts in rest)


def _split_calls(delta: ToolDelta) -> Iterator[ToolDelta]:
    samples = tools.latest(delta.samples)
    for bucket in delta.buckets.values():
        windows.trim_errors(bucket)
    for buckets in _chunks(list(delta.buckets.items())):
        named = {name for _, bucket in buckets for name in bucket.errors}
        named.update(sample.error_class for sample in samples if sample.error_class)
        classes = {name: delta.error_classes[name] for name in sorted(named)}
        yield replace(delta, buckets=dict(buckets), samples=samples, error_classes=classes)
        samples = []


def _chunks(items: list[T]) -> list[list[T]]:
    """At least one chunk, even of nothing."""
    return [
        items[start : start + _ITEMS_PER_RECORD] for start in range(0, len(items) or 1, _ITEMS_PER_RECORD)
    ]
