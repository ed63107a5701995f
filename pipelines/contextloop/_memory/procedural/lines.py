"""The lines that procedural memory offers to a context: failures with their fixes, and written rules."""

from collections.abc import Iterator

from contextloop._events.types import PAYLOADS
from contextloop._memory import keys
from contextloop._memory.context.line import Line, fix_text
from contextloop._memory.context.related import Related
from contextloop._memory.episodic.lines import failure_line
from contextloop._memory.episodic.records import Failure
from contextloop._memory.episodic.runs import has_tool
from contextloop._memory.episodic.signals import RECENT
from contextloop._memory.lessons.reader import Reader
from contextloop._memory.procedural import fix_advice, rules
from contextloop._memory.procedural.fixes import describe_fixes

_FAILURES = 6


def playbook_lines(reader: Reader, related: Related) -> Iterator[Line]:
    """A subject's failed calls, incidents and signals, each with what is known about its kind."""
    view, now = reader.view, reader.now
    yield from _incident_lessons(reader, related)
    if not related.hops:
        yield from _failures(reader, related)
        snapshot = related.snapshot
        recent = [entry.type for entry in related.visible(snapshot.recent) if now - entry.time < RECENT]
        recent += [group.type for group in related.visible(snapshot.logs) if now - group.time < RECENT]
        for name in dict.fromkeys(name for name in recent if name not in PAYLOADS):
            for _, rule in rules.matching(view, "signal", name, snapshot.scope):
                yield Line("lesson", f"RULE for {name}: {rules.describe_rule(rule)}", 3)


def _failures(reader: Reader, related: Related) -> Iterator[Line]:
    advised = set()
    unsolved = [failure for failure in related.visible(related.snapshot.failures) if not failure.solved]
    unsolved = [each for each in unsolved if has_tool(reader.root.run, each.tool) or related.is_own(each)]
    for index, failure in enumerate(reversed(unsolved[-_FAILURES:])):
        line = failure_line(related, failure, index, reader.now)
        yield line
        if (error := (failure.error_class, *sorted(fix_advice.Trouble.of(failure).names))) not in advised:
            advised.add(error)
            for text in _fixes(reader.within(failure.scope), failure):
                yield Line("failure", text, line.rank + 0.01, line.order)


def _fixes(reader: Reader, failure: Failure) -> Iterator[str]:
    for _, rule in rules.matching(reader.view, "error", failure.tool, failure.scope, failure.error):
        yield f"RULE for {failure.tool}: {rules.describe_rule(rule)}"
    if advice := fix_advice.for_trouble(reader, fix_advice.Trouble.of(failure)):
        yield fix_text(advice[0].error or failure.error, [each[:3] for each in advice])


def _incident_lessons(reader: Reader, related: Related) -> Iterator[Line]:
    view = reader.view
    for incident in related.visible(related.snapshot.incidents):
        if incident.resolved is not None or incident.kind is None:
            continue
        rank = 2.8 + related.hops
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
