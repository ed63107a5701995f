"""Which tools are down, for the metrics on which an alert fires."""

from collections.abc import Iterable

from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import Semantic, ToolStats
from contextloop._memory.table import Table
from contextloop._record import Time


class Outages:
    """The tools of one partition that are down. After a rebalance, each shows again at its next call."""

    def __init__(self, semantic: Table[Semantic]) -> None:
        self._semantic = semantic
        self._down: set[str] = set()

    def note(self, changed: Iterable[str]) -> None:
        self._down.update(key for key in changed if (stats := self._stats(key)) and stats.health == "down")

    def down(self, now: Time) -> list[str]:
        """An outage also lapses with time, when nobody calls the tool."""
        known = {key: self._stats(key) for key in self._down}
        down = {
            key: stats.name for key, stats in known.items() if stats and tools.health(stats, now) == "down"
        }
        self._down = set(down)
        return list(down.values())

    def _stats(self, key: str) -> ToolStats | None:
        record = self._semantic.get(key)
        return record.stats if record and isinstance(record.stats, ToolStats) else None
