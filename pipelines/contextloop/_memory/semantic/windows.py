"""Event-time windows, kept as buckets inside an ordinary value.

A window takes in every bucket that overlaps it, so it reaches back by up to one bucket more than its name.
"""

import bisect
import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping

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


def count(bucket: Bucket, error_class: str | None, duration_ms: float | None) -> None:
    bucket.calls += 1
    if error_class is not None:
        bucket.failures += 1
        bucket.errors[error_class] = bucket.errors.get(error_class, 0) + 1
    if duration_ms is not None:
        bin_ = str(math.ceil(math.log(max(duration_ms, 0.01)) / _LOG_STEP))
        bucket.latencies[bin_] = bucket.latencies.get(bin_, 0) + 1


def add(stats: ToolStats, buckets: Iterable[Bucket], now: Time) -> None:
    """Add buckets of the finest width to each series that they are young enough for."""
    for bucket in buckets:
        if stats.total is not None:
            _merge(stats.total, bucket)
        for name, (width, span) in _SERIES.items():
            start = Time(bucket.start - bucket.start % width)
            if start + width > now - span:
                target = _bucket_at(getattr(stats, name), start)
                _merge(target, bucket)
                trim_errors(target)
    if stats.total is not None:
        trim_errors(stats.total)
    for name, (width, span) in _SERIES.items():
        series = getattr(stats, name)
        while series and series[0].start + width <= now - span:
            del series[0]


def trim_errors(bucket: Bucket) -> None:
    if len(bucket.errors) > _ERRORS_PER_BUCKET:
        bucket.errors = {top.name: top.count for top in commonest(bucket.errors, _ERRORS_PER_BUCKET)}


def window(stats: ToolStats, name: str, now: int) -> Window:
    """The figures of one of `NAMES`, as of `now`."""
    total = Bucket(Time(0))
    if name == "last100":
        for sample in stats.samples:
            count(total, sample.error_class, sample.duration_ms)
    else:
        series, span = _WINDOWS[name]
        for bucket in getattr(stats, series):
            if bucket.start + _SERIES[series][0] > now - span:
                _merge(total, bucket)
    return _figures(name, total)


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
    top = heapq.nsmallest(limit, counts.items(), key=lambda item: (-item[1], item[0]))
    return [Count(name, number) for name, number in top]


def tally(names: Iterable[str | None]) -> list[Count]:
    """The three commonest names, nulls aside."""
    return commonest(Counter(name for name in names if name is not None))


def _bucket_at(series: list[Bucket], start: Time) -> Bucket:
    index = bisect.bisect_left(series, start, key=lambda bucket: bucket.start)
    if index == len(series) or series[index].start != start:
        series.insert(index, Bucket(start))
    return series[index]


def _merge(target: Bucket, bucket: Bucket) -> None:
    target.calls += bucket.calls
    target.failures += bucket.failures
    target.blocked += bucket.blocked
    for counts, more in ((target.errors, bucket.errors), (target.latencies, bucket.latencies)):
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
