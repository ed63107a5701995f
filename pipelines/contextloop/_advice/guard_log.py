"""The guard's warnings and blocks, each with what the run did next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from contextloop._events.times import format_time
from contextloop._memory.episodic.authors import owners_of
from contextloop._memory.episodic.ownership import audience
from contextloop._memory.episodic.records import Ruling, RunState, Snapshot
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.view import View

EVERYBODY = "*"
LIMIT = 50

Next = Literal["same call worked", "same call failed", "other call worked", "other call failed", "no call"]
Ending = Literal["ok", "failed", "unknown", "open"]


@dataclass(frozen=True, slots=True)
class LogRow:
    """A warning or a block. `subject`, `arguments` and `reason` are null if they are another owner's.

    `enforced` says that the call was stopped, `count` times in a row. `instead` is the tool that the run
    called next, if that was another call. `run` is how the run ended.
    """

    time: str
    subject: str | None
    scope: str | None
    action: str
    enforced: bool
    count: int
    rule: str
    tool: str
    arguments: str | None
    reason: str | None
    next: Next
    instead: str | None
    run: Ending


def ruled_runs(rows: Iterable[Playbook], limit: int) -> list[str]:
    """The runs that the guard last spoke to. Their rulings include the latest `limit` of all."""
    ruled = [each for row in rows if row.lessons for each in row.lessons.ruled]
    ruled.sort(key=lambda each: -each.time)
    return list(dict.fromkeys(each.subject for each in ruled))[:limit]


def log_rows(view: View, subjects: Iterable[str], owner: str | None, limit: int) -> list[LogRow]:
    """Newest first, as `owner` may read them."""
    found = [each for subject in subjects for each in timed_rows(view, subject, owner)]
    return [row for _, row in sorted(found, key=lambda each: -each[0])[:limit]]


def timed_rows(view: View, subject: str, reader: str | None) -> Iterator[tuple[int, LogRow]]:
    snapshot = view.snapshot(subject)
    if snapshot is None or not snapshot.rulings:
        return
    # A run with no owner of its own reads as the owner of what it is about, and the guard may quote her.
    acts_for = audience(view.snapshot, snapshot)
    is_in_doubt = acts_for.owner is None and not acts_for.is_operator
    for ruling in snapshot.rulings:
        owner = ruling.owner or acts_for.owner
        is_shown = reader == EVERYBODY or (not is_in_doubt and _may_read(snapshot, owner, reader))
        row = LogRow(
            format_time(ruling.time),
            subject if is_shown else None,
            snapshot.scope,
            ruling.action,
            ruling.enforced,
            ruling.count,
            ruling.rule,
            ruling.tool,
            ruling.arguments if is_shown else None,
            ruling.reason if is_shown else None,
            _next(ruling),
            ruling.instead,
            ending(snapshot.run),
        )
        yield ruling.time, row


def _may_read(snapshot: Snapshot, owner: str | None, reader: str | None) -> bool:
    """In a run of several owners, a reason may quote the error of any of them."""
    owners = owners_of(snapshot)
    return not owners if owner is None else owner == reader and len(owners) <= 1


def _next(ruling: Ruling) -> Next:
    if ruling.worked is not None:
        return "same call worked" if ruling.worked else "same call failed"
    if ruling.instead is not None:
        return "other call worked" if ruling.instead_worked else "other call failed"
    return "no call"


def ending(run: RunState | None) -> Ending:
    if run is None or run.ended is None:
        return "open"
    return "unknown" if run.ok is None else "ok" if run.ok else "failed"
