"""Holding calls back from a tool or a dependency that is down, while a few go through as probes.

Workers do not talk to each other. Each draws its own wait from its subject and the time of the latest
failure, so one comes first; its failure makes all draw again, and its success ends the outage for all.
A caller that ignores the guard would put that wait off for ever, so each subject also has a fixed turn.
"""

from dataclasses import dataclass

from contextloop._memory import calls, keys
from contextloop._memory.episodic.records import Entry, Snapshot
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.caps import TOOL_SAMPLES
from contextloop._memory.semantic.records import Sample, ToolStats
from contextloop._memory.view import View
from contextloop._record import SECOND

PROBE_WAIT = 2 * SECOND
"""The least time from a failure to the next probe."""
PROBE_SPREAD = SECOND
"""What each run that met the outage adds to the range of the waits, for up to `SPREAD_RUNS` runs."""
SPREAD_RUNS = 10
TURN_EVERY = 30 * SECOND
"""Whatever other callers do, a subject may probe this often."""
TURN_LASTS = 2 * SECOND


@dataclass(frozen=True, slots=True)
class Outage:
    """What is down, the evidence, and when the asking subject may probe it."""

    name: str
    calls: int
    runs: int
    template: str
    probe_at: int
    is_sure: bool
    """False if the failures may all come from one host's own network."""


def find_outage(
    view: View, snapshot: Snapshot, tool: str, operation: str, dependency: str | None, now: int
) -> Outage | None:
    """The outage of the call's dependency (by default, the one that the tool last named), or of the tool."""
    own = tool_stats(view, keys.tool_key(tool, snapshot.scope))
    usual = own.dependency if own else None
    if name := dependency or usual:
        shared = tool_stats(view, keys.dependency_key(name, snapshot.scope))
        if shared and _is_down(shared, snapshot, now) and (dependency or _has_met(own, tool, operation, now)):
            return _outage(shared, snapshot, tool, now)
    if own and usual in (None, name) and _is_down(own, snapshot, now) and _has_met(own, tool, operation, now):
        return _outage(own, snapshot, tool, now)
    return None


def _is_down(stats: ToolStats, snapshot: Snapshot, now: int) -> bool:
    """What only one source or owner has met holds back only that source or owner."""
    if not (stats.samples and stats.samples[-1].error_kind):
        return False
    streak = tools.outage(stats, now)
    asker = tools.caller(snapshot.source, snapshot.owner)
    return tools.is_long(streak) and all(
        sole in (None, own) for sole, own in zip(tools.sole_caller(streak), asker, strict=True)
    )


def _has_met(stats: ToolStats | None, tool: str, operation: str, now: int) -> bool:
    """A shell is not down because `curl` finds nobody, so a tool's operations are held back one by one."""
    if stats is None or operation == tool:
        return True
    classes = {sample.error_class for sample in tools.outage(stats, now)}
    return any(error.operation == operation and error.id in classes for error in stats.error_classes)


def tool_stats(view: View, key: str) -> ToolStats | None:
    record = view.semantic(key)
    return record.stats if record is not None and isinstance(record.stats, ToolStats) else None


def _outage(stats: ToolStats, snapshot: Snapshot, tool: str, now: int) -> Outage | None:
    streak = tools.outage(stats, now)
    failed = streak[0].time
    # The subject knows how its own probe went before the fleet does.
    asked = [entry for entry in snapshot.recent if entry.name == tool and entry.ok is not None]
    own = next((entry for entry in reversed(asked) if not entry.blocked), None)
    if own is not None and own.time > failed:
        if own.ok:
            return None
        failed = own.time
    runs = len({sample.run for sample in streak})
    draw = int.from_bytes(keys.digest(snapshot.subject, str(failed)))
    wait = PROBE_WAIT + draw % (PROBE_SPREAD * min(runs, SPREAD_RUNS))
    probe_at = min(failed + wait, _turn(snapshot.subject, streak, asked, own, now) or failed + wait)
    templates = {each.id: each.template for each in stats.error_classes}
    met = [templates.get(sample.error_class or "", "") for sample in streak]
    is_sure = any(sample.source for sample in streak) or not all(map(calls.is_own_network, set(met)))
    return Outage(stats.name, len(streak), runs, met[0], probe_at, is_sure)


def _turn(subject: str, streak: list[Sample], asked: list[Entry], own: Entry | None, now: int) -> int | None:
    """When the subject may probe, however many others fail. None while the outage is too young for that."""
    if len(streak) < TOOL_SAMPLES and now - streak[-1].time < PROBE_WAIT + PROBE_SPREAD * SPREAD_RUNS:
        return None
    made = own.time if own else 0
    turn = now - (now - int.from_bytes(keys.digest(subject))) % TURN_EVERY
    if now >= turn + TURN_LASTS or made >= turn:
        turn += TURN_EVERY
    # A subject that asks seldom may miss every turn, so having been held back for as long also counts.
    held = (e.time for e in asked if e.blocked and e.time > max(made, now - tools.LIVE))
    return min(turn, next(held, now) + TURN_EVERY)
