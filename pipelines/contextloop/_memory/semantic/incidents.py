"""What came before the last 100 incidents of one kind and class."""

import statistics

from msgspec.structs import replace

from contextloop._memory.semantic.caps import INCIDENT_CASES
from contextloop._memory.semantic.records import IncidentCase, IncidentDelta, IncidentStats
from contextloop._memory.semantic.windows import tally
from contextloop._record import HOUR, SECOND

_ACTIONS = 12
_LEAST_WATCHED = 6 * HOUR


def merge(stats: IncidentStats, delta: IncidentDelta) -> None:
    for report in delta.cases:
        known = [case for case in stats.cases if _same(case, report)]
        # Of several occurrences with one id, a report that is still open belongs to the nearest.
        case = min(known, key=lambda case: abs(case.opened - report.opened), default=None)
        if case is None:
            stats.cases.append(case := replace(report))
        _absorb(case, report)
        if len(stats.cases) > INCIDENT_CASES:
            stats.cases.remove(min(stats.cases, key=lambda case: case.opened))
    stats.cases.sort(key=lambda case: case.opened)


def summarise(stats: IncidentStats) -> str:
    """Work out the figures that follow from the cases, and return the summary."""
    cases = stats.cases
    stats.after_change = sum(case.changed is not None for case in cases)
    watched = sum(case.watched for case in cases)
    stats.base_rate = (
        sum(case.after_changes for case in cases) / watched if watched >= _LEAST_WATCHED else None
    )
    stats.change_kinds = tally(case.change_kind for case in cases)
    stats.versions = tally(case.change_version for case in cases)
    stats.causes = tally(case.cause for case in cases)
    durations = [(case.resolved - case.opened) / SECOND for case in cases if case.resolved is not None]
    stats.median_seconds_to_resolve = statistics.median(durations) if durations else None
    return _summary(stats)


def _summary(stats: IncidentStats) -> str:
    where = f" on {stats.subject_class}" if stats.subject_class else ""
    change = stats.change_kinds[0].name if len(stats.change_kinds) == 1 else "change"
    text = f"Last {len(stats.cases)} {stats.kind}{where}: {stats.after_change} began within 30m of a {change}"
    if stats.after_change and stats.base_rate is not None:
        text += f" (base rate {stats.base_rate:.0%})"
    for version in stats.versions[:1]:
        if version.count >= max(3, stats.after_change / 4):
            text += f", {version.count} of them {version.name}"
    for cause in stats.causes[:1]:
        text += f'; {cause.count} put down to "{cause.name}"'
    return text + "."


def _same(case: IncidentCase, report: IncidentCase) -> bool:
    """An id can come back, so two reports are of one incident only if their times overlap."""
    first, second = sorted((case, report), key=lambda each: each.opened)
    return case.id == report.id and (first.resolved is None or second.opened <= first.resolved)


def _absorb(case: IncidentCase, report: IncidentCase) -> None:
    case.opened = min(case.opened, report.opened)
    case.resolved = case.resolved or report.resolved
    case.cause = report.cause or case.cause
    if report.changed is not None and report.changed >= (case.changed or 0):
        case.changed, case.change_kind, case.change_version = (
            report.changed,
            report.change_kind,
            report.change_version,
        )
    if (report.after_changes, report.watched) > (case.after_changes, case.watched):
        case.after_changes, case.watched = report.after_changes, report.watched
    # A subject that has not heard of the resolution yet may report what was done long after it.
    actions = {
        (action.time, action.name): action
        for action in case.actions + report.actions
        if action.time <= (case.resolved or action.time)
    }
    case.actions = [actions[key] for key in sorted(actions)[-_ACTIONS:]]
