"""Deltas into one partition's playbooks."""

from collections.abc import Callable

from msgspec.structs import replace

from contextloop._errors import ContextLoopError
from contextloop._memory import calls, sizes, worth
from contextloop._memory.observations import Observation
from contextloop._memory.procedural import errors, incidents, rules
from contextloop._memory.procedural.caps import IDLE, RULES_BYTES, RULES_PER_ROW
from contextloop._memory.procedural.records import ErrorDelta, Playbook, RuleDelta
from contextloop._memory.semantic.records import IncidentStats, Semantic
from contextloop._memory.table import Table
from contextloop._record import Time


class NoRoom(ContextLoopError):
    """A written rule was refused, since only another person's rule could make room. Nothing has changed."""


class ProceduralFold:
    """`added` is told the key of each new row, and `is_full` says whether such a row would pass a cap."""

    def __init__(
        self, rows: Table[Playbook], added: Callable[[str], None], is_full: Callable[[str], bool]
    ) -> None:
        self._rows = rows
        self._added = added
        self._is_full = is_full

    def error(self, observation: Observation, delta: ErrorDelta, now: Time, version: int) -> None:
        playbook = self._rows.get(observation.key)
        if playbook is None:
            self._added(observation.key)
            playbook = Playbook(observation.key, scope=observation.scope, masking=calls.MASKING)
        playbook.version, playbook.expires = version, Time(now + IDLE)
        errors.merge(playbook, delta)
        if delta.attempts:
            worth.fit(playbook)
        self._rows.put(playbook.key, playbook)

    def erase(self, key: str, who: bytes, version: int) -> None:
        if playbook := self._rows.get(key):
            errors.erase(playbook, who)
            playbook.version = version
            self._rows.put(playbook.key, playbook)

    def incident(self, record: Semantic, stats: IncidentStats) -> None:
        """An incident kind's playbook is worked out afresh from its semantic record."""
        playbook = Playbook(record.key, record.version, record.expires, scope=record.scope)
        incidents.rebuild(playbook, stats)
        self._rows.put(playbook.key, playbook)

    def rules(self, observation: Observation, delta: RuleDelta, now: Time, version: int) -> None:
        """Raises `NoRoom`."""
        key = observation.key
        stored = self._rows.get(key)
        before = stored or Playbook(key, scope=observation.scope, masking=calls.MASKING)
        playbook = replace(before, version=version, expires=Time(now + IDLE))
        rules.merge(playbook, delta)
        kept = {rule.id for rule in playbook.rules}
        wanted = {rule.id: rule for rule in (*before.rules, *delta.rules)}.values()
        if stored is None and self._is_full(key):
            lack = "too many tools, incident kinds or signal types have rules"
        elif any(rule.written and rule.id not in kept for rule in wanted):
            lack = f"it has {RULES_PER_ROW} rules"
        elif sizes.size(playbook.rules) > max(RULES_BYTES, sizes.size(before.rules)):
            lack = f"its rules would take over {RULES_BYTES:,} bytes"
        else:
            self._added(key)
            self._rows.put(key, playbook)
            return
        if delta.reviews or any(rule.written for rule in delta.rules):
            raise NoRoom(f"no room for a rule under {key}: {lack}. Remove a rule, and send this one again")
