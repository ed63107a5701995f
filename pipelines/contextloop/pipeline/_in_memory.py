"""An app as one partition in memory, for `testing` and `backtest`."""

import bisect
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.stats.app_records import AppRow, app_event
from contextloop._memory.stats.records import Stat, subject_of
from contextloop._memory.table import DictTable
from contextloop._record import Time
from contextloop.pipeline._app import App
from contextloop.pipeline._runtime import Runtime, event_types

V = TypeVar("V")

_LEAST_BETWEEN_SWEEPS = 1_000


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


class _Published(SortedTable[Stat]):
    def __init__(self) -> None:
        super().__init__()
        self.by_subject: dict[str, dict[str, Stat]] = defaultdict(dict)
        self.changed: set[str] = set()

    def put(self, key: str, value: Stat) -> None:
        super().put(key, value)
        self.by_subject[value.subject][key] = value
        self.changed.add(value.subject)

    def delete(self, key: str) -> None:
        super().delete(key)
        subject = subject_of(key)
        self.by_subject[subject].pop(key, None)
        if not self.by_subject[subject]:
            del self.by_subject[subject]
        self.changed.add(subject)


class InMemory:
    """The app's stage of a `Pipeline`. `on_failure` is given the reason for each dead letter."""

    def __init__(self, app: App | None, on_failure: Callable[[str], object]) -> None:
        self.private = SortedTable[AppRow]()
        self.published = _Published()
        self.runtime = Runtime(app, self.private, self.published)
        self._types = event_types(app)
        self._on_failure = on_failure
        self._until_sweep = _LEAST_BETWEEN_SWEEPS

    def take(self, event: Event, snapshot: Snapshot | None, now: Time, version: int) -> None:
        if event.type in self._types or isinstance(event.payload, Forget):
            outcome = self.runtime.handle(app_event(event, snapshot, now), version)
            if outcome.failed:
                self._on_failure(outcome.reason)
            # As in a worker, expired rows must not hold their places under the cap for ever.
            self._until_sweep -= 1
            if not self._until_sweep:
                self.expire(now)

    def expire(self, now: Time) -> None:
        rows: dict[str, AppRow | Stat] = {**self.private.rows, **self.published.rows}
        for row, record in rows.items():
            self.runtime.expire(row, record, now)
        self._until_sweep = max(len(rows), _LEAST_BETWEEN_SWEEPS)

    def stats(self, subject: str) -> list[Stat]:
        return list(self.published.by_subject.get(subject, {}).values())

    def take_changed(self) -> set[str]:
        """The subjects whose statistics or lines have changed since the last call."""
        changed, self.published.changed = self.published.changed, set()
        return changed
