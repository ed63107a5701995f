"""The lines that the fleet's memory offers to a context: health, fixes, causes and written rules."""

from collections.abc import Iterator

from contextloop._advice.episodic_lines import failure_line
from contextloop._advice.lines import Line, clock, quoted
from contextloop._advice.reach import Reached
from contextloop._events.text import clip
from contextloop._events.types import PAYLOADS
from contextloop._memory import keys
from contextloop._memory.episodic.records import Failure, Snapshot
from contextloop._memory.episodic.signals import RECENT
from contextloop._memory.procedural import errors, rules
from contextloop._memory.procedural.fixes import describe_fixes
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import IntentStats, ToolStats
from contextloop._memory.view import View

_FAILURES = 6
_FLEET_FAILURES = 4
_LEAST_RUNS = 3
_TEMPLATE_CHARS = 120


def lesson_lines(view: View, reached: Reached, now: int) -> Iterator[Line]:
    """A subject's failed calls, incidents and signals, each with what is known about its kind."""
    yield from _incident_lessons(view, reached)
    if not reached.hops:
        yield from _failures(view, reached, now)
        snapshot = reached.snapshot
        recent = [entry.type for entry in reached.visible(snapshot.recent) if now - entry.time < RECENT]
        recent += [group.type for group in reached.visible(snapshot.logs) if now - group.time < RECENT]
        for name in dict.fromkeys(name for name in recent if name not in PAYLOADS):
            for _, rule in rules.matching(view, "signal", name, snapshot.scope):
                yield Line("lesson", f"RULE for {name}: {rules.describe_rule(rule)}", 3)


def run_lines(view: View, root: Snapshot, now: int) -> Iterator[Line]:
    """What any run in this scope should know: the tools in trouble, and how runs like it have gone."""
    known = {failure.error_class for failure in root.failures}
    records = [record for record in view.failing(now - tools.LIVE) if record.scope == root.scope]
    latest: list[tuple[int, str, str]] = []
    for record in sorted(records, key=lambda record: record.key):
        if isinstance(stats := record.stats, ToolStats):
            yield from _health(stats, now)
            if not stats.is_dependency:
                latest += [each for each in _latest_errors(stats, now) if each[1] not in known]
    for index, (time, error_class, text) in enumerate(sorted(latest, reverse=True)[:_FLEET_FAILURES]):
        advice = _advice(view, error_class, root.scope)
        text = f"FLEET {clock(time, now)} {text}" + (f"; {advice}" if advice else "")
        yield Line("fleet", text, (4 if advice else 4.8) + 1.2 * index, time, (error_class, bool(advice)))
    if root.run and root.run.intent:
        yield from _intent_lesson(view, root.run.intent, root.scope)


def _intent_lesson(view: View, intent: str, scope: str | None) -> Iterator[Line]:
    record = view.semantic(keys.intent_key(intent, scope))
    if record and isinstance(record.stats, IntentStats) and len(record.stats.runs) >= _LEAST_RUNS:
        yield Line("lesson", record.summary.removesuffix("."), 5.5, 1)


def _failures(view: View, reached: Reached, now: int) -> Iterator[Line]:
    advised = set()
    for index, failure in enumerate(reversed(reached.visible(reached.snapshot.failures)[-_FAILURES:])):
        line = failure_line(reached, failure, index, now)
        yield line
        if failure.error_class not in advised:
            advised.add(failure.error_class)
            for text in _fixes(view, failure):
                yield Line("failure", text, line.rank + 0.01, line.order)


def _fixes(view: View, failure: Failure) -> Iterator[str]:
    for _, rule in rules.matching(view, "error", failure.tool, failure.scope, failure.error):
        yield f"RULE for {failure.tool}: {rules.describe_rule(rule)}"
    if advice := _advice(view, failure.error_class, failure.scope):
        yield f"FIX that error was {advice}"


def _incident_lessons(view: View, reached: Reached) -> Iterator[Line]:
    for incident in reached.visible(reached.snapshot.incidents):
        if incident.resolved is not None or incident.kind is None:
            continue
        rank = 2.8 + reached.hops
        for _, rule in rules.matching(view, "incident", incident.kind, incident.scope):
            yield Line("lesson", f"RULE for {incident.kind}: {rules.describe_rule(rule)}", rank - 0.5)
        key = keys.incident_key(incident.kind, incident.subject_class, incident.scope)
        playbook, record = view.playbook(key), view.semantic(key)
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


def _latest_errors(stats: ToolStats, now: int) -> Iterator[tuple[int, str, str]]:
    """The time, id and description of each error class that the tool has lately failed with."""
    times: dict[str | None, list[int]] = {}
    for sample in stats.samples:
        times.setdefault(sample.error_class, []).append(sample.time)
    for error in stats.error_classes:
        if (seen := times.get(error.id)) and seen[-1] > now - tools.LIVE:
            evidence = f"{len(seen)} of {len(stats.samples)} calls"
            template = quoted(clip(error.template, _TEMPLATE_CHARS))
            yield seen[-1], error.id, f"{error.operation} failed ({evidence}): {template}"


def _advice(view: View, error_class: str, scope: str | None) -> str | None:
    playbook = view.playbook(keys.error_key(error_class, scope))
    return errors.advise(playbook) if playbook else None
