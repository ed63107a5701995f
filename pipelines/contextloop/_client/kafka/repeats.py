"""Leaves out the part of a long run that an earlier import has loaded.

The fast loop drops a repeat only while its id is among the subject's last ones. A longer run that is sent
again would push each id out just before its repeat arrived.
"""

from collections.abc import Sequence

from confluent_kafka import TopicPartition

from contextloop._events.types import Event
from contextloop._memory.episodic.caps import IDS_SEEN
from contextloop._memory.episodic.fold import has_seen
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.partitioner import partition_of
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

_TIMEOUT = 30.0


class Repeats:
    """Reads a partition of the context once, and only when a long run needs it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._partitions = 0
        self._long_runs: dict[int, dict[bytes, Snapshot]] = {}

    def unseen(self, run: Sequence[Event]) -> Sequence[Event]:
        """Given one run's events in order, return those after the last one that its subject remembers."""
        if len(run) > IDS_SEEN and (snapshot := self._remembered(run[0].subject)):
            for index in reversed(range(len(run))):
                # A seen `run_ended` proves nothing: a log that has grown has new steps before the same end.
                if run[index].type != "run_ended" and has_seen(snapshot, run[index]):
                    return run[index + 1 :]
        return run

    def _remembered(self, subject: str) -> Snapshot | None:
        if not self._partitions:
            self._partitions = TopicAdmin(self._settings).require([Topic.EPISODIC])[Topic.EPISODIC].partitions
        partition = partition_of(subject, self._partitions)
        if partition not in self._long_runs:
            self._long_runs[partition] = self._read(partition)
        return self._long_runs[partition].get(subject.encode())

    def _read(self, partition: int) -> dict[bytes, Snapshot]:
        runs: dict[bytes, Snapshot] = {}
        start = TopicPartition(self._settings.name(Topic.EPISODIC), partition, 0)
        consumer = clients.consumer(self._settings, {"enable.partition.eof": True})
        try:
            with SchemaStore(self._settings) as store:
                reader = store.reader(Snapshot)
                count_of = reader.leading("events")
                for message in clients.read_to_end(consumer, [start], _TIMEOUT):
                    key, value = message.key() or b"", message.value()
                    runs.pop(key, None)
                    if value and key.startswith(b"run/") and count_of(value)[0] > IDS_SEEN:
                        runs[key] = Snapshot(key.decode(), seen=reader.decode(value).seen)
        finally:
            consumer.close()
        return runs
