"""Reports on tools, playbooks and the guard's verdicts, from the stored records."""

import dataclasses
import heapq
from collections.abc import Iterable
from typing import Literal

from contextloop._advice.guard import Verdict
from contextloop._advice.reports import playbook_rows, tool_rows
from contextloop._gateway import reports
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import IncidentStats, Semantic, ToolStats
from contextloop._memory.semantic.states import WORST_FIRST
from contextloop._record import HOUR, MINUTE, SECOND

WindowName = Literal["1m", "5m", "1h", "24h", "last100"]

_SERIES = {
    "1m": ("ten_seconds", 10 * SECOND, 6),
    "5m": ("ten_seconds", 10 * SECOND, 30),
    "1h": ("five_minutes", 5 * MINUTE, 12),
    "24h": ("hours", HOUR, 24),
    "last100": ("hours", HOUR, 24),
}


def tools_report(
    records: list[Semantic], now: int, window: WindowName | None, limit: int, *, dependencies: bool = False
) -> reports.Tools:
    rows = tool_rows(records, now, window, dependencies=dependencies)
    rows.sort(key=lambda row: WORST_FIRST.index(row.state))
    known = {
        (stats.name, record.scope): stats
        for record in records
        if isinstance(stats := record.stats, ToolStats) and stats.is_dependency == dependencies
    }
    tools = [
        reports.Tool(
            **{field.name: getattr(row, field.name) for field in dataclasses.fields(row)},
            series=series_of(known[row.tool, row.scope], now, window or "24h"),
        )
        for row in rows[:limit]
    ]
    return reports.Tools(tools, len(rows))


def series_of(stats: ToolStats, now: int, window: WindowName) -> reports.Series:
    field, width, steps = _SERIES[window]
    series = reports.Series(width // SECOND, [0] * steps, [0] * steps)
    for bucket in getattr(stats, field):
        back = now // width - bucket.start // width
        if 0 <= back < steps:
            series.calls[-1 - back], series.failures[-1 - back] = bucket.calls, bucket.failures
    return series


def playbooks_report(records: Iterable[Playbook], limit: int) -> reports.Playbooks:
    """Those with a written rule or a fix that has worked come first."""
    rows = playbook_rows(records)
    rows.sort(key=lambda row: not (row.rules or any(fix.successes for fix in row.fixes)))
    return reports.Playbooks(rows[:limit], len(rows))


def verdict_report(verdict: Verdict) -> reports.Verdict:
    rows = playbook_rows([verdict.playbook] if verdict.playbook else [])
    return reports.Verdict(verdict.action, verdict.reason, rows[0] if rows else None, verdict.retry_after)


def incident_kinds(records: Iterable[Semantic], limit: int) -> list[reports.IncidentKind]:
    kinds = (
        reports.IncidentKind(
            stats.kind,
            stats.subject_class,
            record.scope,
            len(stats.cases),
            stats.after_change,
            stats.base_rate,
            record.summary,
        )
        for record in records
        if isinstance(stats := record.stats, IncidentStats)
    )
    return heapq.nsmallest(limit, kinds, key=lambda kind: (-kind.incidents, kind.summary))
