"""Written playbooks and reviews, which pass through their subject on the way to the slow loop."""

from contextloop._events.conditions import read_review
from contextloop._events.types import Event, Signal, When, WrittenPlaybook
from contextloop._memory.episodic.bounded_lists import Arrival, append, take
from contextloop._memory.episodic.records import RuleMark, Snapshot
from contextloop._memory.keys import digest, rule_key
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.caps import RULES_PER_ROW
from contextloop._memory.procedural.records import Reviewed, Rule
from contextloop._memory.procedural.reviews import reviews_key
from contextloop._memory.view import View
from contextloop._record import Time


def place_of(subject: str, when: When, scope: str | None) -> tuple[str, str]:
    """The key of a rule's row, and its id there. Validation has put a condition's digest in `error`."""
    kind = "error" if when.tool else "incident" if when.incident else "signal"
    key = rule_key(kind, when.tool or when.incident or when.signal or "", scope)
    return key, digest(subject, (when.error or "").lower()).hex()


def is_crowded_out(view: View, event: Event, written: WrittenPlaybook) -> bool:
    """Whether the rule would find its row full of other rules."""
    snapshot = view.snapshot(event.subject)
    scope = event.scope or (snapshot.scope if snapshot else None)
    key, identity = place_of(event.subject, written.when, scope)
    row = view.playbook(key)
    others = [rule for rule in row.rules if rule.written and rule.id != identity] if row else []
    return not written.removed and len(others) >= RULES_PER_ROW


def write_review(arrival: Arrival, signal: Signal, out: Observations) -> None:
    """It holds in the scope that its own event names, and in none that its subject had before."""
    scope = arrival.event.scope
    out.rules(reviews_key(scope), scope).reviews.append(Reviewed(arrival.time, read_review(signal.data)))


def write_rule(snapshot: Snapshot, arrival: Arrival, written: WrittenPlaybook, out: Observations) -> None:
    key, identity = place_of(snapshot.subject, written.when, arrival.scope)
    rule = Rule(identity, arrival.time, None if written.removed else written)
    out.rules(key, arrival.scope).rules.append(rule)
    take(snapshot.rules, lambda mark: (mark.key, mark.rule) == (key, identity))
    if not written.removed:
        append(snapshot, "rules", RuleMark(*arrival.stamp, key, identity))


def withdraw_rule(mark: RuleMark, time: Time, out: Observations) -> None:
    out.rules(mark.key, None).rules.append(Rule(mark.rule, Time(max(time, mark.time)), None))
