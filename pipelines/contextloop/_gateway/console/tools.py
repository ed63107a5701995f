"""Tools and dependencies, as the console lists and shows them."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

from contextloop._events.times import format_time, parse_time
from contextloop._gateway.console.paging import Value, searchable
from contextloop._gateway.fleet_reports import WindowName, series_of
from contextloop._gateway.subject_reports import instant
from contextloop._memory.semantic import states, windows
from contextloop._memory.semantic.records import ErrorClass, Sample, Semantic, ToolStats
from contextloop._record import DAY, HOUR, MINUTE, SECOND

_STEPS = 24


@dataclass
class Series:
    """`times` has the start of each step."""

    step_seconds: int
    times: Sequence[str]
    calls: list[int]
    failures: list[int]


@dataclass
class Error:
    id: str
    operation: str
    template: str
    failures: int


@dataclass
class Tool:
    """`error` is that of this outage or warning, and `window` names what the figures cover."""

    key: str
    tool: str
    scope: str | None
    is_dependency: bool
    dependency: str | None
    users: list[str]
    state: str
    since: str | None
    error: ErrorClass | None
    last_call: str | None
    last_failure: str | None
    window: str
    calls: int
    failures: int
    blocked: int
    failure_rate: float
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    errors: list[Error]
    series: Series

    def text(self) -> str:
        errors = (each.template for each in (self.error, *self.errors) if each)
        return searchable(self.tool, self.scope, self.dependency, *errors)


SORTS: dict[str, Callable[[Tool], Value]] = {
    "state": lambda row: states.WORST_FIRST.index(row.state),
    "name": lambda row: row.tool,
    "calls": lambda row: row.calls,
    "failures": lambda row: row.failures,
    "failure_rate": lambda row: row.failure_rate,
    "p95_ms": lambda row: row.p95_ms or 0,
    "last_call": lambda row: parse_time(row.last_call) if row.last_call else 0,
}


def tool_rows(records: Sequence[Semantic], now: int, window: WindowName) -> list[Tool]:
    return [_row(each, each.stats, now, window) for each in records if isinstance(each.stats, ToolStats)]


def totals(records: Sequence[Semantic], now: int, window: WindowName) -> dict[str, Any]:
    rows, series = tool_rows(records, now, window), _recent(ToolStats(""), now, window)
    for row in rows:
        if row.series.times == series.times:
            series.calls = list(map(add, series.calls, row.series.calls))
            series.failures = list(map(add, series.failures, row.series.failures))
    # A tool with no call in the window may have a row with its earlier ones.
    within = [row for row in rows if row.window == window]
    sums = {name: sum(getattr(row, name) for row in within) for name in ("calls", "failures", "blocked")}
    return {"total": len(rows), "states": dict(Counter(row.state for row in rows)), **sums, "series": series}


@functools.lru_cache(maxsize=16)
def _times(first: int, step: int, steps: int) -> tuple[str, ...]:
    return tuple(format_time((first + each) * step) for each in range(steps))


def _recent(stats: ToolStats, now: int, window: WindowName) -> Series:
    """The window's calls. The last step holds the present."""
    series = series_of(stats, now, window)
    step, steps = series.step_seconds * SECOND, len(series.calls)
    return Series(
        series.step_seconds, _times(now // step - steps + 1, step, steps), series.calls, series.failures
    )


def _sampled(samples: Sequence[Sample]) -> Series:
    """The last 100 calls, over the time in which they were made."""
    first, last = samples[0].time, samples[-1].time
    unit = next((each for each in (DAY, HOUR, MINUTE) if last - first > _STEPS * each), SECOND)
    step = ((last - first) // (_STEPS * unit) + 1) * unit
    steps = last // step - first // step + 1
    series = Series(step // SECOND, _times(first // step, step, steps), [0] * steps, [0] * steps)
    for sample in samples:
        series.calls[sample.time // step - first // step] += 1
        series.failures[sample.time // step - first // step] += sample.error_class is not None
    return series


def _row(record: Semantic, stats: ToolStats, now: int, window: WindowName) -> Tool:
    figures = (windows.window_or_all if window == "24h" else windows.window)(stats, window, now)
    is_timeless = figures.name in ("last100", "all") and stats.samples
    state = states.state_of(stats, now)
    classes = {each.id: each for each in stats.error_classes}
    errors = [(classes[top.name], top.count) for top in figures.errors if top.name in classes]
    return Tool(
        record.key,
        stats.name,
        record.scope,
        stats.is_dependency,
        stats.dependency,
        stats.users,
        state.name,
        instant(state.since),
        state.error,
        instant(state.last_call),
        instant(record.last_failure),
        figures.name,
        figures.calls,
        figures.failures,
        figures.blocked,
        figures.failure_rate,
        figures.p50_ms,
        figures.p95_ms,
        figures.p99_ms,
        [Error(each.id, each.operation, each.template, count) for each, count in errors],
        _sampled(stats.samples) if is_timeless else _recent(stats, now, window),
    )
