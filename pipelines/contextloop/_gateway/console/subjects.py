"""Subjects and runs, as the console lists and shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from contextloop._advice.guard_log import Ending, ending
from contextloop._advice.timeline import WITHHELD, timeline
from contextloop._client.kafka.receipts import NEWEST
from contextloop._events.times import format_time
from contextloop._gateway.console.index import Entry, Listing
from contextloop._gateway.console.paging import searchable
from contextloop._gateway.console.tables import Table, tag
from contextloop._gateway.subject_reports import instant
from contextloop._memory.episodic import records
from contextloop._memory.episodic.records import RunState, Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.receipts import Receipt
from contextloop._memory.view import View
from contextloop._record import Time


@dataclass
class Subject:
    key: str
    subject: str
    is_run: bool
    scope: str | None
    owner: str | None
    events: int
    created: str | None
    updated: str | None
    open_incidents: int


@dataclass
class Run:
    """`error` is the line of its latest failure."""

    key: str
    subject: str
    goal: str | None
    intent: str | None
    scope: str | None
    owner: str | None
    outcome: Ending
    started: str
    ended: str | None
    updated: str | None
    calls: int
    failures: int
    failed_tools: list[str]
    error: str | None
    summary: str | None
    about: list[str]
    reads: list[str]


def run_of(snapshot: Snapshot) -> RunState | None:
    """A subject that makes calls is a run even if it never said so. It counts the calls still kept."""
    if snapshot.run or snapshot.earliest is None:
        return snapshot.run
    calls = _calls(snapshot)
    if not (calls or snapshot.subject.startswith("run/")):
        return None
    return RunState(snapshot.earliest, calls=len(calls), failures=sum(not call.ok for call in calls))


def run_row(snapshot: Snapshot, run: RunState) -> Run:
    failed = _failed(snapshot)
    return Run(
        snapshot.subject,
        snapshot.subject,
        run.goal,
        run.intent,
        snapshot.scope,
        snapshot.owner,
        ending(run),
        format_time(run.started),
        instant(run.ended),
        instant(snapshot.updated),
        run.calls,
        run.failures,
        list(dict.fromkeys(tool for _, tool, _, _ in failed)),
        max(failed, key=lambda each: (each[0], len(each[2])))[2] if failed else None,
        run.summary,
        run.about,
        run.reads,
    )


def _subject_row(snapshot: Snapshot) -> Subject:
    return Subject(
        snapshot.subject,
        snapshot.subject,
        run_of(snapshot) is not None,
        snapshot.scope,
        snapshot.owner,
        snapshot.events,
        instant(snapshot.earliest),
        instant(snapshot.updated),
        sum(incident.resolved is None for incident in snapshot.incidents),
    )


def _calls(snapshot: Snapshot) -> list[records.Entry]:
    """The subject's own calls that were made."""
    return [
        each for each in snapshot.recent if each.type == "tool_call" and not (each.origin or each.blocked)
    ]


def _failed(snapshot: Snapshot) -> list[tuple[Time, str, str, str | None]]:
    """The time, tool, error and error class of its own failures. Those that stand are kept longer."""
    calls = [call for call in _calls(snapshot) if not call.ok]
    standing = [failure for failure in snapshot.failures if failure.origin is None]
    return [
        *((call.time, call.name or "", call.outcome or "", call.error_class) for call in calls),
        *((each.time, each.tool, each.error, each.error_class) for each in standing),
    ]


def _tools_in(operations: list[str]) -> list[str]:
    """A run's operations, such as `bash:git`, reach further back than its calls. A tool may have a colon."""
    return [name for operation in operations for name in (operation, operation.rpartition(":")[0]) if name]


def _entries(_view: View, snapshot: Snapshot, _now: int, *, as_run: bool = False) -> Iterator[Entry]:
    if snapshot.earliest is None:
        return
    found, failed, subject = run_of(snapshot), _failed(snapshot), snapshot.subject
    run = found or RunState(snapshot.earliest)
    failing = [*(tool for _, tool, _, _ in failed), *_tools_in(run.failed)]
    called = [each.name or "" for each in snapshot.recent if each.type == "tool_call" and not each.origin]
    tools = [*called, *failing, *_tools_in(run.chain)]
    facets: dict[str, Sequence[str | None]] = {
        "tool": tools,
        "failed_tool": failing,
        "error": [error_class for *_, error_class in failed],
        "intent": [run.intent],
        "about": [*run.about, *run.reads],
        "arm": ["held_out" if run.arm.held_out else "advised"] if run.arm else [],
        "guard": [ruling.action for ruling in snapshot.rulings],
    }
    columns = {
        "outcome": found and ending(found),
        "scope": snapshot.scope,
        "started": run.started,
        "updated": snapshot.updated,
        "events": snapshot.events,
        "calls": run.calls,
        "failures": run.failures,
        "digest": digest(subject).hex(),
        "tags": "".join(tag(kind, name) for kind in facets for name in sorted({*filter(None, facets[kind])})),
    }
    errors = (error for _, _, error, _ in failed)
    text = searchable(subject, run.goal, run.intent, snapshot.scope, *sorted({*tools}), *sorted({*errors}))
    row = partial(run_row, snapshot, run) if as_run else partial(_subject_row, snapshot)
    yield Entry(subject, text, columns, row)


_COUNTS = ("started", "updated", "events", "calls", "failures")
_TABLE = Table(
    "subjects",
    ("outcome", "scope", *_COUNTS, "digest", "tags"),
    ["outcome", *(f"{column}, key, outcome" for column in ("subject", *_COUNTS))],
)
SUBJECTS = Listing(
    _TABLE, _entries, {"name": "subject", "created": "started", "updated": "updated", "events": "events"}
)
RUNS = replace(
    SUBJECTS,
    entries=partial(_entries, as_run=True),
    sorts={"name": "subject", **{column: column for column in _COUNTS}},
)
"""The subjects that have an outcome. They share the subjects' table."""


def moments(snapshot: Snapshot, receipts: Sequence[Receipt]) -> list[dict[str, Any]]:
    """What `contextloop why` shows, each with a key that stays the same while others come and go."""
    seen: Counter[str] = Counter()
    rows = []
    for moment in timeline(snapshot, receipts):
        name = f"{moment.time} {moment.kind} {moment.name}"
        seen[name] += 1
        rows.append(asdict(moment) | {"key": f"{name} {seen[name]}", "time": format_time(moment.time)})
    return rows


def cuts(snapshot: Snapshot, receipts: Sequence[Receipt] | None) -> list[str]:
    """A sentence for each way in which the moments are not all that happened. None is for unread receipts."""
    counts = {"Earlier events have left the snapshot": snapshot.dropped.get("recent", 0)}
    if receipts is not None:
        named = {call.receipt for call in _calls(snapshot) if call.receipt}
        counts["Contexts that led to these calls are not in Kafka"] = len(
            named - {each.id for each in receipts}
        )
        withheld = sum(each.text == WITHHELD for each in receipts)
        counts["Contexts that drew on something forgotten or expired are withheld"] = withheld
    sentences = [f"{words}: {count:,}." for words, count in counts.items() if count]
    if len(receipts or ()) >= NEWEST:
        sentences.append(f"Only the latest {NEWEST:,} contexts are shown.")
    return sentences
