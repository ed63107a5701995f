"""Both loops in one object with no broker, for `testing` and `backtest`."""

from collections import deque

from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory, targets
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import SlowMemory
from contextloop._memory.table import DictTable
from contextloop._record import Time


class Pipeline:
    """Runs the real folds as one partition, at once. It is a `View`, and is not safe across threads."""

    def __init__(self) -> None:
        self.snapshots = DictTable[Snapshot]()
        self.semantics = DictTable[Semantic]()
        self.playbooks = DictTable[Playbook]()
        self._owners = DictTable[Ownership]()
        self._fast = FastMemory(self.snapshots, self._owners)
        self._slow = SlowMemory(self.semantics, self.playbooks)
        self._version = -1

    def apply(self, event: Event, now: Time) -> list[Snapshot]:
        """Take an admitted event through both loops. Returns the snapshots that changed."""
        changed: list[Snapshot] = []
        queue = deque([event])
        while queue:
            event = queue.popleft()
            self._version += 1
            if isinstance(event.payload, Forget):
                erased, cascade = self._fast.forget(event, now, self._version)
                changed += erased
                queue += cascade
            else:
                applied = (self._fast.apply(event, each, now, self._version) for each in targets(event))
                changed += [snapshot for snapshot in applied if snapshot is not None]
        self._learn(now)
        return changed

    def expire(self, now: Time) -> None:
        """Drop whatever has expired by `now`."""
        self._version += 1
        for subject in self.snapshots.scan(""):
            self._fast.expire(subject, now, self._version)
        for row in self._owners.scan(""):
            self._fast.expire_ownership(row, now)
        self._learn(now)
        for key in self.semantics.scan("") + self.playbooks.scan(""):
            self._slow.expire(key, now)

    def snapshot(self, subject: str) -> Snapshot | None:
        snapshot = self.snapshots.get(subject)
        return None if snapshot is None or snapshot.erased else snapshot

    def semantic(self, key: str) -> Semantic | None:
        return self.semantics.get(key)

    def playbook(self, key: str) -> Playbook | None:
        return self.playbooks.get(key)

    def failing(self, since: int) -> list[Semantic]:
        return [record for record in self.semantics.rows.values() if (record.last_failure or -1) >= since]

    def _learn(self, now: Time) -> None:
        for observation in self._fast.observations.drain():
            self._slow.apply(observation, now, self._version)
        self._slow.settle()
