"""The lines that one subject offers to a context. Within a part, each older item ranks a little lower."""

from collections.abc import Iterator

from contextloop._events.text import clip, from_json
from contextloop._events.types import NOTE, USER_TURN
from contextloop._memory.context import ranks
from contextloop._memory.context.line import Line, clock, named, quoted
from contextloop._memory.context.related import Related
from contextloop._memory.episodic import incidents, signals, state
from contextloop._memory.episodic.caps import LAST_ACTIONS, SHOWN_INCIDENTS
from contextloop._memory.episodic.records import Entry, Failure, IncidentState, Item
from contextloop._memory.semantic.windows import tally
from contextloop._record import DAY, HOUR

_CHANGES = 3
_HISTORY = 20
_PREVIOUS_CHARS = 80
_SHOWN_ELSEWHERE = frozenset({"fact", "link", "task", "change", "incident", "playbook", USER_TURN})


def subject_lines(related: Related, now: int) -> Iterator[Line]:
    """Through a link only standing state shows: a shared subject's calls and messages are other people's."""
    parts = [_incidents, _changes, _facts, _links, _tasks, _logs, _losses]
    for part in parts if related.hops else [*parts, _history]:
        for line in part(related, now):
            yield line._replace(rank=line.rank + ranks.PER_HOP * related.hops) if related.hops else line


def failure_line(related: Related, failure: Failure, index: int, now: int) -> Line:
    """`index` counts back from the subject's latest failure."""
    times = f" {failure.count}x" if failure.count > 1 else ""
    call = f"{failure.tool}({failure.arguments}){times}{_in(related, failure)}"
    text = f"FAILED {clock(failure.time, now)} {call}: {quoted(failure.error)}"
    rank = (ranks.OLD_FAILURE if now - failure.time > DAY else ranks.FAILURE).at(index)
    return Line("failure", text, rank, failure.time, _news(related, failure, text), _is_own(related, failure))


def _incidents(related: Related, now: int) -> Iterator[Line]:
    visible = related.visible(related.snapshot.incidents)
    still_open = [each for each in visible if each.resolved is None]
    lines = [_incident(related, each, now) for each in still_open[-SHOWN_INCIDENTS:]]
    # Lines that read alike are shown once.
    if len({line.text for line in lines}) < len(still_open):
        kinds = ", ".join(f"{top.count} {top.name}" for top in tally(each.kind for each in still_open))
        text = f"OPEN {len(still_open)} incidents on {named(related.snapshot.subject)}, including {kinds}"
        yield Line("incident", text, ranks.OPEN_INCIDENT_COUNT.at(), 0, text)
    yield from lines
    ended = {each.id: each for each in visible if each.resolved is not None and now - each.resolved < HOUR}
    yield from (_incident(related, each, now) for each in list(ended.values())[-SHOWN_INCIDENTS:])


def _incident(related: Related, incident: IncidentState, now: int) -> Line:
    incident = incidents.as_told(incident, related.visible(incident.remarks))
    what = f"{_of(related, incident)}{incident.kind or incident.id}"
    cause = f" (cause: {incident.cause})" if incident.cause else ""
    if incident.resolved is None:
        summary = f": {incident.summary}" if incident.summary else ""
        text = f"OPEN {what} since {clock(incident.opened or incident.time, now)}{summary}{cause}"
        return Line("incident", text, ranks.OPEN_INCIDENT.at(), incident.time, text)
    text = f"RESOLVED {clock(incident.resolved, now)} {what}{cause}"
    return Line("incident", text, ranks.RESOLVED_INCIDENT.at(), incident.time, text)


def _changes(related: Related, now: int) -> Iterator[Line]:
    for index, change in enumerate(reversed(related.visible(related.snapshot.changes)[-_CHANGES:])):
        versions = " -> ".join(filter(None, (change.previous, change.version)))
        what = f"{_of(related, change)}{change.kind} {versions}".rstrip()
        text = f"CHANGE {clock(change.time, now)} {what}" + (f": {change.summary}" if change.summary else "")
        if index == 0 or now - change.time < 6 * HOUR:
            rank = ranks.CHANGE if now - change.time < DAY else ranks.OLD_CHANGE
            yield Line("change", text, rank.at(index), change.time, text)


def _facts(related: Related, now: int) -> Iterator[Line]:
    facts = sorted(related.visible(related.snapshot.facts), key=lambda fact: -fact.time)
    for index, fact in enumerate(facts):
        name = f"{_of(related, fact)}{fact.name}"
        if fact.value is not None and state.holds(fact, now):
            text = f"FACT {name}: {_value(fact.value)}"
            was = f" (was {clip(_value(fact.previous), _PREVIOUS_CHARS)})" if fact.previous else ""
            yield Line("fact", text + was, ranks.FACT.at(index), 0, text)
        elif now - (fact.expires or fact.time) < signals.RECENT:
            # A run may have read the value, so say for a while that it is gone.
            text = f"FACT {name} no longer holds"
            yield Line("fact", text, ranks.LAPSED_FACT.at(), 0, text)


def _links(related: Related, now: int) -> Iterator[Line]:
    links = [link for link in related.visible(related.snapshot.links) if not link.removed]
    for index, link in enumerate(reversed(links)):
        text = f"LINK {_of(related, link)}{link.relation} {named(link.target)}"
        yield Line("link", text, ranks.LINK.at(index), 0, text)


def _tasks(related: Related, now: int) -> Iterator[Line]:
    for index, task in enumerate(related.visible(state.pending_tasks(related.snapshot))):
        text = f"TASK {_of(related, task)}{task.name}"
        text += f", priority {task.priority:g}" if task.priority else ""
        if task.due is not None:
            text += f", {'overdue since' if task.due < now else 'due'} {clock(task.due, now)}"
        yield Line("task", text, ranks.TASK.at(index), 0, text)


def _logs(related: Related, now: int) -> Iterator[Line]:
    counted = [(signals.recent_count(group, now), group) for group in related.visible(related.snapshot.logs)]
    for index, (count, group) in enumerate(sorted(counted, key=lambda pair: -pair[0])):
        if count:
            text = f"LOG {_of(related, group)}last 5m: {count}x {quoted(group.text)}"
            yield Line("log", text, ranks.LOG.at(index), 0, (group.origin, group.template))


def _losses(related: Related, now: int) -> Iterator[Line]:
    snapshot = related.snapshot
    parts = [part for part in ("facts", "links", "tasks", "incidents") if part in snapshot.dropped]
    if parts:
        lost = ", ".join(f"{snapshot.dropped[part]} {part}" for part in parts)
        yield Line(
            "fact", f"DROPPED from {named(snapshot.subject)}, past its caps: {lost}", ranks.DROPPED.at(), 1
        )


def _history(related: Related, now: int) -> Iterator[Line]:
    """Messages and actions whatever their age, then the rest, where the last 5 minutes come first."""
    snapshot = related.snapshot
    messages, actions = related.visible(snapshot.messages), related.visible(snapshot.actions)[-LAST_ACTIONS:]
    shown = {(entry.time, entry.type) for entry in messages}
    shown.update((failure.time, "tool_call") for failure in snapshot.failures)
    for index, entry in enumerate(reversed(messages)):
        yield _entry_line(related, entry, "MESSAGE", ranks.MESSAGE.at(index), now)
    own_run = snapshot.subject == related.root
    rest = [
        entry
        for entry in related.visible(snapshot.recent)
        if entry.type not in _SHOWN_ELSEWHERE
        and (entry.type != "run_started" or (entry.origin is not None and own_run))
        # Another run's reads change nothing here.
        and (entry.type != "tool_call" or entry.origin is None or entry.blocked)
    ]
    for rank, entries in ((ranks.ACTION, actions), (ranks.EVENT, rest[-_HISTORY:])):
        for index, entry in enumerate(reversed(entries)):
            if (entry.time, entry.type) not in shown or entry.ok:
                old = entries is not actions and now - entry.time > signals.RECENT
                yield _entry_line(related, entry, "EVENT", (ranks.OLD_EVENT if old else rank).at(index), now)


def _entry_line(related: Related, entry: Entry, word: str, rank: float, now: int) -> Line:
    if entry.type == "tool_call":
        word = "BLOCKED" if entry.blocked else "CALL"
        what = f"{entry.name}({entry.text}){_in(related, entry)}"
        what += "" if entry.blocked else " ok" if entry.ok else " failed"
        detail = entry.outcome
    else:
        outcome = None if entry.ok is None else "ok" if entry.ok else "failed"
        what = " ".join(filter(None, (entry.type, entry.name, outcome))) + _in(related, entry)
        detail = entry.text
    text = f"{word} {clock(entry.time, now)} {what}" + (f": {quoted(detail)}" if detail else "")
    return Line(
        "history", text, rank, entry.time, _news(related, entry, (entry.time, text)), _is_own(related, entry)
    )


def _news(related: Related, item: Failure | Entry, identity: object) -> object:
    """A run's own calls are no news to it."""
    return None if _is_own(related, item) else identity


def _is_own(related: Related, item: Failure | Entry) -> bool:
    """Whether the run itself did this, so that its transcript holds it."""
    is_deed = isinstance(item, Failure) or item.type in ("tool_call", "run_ended", NOTE)
    return is_deed and related.is_own(item)


def _source(related: Related, item: Item) -> str:
    return item.origin or related.snapshot.subject


def _of(related: Related, item: Item) -> str:
    source = _source(related, item)
    return "" if source == related.root else f"{named(source)} "


def _in(related: Related, item: Item) -> str:
    source = _source(related, item)
    return "" if source == related.root else f" in {named(source)}"


def _value(text: str) -> str:
    value = from_json(text)
    return value if isinstance(value, str) and value else text
