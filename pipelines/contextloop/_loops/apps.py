"""Where a user's app meets the loops.

The fast loop passes on the events that the app asks for, and runs none of its code. The slow loop runs the
app's agents. Whatever either of them sends is part of its checkpoint, and so happens exactly once.
"""

import time

from contextloop import pipeline
from contextloop._engine import metrics
from contextloop._engine.app import App
from contextloop._engine.batch import Record
from contextloop._engine.partition import Partition
from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.stats.app_records import KEY_PREFIX, AppEvent, AppRow, app_event
from contextloop._memory.stats.records import Stat
from contextloop._record import Time
from contextloop._wire.codec import BadRecord
from contextloop._wire.partitioner import partition_of
from contextloop._wire.topics import Topic
from contextloop.pipeline._runtime import SKIP_REASONS, Runtime, event_types

_RETIRED_PER_BATCH = 2_000


class AppFeed:
    """The fast loop's part. `types` are those of the events to send, besides `forget`."""

    def __init__(self, app: App, user_app: pipeline.App | None) -> None:
        self.types = event_types(user_app)
        self._topic = app.settings.name(Topic.OBSERVATIONS)
        self._encode = app.avro(AppEvent, Topic.OBSERVATIONS).encode

    def send(self, partition: Partition, event: Event, snapshot: Snapshot | None, appended: Time) -> None:
        """To the slow partition of the same number, which is home to the same subjects."""
        value = self._encode(app_event(event, snapshot, appended))
        partition.send(self._topic, partition.number, KEY_PREFIX + event.subject, value)

    def broadcast(self, partition: Partition, forget: Event, appended: Time) -> None:
        """To every slow partition, so that each has it before a later event can be regrouped to there."""
        value = self._encode(app_event(forget, None, appended))
        for number in range(partition.count):
            partition.send(self._topic, number, KEY_PREFIX + forget.subject, value)


class AppHost:
    """The slow loop's part."""

    def __init__(self, app: App, user_app: pipeline.App | None) -> None:
        self._user_app = user_app
        self._topic = app.source_name
        self._codec = app.avro(AppEvent, Topic.OBSERVATIONS)
        self._published = app.table(
            Topic.STATS, app.avro(Stat, Topic.STATS), heartbeats=True, sweep=self._expire
        )
        self._private = app.table(Topic.APP_TABLES, app.avro(AppRow, Topic.APP_TABLES), sweep=self._expire)
        self._skipped = {reason: metrics.APP_SKIPPED.labels(reason) for reason in SKIP_REASONS}

    def take(self, partition: Partition, records: list[Record]) -> list[Record]:
        """Deal with the app's records of a batch, and return the others."""
        runtime, prefix, others = partition.local(self._runtime), KEY_PREFIX.encode(), []
        runtime.retire(_RETIRED_PER_BATCH)
        for record in records:
            if record.key and record.key.startswith(prefix):
                self._handle(partition, runtime, record)
            else:
                others.append(record)
        while runtime.skipped:
            reason, count = runtime.skipped.popitem()
            self._skipped[reason].inc(count)
        return others

    def _handle(self, partition: Partition, runtime: Runtime, record: Record) -> None:
        try:
            item = self._codec.decode(record.value or b"")
        except BadRecord as error:
            partition.dead_letter(record, str(error))
            return
        outcome = runtime.handle(item, partition.version_base + record.offset)
        for number, onward in outcome.onward.items():
            partition.send(self._topic, number, KEY_PREFIX + item.event.subject, self._codec.encode(onward))
        if outcome.failed:
            partition.dead_letter(record, outcome.reason, self._codec.encode(outcome.failed))

    def _runtime(self, partition: Partition) -> Runtime:
        tables, count = (partition.rows(self._private), partition.rows(self._published)), partition.count
        return Runtime(self._user_app, *tables, partition.number, count, lambda key: partition_of(key, count))

    def _expire(self, partition: Partition, row: str, record: AppRow | Stat) -> None:
        partition.local(self._runtime).expire(row, record, time.time_ns() // 1000)
