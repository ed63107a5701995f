"""The lines that procedural memory offers to a context: failures with their fixes, and written rules."""

from collections.abc import Iterator

from contextloop._events.types import PAYLOADS
from contextloop._memory import keys
from contextloop._memory.context import ranks
from contextloop._memory.context.line import Line, fix_text
from contextloop._memory.context.related import Related
from contextloop._memory.episodic.caps import SHOWN_INCIDENTS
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
                yield Line("lesson", f"RULE for {name}: {rules.describe_rule(rule)}", ranks.SIGNAL_RULE.at())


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
                yield Line("failure", text, line.rank + ranks.FIX_AFTER_FAILURE, line.order)


def _fixes(reader: Reader, failure: Failure) -> Iterator[str]:
    for _, rule in rules.matching(reader.view, "error", failure.tool, failure.scope, failure.error):
        yield f"RULE for {failure.tool}: {rules.describe_rule(rule)}"
    if advice := fix_advice.for_trouble(reader, fix_advice.Trouble.of(failure)):
        yield fix_text(advice[0].error or failure.error, [each.counted for each in advice])


def _incident_lessons(reader: Reader, related: Related) -> Iterator[Line]:
    view = reader.view
    still_open = [each for each in related.visible(related.snapshot.incidents) if each.resolved is None]
    for incident in still_open[-SHOWN_INCIDENTS:]:
        if incident.kind is None:
            continue
        distance = ranks.PER_HOP * related.hops
        for _, rule in rules.matching(view, "incident", incident.kind, incident.scope):
            text = f"RULE for {incident.kind}: {rules.describe_rule(rule)}"
            yield Line("lesson", text, ranks.INCIDENT_RULE.at() + distance)
        key = keys.incident_key(incident.kind, incident.subject_class, incident.scope)
        playbook, record = reader.within(incident.scope).screened(view.playbook(key)), view.semantic(key)
        if playbook and playbook.fixes:
            if record:
                yield Line("lesson", record.summary.removesuffix("."), ranks.INCIDENT_CAUSES.at() + distance)
            text = f"Resolved {incident.kind} after: {describe_fixes(playbook.fixes[:4])}"
            yield Line("lesson", text, ranks.INCIDENT_FIXES.at() + distance)
