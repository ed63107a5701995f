"""Event-time windows, kept as buckets inside an ordinary value.

A window takes in every bucket that overlaps it, so it reaches back by up to one bucket more than its name.
"""

import bisect
import functools
import math
from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from contextloop._memory.semantic.records import Bucket, Count, ToolStats, Window
from contextloop._record import DAY, HOUR, MINUTE, SECOND, Time

FINEST = 10 * SECOND
_SERIES = {
    "ten_seconds": (FINEST, 5 * MINUTE),
    "five_minutes": (5 * MINUTE, HOUR),
    "hours": (HOUR, DAY),
}
_WINDOWS = {
    "1m": ("ten_seconds", MINUTE),
    "5m": ("ten_seconds", 5 * MINUTE),
    "1h": ("five_minutes", HOUR),
    "24h": ("hours", DAY),
}
NAMES = (*_WINDOWS, "last100")
_ERRORS_PER_BUCKET = 8
_LOG_STEP = math.log(1.25)
_START = attrgetter("start")


def counted(start: Time, errors: list[str | None], durations: list[float | None], blocked: int = 0) -> Bucket:
    """Both lists have an item for each call that was made: its error's class, and how long it took."""
    classes = _counts(filter(None, errors))
    latencies = _counts([_bin(each) for each in durations if each is not None])
    return Bucket(start, len(errors), sum(classes.values()), blocked, classes, latencies)


def add(stats: ToolStats, buckets: Collection[Bucket], now: Time) -> None:
    """Add buckets of the finest width to each series that they are young enough for."""
    if stats.total is not None:
        stats.total = trimmed(_sum(stats.total.start, (stats.total, *buckets)))
    for name, (width, span) in _SERIES.items():
        series = getattr(stats, name)
        for bucket in buckets:
            start = Time(bucket.start - bucket.start % width)
            if start + width > now - span:
                index = bisect.bisect_left(series, start, key=_START)
                known = [each for each in series[index : index + 1] if each.start == start]
                series[index : index + len(known)] = [trimmed(_sum(start, (*known, bucket)))]
        while series and series[0].start + width <= now - span:
            del series[0]


def trimmed(bucket: Bucket) -> Bucket:
    """The bucket with only its commonest errors."""
    if len(bucket.errors) <= _ERRORS_PER_BUCKET:
        return bucket
    return replace(bucket, errors=dict(_ranked(bucket.errors)[:_ERRORS_PER_BUCKET]))


def window(stats: ToolStats, name: str, now: int) -> Window:
    """The figures of one of `NAMES`, as of `now`."""
    if name == "last100":
        errors = [sample.error_class for sample in stats.samples]
        return _figures(name, counted(Time(0), errors, [sample.duration_ms for sample in stats.samples]))
    part, span = _WINDOWS[name]
    series = getattr(stats, part)
    buckets = series[bisect.bisect_right(series, now - span - _SERIES[part][0], key=_START) :]
    return _figures(name, _sum(Time(0), (_sum_of_older(tuple(buckets[:-1])), *buckets[-1:])))


def window_or_all(stats: ToolStats, name: str, now: int) -> Window:
    """As `window`, but if that holds no call, all that are known. The result's name says which it is."""
    figures = window(stats, name, now)
    if figures.calls or figures.blocked:
        return figures
    return _figures("all", stats.total) if stats.total else window(stats, "last100", now)


def _figures(name: str, total: Bucket) -> Window:
    rate = total.failures / total.calls if total.calls else 0.0
    p50, p95, p99 = _quantiles(total.latencies, (0.5, 0.95, 0.99))
    return Window(
        name, total.calls, total.failures, total.blocked, rate, commonest(total.errors), p50, p95, p99
    )


def commonest(counts: Mapping[str, int], limit: int = 3) -> list[Count]:
    return [Count(name, number) for name, number in _ranked(counts)[:limit]]


def tally(names: Iterable[str | None]) -> list[Count]:
    """The three commonest names, nulls aside."""
    return commonest(_counts(name for name in names if name is not None))


def _ranked(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """The commonest first, and equals by name."""
    return sorted(sorted(counts.items()), key=itemgetter(1), reverse=True)


def _counts(names: Iterable[str]) -> dict[str, int]:
    """As `Counter`, which is slow to make, and most lists here are empty or short."""
    counts: dict[str, int] = {}
    for name in names:
        counts[name] = counts.get(name, 0) + 1
    return counts


@functools.lru_cache(maxsize=4096)
def _bin(duration_ms: float) -> str:
    """A call stays among the last 100 for many summaries, so its bin is remembered."""
    return str(math.ceil(math.log(max(duration_ms, 0.01)) / _LOG_STEP))


def _sum(start: Time, buckets: Iterable[Bucket]) -> Bucket:
    calls = failures = blocked = 0
    errors: dict[str, int] = {}
    latencies: dict[str, int] = {}
    for bucket in buckets:
        calls += bucket.calls
        failures += bucket.failures
        blocked += bucket.blocked
        _add_counts(errors, bucket.errors)
        _add_counts(latencies, bucket.latencies)
    return Bucket(start, calls, failures, blocked, errors, latencies)


@functools.lru_cache(maxsize=512)
def _sum_of_older(buckets: tuple[Bucket, ...]) -> Bucket:
    """Nearly all calls go into a series' newest bucket, so the sum of the others seldom changes."""
    return _sum(Time(0), buckets)


def _add_counts(counts: dict[str, int], more: dict[str, int]) -> None:
    if not counts:
        counts.update(more)
        return
    for name, number in more.items():
        counts[name] = counts.get(name, 0) + number


def _quantiles(latencies: dict[str, int], shares: tuple[float, ...]) -> list[float | None]:
    """Each is the geometric middle of the bin that holds it."""
    if not latencies:
        return [None] * len(shares)
    bins, running = sorted(latencies, key=int), [0]
    for name in bins:
        running.append(running[-1] + latencies[name])
    chosen = (bins[bisect.bisect_left(running, share * running[-1]) - 1] for share in shares)
    return [round(math.exp((int(name) - 0.5) * _LOG_STEP), 3) for name in chosen]
