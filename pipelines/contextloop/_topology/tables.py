"""The tables of `in_memory` that do more than a dict."""

import bisect
from collections import defaultdict
from typing import TypeVar

from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.stats.records import Stat, subject_of
from contextloop._memory.table import DictTable

V = TypeVar("V")


class Snapshots(DictTable[Snapshot]):
    """`written` has the snapshots that were put since its reader last emptied it."""

    def __init__(self) -> None:
        super().__init__()
        self.written: dict[str, Snapshot] = {}

    def put(self, key: str, value: Snapshot) -> None:
        self.rows[key] = self.written[key] = value


class SortedTable(DictTable[V]):
    """The runtime scans for each new row, so a scan must not pass over the whole table."""

    def __init__(self) -> None:
        super().__init__()
        self._keys: list[str] = []

    def put(self, key: str, value: V) -> None:
        if key not in self.rows:
            bisect.insort(self._keys, key)
        super().put(key, value)

    def delete(self, key: str) -> None:
        if key in self.rows:
            del self._keys[bisect.bisect_left(self._keys, key)]
        super().delete(key)

    def scan(self, prefix: str) -> list[str]:
        first = bisect.bisect_left(self._keys, prefix)
        end = bisect.bisect_right(self._keys, prefix, first, key=lambda key: key[: len(prefix)])
        return self._keys[first:end]


class Stats(SortedTable[Stat]):
    """What apps publish, which readers look up by subject."""

    def __init__(self) -> None:
        super().__init__()
        self.by_subject: dict[str, dict[str, Stat]] = defaultdict(dict)
        self._changed: set[str] = set()

    def put(self, key: str, value: Stat) -> None:
        super().put(key, value)
        self.by_subject[value.subject][key] = value
        self._changed.add(value.subject)

    def delete(self, key: str) -> None:
        super().delete(key)
        subject = subject_of(key)
        self.by_subject[subject].pop(key, None)
        if not self.by_subject[subject]:
            del self.by_subject[subject]
        self._changed.add(subject)

    def take_changed(self) -> set[str]:
        """The subjects whose statistics or lines have changed since the last call."""
        changed, self._changed = self._changed, set()
        return changed
