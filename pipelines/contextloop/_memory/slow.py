"""One partition of the slow loop: observations into semantic records and playbooks."""

from collections import Counter
from functools import partial
from typing import Any

from msgspec.structs import replace

from contextloop._memory import calls, keys
from contextloop._memory.impact import ledger
from contextloop._memory.lessons.library import Library
from contextloop._memory.observations import Observation
from contextloop._memory.procedural import errors, rules
from contextloop._memory.procedural import incidents as incident_playbooks
from contextloop._memory.procedural.records import ErrorDelta, Playbook, RuleDelta
from contextloop._memory.semantic import incidents, intents, suspects, tools
from contextloop._memory.semantic.records import (
    IncidentDelta,
    IncidentStats,
    IntentDelta,
    IntentStats,
    Semantic,
    SuspectDelta,
    Suspects,
    ToolDelta,
    ToolStats,
)
from contextloop._memory.table import Table
from contextloop._record import DAY, Time

CAPS = {
    "tool": 2_000,
    "intent": 2_000,
    "incident": 2_000,
    "error": 20_000,
    "signal": 2_000,
    "lesson": 40_000,
    keys.SUSPECTS: 2_000,
    "impact": 4_000,
}
"""The most keys of each kind in a namespace. Every mirror holds them all, so they must be bounded."""
OTHER = "(other)"
TOOL_IDLE = 7 * DAY
IDLE = 180 * DAY


class SlowMemory:
    """The fold of one partition. `now` is the broker's time, and `version` an offset in `observations`.

    Past its share of a cap, a partition counts new tools under `(other)`, and other new keys in `refused`.
    """

    def __init__(
        self, semantic: Table[Semantic], playbooks: Table[Playbook], partition: int = 0, partitions: int = 1
    ) -> None:
        self._semantic = semantic
        self._playbooks = playbooks
        self._partitions = partitions
        self._other = keys.key(f"tool/{OTHER}", str(partition), None)
        self._sizes: dict[tuple[int, str], int] = {}
        self._unsettled: dict[str, Semantic] = {}
        self.refused: Counter[str] = Counter()

    def apply(self, observation: Observation, now: Time, version: int) -> None:
        """Merge the observation. Call `settle` before the tables are next read or written out."""
        if observation.key.startswith(keys.IMPACT):
            ledger.apply(self._playbooks, partial(self._has_room, self._playbooks), observation, now, version)
            return
        if observation.lesson is not None:
            has_room = partial(self._has_room, self._playbooks)
            library = Library(self._playbooks, has_room, self._freed, observation.scope, now, version)
            library.apply(observation.key, observation.lesson)
            return
        delta = observation.delta
        if isinstance(delta, ErrorDelta | RuleDelta):
            self._apply_to_playbook(observation, delta, now, version)
            return
        if isinstance(delta, SuspectDelta):
            self._apply_to_suspects(observation, delta, now, version)
            return
        record = self._semantic.get(observation.key)
        if record is None:
            if not self._has_room(self._semantic, observation.key):
                if not isinstance(delta, ToolDelta) or delta.is_dependency:
                    return
                delta = replace(delta, name=OTHER, dependency=None)
                observation = Observation(self._other, None, delta)
                record = self._semantic.get(self._other)
            record = record or Semantic(
                observation.key, -1, now, None, observation.scope, now, "", _empty(delta)
            )
        record.version, record.updated = version, max(now, record.updated)
        match record.stats, delta:
            case ToolStats() as tool, ToolDelta():
                tools.merge(tool, delta, record.updated)
            case IntentStats() as intent, IntentDelta():
                intents.merge(intent, delta)
            case IncidentStats() as incident, IncidentDelta():
                incidents.merge(incident, delta)
        self._semantic.put(record.key, record)
        self._unsettled[record.key] = record

    def settle(self) -> None:
        """Work out the figures and summaries of what has changed: once, however many deltas came."""
        for record in self._unsettled.values():
            record.expires = Time(record.updated + IDLE)
            match stats := record.stats:
                case ToolStats():
                    record.summary = tools.settle(stats, record.updated)
                    record.last_failure = tools.last_failure(stats)
                    record.expires = Time(record.updated + TOOL_IDLE)
                case Suspects():
                    record.summary = suspects.settle(stats, record.updated)
                    record.expires = Time(record.updated + suspects.LIFE)
                case IntentStats():
                    record.summary = intents.settle(stats)
                case IncidentStats():
                    record.summary = incidents.settle(stats)
                    playbook = Playbook(record.key, record.version, record.expires, scope=record.scope)
                    incident_playbooks.rebuild(playbook, stats)
                    self._playbooks.put(playbook.key, playbook)
            self._semantic.put(record.key, record)
        self._unsettled.clear()

    def expire(self, key: str, now: Time) -> None:
        """Delete whichever records with this key have expired."""
        tables: tuple[Table[Any], ...] = (self._semantic, self._playbooks)
        for table in tables:
            record = table.get(key)
            if record is not None and record.expires is not None and record.expires <= now:
                table.delete(key)
                self._sizes.pop((id(table), _kind(key)), None)

    def _apply_to_suspects(
        self, observation: Observation, delta: SuspectDelta, now: Time, version: int
    ) -> None:
        """Most operations never fail, and most successes are no news: neither is written."""
        key = observation.key
        record = self._semantic.get(key)
        if record is None and suspects.has_failures(delta) and self._has_room(self._semantic, key):
            record = Semantic(key, -1, now, None, observation.scope, now, "", Suspects(delta.operation))
        if record is not None and isinstance(record.stats, Suspects) and suspects.merge(record.stats, delta):
            record.version, record.updated = version, max(now, record.updated)
            self._semantic.put(key, record)
            self._unsettled[key] = record

    def _apply_to_playbook(
        self, observation: Observation, delta: ErrorDelta | RuleDelta, now: Time, version: int
    ) -> None:
        playbook = self._playbooks.get(observation.key)
        if playbook is None:
            if not self._has_room(self._playbooks, observation.key):
                return
            playbook = Playbook(observation.key, scope=observation.scope, masking=calls.MASKING)
        playbook.version, playbook.expires = version, Time(now + IDLE)
        if isinstance(delta, ErrorDelta):
            errors.merge(playbook, delta)
        else:
            rules.merge(playbook, delta)
        self._playbooks.put(playbook.key, playbook)

    def _freed(self, key: str) -> None:
        if (group := (id(self._playbooks), _kind(key))) in self._sizes:
            self._sizes[group] -= 1

    def _has_room(self, table: Table[Any], key: str) -> bool:
        """Whether a new key may be added, which it then counts as added."""
        kind = _kind(key)
        group = id(table), kind
        if group not in self._sizes:
            self._sizes[group] = sum(
                name != self._other and _kind(name) == kind
                for name in table.scan(keys.IMPACT if kind == "impact" else f"{kind}/")
            )
        if self._sizes[group] * self._partitions >= CAPS[kind]:
            self.refused[kind] += 1
            return False
        self._sizes[group] += 1
        return True


def _kind(key: str) -> str:
    if key.startswith(keys.IMPACT):
        return "impact"
    return keys.SUSPECTS if key.startswith(keys.SUSPECTS) else key.partition("/")[0]


def _empty(delta: ToolDelta | IntentDelta | IncidentDelta) -> ToolStats | IntentStats | IncidentStats:
    match delta:
        case ToolDelta():
            return ToolStats(delta.name, delta.is_dependency)
        case IntentDelta():
            return IntentStats(delta.intent)
        case IncidentDelta():
            return IncidentStats(delta.kind, delta.subject_class)
