"""The statistics of tools, intents and incidents, and the deltas that the fast loop sends for them."""

from typing import Annotated, Literal

from contextloop._events.types import ErrorKind
from contextloop._record import Immutable, Record, Time

Health = Literal["healthy", "degraded", "down"]
State = Literal[
    "down", "last seen down", "degraded", "denied", "failing", "last seen failing", "healthy", "idle"
]


class Bucket(Immutable):
    """The calls in one stretch of event time."""

    start: Annotated[Time, "When it starts."]
    calls: Annotated[int, "Calls made."] = 0
    failures: Annotated[int, "Calls that failed."] = 0
    blocked: Annotated[int, "Calls that the guard stopped, which are not among `calls`."] = 0
    errors: Annotated[dict[str, int], "Failures by error class, for the commonest classes."] = {}
    latencies: Annotated[dict[str, int], "Calls by duration: bin `n` ends at 1.25 to the power n ms."] = {}

    def __hash__(self) -> int:
        return hash((self.start, self.calls))


class Sample(Immutable):
    """One call."""

    time: Annotated[Time, "When it was made."]
    run: Annotated[bytes, "A digest of the subject that made it."]
    error_class: Annotated[str | None, "The id of its error class; null if it succeeded."]
    error_kind: Annotated[ErrorKind | None, "The kind of its error."]
    duration_ms: Annotated[float | None, "How long it took."]
    owner: Annotated[bytes | None, "For a failure: a digest of its owner."] = None
    source: Annotated[bytes | None, "For a failure: a digest of its source, if that names a producer."] = None


class Hold(Immutable):
    """A wait that a service asked for."""

    time: Annotated[Time, "When it asked."]
    until: Annotated[Time, "When it said that it would take calls again."]
    operation: Annotated[str, "The operation of the call that it answered."]
    owner: Annotated[bytes | None, "A digest of that call's owner."]


class ErrorClass(Immutable):
    """An operation and the masked template of its error."""

    id: Annotated[str, "A digest of the two."]
    operation: Annotated[str, "The operation."]
    template: Annotated[str, "The template."]


class Count(Record):
    """How often something was seen."""

    name: Annotated[str, "What was seen."]
    count: Annotated[int, "How often."]


class Window(Record):
    """The figures of a stretch of calls."""

    name: Annotated[str, "`1m`, `5m`, `1h`, `24h` or `last100`."]
    calls: Annotated[int, "Calls made."]
    failures: Annotated[int, "Calls that failed."]
    blocked: Annotated[int, "Calls that the guard stopped."]
    failure_rate: Annotated[float, "Failures over calls; 0 with no calls."]
    errors: Annotated[list[Count], "The commonest error classes, by id."]
    p50_ms: Annotated[float | None, "The median duration, to within 12%."]
    p95_ms: Annotated[float | None, "The 95th percentile."]
    p99_ms: Annotated[float | None, "The 99th percentile."]


class ToolStats(Record):
    """How a tool or a dependency is doing. `health` and `windows` are as of the record's `updated`."""

    name: Annotated[str, "The tool or the dependency."]
    is_dependency: Annotated[bool, "Whether this is a dependency, whose calls its tools count too."] = False
    dependency: Annotated[str | None, "The dependency that the tool last named."] = None
    health: Annotated[Health, "`healthy`, `degraded` or `down`."] = "healthy"
    windows: Annotated[list[Window], "The figures of each window."] = []
    error_classes: Annotated[list[ErrorClass], "The commonest and the latest error classes."] = []
    samples: Annotated[list[Sample], "The last 100 calls, oldest first."] = []
    ten_seconds: Annotated[list[Bucket], "The last 5 minutes, in buckets of 10 seconds."] = []
    five_minutes: Annotated[list[Bucket], "The last hour, in buckets of 5 minutes."] = []
    hours: Annotated[list[Bucket], "The last 24 hours, in buckets of an hour."] = []
    users: Annotated[list[str], "For a dependency: the last 64 tools that named it."] = []
    holds: Annotated[list[Hold], "The longest stated wait of each operation and owner."] = []
    total: Annotated[Bucket | None, "All its calls; null if release 0.1.0 has written the record."] = None
    last_state: Annotated[State | None, "Its state at its last call."] = None
    since: Annotated[Time | None, "When that state began."] = None


class ToolDelta(Record):
    """New calls of a tool or a dependency."""

    name: Annotated[str, "The tool or the dependency."]
    is_dependency: Annotated[bool, "Whether this is a dependency."] = False
    dependency: Annotated[str | None, "The dependency that the tool last named."] = None
    buckets: Annotated[dict[str, Bucket], "The calls in buckets of 10 seconds, by start."] = {}
    samples: Annotated[list[Sample], "The latest of the calls."] = []
    error_classes: Annotated[dict[str, ErrorClass], "Their error classes, by id."] = {}
    users: Annotated[list[str], "For a dependency: the tools that made the calls."] = []
    holds: Annotated[list[Hold], "The waits that the calls were told of."] = []


class Suspect(Immutable):
    """A call that failed, or a name that an error blamed."""

    time: Annotated[Time, "When it last failed."]
    error_class: Annotated[str, "The id of that failure's error class."]
    failures: Annotated[int, "Its failures, leaving out each run's repeats of one call."]
    successes: Annotated[int, "Calls that have used the name and worked; counting stops past `failures`."]


class TrackRecord(Record):
    """How the calls that showed a sign turned out, with older ones counting for less."""

    calls: Annotated[float, "The calls."] = 0.0
    failures: Annotated[float, "Those that failed."] = 0.0


class Suspects(Record):
    """What keeps failing for one operation. Each map is keyed by a digest in hex, least recent first."""

    operation: Annotated[str, "The operation."]
    calls: Annotated[dict[str, Suspect], "Calls that failed and have not worked since."] = {}
    names: Annotated[dict[str, Suspect], "Names from the arguments that an error repeated."] = {}
    signs: Annotated[dict[str, TrackRecord], "How well each kind of suspicion has predicted failure."] = {}
    cleared: Annotated[dict[str, Time], "Calls that failed and then worked, with when they worked."] = {}


class Trial(Record):
    """One call, in digests."""

    time: Annotated[Time, "When it was made."]
    call: Annotated[bytes, "A digest of the tool and its arguments."]
    names: Annotated[bytes, "Four bytes for each word of its arguments."]
    again: Annotated[bool, "Whether it had already failed in the same run."]
    error_class: Annotated[str | None, "The id of its error class; null if it succeeded."] = None
    blamed: Annotated[bytes | None, "The one of `names` that its error repeated."] = None
    repeat: Annotated[bool, "Whether it failed again with nothing changed, which is no new evidence."] = False


class SuspectDelta(Record):
    """New calls of an operation."""

    operation: Annotated[str, "The operation."]
    trials: Annotated[list[Trial], "The calls, in order."] = []


class RunOutcome(Immutable):
    """How one run went."""

    time: Annotated[Time, "When it ended."]
    run: Annotated[bytes, "A digest of its subject."]
    ok: Annotated[bool, "Whether it reached its goal."]
    chain: Annotated[list[str], "The operations that succeeded, in order of first success."]
    failed: Annotated[list[str], "The operations that failed."]


class Chain(Record):
    """A sequence of operations that successful runs took."""

    operations: Annotated[list[str], "The operations."]
    runs: Annotated[int, "How many runs took it."]


class IntentStats(Record):
    """The last 100 runs with one intent."""

    intent: Annotated[str, "The intent."]
    successes: Annotated[int, "How many of the runs reached their goal."] = 0
    chains: Annotated[list[Chain], "The commonest chains of the successful runs."] = []
    failing: Annotated[list[Count], "The operations that failed in the most runs."] = []
    runs: Annotated[list[RunOutcome], "The runs, oldest first."] = []


class IntentDelta(Record):
    """Runs that have ended."""

    intent: Annotated[str, "Their intent."]
    runs: Annotated[list[RunOutcome], "The runs."] = []


class IncidentAction(Immutable):
    """Something done while an incident was open."""

    name: Annotated[str, "The tool, or the kind of change."]
    time: Annotated[Time, "When it was done."]
    ok: Annotated[bool, "Whether the call itself succeeded."]


class IncidentCase(Record):
    """One incident, as the subjects that it reached saw it."""

    id: Annotated[bytes, "A digest of its id."]
    opened: Annotated[Time, "When it opened."]
    resolved: Annotated[Time | None, "When it was resolved."] = None
    cause: Annotated[str | None, "Its declared cause, masked."] = None
    changed: Annotated[Time | None, "The latest change in the 30 minutes before it, if any."] = None
    change_kind: Annotated[str | None, "That change's kind."] = None
    change_version: Annotated[str | None, "That change's version."] = None
    watched: Annotated[int, "For how many microseconds its subject had been known."] = 0
    after_changes: Annotated[int, "How many of those lay within 30 minutes after a change."] = 0
    actions: Annotated[list[IncidentAction], "What was done about it, in order."] = []


class IncidentStats(Record):
    """The last 100 incidents of one kind and class."""

    kind: Annotated[str, "The incidents' kind."]
    subject_class: Annotated[str | None, "Their `class` label."] = None
    after_change: Annotated[int, "How many began within 30 minutes after a change."] = 0
    base_rate: Annotated[
        float | None, "The share of all time that is so close after a change; null on under 6 hours."
    ] = None
    change_kinds: Annotated[list[Count], "Those changes, by kind."] = []
    versions: Annotated[list[Count], "Those changes, by version."] = []
    causes: Annotated[list[Count], "The commonest declared causes."] = []
    median_seconds_to_resolve: Annotated[float | None, "The median time to resolve."] = None
    cases: Annotated[list[IncidentCase], "The incidents, oldest first."] = []


class IncidentDelta(Record):
    """Reports on incidents, to be merged by id."""

    kind: Annotated[str, "The incidents' kind."]
    subject_class: Annotated[str | None, "Their `class` label."] = None
    cases: Annotated[list[IncidentCase], "The reports."] = []


class Semantic(Record):
    """A record of `context.semantic`."""

    key: Annotated[str, "The record's key."]
    version: Annotated[int, "The offset in `observations` that last changed it."]
    expires: Annotated[Time, "When it is dropped if nothing more happens."]
    last_failure: Annotated[Time | None, "When a tool or a dependency last failed."]
    scope: Annotated[str | None, "The scope that it holds in."]
    updated: Annotated[Time, "When its figures were worked out."]
    summary: Annotated[str, "The figures in one sentence."]
    stats: Annotated[ToolStats | IntentStats | IncidentStats | Suspects, "The figures."]
