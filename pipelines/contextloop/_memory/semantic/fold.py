"""Deltas into one partition's semantic records."""

from collections.abc import Callable
from typing import TypeVar, assert_never

from contextloop._memory import sizes
from contextloop._memory.observations import Observation
from contextloop._memory.semantic import incidents, intents, states, suspects, tools
from contextloop._memory.semantic.caps import IDLE, INTENT_RUNS, SUSPECT_LIFE, TOOL_IDLE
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
from contextloop._record import Time

StatsT = TypeVar("StatsT", ToolStats, IntentStats, IncidentStats)


class SemanticFold:
    """`added` is told the key of each new row. A changed row waits in `unsummarised` for `summarise`."""

    def __init__(self, rows: Table[Semantic], added: Callable[[str], None]) -> None:
        self.unsummarised: dict[str, Semantic] = {}
        self._rows = rows
        self._added = added

    def tool(self, observation: Observation, delta: ToolDelta, now: Time, version: int) -> None:
        record, stats = self._row(observation, ToolStats(delta.name, delta.is_dependency), now)
        tools.merge(stats, delta, max(now, record.updated))
        states.remember(stats)
        self._put(record, now, version)

    def intent(self, observation: Observation, delta: IntentDelta, now: Time, version: int) -> None:
        record, stats = self._row(observation, IntentStats(delta.intent), now)
        intents.merge(stats, delta)
        # Measuring all the runs is slow, and a full list of small ones adds no more than one record's bytes.
        if sizes.size(delta.runs) > sizes.RECORD_BYTES // INTENT_RUNS:
            sizes.keep_last(stats.runs)
        self._put(record, now, version)

    def incident(self, observation: Observation, delta: IncidentDelta, now: Time, version: int) -> None:
        record, stats = self._row(observation, IncidentStats(delta.kind, delta.subject_class), now)
        incidents.merge(stats, delta)
        self._put(record, now, version)

    def suspects(self, observation: Observation, delta: SuspectDelta, now: Time, version: int) -> None:
        """Most operations never fail, and most successes are no news: neither is written."""
        key = observation.key
        record = self._rows.get(key)
        if record is None and suspects.has_failures(delta):
            self._added(key)
            record = Semantic(key, -1, now, None, observation.scope, now, "", Suspects(delta.operation))
        if record is not None and isinstance(record.stats, Suspects) and suspects.merge(record.stats, delta):
            self._put(record, now, version)

    def summarise(self) -> list[Semantic]:
        """Work out the figures and summaries of the changed rows, once for any number of deltas."""
        changed = list(self.unsummarised.values())
        self.unsummarised.clear()
        for record in changed:
            record.expires = Time(record.updated + IDLE)
            match stats := record.stats:
                case ToolStats():
                    figures = tools.summarise(stats, record.updated)
                    record.summary = f"{states.describe(stats, record.updated)}: {figures}"
                    record.last_failure = tools.last_failure(stats)
                    record.expires = Time(record.updated + TOOL_IDLE)
                case Suspects():
                    record.summary = suspects.summarise(stats, record.updated)
                    record.expires = Time(record.updated + SUSPECT_LIFE)
                case IntentStats():
                    record.summary = intents.summarise(stats)
                case IncidentStats():
                    sizes.keep_last(stats.cases)
                    record.summary = incidents.summarise(stats)
                case _:
                    assert_never(stats)
            self._rows.put(record.key, record)
        return changed

    def _row(self, observation: Observation, empty: StatsT, now: Time) -> tuple[Semantic, StatsT]:
        record = self._rows.get(observation.key)
        if record is None:
            self._added(observation.key)
            record = Semantic(observation.key, -1, now, None, observation.scope, now, "", empty)
        if not isinstance(record.stats, type(empty)):
            raise observation.misfit()
        return record, record.stats

    def _put(self, record: Semantic, now: Time, version: int) -> None:
        record.version, record.updated = version, max(now, record.updated)
        self._rows.put(record.key, record)
        self.unsummarised[record.key] = record
