"""One partition of the slow loop: observations into semantic records and playbooks."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from contextloop._memory import keys, worth
from contextloop._memory.impact import ledger
from contextloop._memory.impact.records import Cohort, Ruled
from contextloop._memory.lessons.library import Library
from contextloop._memory.lessons.records import Erasure, LessonDelta
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.fold import NoRoom, ProceduralFold
from contextloop._memory.procedural.records import ErrorDelta, Playbook, RuleDelta
from contextloop._memory.room import CAPS, Room, kind_of
from contextloop._memory.semantic.fold import SemanticFold
from contextloop._memory.semantic.outages import Outages
from contextloop._memory.semantic.records import (
    IncidentDelta,
    IncidentStats,
    IntentDelta,
    Semantic,
    SuspectDelta,
    ToolDelta,
)
from contextloop._memory.table import Table
from contextloop._record import Time


class SlowMemory:
    """The fold of one partition. `now` is the broker's time, and `version` an offset in `observations`.

    Past its share of a cap, a partition evicts a learned row or refuses a rule. `over_cap` counts both.
    """

    def __init__(self, semantic: Table[Semantic], playbooks: Table[Playbook], partitions: int = 1) -> None:
        self._semantic = semantic
        self._playbooks = playbooks
        self._partitions = partitions
        self._rooms: dict[str, Room] = {}
        self._has_grown = False
        self.over_cap: Counter[str] = Counter()
        self.outages = Outages(semantic)
        self._statistics = SemanticFold(semantic, self._added)
        self._procedures = ProceduralFold(playbooks, self._added, self._is_full)
        self._folds: dict[type, Callable[[Observation, Any, Time, int], None]] = {
            ToolDelta: self._statistics.tool,
            SuspectDelta: self._statistics.suspects,
            IntentDelta: self._statistics.intent,
            IncidentDelta: self._statistics.incident,
            ErrorDelta: self._procedures.error,
            RuleDelta: self._procedures.rules,
            Cohort: self._count_impact,
            Ruled: self._count_impact,
            list: self._lessons,
        }

    def apply(self, observation: Observation, now: Time, version: int) -> None:
        """Merge the observation. Call `summarise` before the tables are next read or written out.

        Raises `NoRoom`.
        """
        news = observation.impact or observation.lessons or observation.delta
        if type(news) not in self._folds:
            raise observation.misfit()
        try:
            self._folds[type(news)](observation, news, now, version)
        except NoRoom:
            self.over_cap[kind_of(observation.key)] += 1
            raise
        has_grown, self._has_grown = self._has_grown, False
        if has_grown and not isinstance(news, RuleDelta):
            self._evict(observation.key, now, version)

    def summarise(self) -> None:
        """Finish the rows that have changed. It is costly, so it is done once for a batch."""
        changed = self._statistics.summarise()
        for record in changed:
            if isinstance(record.stats, IncidentStats):
                self._procedures.incident(record, record.stats)
        self.outages.note(record.key for record in changed)

    def expire(self, key: str, now: Time) -> None:
        """Delete whichever records with this key have expired."""
        tables: tuple[Table[Any], ...] = (self._semantic, self._playbooks)
        for table in tables:
            record = table.get(key)
            if record is not None and record.expires is not None and record.expires <= now:
                table.delete(key)
                self._freed(key)

    def _count_impact(
        self, observation: Observation, delta: Cohort | Ruled | Erasure, now: Time, version: int
    ) -> None:
        ledger.apply(self._playbooks, self._added, observation, delta, now, version)

    def _lessons(self, observation: Observation, deltas: list[LessonDelta], now: Time, version: int) -> None:
        """Besides an index of lessons, two kinds of row hold what a subject taught, and take an erasure."""
        key = observation.key
        if key.startswith(keys.LESSON) and not key.startswith(keys.IMPACT):
            self._library(observation.scope, now, version).apply(key, deltas)
            return
        for delta in deltas:
            if not isinstance(delta, Erasure):
                raise observation.misfit()
            if key.startswith(keys.IMPACT):
                self._count_impact(observation, delta, now, version)
            else:
                self._procedures.erase(key, delta.who, version)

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
            self._statistics.unsummarised.pop(key, None)
            if kind == "incident":
                self._playbooks.delete(key)

    def _library(self, scope: str | None, now: Time, version: int) -> Library:
        return Library(self._playbooks, self._added, self._freed, scope, now, version)

    def _added(self, key: str) -> None:
        self._room(key).add(key)
        self._has_grown = True

    def _is_full(self, key: str) -> bool:
        return self._room(key).is_full(keys.scope_of(key))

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
