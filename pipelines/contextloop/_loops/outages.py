"""The metrics on which a "tool down" alert fires."""

from collections.abc import Iterable

from contextloop._engine import metrics
from contextloop._memory.semantic import tools
from contextloop._memory.semantic.records import Semantic, ToolStats
from contextloop._memory.table import Table
from contextloop._record import Time


class Outages:
    """The tools of one partition that are down. After a rebalance, each shows again at its next call."""

    def __init__(self, semantic: Table[Semantic]) -> None:
        self._semantic = semantic
        self._suspects: set[str] = set()

    def note(self, changed: Iterable[str]) -> None:
        self._suspects.update(
            key for key in changed if (stats := self._stats(key)) and stats.health == "down"
        )

    def down(self, now: Time) -> list[str]:
        """An outage also lapses with time, when nobody calls the tool."""
        suspects = {key: self._stats(key) for key in self._suspects}
        down = {
            key: stats.name for key, stats in suspects.items() if stats and tools.health(stats, now) == "down"
        }
        self._suspects = set(down)
        return list(down.values())

    def _stats(self, key: str) -> ToolStats | None:
        record = self._semantic.get(key)
        return record.stats if record and isinstance(record.stats, ToolStats) else None


def report(names: set[str]) -> None:
    metrics.TOOLS_DOWN.set(len(names))
    metrics.TOOL_DOWN.clear()
    for name in sorted(names)[: metrics.MAX_TOOL_LABELS]:
        metrics.TOOL_DOWN.labels(name).set(1)
