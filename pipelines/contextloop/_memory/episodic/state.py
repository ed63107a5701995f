"""Facts, links and tasks. For each name, the newest event wins, in whatever order they arrive."""

from msgspec.structs import replace

from contextloop._events.types import Fact, Link, Task
from contextloop._memory.episodic.bounded_lists import Arrival, make_room, take
from contextloop._memory.episodic.caps import CAPS, FACT_CHARS
from contextloop._memory.episodic.records import FactState, LinkState, Snapshot, TaskState
from contextloop._record import SECOND, Time


def holds(fact: FactState, now: int) -> bool:
    return fact.value is not None and (fact.expires is None or now < fact.expires)


def set_fact(snapshot: Snapshot, arrival: Arrival, fact: Fact) -> bool:
    """Returns whether the fact's value is now another."""
    expires = None if fact.ttl_seconds is None else Time(arrival.time + round(fact.ttl_seconds * SECOND))
    new = FactState(*arrival.stamp, fact.name, fact.value, None, expires)
    old = take(snapshot.facts, lambda item: item.name == fact.name)
    before = old.value if old is not None and holds(old, arrival.time) else None
    changed = before != fact.value and (old is None or old.time <= new.time)
    if old is not None:
        if not changed:
            new = replace(new, since=old.since or old.time)
        new = _supersede(old, new) if old.time <= new.time else _backfill(old, new)
    snapshot.facts.append(new)
    while len(snapshot.facts) > CAPS["facts"] or _chars(snapshot.facts) > FACT_CHARS:
        make_room(snapshot, "facts", lambda item: not holds(item, arrival.time))
    return changed


def set_link(snapshot: Snapshot, arrival: Arrival, link: Link) -> None:
    new = LinkState(*arrival.stamp, link.relation, link.target, link.removed)
    old = take(snapshot.links, lambda item: (item.relation, item.target) == (link.relation, link.target))
    snapshot.links.append(old if old and old.time > new.time else new)
    if len(snapshot.links) > CAPS["links"]:
        make_room(snapshot, "links", lambda item: item.removed)


def set_task(snapshot: Snapshot, arrival: Arrival, task: Task) -> None:
    new = TaskState(*arrival.stamp, task.name, task.priority, task.due, task.done)
    old = take(snapshot.tasks, lambda item: item.name == task.name)
    snapshot.tasks.append(old if old and old.time > new.time else new)
    if len(snapshot.tasks) > CAPS["tasks"]:
        make_room(snapshot, "tasks", lambda item: item.done, lambda item: (item.priority, item.time))


def pending_tasks(snapshot: Snapshot) -> list[TaskState]:
    """The queue: by priority, then by due time, then oldest first."""
    pending = [task for task in snapshot.tasks if not task.done]
    return sorted(pending, key=lambda task: (-task.priority, task.due is None, task.due, task.time))


def _supersede(old: FactState, new: FactState) -> FactState:
    if new.value is None or not _may_keep(old, new):
        return new
    return replace(new, previous=old.previous if old.value == new.value else old.value)


def _backfill(newer: FactState, late: FactState) -> FactState:
    fills = newer.previous is None and newer.value not in (None, late.value) and _may_keep(late, newer)
    return replace(newer, previous=late.value) if fills else newer


def _may_keep(earlier: FactState, later: FactState) -> bool:
    """A value must not live on inside the fact of another owner or origin, where `forget` would miss it."""
    return earlier.owner in (None, later.owner) and earlier.origin in (None, later.origin)


def _chars(facts: list[FactState]) -> int:
    return sum(len(fact.name) + len(fact.value or "") + len(fact.previous or "") for fact in facts)
