"""One partition of the slow loop: observations into semantic records and playbooks."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from contextloop._errors import ContextLoopError
from contextloop._memory import calls, keys, sizes, worth
from contextloop._memory.impact import ledger
from contextloop._memory.lessons.library import Library
from contextloop._memory.lessons.records import Erasure
from contextloop._memory.observations import Observation
from contextloop._memory.procedural import errors, rules
from contextloop._memory.procedural import incidents as incident_playbooks
from contextloop._memory.procedural.records import ErrorDelta, Playbook, RuleDelta
from contextloop._memory.room import CAPS, Room, kind_of
from contextloop._memory.semantic import incidents, intents, suspects, tools
from contextloop._memory.semantic.outages import Outages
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

TOOL_IDLE = 7 * DAY
IDLE = 180 * DAY
RULES_BYTES = 2 * sizes.RECORD_BYTES


class NoRoom(ContextLoopError):
    """A written rule was refused, since only another person's rule could make room. Nothing has changed."""


class SlowMemory:
    """The fold of one partition. `now` is the broker's time, and `version` an offset in `observations`.

    Past its share of a cap, a partition evicts a learned row or refuses a rule. `over_cap` counts both.
    """

    def __init__(self, semantic: Table[Semantic], playbooks: Table[Playbook], partitions: int = 1) -> None:
        self._semantic = semantic
        self._playbooks = playbooks
        self._partitions = partitions
        self._rooms: dict[str, Room] = {}
        self._unsummarised: dict[str, Semantic] = {}
        self.over_cap: Counter[str] = Counter()
        self.outages = Outages(semantic)

    def apply(self, observation: Observation, now: Time, version: int) -> None:
        """Merge the observation. Call `summarise` before the tables are next read or written out.

        Raises `NoRoom`.
        """
        self._merge(observation, now, version)
        if not isinstance(observation.delta, RuleDelta):
            self._evict(observation.key, now, version)

    def _merge(self, observation: Observation, now: Time, version: int) -> None:
        if observation.key.startswith(keys.IMPACT):
            ledger.apply(self._playbooks, self._added, observation, now, version)
            return
        if isinstance(observation.lesson, Erasure) and not observation.key.startswith(keys.LESSON):
            if playbook := self._playbooks.get(observation.key):
                errors.erase(playbook, observation.lesson.who)
                playbook.version = version
                self._playbooks.put(playbook.key, playbook)
            return
        if observation.lesson is not None:
            self._library(observation.scope, now, version).apply(observation.key, observation.lesson)
            return
        delta = observation.delta
        if isinstance(delta, RuleDelta):
            self._apply_to_rules(observation, delta, now, version)
            return
        if isinstance(delta, ErrorDelta):
            self._apply_to_playbook(observation, delta, now, version)
            return
        if isinstance(delta, SuspectDelta):
            self._apply_to_suspects(observation, delta, now, version)
            return
        record = self._semantic.get(observation.key)
        if record is None:
            self._added(observation.key)
            record = Semantic(observation.key, -1, now, None, observation.scope, now, "", _empty(delta))
        record.version, record.updated = version, max(now, record.updated)
        match record.stats, delta:
            case ToolStats() as tool, ToolDelta():
                tools.merge(tool, delta, record.updated)
            case IntentStats() as intent, IntentDelta():
                intents.merge(intent, delta)
            case IncidentStats() as incident, IncidentDelta():
                incidents.merge(incident, delta)
        self._semantic.put(record.key, record)
        self._unsummarised[record.key] = record

    def summarise(self) -> None:
        """Work out the figures and summaries of what has changed: once, however many deltas came."""
        for record in self._unsummarised.values():
            record.expires = Time(record.updated + IDLE)
            match stats := record.stats:
                case ToolStats():
                    record.summary = tools.summarise(stats, record.updated)
                    record.last_failure = tools.last_failure(stats)
                    record.expires = Time(record.updated + TOOL_IDLE)
                case Suspects():
                    record.summary = suspects.summarise(stats, record.updated)
                    record.expires = Time(record.updated + suspects.LIFE)
                case IntentStats():
                    sizes.keep_last(stats.runs)
                    record.summary = intents.summarise(stats)
                case IncidentStats():
                    sizes.keep_last(stats.cases)
                    record.summary = incidents.summarise(stats)
                    playbook = Playbook(record.key, record.version, record.expires, scope=record.scope)
                    incident_playbooks.rebuild(playbook, stats)
                    self._playbooks.put(playbook.key, playbook)
            self._semantic.put(record.key, record)
        self.outages.note(self._unsummarised)
        self._unsummarised.clear()

    def expire(self, key: str, now: Time) -> None:
        """Delete whichever records with this key have expired."""
        tables: tuple[Table[Any], ...] = (self._semantic, self._playbooks)
        for table in tables:
            record = table.get(key)
            if record is not None and record.expires is not None and record.expires <= now:
                table.delete(key)
                self._freed(key)

    def _apply_to_suspects(
        self, observation: Observation, delta: SuspectDelta, now: Time, version: int
    ) -> None:
        """Most operations never fail, and most successes are no news: neither is written."""
        key = observation.key
        record = self._semantic.get(key)
        if record is None and suspects.has_failures(delta):
            self._added(key)
            record = Semantic(key, -1, now, None, observation.scope, now, "", Suspects(delta.operation))
        if record is not None and isinstance(record.stats, Suspects) and suspects.merge(record.stats, delta):
            record.version, record.updated = version, max(now, record.updated)
            self._semantic.put(key, record)
            self._unsummarised[key] = record

    def _apply_to_playbook(
        self, observation: Observation, delta: ErrorDelta, now: Time, version: int
    ) -> None:
        playbook = self._playbooks.get(observation.key)
        if playbook is None:
            self._added(observation.key)
            playbook = Playbook(observation.key, scope=observation.scope, masking=calls.MASKING)
        playbook.version, playbook.expires = version, Time(now + IDLE)
        errors.merge(playbook, delta)
        if delta.attempts:
            worth.fit(playbook)
        self._playbooks.put(playbook.key, playbook)

    def _apply_to_rules(self, observation: Observation, delta: RuleDelta, now: Time, version: int) -> None:
        key, kind = observation.key, kind_of(observation.key)
        stored = self._playbooks.get(key)
        before = stored or Playbook(key, scope=observation.scope, masking=calls.MASKING)
        playbook = replace(before, version=version, expires=Time(now + IDLE))
        rules.merge(playbook, delta)
        kept = {rule.id for rule in (*playbook.rules, *delta.rules)}
        if stored is None and self._room(key).is_full(keys.scope_of(key)):
            lack = "too many tools, incident kinds or signal types have rules"
        elif any(rule.written and rule.id not in kept for rule in before.rules):
            lack = f"it has {rules.RULES} rules"
        elif sizes.size(playbook.rules) > max(RULES_BYTES, sizes.size(before.rules)):
            lack = f"its rules would take over {RULES_BYTES:,} bytes"
        else:
            self._added(key)
            self._playbooks.put(key, playbook)
            return
        if delta.reviews or any(rule.written for rule in delta.rules):
            self.over_cap[kind] += 1
            raise NoRoom(f"no room for a rule under {key}: {lack}. Remove a rule, and send this one again")

    def _evict(self, written: str, now: Time, version: int) -> None:
        """Bring the kind of a row that was just written back under its caps."""
        kind, room = kind_of(written), self._room(written)
        table, scope = self._table(kind), keys.scope_of(written)

        def worth_of(key: str) -> int | None:
            # A new row must get its chance. An index is no such row: it holds old lessons too.
            return None if key == written and kind != "lesson" else worth.of(table.get(key))

        while key := room.victim(scope, worth_of):
            self.over_cap[kind] += 1
            if kind == "lesson":
                self._library(scope, now, version).shed(key)
                continue
            table.delete(key)
            room.remove(key)
            self._unsummarised.pop(key, None)
            if kind == "incident":
                self._playbooks.delete(key)

    def _library(self, scope: str | None, now: Time, version: int) -> Library:
        return Library(self._playbooks, self._added, self._freed, scope, now, version)

    def _added(self, key: str) -> None:
        self._room(key).add(key)

    def _freed(self, key: str) -> None:
        if room := self._rooms.get(kind_of(key)):
            room.remove(key)

    def _table(self, kind: str) -> Table[Any]:
        return self._semantic if kind in ("tool", "suspects", "intent", "incident") else self._playbooks

    def _room(self, key: str) -> Room:
        kind = kind_of(key)
        if kind not in self._rooms:
            room = self._rooms[kind] = Room(CAPS[kind], self._partitions)
            for name in self._table(kind).scan("" if kind == "rule" else key.partition("/")[0]):
                if kind_of(name) == kind:
                    room.add(name)
        return self._rooms[kind]


def _empty(delta: ToolDelta | IntentDelta | IncidentDelta) -> ToolStats | IntentStats | IncidentStats:
    match delta:
        case ToolDelta():
            return ToolStats(delta.name, delta.is_dependency)
        case IntentDelta():
            return IntentStats(delta.intent)
        case IncidentDelta():
            return IncidentStats(delta.kind, delta.subject_class)
