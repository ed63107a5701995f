"""Tools and playbooks as rows of plain values: what `--json` prints and the gateway serves."""

from collections.abc import Iterable
from dataclasses import dataclass

from contextloop._events.times import format_time
from contextloop._memory.procedural import errors, rules
from contextloop._memory.procedural.records import Fix, Playbook
from contextloop._memory.semantic import states, windows
from contextloop._memory.semantic.records import Health, Semantic, State, ToolStats

_HEALTH: dict[State, Health] = {"down": "down", "healthy": "healthy", "idle": "healthy"}
"""Each state in the three words of release 0.1.0, where it is not `degraded`."""


@dataclass(frozen=True, slots=True)
class ErrorRow:
    """One error class of a tool, and how many calls failed with it."""

    operation: str
    template: str
    failures: int


@dataclass(frozen=True, slots=True)
class ToolRow:
    """A tool or a dependency in one scope: its state now, and its figures over a window.

    `error` is that of the present outage or warning, with its failures among the last 100 calls.
    """

    tool: str
    scope: str | None
    health: Health
    calls: int
    failures: int
    blocked: int
    failure_rate: float
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    errors: list[ErrorRow]
    dependency: str | None
    last_failure: str | None
    state: State
    since: str | None
    error: ErrorRow | None
    last_call: str | None
    window: str


@dataclass(frozen=True, slots=True)
class FixRow:
    """Something that was tried. `score` is a lower confidence bound on its chance of working.

    If it is `partial`, earlier tries may be missing from its counts.
    """

    fix: str
    tries: int
    successes: int
    score: float
    partial: bool


@dataclass(frozen=True, slots=True)
class PlaybookRow:
    """What was tried for an error class or an incident kind, best first, or what people wrote."""

    key: str
    kind: str
    name: str
    template: str | None
    subject_class: str | None
    scope: str | None
    occurrences: int
    fixes: list[FixRow]
    rules: list[str]
    summary: str


def tool_rows(
    records: Iterable[Semantic], now: int, window: str | None = "24h", *, dependencies: bool = False
) -> list[ToolRow]:
    """The tools, or else the dependencies, most failures first. `window` is one of `windows.NAMES`.

    With no window, a row has the last 24 hours, or all the tool's calls if none is that young.
    """
    rows = [
        _tool_row(record, record.stats, now, window)
        for record in records
        if isinstance(record.stats, ToolStats) and record.stats.is_dependency == dependencies
    ]
    return sorted(rows, key=lambda row: (-row.failures, -row.calls, row.tool, row.scope or ""))


def playbook_rows(playbooks: Iterable[Playbook]) -> list[PlaybookRow]:
    """Written playbooks first, then the commonest. One whose rules were all removed is left out."""
    rows = [_playbook_row(playbook) for playbook in playbooks]
    shown = [row for row in rows if row.kind != "written" or row.rules]
    return sorted(shown, key=lambda row: (row.kind != "written", -row.occurrences, row.key))


def _tool_row(record: Semantic, stats: ToolStats, now: int, window: str | None) -> ToolRow:
    figures = windows.window(stats, window, now) if window else windows.window_or_all(stats, "24h", now)
    state, error = states.state_of(stats, now), None
    if state.error:
        failures = sum(sample.error_class == state.error.id for sample in stats.samples)
        error = ErrorRow(state.error.operation, state.error.template, failures)
    classes = {each.id: each for each in stats.error_classes}
    known = [(classes[top.name], top.count) for top in figures.errors if top.name in classes]
    return ToolRow(
        tool=stats.name,
        scope=record.scope,
        health=_HEALTH.get(state.name, "degraded"),
        calls=figures.calls,
        failures=figures.failures,
        blocked=figures.blocked,
        failure_rate=figures.failure_rate,
        p50_ms=figures.p50_ms,
        p95_ms=figures.p95_ms,
        p99_ms=figures.p99_ms,
        errors=[ErrorRow(each.operation, each.template, count) for each, count in known],
        dependency=stats.dependency,
        last_failure=_instant(record.last_failure),
        state=state.name,
        since=_instant(state.since),
        error=error,
        last_call=_instant(state.last_call),
        window=figures.name,
    )


def _instant(time: int | None) -> str | None:
    return None if time is None else format_time(time)


def _playbook_row(playbook: Playbook) -> PlaybookRow:
    def describe(fix: Fix) -> str:
        if playbook.kind == "error":
            return errors.describe_fix(fix)
        return " then ".join(step.operation for step in fix.steps) or "doing nothing"

    return PlaybookRow(
        key=playbook.key,
        kind=playbook.kind,
        name=playbook.name,
        template=playbook.template,
        subject_class=playbook.subject_class,
        scope=playbook.scope,
        occurrences=playbook.occurrences,
        fixes=[
            FixRow(describe(fix), fix.tries, fix.successes, round(fix.score, 3), fix.partial)
            for fix in playbook.fixes
        ],
        rules=[rules.describe_whole(rule) for rule in rules.written(playbook)],
        summary=playbook.summary,
    )
