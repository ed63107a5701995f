"""Holding calls back from a tool or a dependency that is down, while a few go through as probes.

Workers do not talk to each other. Each draws its own wait from its subject and the time of the latest
failure, so one comes first; its failure makes all draw again, and its success ends the outage for all.
"""

from dataclasses import dataclass

from contextloop._memory import keys
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import ToolStats
from contextloop._memory.view import View
from contextloop._record import SECOND

PROBE_WAIT = 2 * SECOND
"""The least time from a failure to the next probe."""
PROBE_SPREAD = SECOND
"""What each run that met the outage adds to the range of the waits, for up to `SPREAD_RUNS` runs."""
SPREAD_RUNS = 10


@dataclass(frozen=True, slots=True)
class Outage:
    """What is down, the evidence, and when the asking subject may probe it."""

    name: str
    calls: int
    runs: int
    template: str
    probe_at: int


def find_outage(
    view: View, snapshot: Snapshot, tool: str, operation: str, dependency: str | None, now: int
) -> Outage | None:
    """The outage of the call's dependency (by default, the one that the tool last named), or of the tool."""
    own = _stats(view, keys.tool_key(tool, snapshot.scope))
    usual = own.dependency if own else None
    if name := dependency or usual:
        shared = _stats(view, keys.dependency_key(name, snapshot.scope))
        if shared and _is_down(shared, now) and (dependency or _has_met(own, tool, operation, now)):
            return _outage(shared, snapshot, tool, now)
    if own and usual in (None, name) and _is_down(own, now) and _has_met(own, tool, operation, now):
        return _outage(own, snapshot, tool, now)
    return None


def _is_down(stats: ToolStats, now: int) -> bool:
    return bool(stats.samples and stats.samples[-1].error_kind) and tools.health(stats, now) == "down"


def _has_met(stats: ToolStats | None, tool: str, operation: str, now: int) -> bool:
    """A shell is not down because `curl` finds nobody, so a tool's operations are held back one by one."""
    if stats is None or operation == tool:
        return True
    classes = {sample.error_class for sample in tools.outage(stats, now)}
    return any(error.operation == operation and error.id in classes for error in stats.error_classes)


def _stats(view: View, key: str) -> ToolStats | None:
    record = view.semantic(key)
    return record.stats if record is not None and isinstance(record.stats, ToolStats) else None


def _outage(stats: ToolStats, snapshot: Snapshot, tool: str, now: int) -> Outage | None:
    streak = tools.outage(stats, now)
    failed = streak[0].time
    # The subject knows how its own probe went before the fleet does.
    own = next(
        (e for e in reversed(snapshot.recent) if e.name == tool and e.ok is not None and not e.blocked), None
    )
    if own is not None and own.time > failed:
        if own.ok:
            return None
        failed = own.time
    runs = len({sample.run for sample in streak})
    draw = int.from_bytes(keys.digest(snapshot.subject, str(failed)))
    wait = PROBE_WAIT + draw % (PROBE_SPREAD * min(runs, SPREAD_RUNS))
    template = next((each.template for each in stats.error_classes if each.id == streak[0].error_class), "")
    return Outage(stats.name, len(streak), runs, template, failed + wait)
