"""Both loops in one object with no broker, for `testing` and `backtest`."""

from collections import deque
from collections.abc import Callable, Collection
from typing import Protocol

from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory, targets
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import NoRoom, SlowMemory
from contextloop._memory.stats.records import Stat
from contextloop._memory.table import DictTable
from contextloop._record import Time


class AppStage(Protocol):
    """What runs an app, and the statistics of `metric` events, after the fast loop."""

    def take(self, event: Event, snapshot: Snapshot | None, now: Time, version: int) -> None: ...

    def expire(self, now: Time) -> None: ...

    def stats(self, subject: str) -> list[Stat]: ...


class Pipeline:
    """Runs the real folds as one partition, at once. It is a `View`, and is not safe across threads."""

    def __init__(
        self,
        shared_arguments: Collection[str] = (),
        app: AppStage | None = None,
        refuse: Callable[[str], object] = lambda _reason: None,
    ) -> None:
        self._refuse = refuse
        self.app = app
        self.snapshots = DictTable[Snapshot]()
        self.semantics = DictTable[Semantic]()
        self.playbooks = DictTable[Playbook]()
        self._owners = DictTable[Ownership]()
        self._fast = FastMemory(self.snapshots, self._owners, shared_arguments)
        self._slow = SlowMemory(self.semantics, self.playbooks)
        self._version = -1

    def apply(self, event: Event, now: Time) -> list[Snapshot]:
        """Take a validated event through both loops. Returns the snapshots that changed."""
        changed = self.fold(event, now)
        self.learn(now)
        self.summarise()
        return changed

    def fold(self, event: Event, now: Time) -> list[Snapshot]:
        """The fast loop's part of `apply`."""
        changed: list[Snapshot] = []
        queue = deque([self._fast.as_timed(event, now) if isinstance(event.payload, Forget) else event])
        while queue:
            event = queue.popleft()
            self._version += 1
            if isinstance(event.payload, Forget):
                erased, cascade = self._fast.forget(event, now, self._version)
                changed += erased
                queue += cascade
                if self.app:
                    self.app.take(event, None, now, self._version)
            else:
                copy = self._fast.as_copied(event)
                applied = [
                    self._fast.apply(event if each == event.subject else copy, each, now, self._version)
                    for each in targets(event)
                ]
                if self.app and applied[0] is not None:
                    self.app.take(event, applied[0], now, self._version)
                changed += [snapshot for snapshot in applied if snapshot is not None]
        return changed

    def learn(self, now: Time) -> list[Observation]:
        """The slow loop's part of `apply`, which is all that the guard needs. Returns what it was told."""
        observations = self._fast.observations.drain()
        for observation in observations:
            try:
                self._slow.apply(observation, now, self._version)
            except NoRoom as error:
                self._refuse(str(error))
        return observations

    def summarise(self) -> None:
        """The costly part of `apply`: work out the windows and summaries."""
        self._slow.summarise()

    def expire(self, now: Time) -> None:
        """Drop whatever has expired by `now`."""
        self._version += 1
        for subject in self.snapshots.scan(""):
            self._fast.expire(subject, now, self._version)
        for row in self._owners.scan(""):
            self._fast.expire_ownership(row, now)
        self.learn(now)
        self.summarise()
        for key in self.semantics.scan("") + self.playbooks.scan(""):
            self._slow.expire(key, now)
        if self.app:
            self.app.expire(now)

    def snapshot(self, subject: str) -> Snapshot | None:
        snapshot = self.snapshots.get(subject)
        return None if snapshot is None or snapshot.erased else snapshot

    def semantic(self, key: str) -> Semantic | None:
        return self.semantics.get(key)

    def playbook(self, key: str) -> Playbook | None:
        return self.playbooks.get(key)

    def stats(self, subject: str) -> list[Stat]:
        return self.app.stats(subject) if self.app else []

    def failing(self, since: int, scope: str | None) -> list[Semantic]:
        rows = self.semantics.rows.values()
        return [each for each in rows if each.scope == scope and (each.last_failure or -1) >= since]
