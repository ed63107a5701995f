"""What a subject was told, what it did, and what came of it, in order of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from contextloop._memory.episodic.ownership import Lookup
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._memory.receipts import Receipt
from contextloop._record import MINUTE, Time

Outcome = Literal["ok", "failed", "blocked"]

WITHHELD = "(withheld: something that this context drew on has since been forgotten, or has expired)"


@dataclass(frozen=True, slots=True)
class Moment:
    """One line of a timeline: a context that was read (`told`), a `call`, or another `event`.

    `name` is the context's status, the tool, or the event's type. `text` is the context, the call's
    arguments, or the event's gist. `detail` is a call's error or result. `receipt` is a context's own id,
    or that of the context which led to a call. `origin` is the subject that an event came from, if another.
    """

    time: Time
    kind: Literal["told", "call", "event"]
    name: str
    text: str
    outcome: Outcome | None = None
    detail: str | None = None
    receipt: str | None = None
    origin: str | None = None


def first_receipt_time(snapshot: Snapshot | None) -> Time | None:
    """The time before which receipts belong to an erased past, or None if none may be shown.

    A run reads its first context before its first event reaches the broker, so a little before `created`.
    """
    if snapshot is None or snapshot.erased or snapshot.created is None or snapshot.earliest is None:
        return None
    return Time(max(snapshot.earliest, snapshot.created - MINUTE))


def retold(lookup: Lookup, receipts: Iterable[Receipt]) -> list[Receipt]:
    """The receipts, less the text of each that may show what has been erased since."""
    return [replace(each, text=WITHHELD) if _is_outlived(lookup, each) else each for each in receipts]


def _is_outlived(lookup: Lookup, receipt: Receipt) -> bool:
    root = lookup(receipt.subject)
    if root is None:
        return True
    # A receipt that names no versions may have drawn on any version of what its run names.
    named = [*root.run.about, *root.run.reads] if root.run else []
    versions = receipt.versions or {name: -1 for name in (root.subject, *named) if lookup(name)}
    for subject, version in versions.items():
        source = lookup(subject)
        if source is None or (
            source is not root and (source.created or 0) > receipt.time + MINUTE and version >= 0
        ):
            return True
        # An owner's run was never shown the items that other owners have in other subjects.
        saw_all = root.owner is None or subject == root.subject
        if version < (source.purged if saw_all else source.purged_copies):
            return True
    return False


def timeline(snapshot: Snapshot | None, receipts: Iterable[Receipt]) -> list[Moment]:
    """Oldest first. It is empty for an unknown or erased subject."""
    since = first_receipt_time(snapshot)
    if snapshot is None or since is None:
        return []
    kept = [entry for entry in (*snapshot.actions, *snapshot.messages) if entry not in snapshot.recent]
    told = {receipt.id: receipt for receipt in receipts if receipt.time >= since}
    moments = [_from_entry(entry) for entry in (*kept, *snapshot.recent)]
    moments += [Moment(each.time, "told", each.status, each.text, receipt=each.id) for each in told.values()]
    return sorted(moments, key=lambda moment: moment.time)


def _from_entry(entry: Entry) -> Moment:
    outcome: Outcome | None = None
    if entry.ok is not None:
        outcome = "blocked" if entry.blocked else "ok" if entry.ok else "failed"
    if entry.type == "tool_call":
        name = entry.name or ""
        return Moment(
            entry.time, "call", name, entry.text, outcome, entry.outcome, entry.receipt, entry.origin
        )
    gist = ": ".join(part for part in (entry.name, entry.text) if part)
    return Moment(entry.time, "event", entry.type, gist, outcome, origin=entry.origin)
