"""Signals: messages are kept whatever their age, logs are counted by template, the rest are entries."""

import functools
import re

from msgspec.structs import replace

from contextloop._events.text import clip, describe, from_json, prose
from contextloop._events.types import Signal
from contextloop._memory import calls
from contextloop._memory.episodic.bounded_lists import Arrival, append, make_room, take
from contextloop._memory.episodic.caps import CAPS, MESSAGE_CHARS
from contextloop._memory.episodic.failures import note_change
from contextloop._memory.episodic.records import Entry, LogGroup, Snapshot
from contextloop._memory.stats import metrics
from contextloop._record import MINUTE

RECENT = 5 * MINUTE
_SIGNAL_CHARS = 160
_MINUTES = RECENT // MINUTE + 1
_LOG_WORDS = frozenset({"log", "logs", "logged", "syslog", "stdout", "stderr", "metric", "heartbeat"})
_MESSAGE_WORDS = frozenset({"message", "messages", "reply", "replied", "comment", "chat"})
_PERSON_WORDS = frozenset({"user", "human", "customer", "operator"})


def add_signal(snapshot: Snapshot, arrival: Arrival, signal: Signal) -> None:
    name, data = arrival.event.type, from_json(signal.data)
    words = _words(name)
    if words & _LOG_WORDS or (isinstance(data, dict) and "level" in data and prose(data)):
        # A group shows its last text beside its count, which must not read as so many of that value.
        prefix = "latest: " if name == metrics.TYPE and metrics.readings(data) else ""
        _count_log(snapshot, arrival, clip(prefix + (prose(data) or describe(data)), _SIGNAL_CHARS))
        return
    text = describe(data)
    append(snapshot, "recent", Entry(*arrival.stamp, name, None, clip(text, _SIGNAL_CHARS)))
    if words & _MESSAGE_WORDS:
        append(snapshot, "messages", Entry(*arrival.stamp, name, None, clip(text, MESSAGE_CHARS)))
    if words & _PERSON_WORDS:
        note_change(snapshot)


def recent_count(group: LogGroup, now: int) -> int:
    """How many of the group's signals came in the clock minutes that overlap the last 5."""
    age = max(0, now // MINUTE - group.time // MINUTE)
    return sum(group.minutes[: max(0, _MINUTES - age)])


def _count_log(snapshot: Snapshot, arrival: Arrival, text: str) -> None:
    new = LogGroup(*arrival.stamp, arrival.event.type, calls.mask(text), text, 1, [1])
    old = take(snapshot.logs, lambda group: _identity(group) == _identity(new))
    if old is None and len(snapshot.logs) == CAPS["logs"]:
        # Rare lines go first, so that a stream of one-off lines cannot push out the line that floods.
        make_room(snapshot, "logs", lambda _: False, lambda g: (recent_count(g, arrival.time), g.time))
    snapshot.logs.append(new if old is None else _merge(old, new))


def _merge(first: LogGroup, second: LogGroup) -> LogGroup:
    older, newer = (first, second) if first.time <= second.time else (second, first)
    minutes = (newer.minutes + [0] * _MINUTES)[:_MINUTES]
    for index, count in enumerate(older.minutes, newer.time // MINUTE - older.time // MINUTE):
        if index < _MINUTES:
            minutes[index] += count
    return replace(newer, count=older.count + newer.count, minutes=minutes)


def _identity(group: LogGroup) -> tuple[str | None, ...]:
    return group.template, group.type, group.origin, group.owner


@functools.lru_cache(maxsize=1024)
def _words(signal_type: str) -> frozenset[str]:
    return frozenset(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", signal_type))
