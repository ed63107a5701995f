"""Written playbooks, which pass through their subject on the way to the slow loop."""

from contextloop._events.types import WrittenPlaybook
from contextloop._memory.episodic.parts import Arrival, append, take
from contextloop._memory.episodic.records import RuleMark, Snapshot
from contextloop._memory.keys import digest, rule_key
from contextloop._memory.observations import Observations
from contextloop._memory.procedural.records import Rule
from contextloop._record import Time


def write_rule(snapshot: Snapshot, arrival: Arrival, written: WrittenPlaybook, out: Observations) -> None:
    when = written.when
    kind = "error" if when.tool else "incident" if when.incident else "signal"
    key = rule_key(kind, when.tool or when.incident or when.signal or "", arrival.scope)
    identity = digest(snapshot.subject, (when.error or "").lower()).hex()
    rule = Rule(identity, arrival.time, None if written.removed else written)
    out.rules(key, arrival.scope).rules.append(rule)
    take(snapshot.rules, lambda mark: (mark.key, mark.rule) == (key, identity))
    if not written.removed:
        append(snapshot, "rules", RuleMark(*arrival.stamp, key, identity))


def withdraw_rule(mark: RuleMark, time: Time, out: Observations) -> None:
    out.rules(mark.key, None).rules.append(Rule(mark.rule, Time(max(time, mark.time)), None))
