"""A tool's state for people: what its latest calls showed, since when, and with which error.

Health decides what the guard holds back. A state also warns of failures that are no reason to hold a call
back, and claims nothing of a tool that nobody has called lately.
"""

import itertools
from collections import Counter
from typing import NamedTuple, get_args

from contextloop._events.types import ErrorKind
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import ErrorClass, Sample, State, ToolStats
from contextloop._record import Time

WORST_FIRST: tuple[State, ...] = get_args(State)

_TROUBLE: dict[State, tuple[ErrorKind, ...]] = {
    "down": ("unavailable",),
    "degraded": ("unavailable", "throttled"),
    "denied": ("denied",),
    "failing": get_args(ErrorKind),
}
"""The kinds of error that each warning is about."""
_LAST_SEEN: dict[State, State] = {
    name: "last seen down" if name == "down" else "last seen failing" for name in _TROUBLE
}
_FAILURES = 3
_IN_A_ROW = 5


class ToolState(NamedTuple):
    """`error` is that of this outage or warning. An idle tool has been so `since` its last call."""

    name: State
    since: Time | None
    error: ErrorClass | None
    last_call: Time | None


def state_of(stats: ToolStats, now: int) -> ToolState:
    """The state is `down` exactly when the tool's health is."""
    if not stats.samples:
        return ToolState("idle", None, None, None)
    last = stats.samples[-1]
    name, seen = _name(stats, _as_last_seen(stats), now)
    if name == "idle":
        return ToolState("idle", last.time, None, last.time)
    since = _since(stats, seen)
    return ToolState(name, since, _error(stats, seen, since), last.time)


def remember(stats: ToolStats) -> None:
    """Keep when the state began, which the last 100 calls may not reach back to."""
    if stats.samples:
        seen = _as_last_seen(stats)
        stats.last_state, stats.since = seen, _since(stats, seen)


def describe(stats: ToolStats, now: int) -> str:
    """The tool and its state, such as `pay is down` or `pay was last seen down`. Call `remember` first."""
    name = _name(stats, stats.last_state, now)[0] if stats.last_state else "idle"
    return f"{stats.name} {'was' if name in _LAST_SEEN.values() else 'is'} {name}"


def _name(stats: ToolStats, seen: State, now: int) -> tuple[State, State]:
    """The state now, and the one that its evidence is for. `seen` is the state at the last call."""
    last = stats.samples[-1]
    if seen == "down" and tools.health(stats, now) != "down":
        return _LAST_SEEN[seen], seen
    if last.time > now - tools.LIVE:
        return (name := _judge(stats, now)), name
    return _LAST_SEEN[seen] if last.error_class and seen in _LAST_SEEN else "idle", seen


def _as_last_seen(stats: ToolStats) -> State:
    """An outage lasts until a call ends it, however seldom the tool is called."""
    if tools.is_outage(_streak(stats)):
        return "down"
    return _judge(stats, stats.samples[-1].time)


def _streak(stats: ToolStats) -> list[Sample]:
    """The `unavailable` failures that the calls end with, of any age, newest first."""
    return tools.outage(stats, now=0)


def _judge(stats: ToolStats, now: int) -> State:
    health = tools.health(stats, now)
    if health != "healthy":
        return health
    live = tools.live(stats, now)
    failed = [sample.error_kind for sample in live if sample.error_class]
    are_most = len(failed) >= _FAILURES and 2 * len(failed) > len(live)
    if not are_most and not all(sample.error_class for sample in live[-_IN_A_ROW:]):
        return "healthy"
    latest = failed[-_IN_A_ROW:]
    return "denied" if 2 * latest.count("denied") > len(latest) else "failing"


def _since(stats: ToolStats, state: State) -> Time:
    samples = stats.samples
    known = stats.since if stats.last_state == state else None
    if state == "healthy":
        # Trouble can come and go between two looks, which leaves failures in a row.
        failures = _IN_A_ROW if stats.last_state in (None, "healthy") else 1
        calm = bytes(sample.error_class is not None for sample in samples).rfind(b"\1" * failures)
        if calm < 0:
            return known or samples[0].time
        return max(known or Time(0), samples[min(calm + failures, len(samples) - 1)].time)
    if state == "down":
        streak = _streak(stats)
        return min(known, streak[-1].time) if known and len(streak) == len(samples) else streak[-1].time
    lately = [sample.time for sample in samples[-tools.JUDGED_CALLS :]]
    was_called_throughout = all(b - a < tools.LIVE for a, b in itertools.pairwise(lately))
    return known if known and was_called_throughout else _onset(samples, _TROUBLE[state])


def _onset(samples: list[Sample], trouble: tuple[ErrorKind, ...]) -> Time:
    """The call from which troubled calls most outweigh the others, since the tool was last idle."""
    lead, best, onset, later = 0, None, samples[-1].time, samples[-1].time
    for sample in reversed(samples):
        if later - sample.time >= tools.LIVE and best is not None:
            break
        later = sample.time
        lead += 1 if sample.error_kind in trouble else -1
        if sample.error_kind in trouble and (best is None or lead >= best):
            best, onset = lead, sample.time
    return onset


def _error(stats: ToolStats, state: State, since: Time) -> ErrorClass | None:
    """The commonest of the latest errors that make the state, and of equals the latest."""
    known = {error.id: error for error in stats.error_classes}
    counts = Counter(
        sample.error_class
        for sample in reversed(stats.samples[-tools.JUDGED_CALLS :])
        if sample.error_kind in _TROUBLE.get(state, ()) and sample.time >= since
    )
    return next((known[name] for name, _ in counts.most_common() if name in known), None)
