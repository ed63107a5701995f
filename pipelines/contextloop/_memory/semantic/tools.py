"""The statistics and health of a tool or a dependency."""

import bisect
import itertools
from collections.abc import Iterable
from operator import attrgetter

from contextloop._memory import keys
from contextloop._memory.calls.vocabulary import word_set
from contextloop._memory.semantic import windows
from contextloop._memory.semantic.caps import DEPENDENCY_USERS, TOOL_HOLDS, TOOL_SAMPLES
from contextloop._memory.semantic.records import Bucket, Health, Hold, Sample, ToolDelta, ToolStats
from contextloop._record import MINUTE, SECOND, Time

LIVE = 5 * MINUTE
"""Only calls this young bear on health."""
JUDGED_CALLS = 20
DOWN_CALLS = 5
DOWN_RUNS = 3
DEGRADED_CALLS = 3
DEGRADED_SHARE = 0.2
LONGEST_RETURN = 30 * SECOND
"""After a stated wait, calls return over half as long again, and at most over this long."""
_LATEST_CLASSES = 8
_CHANNELS = word_set(
    "atif claude-code codex gemini-cli langfuse mcp mini-swe-agent openhands otlp swe-agent transcript"
)
"""Sources that contextloop fills in itself. Each says how an event came, and any number of hosts share it."""


def name_digest(name: str | None) -> bytes | None:
    return None if name is None else keys.digest(name)


def caller(source: str | None, owner: str | None) -> tuple[bytes | None, bytes | None]:
    """A source and an owner, as a sample holds them."""
    return None if source in _CHANNELS else name_digest(source), name_digest(owner)


def longest(holds: Iterable[Hold]) -> list[Hold]:
    """The hold that ends last, for each operation and owner."""
    kept = {(hold.operation, hold.owner): hold for hold in sorted(holds, key=attrgetter("until", "time"))}
    return sorted(kept.values(), key=attrgetter("until"))[-TOOL_HOLDS:]


def hold_ends(hold: Hold) -> int:
    """When the last caller has been let back."""
    return hold.until + min((hold.until - hold.time) // 2, LONGEST_RETURN)


def merge(stats: ToolStats, delta: ToolDelta, now: Time) -> None:
    stats.dependency = delta.dependency or stats.dependency
    if delta.users:
        stats.users = [*(tool for tool in stats.users if tool not in delta.users), *delta.users][
            -DEPENDENCY_USERS:
        ]
    if stats.total is None and not stats.samples:
        stats.total = Bucket(Time(0))
    for sample in delta.samples:
        bisect.insort(stats.samples, sample, key=attrgetter("time"))
    del stats.samples[:-TOOL_SAMPLES]
    if stats.holds or delta.holds:
        stats.holds = longest(hold for hold in (*stats.holds, *delta.holds) if now < hold_ends(hold))
    if delta.error_classes:
        known = {error.id for error in stats.error_classes}
        stats.error_classes += [error for error in delta.error_classes.values() if error.id not in known]
    windows.add(stats, delta.buckets.values(), now)


def summarise(stats: ToolStats, now: Time) -> str:
    """Work out the figures that follow from the buckets, and return them in words."""
    stats.health = health(stats, now)
    stats.windows = [windows.window(stats, name, now) for name in windows.NAMES]
    failed = dict.fromkeys(sample.error_class for sample in reversed(stats.samples) if sample.error_class)
    wanted = {*itertools.islice(failed, _LATEST_CLASSES), *(e.name for w in stats.windows for e in w.errors)}
    wanted.update(sample.error_class for sample in stats.samples[-JUDGED_CALLS:] if sample.error_class)
    wanted.update(stats.total.errors if stats.total else ())
    stats.error_classes = [error for error in stats.error_classes if error.id in wanted]
    recent, last = (stats.windows[windows.NAMES.index(name)] for name in ("5m", "last100"))
    templates = {error.id: error.template for error in stats.error_classes}
    top = templates.get(last.errors[0].name) if last.errors else None
    return (
        f"{recent.failures} of {recent.calls} calls failed in the last 5m, "
        f"and {last.failures} of the last {last.calls}" + (f', most often with "{top}".' if top else ".")
    )


def health(stats: ToolStats, now: int) -> Health:
    """Down when the latest calls of several runs all found it unavailable; degraded when many lately did.

    A rejected or denied call is the caller's fault, and shows that the tool is there. Nor is a tool down
    for the failures of one source or one owner.
    """
    if is_outage(outage(stats, now)):
        return "down"
    judged = live(stats, now)
    troubled = sum(sample.error_kind in ("unavailable", "throttled") for sample in judged)
    return "degraded" if troubled >= max(DEGRADED_CALLS, DEGRADED_SHARE * len(judged)) else "healthy"


def live(stats: ToolStats, now: int) -> list[Sample]:
    """Those of the last 20 calls that are young enough to be judged."""
    return [sample for sample in stats.samples[-JUDGED_CALLS:] if sample.time > now - LIVE]


def outage(stats: ToolStats, now: int) -> list[Sample]:
    """The unbroken series of `unavailable` failures that the live calls end with, newest first."""
    return list(
        itertools.takewhile(
            lambda sample: sample.error_kind == "unavailable" and sample.time > now - LIVE,
            reversed(stats.samples),
        )
    )


def is_outage(streak: list[Sample]) -> bool:
    return is_long(streak) and sole_caller(streak) == (None, None)


def is_long(streak: list[Sample]) -> bool:
    return len(streak) >= DOWN_CALLS and len({sample.run for sample in streak}) >= DOWN_RUNS


def sole_caller(streak: list[Sample]) -> tuple[bytes | None, bytes | None]:
    """The source that all the calls share, and the owner. Each is None if there is none."""
    sources, owners = {sample.source for sample in streak}, {sample.owner for sample in streak}
    return sources.pop() if len(sources) == 1 else None, owners.pop() if len(owners) == 1 else None


def last_failure(stats: ToolStats) -> Time | None:
    return next((sample.time for sample in reversed(stats.samples) if sample.error_class), None)
