"""Users' statistics, each as a series over its window."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from contextloop._events.times import format_time
from contextloop._gateway.console.index import Entry, Listing
from contextloop._gateway.console.paging import searchable
from contextloop._gateway.console.tables import Table
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.keys import digest
from contextloop._memory.stats.lines import own_windows
from contextloop._memory.stats.records import METRIC, StatBucket
from contextloop._memory.stats.windows import Window, step_of
from contextloop._memory.view import View
from contextloop._record import SECOND

_ADDITIVE = ("count", "sum", "distinct")


@dataclass
class Stat:
    """`values` are over the whole window. An empty step is 0 in a count or a sum, and otherwise null."""

    key: str
    subject: str
    name: str
    measure: str
    window: str
    values: dict[str, float]
    step_seconds: float
    times: list[str]
    series: dict[str, list[float | None]]


def _row(key: str, name: str, window: Window, now: int) -> Stat:
    stat, values = window.stat, window.numbers()
    step = step_of(stat.measure, stat.window)
    buckets: dict[int, list[StatBucket]] = defaultdict(list)
    for bucket in window.buckets:
        buckets[min(bucket.time, now) // step].append(bucket)
    steps = range((now - stat.window) // step, now // step + 1)
    numbers = [Window(stat, buckets[each]).numbers() if each in buckets else {} for each in steps]
    series: dict[str, list[float | None]] = {}
    for line in values:
        is_additive = line.endswith(".count") if stat.measure == METRIC else stat.measure in _ADDITIVE
        series[line] = [each.get(line, 0 if is_additive else None) for each in numbers]
    times = [format_time(each * step) for each in steps]
    return Stat(key, stat.subject, name, stat.measure, stat.window_name, values, step / SECOND, times, series)


def _entries(view: View, snapshot: Snapshot, now: int) -> Iterator[Entry]:
    subject = snapshot.subject
    for window in own_windows(view, subject, now) if view.stats(subject) else ():
        stat = window.stat
        key, name = (
            digest(subject, stat.name, stat.part).hex(),
            stat.part if stat.measure == METRIC else stat.name,
        )
        columns = {
            "name": f"{name}\t{subject}",
            "ends": max(each.time for each in window.buckets) + stat.window,
        }
        yield Entry(key, searchable(subject, name), columns, partial(_row, key, name, window, now))


STATS = Listing(
    Table("stats", ("name", "ends"), ["subject, key, ends", "name, key, ends"]),
    _entries,
    {"name": "name", "subject": "subject"},
)
