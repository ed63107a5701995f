"""Holding calls back for as long as a service asked, and then letting them return a few at a time."""

from typing import NamedTuple

from contextloop._advice.outages import tool_stats
from contextloop._memory import keys
from contextloop._memory.episodic.records import Failure, Snapshot
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import Hold
from contextloop._memory.view import View
from contextloop._record import SECOND

_SAME_BURST = 2 * SECOND
"""Answers this close together come from one burst of calls."""


class Wait(NamedTuple):
    """Who asked, for how long, and when the asking subject may call. It binds unless it was another's."""

    name: str
    stated: int
    ends: int
    binds: bool = True


def find_wait(
    view: View, snapshot: Snapshot, tool: str, operation: str, dependency: str | None, now: int, stale: bool
) -> Wait | None:
    """The longest wait that the call is under. With `stale`, only what the subject was told counts."""
    own = tool_stats(view, keys.tool_key(tool, snapshot.scope))
    name = dependency or (own.dependency if own else None)
    told = _told(snapshot, operation, dependency)
    waits = []
    if told is not None and told.retry_at is not None:
        waits.append(Wait(told.dependency or tool, told.retry_at - told.time, told.retry_at))
    shared = tool_stats(view, keys.dependency_key(name, snapshot.scope)) if name else None
    for stats in () if stale else (own, shared):
        if stats is None or not stats.holds:
            continue
        # A shell is not held because `gh` was throttled, unless the call names the same dependency.
        whole = operation == tool or (stats is shared and dependency is not None)
        holds = [h for h in stats.holds if (whole or h.operation == operation) and now < tools.hold_ends(h)]
        # One owner may have used up a quota of her own.
        owners = {hold.owner for hold in holds}
        binds = len(owners) > 1 or not owners.isdisjoint((None, tools.name_digest(snapshot.owner)))
        waits += [Wait(stats.name, h.until - h.time, _turn(h, snapshot, told), binds) for h in holds]
    return max((wait for wait in waits if now < wait.ends), key=lambda w: (w.binds, w.ends), default=None)


def _told(snapshot: Snapshot, operation: str, dependency: str | None) -> Failure | None:
    """The subject's latest failure that stated a wait, which it knows of before the fleet does."""
    for failure in reversed(snapshot.failures):
        if failure.retry_at is None or failure.origin is not None:
            continue
        if dependency and failure.dependency:
            if dependency == failure.dependency:
                return failure
        elif failure.operation == operation:
            return failure
    return None


def _turn(hold: Hold, snapshot: Snapshot, told: Failure | None) -> int:
    """A subject that was given a time by the service itself keeps it. Each other one draws its own."""
    if told is not None and told.retry_at is not None and told.retry_at >= hold.until - _SAME_BURST:
        return told.retry_at
    draw = int.from_bytes(keys.digest(snapshot.subject)) / 2**64
    return hold.until + round(draw * (tools.hold_ends(hold) - hold.until))
