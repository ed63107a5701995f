"""The lines that the fleet's memory offers to a context: health, fixes, causes and written rules."""

from collections.abc import Iterator

from contextloop._advice import fixes
from contextloop._advice.episodic_lines import failure_line
from contextloop._advice.example_lines import opening_lines
from contextloop._advice.lines import Line, clock, fix_text, quoted
from contextloop._advice.reach import Reached
from contextloop._advice.reader import Reader
from contextloop._events.text import clip
from contextloop._events.types import PAYLOADS
from contextloop._memory import calls, keys
from contextloop._memory.calls.templates import terse
from contextloop._memory.episodic.records import Failure, RunState, Snapshot
from contextloop._memory.episodic.runs import has_tool
from contextloop._memory.episodic.signals import RECENT
from contextloop._memory.lessons.vocabulary import OWNERS
from contextloop._memory.procedural import rules
from contextloop._memory.procedural.fixes import describe_fixes
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import ErrorClass, IntentStats, ToolStats
from contextloop._memory.view import View

_FAILURES = 6
_FLEET_FAILURES = 4
_LEAST_RUNS = 3
_TEMPLATE_CHARS = 120


def lesson_lines(reader: Reader, reached: Reached) -> Iterator[Line]:
    """A subject's failed calls, incidents and signals, each with what is known about its kind."""
    view, now = reader.view, reader.now
    yield from _incident_lessons(reader, reached)
    if not reached.hops:
        yield from _failures(reader, reached)
        snapshot = reached.snapshot
        recent = [entry.type for entry in reached.visible(snapshot.recent) if now - entry.time < RECENT]
        recent += [group.type for group in reached.visible(snapshot.logs) if now - group.time < RECENT]
        for name in dict.fromkeys(name for name in recent if name not in PAYLOADS):
            for _, rule in rules.matching(view, "signal", name, snapshot.scope):
                yield Line("lesson", f"RULE for {name}: {rules.describe_rule(rule)}", 3)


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
    latest = [each for stats in ours for each in _latest_errors(stats, root, now) if each[1].id not in known]
    latest.sort(key=lambda each: (each[0], each[1].id), reverse=True)
    for index, (time, error, tool, evidence) in enumerate(latest[:_FLEET_FAILURES]):
        advice = fixes.for_class(reader, tool, error.id)
        if advice or not calls.is_wordless(error.template):
            said = quoted(
                clip((advice and advice[0].error) or _wording(reader, ours, error), _TEMPLATE_CHARS)
            )
            text = f"FLEET {clock(time, now)} {error.operation} failed ({evidence}): {said}"
            text += f"; {fixes.fixed_by(advice)}" if advice else ""
            yield Line("fleet", text, (4 if advice else 4.8) + 1.2 * index, time, (error.id, bool(advice)))
    if run and run.intent and not reader.screen.approved_only:
        yield from _intent_lesson(reader.view, run.intent, root.scope)


def _wording(reader: Reader, failing: list[ToolStats], error: ErrorClass) -> str:
    """An owner may have chosen an error's words, so others are told them only once several have met it."""
    owners = {each.owner for stats in failing for each in stats.samples if each.error_class == error.id}
    is_vouched = len(owners) >= OWNERS or not owners.isdisjoint((None, reader.owner))
    return error.template if is_vouched else terse(error.template)


def _depends(run: RunState | None, dependency: ToolStats) -> bool:
    """False only if the run has named its tools, and has none that has been seen to use the dependency."""
    return not dependency.users or any(has_tool(run, tool) for tool in dependency.users)


def _intent_lesson(view: View, intent: str, scope: str | None) -> Iterator[Line]:
    record = view.semantic(keys.intent_key(intent, scope))
    if record and isinstance(record.stats, IntentStats) and len(record.stats.runs) >= _LEAST_RUNS:
        yield Line("lesson", record.summary.removesuffix("."), 5.5, 1)


def _failures(reader: Reader, reached: Reached) -> Iterator[Line]:
    advised = set()
    unsolved = [failure for failure in reached.visible(reached.snapshot.failures) if not failure.solved]
    unsolved = [each for each in unsolved if has_tool(reader.root.run, each.tool) or reached.is_own(each)]
    for index, failure in enumerate(reversed(unsolved[-_FAILURES:])):
        line = failure_line(reached, failure, index, reader.now)
        yield line
        if (error := (failure.error_class, *sorted(fixes.Trouble.of(failure).names))) not in advised:
            advised.add(error)
            for text in _fixes(reader.within(failure.scope), failure):
                yield Line("failure", text, line.rank + 0.01, line.order)


def _fixes(reader: Reader, failure: Failure) -> Iterator[str]:
    for _, rule in rules.matching(reader.view, "error", failure.tool, failure.scope, failure.error):
        yield f"RULE for {failure.tool}: {rules.describe_rule(rule)}"
    if advice := fixes.for_trouble(reader, fixes.Trouble.of(failure)):
        yield fix_text(advice[0].error or failure.error, [each[:3] for each in advice])


def _incident_lessons(reader: Reader, reached: Reached) -> Iterator[Line]:
    view = reader.view
    for incident in reached.visible(reached.snapshot.incidents):
        if incident.resolved is not None or incident.kind is None:
            continue
        rank = 2.8 + reached.hops
        for _, rule in rules.matching(view, "incident", incident.kind, incident.scope):
            yield Line("lesson", f"RULE for {incident.kind}: {rules.describe_rule(rule)}", rank - 0.5)
        key = keys.incident_key(incident.kind, incident.subject_class, incident.scope)
        playbook, record = reader.within(incident.scope).screened(view.playbook(key)), view.semantic(key)
        if playbook and playbook.fixes:
            if record:
                yield Line("lesson", record.summary.removesuffix("."), rank + 0.1)
            yield Line(
                "lesson", f"Resolved {incident.kind} after: {describe_fixes(playbook.fixes[:4])}", rank
            )


def _health(stats: ToolStats, now: int) -> Iterator[Line]:
    health = tools.health(stats, now)
    if health == "down":
        streak = tools.outage(stats, now)
        evidence = f"the last {len(streak)} calls, from {len({each.run for each in streak})} runs, failed"
        # A shell is not down because `curl` finds nobody, so name the operations.
        classes = {each.error_class for each in streak}
        operations = sorted({error.operation for error in stats.error_classes if error.id in classes})
        what = stats.name if stats.is_dependency or not operations else ", ".join(operations[:3])
        text = f"DOWN {what} since {clock(streak[-1].time, now)}: {evidence}"
        yield Line("health", text, 1.5, 0, (stats.name, health))
    elif health == "degraded":
        live = [sample for sample in stats.samples if sample.time > now - tools.LIVE]
        failed = sum(sample.error_class is not None for sample in live)
        text = f"DEGRADED {stats.name}: {failed} of the last {len(live)} calls failed"
        yield Line("health", text, 3.8, 0, (stats.name, health))


def _latest_errors(stats: ToolStats, root: Snapshot, now: int) -> Iterator[tuple[int, ErrorClass, str, str]]:
    """Each error that another run has lately had from the tool: its time, class, tool and count."""
    own = keys.digest(root.subject)
    times: dict[str | None, list[int]] = {}
    for sample in stats.samples:
        times.setdefault(sample.error_class, []).append(sample.time if sample.run != own else 0)
    for error in stats.error_classes:
        if (seen := times.get(error.id)) and max(seen) > now - tools.LIVE:
            yield max(seen), error, stats.name, f"{len(seen)} of {len(stats.samples)} calls"
