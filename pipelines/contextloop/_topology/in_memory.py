"""The topology as one partition with no broker, for `testing` and `backtest`."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, cast

from contextloop._events.types import Event
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.stats.app_records import AppRow
from contextloop._memory.stats.records import Stat
from contextloop._memory.table import DictTable
from contextloop._record import Record, Time
from contextloop._topology.app import declare
from contextloop._topology.slow import SlowAgent
from contextloop._topology.tables import Snapshots, SortedTable, Stats
from contextloop._wire.topics import Loop, Topic
from contextloop.pipeline._app import App
from contextloop.pipeline._batches import Channel, Folder, Message, R, StoredTable

_LEAST_BETWEEN_SWEEPS = 1_000


class _OnlyPartition:
    """It is home to every key, so all that it ever sends is for the slow loop."""

    number = 0
    count = 1

    def __init__(self, tables: dict[str, DictTable[Any]], refuse: Callable[[str], object]) -> None:
        self.sent: list[Record] = []
        self._tables = tables
        self._refuse = refuse

    def rows(self, table: StoredTable[R]) -> DictTable[R]:
        return self._tables[table.topic]

    def home(self, key: str) -> int:
        return 0

    def pack(self, value: Record) -> bytes:
        raise AssertionError("there is no other partition to pack a value for")

    def forward(self, cause: Message[Any], keys: list[str], packed: bytes) -> None:
        raise AssertionError("there is no other partition to forward to")

    def broadcast(self, key: str, value: Record) -> None:
        """There is no other partition to tell."""

    def send(self, channel: Channel, number: int, key: str, value: Record) -> None:
        self.sent.append(value)

    def dead_letter(self, message: Message[Any], reason: str, value: Record | None = None) -> None:
        self._refuse(reason)


class Pipeline:
    """Runs the workers' own agents, at once. It is a `View`, and is not safe across threads.

    `refuse` is given the reason for each dead letter.
    """

    def __init__(
        self,
        shared_arguments: Collection[str] = (),
        app: App | None = None,
        refuse: Callable[[str], object] = lambda _reason: None,
    ) -> None:
        self.snapshots = Snapshots()
        self.semantics = DictTable[Semantic]()
        self.playbooks = DictTable[Playbook]()
        self.published = Stats()
        self.app_rows = SortedTable[AppRow]()
        self._owners = DictTable[Ownership]()
        tables: dict[str, DictTable[Any]] = {
            Topic.EPISODIC: self.snapshots,
            Topic.OWNERS: self._owners,
            Topic.SEMANTIC: self.semantics,
            Topic.PROCEDURAL: self.playbooks,
            Topic.STATS: self.published,
            Topic.APP_TABLES: self.app_rows,
        }
        self._partition = _OnlyPartition(tables, refuse)
        agents = declare(app, shared_arguments)._batch_agents
        self._fast = agents[Loop.FAST].start(self._partition)
        self._slow = agents[Loop.SLOW].start(self._partition)
        self._version = -1
        self._until_sweep = _LEAST_BETWEEN_SWEEPS

    @property
    def skipped(self) -> Counter[str]:
        """The events that the app's agents and statistics left out, by reason."""
        return cast(SlowAgent, self._slow).runtime.skipped

    def apply(self, event: Event, now: Time) -> list[Snapshot]:
        """Take a validated event through both loops. Returns the snapshots that changed."""
        changed = self.fold(event, now)
        self.learn(now)
        self.summarise()
        return changed

    def fold(self, event: Event, now: Time) -> list[Snapshot]:
        """The fast loop's part of `apply`."""
        self._version += 1
        self.snapshots.written.clear()
        self._fast.fold([Message(event, now, self._version)])
        self._fast.end_batch()
        return list(self.snapshots.written.values())

    def learn(self, now: Time) -> list[Observation]:
        """The slow loop's part of `apply`, which is all that the guard needs. Returns what it was told."""
        for_app, self._partition.sent = self._partition.sent, []
        observations = [cast(Observation, value) for _, value in self._fast.drain()]
        self._slow.fold([Message(value, now, self._version) for value in (*for_app, *observations)])
        # As in a worker, an app's expired rows must not hold their places under the cap for ever.
        self._until_sweep -= len(for_app)
        if self._until_sweep <= 0:
            self._sweep(self._slow, now, self.app_rows, self.published)
            self._until_sweep = max(len(self.app_rows.rows) + len(self.published.rows), _LEAST_BETWEEN_SWEEPS)
        return observations

    def summarise(self) -> None:
        """The costly part of `apply`: work out the windows and summaries."""
        self._slow.end_batch()

    def expire(self, now: Time) -> None:
        """Drop whatever has expired by `now`."""
        self._version += 1
        self._sweep(self._fast, now, self.snapshots, self._owners)
        self.learn(now)
        self.summarise()
        self._sweep(self._slow, now, self.semantics, self.playbooks, self.app_rows, self.published)

    def _sweep(self, folder: Folder, now: Time, *tables: DictTable[Any]) -> None:
        for table in tables:
            for key, row in list(table.rows.items()):
                folder.expire(key, row, now, self._version)

    def snapshot(self, subject: str) -> Snapshot | None:
        snapshot = self.snapshots.get(subject)
        return None if snapshot is None or snapshot.erased else snapshot

    def semantic(self, key: str) -> Semantic | None:
        return self.semantics.get(key)

    def playbook(self, key: str) -> Playbook | None:
        return self.playbooks.get(key)

    def stats(self, subject: str) -> list[Stat]:
        return list(self.published.by_subject.get(subject, {}).values())

    def failing(self, since: int, scope: str | None) -> list[Semantic]:
        rows = self.semantics.rows.values()
        return [each for each in rows if each.scope == scope and (each.last_failure or -1) >= since]
