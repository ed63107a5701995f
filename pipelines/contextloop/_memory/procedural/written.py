"""The rules that people wrote to act before a call. They hold in every arm, and on a stale mirror."""

from typing import Any, NamedTuple

from contextloop._events.conditions import compiled
from contextloop._events.text import from_json
from contextloop._events.types import RuleAction, WrittenPlaybook
from contextloop._memory.context.line import escape
from contextloop._memory.context.related import related_subjects
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.episodic.state import holds
from contextloop._memory.procedural import rules
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.stats.lines import related_numbers
from contextloop._memory.view import View

_REASONS = 3


class Ruling(NamedTuple):
    action: RuleAction
    reason: str
    playbook: Playbook


def rule_on(view: View, root: Snapshot, tool: str, arguments: str, now: int) -> Ruling | None:
    """What the rules say of a call, with a block before any warning. `arguments` is JSON text."""
    if not (standing := list(rules.before_call(view, tool, root.scope))):
        return None
    document = known_to(view, root, now) | {"arguments": from_json(arguments)}
    found = [ruling for playbook, rule in standing if (ruling := _apply(playbook, rule, tool, document))]
    found = [each for each in found if each.action == "block"] or found
    if not found:
        return None
    reasons = list(dict.fromkeys(each.reason for each in found))[:_REASONS]
    return found[0]._replace(reason=escape("; ".join(reasons)))


def fits(rule: WrittenPlaybook, document: Any) -> bool | None:
    """None if the condition cannot be worked out, as when it compares text with a number."""
    try:
        return rule.when.condition is None or compiled(rule.when.condition).holds(document)
    except ValueError:
        return None


def known_to(view: View, root: Snapshot, now: int) -> dict[str, Any]:
    """The facts and statistics of a context. Of two with one name, that of the nearer subject stands."""
    facts: dict[str, Any] = {}
    for related in reversed(related_subjects(view, root)):
        for fact in related.visible(related.snapshot.facts):
            if fact.value is not None and holds(fact, now):
                facts[fact.name] = from_json(fact.value)
    return {"facts": facts, "stats": related_numbers(view, root, now)}


def _apply(playbook: Playbook, rule: WrittenPlaybook, tool: str, document: Any) -> Ruling | None:
    advice, found = rules.describe_rule(rule), fits(rule, document)
    if found is None:
        reason = f"a written rule may apply to this {tool} call, but a value is missing or of another type"
        return Ruling("warn", f"{reason}: {advice}", playbook)
    verb = "blocks" if rule.action == "block" else "warns of"
    reason = f"a written rule {verb} this {tool} call: {advice}"
    return Ruling(rule.action or "warn", reason, playbook) if found else None
