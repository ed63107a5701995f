"""The lines that semantic memory offers to a run: its tools' health, others' errors and its intent."""

from collections.abc import Iterator

from contextloop._events.text import clip
from contextloop._memory import calls, hearsay, keys
from contextloop._memory.context import ranks
from contextloop._memory.context.line import Line, clock, quoted
from contextloop._memory.episodic.records import RunState, Snapshot
from contextloop._memory.episodic.runs import has_tool
from contextloop._memory.lessons.lines import opening_lines
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.procedural import fix_advice
from contextloop._memory.semantic import states, tools
from contextloop._memory.semantic.records import ErrorClass, IntentStats, ToolStats
from contextloop._memory.view import View

_FLEET_FAILURES = 4
_LEAST_RUNS = 3
_TEMPLATE_CHARS = 120

_Met = tuple[int, ErrorClass, ToolStats, str]
"""When an error was last met, its class, its tool and its count in words."""


def run_lines(reader: Reader) -> Iterator[Line]:
    """What a run should know of the others in its scope: how they did its task, and what is failing now."""
    root, now, run = reader.root, reader.now, reader.root.run
    known = {failure.error_class for failure in root.failures}
    if run and run.ended is None:
        lines, advised = opening_lines(reader, run)
        known |= advised
        yield from lines
    records = reader.view.failing(now - tools.LIVE, root.scope)
    failing = [
        each.stats
        for each in sorted(records, key=lambda record: record.key)
        if isinstance(each.stats, ToolStats)
    ]
    ours = [stats for stats in failing if not stats.is_dependency and has_tool(run, stats.name)]
    for stats in failing:
        if _depends(run, stats) if stats.is_dependency else has_tool(run, stats.name):
            yield from _health(stats, now)
    for index, (time, error, tool, evidence) in enumerate(_newest_errors(ours, known, root, now)):
        advice = fix_advice.for_class(reader, tool.name, error.id)
        if advice or not calls.is_wordless(error.template):
            said = quoted(
                clip((advice and advice[0].error) or _wording(reader, tool, error), _TEMPLATE_CHARS)
            )
            text = f"FLEET {clock(time, now)} {error.operation} failed ({evidence}): {said}"
            text += f"; {fix_advice.fixed_by(advice)}" if advice else ""
            rank = ranks.FLEET_ERROR_WITH_FIX if advice else ranks.FLEET_ERROR
            yield Line("fleet", text, rank.at(index), time, (error.id, bool(advice)))
    if run and run.intent and not reader.screen.approved_only:
        yield from _intent_lesson(reader.view, run.intent, root.scope)


def _wording(reader: Reader, stats: ToolStats, error: ErrorClass) -> str:
    met = [each for each in stats.samples if each.error_class == error.id]
    return reader.wording(error.template, [hearsay.witness(each.owner, each.run) for each in met])


def _depends(run: RunState | None, dependency: ToolStats) -> bool:
    """False only if the run has named its tools, and has none that has been seen to use the dependency."""
    return not dependency.users or any(has_tool(run, tool) for tool in dependency.users)


def _intent_lesson(view: View, intent: str, scope: str | None) -> Iterator[Line]:
    record = view.semantic(keys.intent_key(intent, scope))
    if record and isinstance(record.stats, IntentStats) and len(record.stats.runs) >= _LEAST_RUNS:
        yield Line("lesson", record.summary.removesuffix("."), ranks.INTENT.at(), 1)


def _health(stats: ToolStats, now: int) -> Iterator[Line]:
    health = tools.health(stats, now)
    if health == "down":
        streak = tools.outage(stats, now)
        evidence = f"the last {len(streak)} calls, from {len({each.run for each in streak})} runs, failed"
        # A shell is not down because `curl` finds nobody, so name the operations.
        classes = {each.error_class for each in streak}
        operations = sorted({error.operation for error in stats.error_classes if error.id in classes})
        what = stats.name if stats.is_dependency or not operations else ", ".join(operations[:3])
        since = states.state_of(stats, now).since or streak[-1].time
        text = f"DOWN {what} since {clock(since, now)}: {evidence}"
        yield Line("health", text, ranks.TOOL_DOWN.at(), 0, (stats.name, health))
    elif health == "degraded":
        live = [sample for sample in stats.samples if sample.time > now - tools.LIVE]
        failed = sum(sample.error_class is not None for sample in live)
        text = f"DEGRADED {stats.name}: {failed} of the last {len(live)} calls failed"
        yield Line("health", text, ranks.TOOL_DEGRADED.at(), 0, (stats.name, health))


def _newest_errors(failing: list[ToolStats], known: set[str], root: Snapshot, now: int) -> list[_Met]:
    """The tools are read from the one that failed last, until no other can have a newer error."""
    newest: list[_Met] = []
    timed = [(tools.last_failure(stats) or 0, stats) for stats in failing]
    for failed, stats in sorted(timed, key=lambda each: -each[0]):
        if len(newest) == _FLEET_FAILURES and failed < newest[-1][0]:
            break
        newest += [each for each in _latest_errors(stats, root, now) if each[1].id not in known]
        newest = sorted(newest, key=lambda each: (each[0], each[1].id), reverse=True)[:_FLEET_FAILURES]
    return newest


def _latest_errors(stats: ToolStats, root: Snapshot, now: int) -> Iterator[_Met]:
    """Each error that another run has lately had from the tool."""
    own = keys.digest(root.subject)
    times: dict[str, list[int]] = {}
    for sample in stats.samples:
        if sample.error_class:
            times.setdefault(sample.error_class, []).append(sample.time if sample.run != own else 0)
    for error in stats.error_classes:
        if (seen := times.get(error.id)) and max(seen) > now - tools.LIVE:
            yield max(seen), error, stats, f"{len(seen)} of {len(stats.samples)} calls"
