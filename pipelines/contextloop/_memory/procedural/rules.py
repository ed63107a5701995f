"""The written playbooks for one tool, incident kind or signal type."""

from collections.abc import Iterator

from contextloop._events.types import WrittenPlaybook
from contextloop._memory.keys import rule_key
from contextloop._memory.procedural import reviews
from contextloop._memory.procedural.caps import RULES_PER_ROW
from contextloop._memory.procedural.records import Playbook, RuleDelta
from contextloop._memory.view import View


def merge(playbook: Playbook, delta: RuleDelta) -> None:
    if delta.reviews:
        reviews.merge(playbook, delta.reviews)
        return
    rules = {rule.id: rule for rule in playbook.rules}
    for rule in delta.rules:
        if rule.id not in rules or rules[rule.id].time <= rule.time:
            rules[rule.id] = rule
    playbook.kind = "written"
    playbook.rules = sorted(rules.values(), key=lambda rule: (rule.written is not None, rule.time))[
        -RULES_PER_ROW:
    ]
    standing = written(playbook)
    if standing:
        when = standing[0].when
        playbook.name = when.tool or when.incident or when.signal or ""
        more = f" (and {len(standing) - 1} more)" if len(standing) > 1 else ""
        playbook.summary = f"Written for {playbook.name}: {describe_whole(standing[0])}{more}"
        playbook.expires = None
    else:
        playbook.summary = "No written rule stands."


def written(playbook: Playbook) -> list[WrittenPlaybook]:
    """The rules that stand, newest first."""
    return [rule.written for rule in reversed(playbook.rules) if rule.written is not None]


def matching(
    view: View, kind: str, name: str, scope: str | None, error: str = ""
) -> Iterator[tuple[Playbook, WrittenPlaybook]]:
    """The rules for a tool's `error`, an incident kind or a signal type, each with its playbook.

    Those of the scope come first, then those written with no scope, which hold in every scope.
    """
    for each in dict.fromkeys((scope, None)):
        if playbook := view.playbook(rule_key(kind, name, each)):
            for rule in written(playbook):
                if kind != "error" or (rule.when.error or "").lower() in error.lower():
                    yield playbook, rule


def before_call(view: View, tool: str, scope: str | None) -> Iterator[tuple[Playbook, WrittenPlaybook]]:
    """The rules that act before a call of the tool, each with its playbook."""
    for each in dict.fromkeys((scope, None)):
        if playbook := view.playbook(rule_key("error", tool, each)):
            yield from ((playbook, rule) for rule in written(playbook) if rule.action)


def describe_whole(rule: WrittenPlaybook) -> str:
    """The rule in words, with its action and condition if it acts before a call."""
    condition = f" if {rule.when.condition}" if rule.when.condition else ""
    return f"{rule.action}{condition}: {describe_rule(rule)}" if rule.action else describe_rule(rule)


def describe_rule(rule: WrittenPlaybook) -> str:
    steps = " then ".join(
        f"{step.tool}({step.arguments})" if step.arguments else step.tool for step in rule.steps
    )
    return f"{rule.advice} (steps: {steps})" if rule.advice and steps else rule.advice or steps
