"""A sliding window as a list of buckets. The writer adds to them, and readers slide them by their clocks."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from contextloop._memory.stats import sketches
from contextloop._memory.stats.records import LINE, MEASURES, METRIC, Stat, StatBucket
from contextloop._record import Time

STEPS = 60
SKETCH_STEPS = 20
"""Buckets that hold a sketch are large, so a window has fewer of them."""

_PERCENTS = {"p50": (50,), "p95": (95,), "p99": (99,), METRIC: (50, 95)}


def step_of(measure: str, window: int) -> int:
    return window // (SKETCH_STEPS if measure in _PERCENTS or measure == "distinct" else STEPS)


def added(
    buckets: list[StatBucket], measure: str, window: int, value: float | str, time: Time, now: int
) -> list[StatBucket]:
    """New buckets, with the value and without those that have left the window. Text is for `distinct`."""
    step = step_of(measure, window)
    buckets = buckets[bisect.bisect_right(buckets, now - window, key=lambda bucket: bucket.time) :]
    place = bisect.bisect_left(buckets, time - time % step, key=lambda bucket: bucket.time)
    number = 0.0 if isinstance(value, str) else value
    if place == len(buckets) or buckets[place].time // step != time // step:
        buckets.insert(place, StatBucket(time, 0, 0.0, number, number))
    old = buckets[place]
    keys, counts = old.keys, old.counts
    if isinstance(value, str):
        keys = sketches.with_hash(keys, value)
    elif measure in _PERCENTS:
        keys, counts = sketches.with_value(keys, counts, value)
    low, high = min(old.low, number), max(old.high, number)
    buckets[place] = StatBucket(
        max(old.time, time), old.count + 1, old.total + number, low, high, keys, counts
    )
    return buckets


class Window(NamedTuple):
    """A statistic as one reader sees it at one time. `stat` is any of its records, and there are buckets."""

    stat: Stat
    buckets: list[StatBucket]

    @property
    def events(self) -> int:
        return sum([bucket.count for bucket in self.buckets])

    @property
    def total(self) -> float:
        # The last digits of a sum of floats are noise, as in 0.30000000000000004.
        return float(f"{sum([bucket.total for bucket in self.buckets]):.14g}")

    def numbers(self) -> dict[str, float]:
        """The statistic's one number, or a metric's three, by name."""
        if self.stat.measure != METRIC:
            return {self.stat.name: self._number()}
        p50, p95 = sketches.percentiles(self.buckets, *_PERCENTS[METRIC])
        name = self.stat.part
        return {f"{name}.count": self.events, f"{name}.p50": p50, f"{name}.p95": p95}

    def _number(self) -> float:
        match self.stat.measure:
            case "count":
                return self.events
            case "sum":
                return self.total
            case "ratio" | "mean":
                return self.total / self.events
            case "min":
                return min(bucket.low for bucket in self.buckets)
            case "max":
                return max(bucket.high for bucket in self.buckets)
            case "distinct":
                return sketches.distinct(self.buckets)
            case percentile:
                return sketches.percentiles(self.buckets, *_PERCENTS[percentile])[0]


def windows(stats: Iterable[Stat], allows: Callable[[Stat], bool], now: int) -> list[Window]:
    """The statistics that have events in their windows, each merged over the records that are allowed.

    A measure that only a later release knows is left out.
    """
    found = []
    for parts in _by_name(stats, allows, now, (*MEASURES, METRIC)):
        buckets = [bucket for stat in parts for bucket in stat.buckets if bucket.time > now - stat.window]
        found += [Window(parts[0], buckets)] if buckets else []
    return sorted(found, key=lambda window: window.stat.measure == METRIC)


def lines(stats: Iterable[Stat], allows: Callable[[Stat], bool], now: int) -> list[Stat]:
    return [stat for parts in _by_name(stats, allows, now, (LINE,)) for stat in parts]


def _by_name(
    stats: Iterable[Stat], allows: Callable[[Stat], bool], now: int, measures: Sequence[str]
) -> list[list[Stat]]:
    """The records of each name, newest first. Only those of its newest definition are kept."""
    newest: dict[tuple[str, str], str] = {}
    groups: dict[tuple[str, str], list[Stat]] = defaultdict(list)
    for stat in sorted(stats, key=lambda stat: -stat.version):
        name = stat.name, stat.part
        is_current = newest.setdefault(name, stat.definition) == stat.definition
        if is_current and stat.expires > now and stat.measure in measures and allows(stat):
            groups[name].append(stat)
    return [groups[name] for name in sorted(groups)]
