"""The snapshot of a subject, and its parts."""

from typing import Annotated

from contextloop._events.types import ErrorKind, RunCheckpoint, Share
from contextloop._memory.calls.cures import Cure
from contextloop._memory.impact.records import Arm
from contextloop._memory.procedural.records import Argument, Step
from contextloop._record import Immutable, Record, Time


class Item(Immutable):
    """What every part of a snapshot says of the event that put it there."""

    time: Annotated[Time, "The time of the latest event behind it."]
    origin: Annotated[str | None, "The event's subject, where it came here through `about`."]
    owner: Annotated[str | None, "The event's owner."]


class Entry(Item):
    """One event, in short."""

    type: Annotated[str, "The event's type."]
    name: Annotated[str | None, "The tool, or whatever else the payload names."]
    text: Annotated[str, "A call's arguments, or the gist of another payload."]
    ok: Annotated[bool | None, "Whether a call or a run succeeded."] = None
    outcome: Annotated[str | None, "A call's error line, or the start of its result."] = None
    blocked: Annotated[bool, "The guard stopped the call; `outcome` says why."] = False
    receipt: Annotated[str | None, "The receipt of the context that led to the call."] = None
    error_class: Annotated[str | None, "The id of a failed call's error class."] = None


class LogGroup(Item):
    """Log-like signals that share a template."""

    type: Annotated[str, "The signals' type."]
    template: Annotated[str, "Their text, masked."]
    text: Annotated[str, "The latest one's text."]
    count: Annotated[int, "How many there have been."]
    minutes: Annotated[list[int], "How many in the clock minute of `time`, and in each of the 5 before."]


class FactState(Item):
    """A fact."""

    name: Annotated[str, "Its name."]
    value: Annotated[str | None, "Its value, as JSON text; null once removed."]
    previous: Annotated[str | None, "The value before, as JSON text."]
    expires: Annotated[Time | None, "When the value stops holding."]
    since: Annotated[Time | None, "When it took this value, if it has been sent again unchanged."] = None


class LinkState(Item):
    """An outgoing edge."""

    relation: Annotated[str, "What it means."]
    target: Annotated[str, "The subject that it points to."]
    removed: Annotated[bool, "It was removed, and stays only so that an older event cannot restore it."]


class TaskState(Item):
    """A task."""

    name: Annotated[str, "Its name."]
    priority: Annotated[float, "Higher goes first."]
    due: Annotated[Time | None, "When it should be done."]
    done: Annotated[bool, "It is done, and stays only so that an older event cannot restore it."]


class ChangeState(Item):
    """A change."""

    kind: Annotated[str, "Such as `deploy`."]
    version: Annotated[str | None, "The version after it."]
    previous: Annotated[str | None, "The version before it."]
    summary: Annotated[str | None, "What changed."]


class Remark(Item):
    """What one owner has said of an incident that is not hers."""

    cause: Annotated[str | None, "The cause that she declared."]
    summary: Annotated[str | None, "What she said is wrong."]


class IncidentState(Item):
    """An incident: open, or lately resolved."""

    id: Annotated[str, "Its id."]
    kind: Annotated[str | None, "Its kind; null if only its resolution has been seen."]
    subject_class: Annotated[str | None, "The `class` label that it was opened with."]
    scope: Annotated[str | None, "The scope that it was opened with."]
    opened: Annotated[Time | None, "When it opened."]
    resolved: Annotated[Time | None, "When it was resolved; null while it is open."]
    cause: Annotated[str | None, "Its declared cause."]
    summary: Annotated[str | None, "What is wrong."]
    about: Annotated[list[str], "The other subjects that it is about."] = []
    remarks: Annotated[list[Remark], "The latest word of each of its last few other owners."] = []


class Failure(Item):
    """A call that failed and has not succeeded since."""

    fingerprint: Annotated[bytes, "A digest of the tool and its whole arguments."]
    tool: Annotated[str, "The tool."]
    operation: Annotated[str, "The tool, with its program or SQL verb if it has one."]
    arguments: Annotated[str, "The arguments, in short."]
    error: Annotated[str, "The line that names the error."]
    error_class: Annotated[str, "The id of the error class."]
    error_kind: Annotated[ErrorKind, "`unavailable`, `throttled`, `denied` or `rejected`."]
    scope: Annotated[str | None, "The call's scope."]
    count: Annotated[int, "How many times it has failed."]
    changed_since: Annotated[bool, "Whether anything has happened since that could alter the outcome."]
    template: Annotated[str, "The error's masked template."] = ""
    retried: Annotated[bool, "Whether this failure was itself a repeat with nothing changed."] = False
    earlier_class: Annotated[str | None, "Its class under version 1 of the masking rules, if another."] = None
    call: Annotated[str, "The arguments as JSON text, with long values shortened."] = "{}"
    solved: Annotated[bool, "Whether a later call got past the error."] = False
    cure: Annotated[Cure | None, "What the error says would help: to `wait`, or to `read` afresh."] = None
    retry_at: Annotated[Time | None, "When the service said that it would take calls again."] = None
    dependency: Annotated[str | None, "The dependency that the call named."] = None


class Reading(Item):
    """A read that has been made since the last change."""

    fingerprint: Annotated[bytes, "A digest of the tool and its whole arguments."]
    result: Annotated[bytes, "A digest of its latest result."]
    count: Annotated[int, "How many times running it has given that result."]


class Work(Item):
    """A call that succeeded, and may become part of a lesson."""

    tool: Annotated[str, "The tool."]
    operation: Annotated[str, "The tool, with its program or SQL verb if it has one."]
    call: Annotated[str, "The arguments as JSON text, with long values shortened."]
    role: Annotated[int, "0 for looking around, 1 for a read, and 2 for a write or a read that one needed."]
    found: Annotated[bytes, "For a read: marks of the ids in its result."] = b""
    again: Annotated[bool, "For a step of a fix: the run had also taken it before the failure."] = False


class Snag(Immutable):
    """A failed call, as a fix is compared with it."""

    error_class: Annotated[str, "The id of the error class."]
    template: Annotated[str, "The error's masked template."]
    error: Annotated[str, "The line that names the error."]
    call: Annotated[str, "The arguments as JSON text, with long values shortened."]


class Move(Immutable):
    """A call made on the way from a failure to its fix."""

    step: Annotated[Step, "The step that it stands for."]
    read_only: Annotated[bool, "Whether it changed nothing."]
    arguments: Annotated[list[Argument] | None, "Its arguments, if each is a copy or may be shared."]


class Recovery(Item):
    """An operation that failed, and the steps taken since: a fix, if the operation then succeeds."""

    operation: Annotated[str, "The operation."]
    error_class: Annotated[str, "The id of the error class."]
    template: Annotated[str, "The error's masked template."]
    scope: Annotated[str | None, "The call's scope."]
    fingerprint: Annotated[bytes, "A digest of the failed call."]
    read_only: Annotated[bool, "Whether the failed call was a read."]
    arguments: Annotated[dict[str, bytes], "A digest of each of its arguments, by name."]
    moves: Annotated[list[Move], "The calls that have succeeded since, one for each operation."] = []
    abridged: Annotated[bool, "Whether `moves` leaves out a call that may have changed something."] = False
    tool: Annotated[str, "The tool."] = ""
    snags: Annotated[
        list[Snag], "The failed call, after the first failure of the series if that stands."
    ] = []
    since: Annotated[list[Work], "The latest writes since, or else the latest read."] = []
    instead: Annotated[Move | None, "The call since then that is most like the failed one."] = None
    substitute: Annotated[Work | None, "That call with its values."] = None
    likeness: Annotated[float, "How like the failed call it is, from 0 to 1."] = 0.0
    is_outage: Annotated[bool, "The tool was unavailable, which teaches traps and no playbook."] = False
    tried: Annotated[list[bytes], "Digests of the fixes that have not worked in this series."] = []


class RuleMark(Item):
    """Says where a written rule from this subject is kept, so that `forget` can remove it."""

    key: Annotated[str, "The key of the playbook that holds it."]
    rule: Annotated[str, "The rule's id."]


class Ruling(Item):
    """A warning or a block by the guard, and what the run did next."""

    action: Annotated[str, "`warn` or `block`."]
    enforced: Annotated[bool, "The call was stopped."]
    rule: Annotated[str, "The guard's rule that decided."]
    tool: Annotated[str, "The tool."]
    arguments: Annotated[str, "The arguments, in short."]
    reason: Annotated[str, "What the guard said, in short."]
    call: Annotated[str, "A digest of the tool and its whole arguments, in hexadecimal."]
    count: Annotated[int, "How many times in a row the call was stopped."] = 1
    worked: Annotated[bool | None, "Whether that call worked when it was next made; null until then."] = None
    instead: Annotated[str | None, "After a block: the tool of the next call, if that was another."] = None
    instead_worked: Annotated[bool | None, "Whether that other call worked."] = None


class RunState(Record):
    """The run that a subject stands for."""

    started: Annotated[Time, "When it first started."]
    intent: Annotated[str | None, "What it is for."] = None
    about: Annotated[list[str], "The subjects that it writes and reads."] = []
    reads: Annotated[list[str], "The subjects that it only reads."] = []
    ended: Annotated[Time | None, "When it ended; null while it is open."] = None
    ok: Annotated[bool | None, "Whether it reached its goal."] = None
    summary: Annotated[str | None, "What came of it."] = None
    calls: Annotated[int, "How many calls it made."] = 0
    failures: Annotated[int, "How many of them failed."] = 0
    chain: Annotated[list[str], "The operations that succeeded, in order of first success."] = []
    failed: Annotated[list[str], "The operations that failed."] = []
    goal: Annotated[str | None, "The task, in words, shortened."] = None
    tools: Annotated[bytes, "Four bytes for each tool that it has; empty if unknown."] = b""
    writes: Annotated[int, "How many writes it has made for this goal."] = 0
    missteps: Annotated[list[bytes], "The methods of its calls that were refused, for this goal."] = []
    habits: Annotated[list[str], "Digests of the steps that it took with no failure to prompt them."] = []
    prompted: Annotated[list[str], "Digests of the steps that it took after a failure."] = []
    arm: Annotated[Arm | None, "Its place in a holdout, if it started in one."] = None


class Snapshot(Record):
    """All that is remembered of one subject. Lists are oldest first."""

    subject: Annotated[str, "The subject."]
    version: Annotated[int, "The offset in `events` that last changed it; the highest wins."] = -1
    expires: Annotated[Time | None, "When it is dropped if nothing more happens; null for never."] = None
    erased: Annotated[bool, "It was forgotten or it expired, and this empty record marks that."] = False
    created: Annotated[Time | None, "When its first event arrived."] = None
    earliest: Annotated[Time | None, "The time of its earliest event."] = None
    updated: Annotated[Time | None, "The time of its latest event."] = None
    events: Annotated[int, "How many events it has taken."] = 0
    incidents: Annotated[list[IncidentState], "Open and lately resolved incidents. An id can recur."] = []
    scope: Annotated[str | None, "The scope of its own latest event that had one."] = None
    owner: Annotated[str | None, "Whose it is; null if nobody's, or shared."] = None
    labels: Annotated[dict[str, str], "The labels of its own events."] = {}
    run: Annotated[RunState | None, "The run, if the subject is one."] = None
    checkpoint: Annotated[RunCheckpoint | None, "The latest checkpoint."] = None
    recent: Annotated[list[Entry], "The last 100 events other than logs, in order of arrival."] = []
    actions: Annotated[list[Entry], "The last calls that were not reads, whatever their age."] = []
    messages: Annotated[list[Entry], "The last 5 messages, whatever their age."] = []
    logs: Annotated[list[LogGroup], "Log-like signals, by template."] = []
    facts: Annotated[list[FactState], "Facts."] = []
    links: Annotated[list[LinkState], "Outgoing links."] = []
    tasks: Annotated[list[TaskState], "Tasks."] = []
    changes: Annotated[list[ChangeState], "The latest changes."] = []
    after_changes: Annotated[int, "Microseconds spent within 30 minutes after a change."] = 0
    failures: Annotated[list[Failure], "Calls that failed and have not succeeded since."] = []
    recoveries: Annotated[list[Recovery], "Failed operations whose fix is not known yet."] = []
    rules: Annotated[list[RuleMark], "The written rules that came from this subject."] = []
    dropped: Annotated[dict[str, int], "How many items each part has lost to its cap."] = {}
    seen: Annotated[bytes, "8-byte digests of the last 256 event ids."] = b""
    work: Annotated[list[Work], "A run's latest writes and reads, from which its example is made."] = []
    share: Annotated[Share | None, "What its events share. Once one has said `common`, that stays."] = None
    owners: Annotated[list[bytes], "Digests of the first owners that its own events have named."] = []
    rulings: Annotated[list[Ruling], "The guard's latest warnings and blocks."] = []
    first_owner: Annotated[str | None, "Whose it was before it became shared."] = None
    contested: Annotated[bool, "It is a run that two owners started, or whose owner was forgotten."] = False
    writers: Annotated[
        dict[str, str], "Whose its `checkpoint`, `goal`, `summary` and each `label/<name>` are, if shared."
    ] = {}
    purged: Annotated[int, "The version at which a `forget` last took anything from it."] = -1
    purged_copies: Annotated[int, "The same, counting only what was not taken for its owner's sake."] = -1
    readings: Annotated[list[Reading], "Its own latest reads, since the last change."] = []
    source: Annotated[str | None, "The source of its own latest event that had one."] = None


class Ownership(Record):
    """A row of the fast loop's private index, which lets `forget` find an owner's entries.

    The row `<owner> TAB <subject>` says that the subject has held such entries, and the row `<owner>`
    that the owner was forgotten. The row `TAB <digest> TAB <key>` says that the index of lessons with that
    key has had a lesson from the subject with that digest, or that the playbook with that key has counted
    it as a witness. The row `TAB TAB <owner> TAB <run>` says that a run with no owner was about a subject of
    hers.
    """

    time: Annotated[Time, "When the row was written; in an owner's own row, when it was forgotten."]
