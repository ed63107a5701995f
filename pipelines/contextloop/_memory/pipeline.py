"""Both loops in one object with no broker, for `testing` and `backtest`."""

from collections import deque
from collections.abc import Collection

from contextloop._events.types import Event, Forget
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory, targets
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import SlowMemory
from contextloop._memory.table import DictTable
from contextloop._record import Time


class Pipeline:
    """Runs the real folds as one partition, at once. It is a `View`, and is not safe across threads."""

    def __init__(self, shared_arguments: Collection[str] = ()) -> None:
        self.snapshots = DictTable[Snapshot]()
        self.semantics = DictTable[Semantic]()
        self.playbooks = DictTable[Playbook]()
        self._owners = DictTable[Ownership]()
        self._fast = FastMemory(self.snapshots, self._owners, shared_arguments)
        self._slow = SlowMemory(self.semantics, self.playbooks)
        self._version = -1

    def apply(self, event: Event, now: Time) -> list[Snapshot]:
        """Take an admitted event through both loops. Returns the snapshots that changed."""
        changed = self.fold(event, now)
        self.learn(now)
        self.settle()
        return changed

    def fold(self, event: Event, now: Time) -> list[Snapshot]:
        """The fast loop's part of `apply`."""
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
        return changed

    def learn(self, now: Time) -> list[Observation]:
        """The slow loop's part of `apply`, which is all that the guard needs. Returns what it was told."""
        observations = self._fast.observations.drain()
        for observation in observations:
            self._slow.apply(observation, now, self._version)
        return observations

    def settle(self) -> None:
        """The costly part of `apply`: work out the windows and summaries."""
        self._slow.settle()

    def expire(self, now: Time) -> None:
        """Drop whatever has expired by `now`."""
        self._version += 1
        for subject in self.snapshots.scan(""):
            self._fast.expire(subject, now, self._version)
        for row in self._owners.scan(""):
            self._fast.expire_ownership(row, now)
        self.learn(now)
        self.settle()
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
