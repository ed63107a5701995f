"""The event types. A field that holds any JSON value holds it as JSON text, which Avro can carry."""

from typing import Annotated, Literal

from contextloop._record import Record, Time

ErrorKind = Literal["unavailable", "throttled", "denied", "rejected"]
Share = Literal["values", "common"]
RuleAction = Literal["warn", "block"]
ReviewState = Literal["approved", "pinned", "retired", "cleared"]

REVIEW = "contextloop_review"
"""The signal by which a person decides about learned advice. Its payload is a `Review`."""
NOTE = "run_note"
"""The signal by which a run writes down what it learned, as `{"text": ...}`."""
USER_TURN = "user_turn_started"
"""The signal that the user has spoken again, which may change how a call turns out."""
TOLD = "contextloop_told"
"""The signal by which a run in a holdout counts the context that it was given, as `{"tokens": ...}`."""
RULING = "contextloop_ruling"
"""The signal that the guard has warned of a call or blocked it."""
PRECHECK_FAILED = "precheck_failed"
"""The `code` of a call that the agent's own program turned down before the guard could be asked."""


class RunStarted(Record):
    """Opens a run, or resumes it."""

    intent: Annotated[str | None, "What the run is for, from a small set of names such as `refund`."] = None
    reads: Annotated[list[str], "Subjects that the run reads and does not write."] = []
    goal: Annotated[str | None, "The task, in words. Another goal starts a new task in the same run."] = None
    tools: Annotated[list[str], "The names of the tools that the run has; empty if unknown."] = []
    holdout: Annotated[
        float | None, "The share of runs that get no learned advice. Only a run's first start counts."
    ] = None


class RunEnded(Record):
    """Closes a run."""

    ok: Annotated[bool | None, "Whether the run reached its goal; null if unknown."] = None
    summary: Annotated[str | None, "What came of the run."] = None


class RunCheckpoint(Record):
    """The state from which another process can resume a run. It is neither cut nor redacted."""

    step: Annotated[int, "How far the run has come."]
    state: Annotated[str, "The declared state, as JSON text."] = "null"
    attempt: Annotated[int, "Rises with each resume; a checkpoint from a lower attempt is ignored."] = 0
    holder: Annotated[str | None, "Who makes this attempt; the first to claim an attempt keeps it."] = None


class ToolCall(Record):
    """An action and its outcome."""

    tool: Annotated[str, "The tool's name."]
    ok: Annotated[bool, "Whether the call succeeded."]
    arguments: Annotated[str, "The arguments, as JSON text."] = "{}"
    error: Annotated[str | None, "What the tool said when it failed."] = None
    code: Annotated[str | None, "An exit code, an HTTP status or an exception's name."] = None
    error_kind: Annotated[
        ErrorKind | None, "`unavailable`, `throttled`, `denied` or `rejected`; worked out when null."
    ] = None
    result: Annotated[str | None, "What the tool returned."] = None
    duration_ms: Annotated[float | None, "How long the call took."] = None
    read_only: Annotated[bool | None, "Whether the call changes nothing; worked out when null."] = None
    dependency: Annotated[str | None, "The service behind the tool, which other tools may share."] = None
    blocked: Annotated[bool, "The guard stopped the call, so it was never made."] = False
    receipt: Annotated[str | None, "The id of the receipt for the context that led to the call."] = None
    retry_after: Annotated[float | None, "For a failure: the seconds that the service said to wait."] = None


class Fact(Record):
    """A named value. The newest by event time wins."""

    name: Annotated[str, "The fact's name within its subject."]
    value: Annotated[str | None, "The value, as JSON text; null removes the fact."]
    ttl_seconds: Annotated[float | None, "How long the value holds; null for ever."] = None


class Link(Record):
    """An edge of the state graph, from the event's subject."""

    relation: Annotated[str, "What the edge means, such as `assigned_to`."]
    target: Annotated[str, "The subject that the edge points to."]
    removed: Annotated[bool, "Removes the edge."] = False


class Task(Record):
    """A pending action."""

    name: Annotated[str, "The task's name within its subject."]
    priority: Annotated[float, "Higher goes first."] = 0.0
    due: Annotated[Time | None, "When it should be done."] = None
    done: Annotated[bool, "Takes the task off the queue."] = False


class Change(Record):
    """A deploy, push or configuration change: a candidate cause of incidents."""

    kind: Annotated[str, "Such as `deploy`, `push` or `config`."] = "change"
    version: Annotated[str | None, "The version after the change."] = None
    previous: Annotated[str | None, "The version before it."] = None
    summary: Annotated[str | None, "What changed."] = None


class Incident(Record):
    """Opens or resolves an incident."""

    id: Annotated[str | None, "Joins the opening to the resolution; by default, the subject and kind."] = None
    kind: Annotated[str | None, "Such as `high_cpu`. Needed to open an incident."] = None
    status: Annotated[Literal["open", "resolved"], "`open` or `resolved`."] = "open"
    cause: Annotated[str | None, "The cause, if somebody has declared one."] = None
    summary: Annotated[str | None, "What is wrong."] = None


class When(Record):
    """What a written playbook applies to: a tool, an incident kind or a signal type."""

    tool: Annotated[str | None, "Failures of this tool."] = None
    error: Annotated[str | None, "With `tool`: only errors that contain this text, in any case."] = None
    incident: Annotated[str | None, "Incidents of this kind."] = None
    signal: Annotated[str | None, "Signals of this type."] = None
    condition: Annotated[
        str | None, "With `tool`: JMESPath over `arguments`, `facts` and `stats`. In JSON it is `if`."
    ] = None


class WrittenStep(Record):
    """A step of a written playbook."""

    tool: Annotated[str, "The tool to call, or the step in words."]
    arguments: Annotated[str | None, "Its arguments, as JSON text."] = None


class WrittenPlaybook(Record):
    """A rule that a person wrote, shown beside the learned playbooks."""

    when: Annotated[When, "What it applies to. A later event with the same subject and `when` replaces it."]
    advice: Annotated[str | None, "What to do, in words."] = None
    steps: Annotated[list[WrittenStep], "What to do, as calls."] = []
    removed: Annotated[bool, "Removes the rule."] = False
    action: Annotated[RuleAction | None, "`warn` or `block`: what to do before a call that it fits."] = None


class Move(Record):
    """What one step of learned advice does, with no word of it."""

    operation: Annotated[str, "The operation."]
    marks: Annotated[str, "The marks of the words that it puts in the call, in hexadecimal."] = ""


class Review(Record):
    """A person's decision about a fix, an example or a note."""

    id: Annotated[str, "The advice's id, or `scope`, which is `approved` to show approved advice only."]
    state: Annotated[ReviewState, "`approved`, `pinned`, `retired`, or `cleared` to take a decision back."]
    who: Annotated[str, "Who decided."]
    why: Annotated[str, "Why."]
    problem: Annotated[str, "For a retired fix: the error class or incident kind that it was for."] = ""
    moves: Annotated[list[Move], "For retired advice: its steps, by which it is known in another form."] = []


class Forget(Record):
    """Erases the subject, the subjects that it owns, and its entries in other subjects."""


class Signal(Record):
    """An event of any other type."""

    data: Annotated[str, "The payload, as JSON text."] = "null"


Payload = (
    RunStarted
    | RunEnded
    | RunCheckpoint
    | ToolCall
    | Fact
    | Link
    | Task
    | Change
    | Incident
    | WrittenPlaybook
    | Forget
    | Signal
)


class Event(Record):
    """Something that happened."""

    type: Annotated[str, "Names the payload's record, such as `tool_call`; any other name is a signal."]
    subject: Annotated[str, "What the event is about first, such as `run/4711`."]
    payload: Annotated[Payload, "The record that `type` names."]
    id: Annotated[str | None, "Makes a repeat count once, among the subject's last 256 ids."] = None
    about: Annotated[list[str], "Other subjects that the event is applied to."] = []
    source: Annotated[str | None, "Who produced the event."] = None
    timestamp: Annotated[Time | None, "When it happened; the broker's time is used if earlier."] = None
    scope: Annotated[str | None, "Keeps statistics and playbooks apart, such as by repository."] = None
    owner: Annotated[str | None, "The subject whose data this is, for erasure."] = None
    labels: Annotated[dict[str, str], "Describe the subject; `class` groups its incidents."] = {}
    share: Annotated[
        Share | None, "What other runs may learn from this one: its `values`, or by default what is `common`."
    ] = None


PAYLOADS: dict[str, type[Payload]] = {
    "run_started": RunStarted,
    "run_ended": RunEnded,
    "run_checkpoint": RunCheckpoint,
    "tool_call": ToolCall,
    "fact": Fact,
    "link": Link,
    "task": Task,
    "change": Change,
    "incident": Incident,
    "playbook": WrittenPlaybook,
    "forget": Forget,
}
"""The payload of each event type. Every other type is a `Signal`."""
