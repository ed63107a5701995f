"""The slow loop: observations in; semantic records and playbooks out. It also runs the user's app."""

import time
from typing import Any

from faust import StreamT

from contextloop import pipeline
from contextloop._engine import metrics
from contextloop._engine.app import App
from contextloop._engine.batch import Record
from contextloop._engine.partition import Partition
from contextloop._loops.apps import AppHost
from contextloop._loops.outages import Outages, report
from contextloop._memory.observations import Observation
from contextloop._memory.procedural.records import Playbook
from contextloop._memory.room import CAPS
from contextloop._memory.semantic.records import Semantic
from contextloop._memory.slow import NoRoom, SlowMemory
from contextloop._record import MILLISECOND, Time
from contextloop._wire.codec import BadRecord
from contextloop._wire.topics import Topic


class SlowLoop:
    def __init__(self, app: App, user_app: pipeline.App | None = None) -> None:
        self._app = app
        self._host = AppHost(app, user_app)
        self._decode = app.schemas.reader(Observation).decode
        self._semantic = app.table(
            Topic.SEMANTIC, app.avro(Semantic, Topic.SEMANTIC), heartbeats=True, sweep=self._expire
        )
        self._playbooks = app.table(
            Topic.PROCEDURAL, app.avro(Playbook, Topic.PROCEDURAL), heartbeats=True, sweep=self._expire
        )
        self._over_cap = {kind: metrics.OVER_CAP.labels(kind) for kind in CAPS}
        app.agent(app.source, name="slow")(self._agent)
        app.timer(1.0)(self._report_outages)

    async def _agent(self, stream: StreamT[Any]) -> None:
        async for partition, records in self._app.batches(stream):
            with partition.folding(records):
                self._fold(partition, records)

    def _fold(self, partition: Partition, records: list[Record]) -> None:
        memory = partition.local(self._memory)
        keys = set()
        for record in self._host.take(partition, records):
            try:
                observation = self._decode(record.value or b"")
                memory.apply(
                    observation, Time(record.timestamp * MILLISECOND), partition.version_base + record.offset
                )
            except (BadRecord, NoRoom) as error:
                partition.dead_letter(record, str(error))
            else:
                keys.add(observation.key)
        memory.summarise()
        partition.local(self._outages).note(keys)
        while memory.over_cap:
            kind, count = memory.over_cap.popitem()
            self._over_cap[kind].inc(count)

    def _memory(self, partition: Partition) -> SlowMemory:
        tables = partition.rows(self._semantic), partition.rows(self._playbooks)
        return SlowMemory(*tables, partition.count)

    def _outages(self, partition: Partition) -> Outages:
        return Outages(partition.rows(self._semantic))

    async def _report_outages(self, *_app: App) -> None:
        now = Time(time.time_ns() // 1000)
        report({name for partition in self._app.held for name in partition.local(self._outages).down(now)})

    def _expire(self, partition: Partition, key: str, _record: Semantic | Playbook) -> None:
        partition.local(self._memory).expire(key, Time(time.time_ns() // 1000))
