"""Runs one agent of the topology on the engine. Whatever it writes or sends is part of its checkpoint."""

import time
from collections.abc import AsyncIterable, Iterable, Sequence
from typing import Any

from contextloop import pipeline
from contextloop._engine import partition as engine
from contextloop._engine.app import App
from contextloop._engine.forwarder import TooLarge, check_size
from contextloop._loops import metrics
from contextloop._loops.intake import ChannelIntake, EventIntake
from contextloop._memory.table import Table
from contextloop._record import Record, Time
from contextloop._topology.slow import SlowAgent
from contextloop._wire.codec import BadRecord
from contextloop._wire.partitioner import partition_of
from contextloop._wire.topics import Loop, Topic
from contextloop.pipeline._batches import Channel, Folder, Message, R, StoredTable


class Binder:
    """Declares the agent that is named after the engine's loop, with its tables and its sink."""

    def __init__(self, app: App, topology: pipeline.App, redact: Sequence[str] = ()) -> None:
        self._app = app
        agent = self._agent = topology._batch_agents[app.role]
        self._intake = (
            EventIntake(app.schemas, redact)
            if agent.source.topic == Topic.EVENTS
            else ChannelIntake(app.schemas, agent.source)
        )
        channels = [agent.source, *filter(None, [agent.sink])]
        self.source = agent.source
        self.topic_names = {channel: app.settings.name(Topic(channel.topic)) for channel in channels}
        self.codecs = {
            (channel, cls): app.avro(cls, Topic(channel.topic))
            for channel in channels
            for cls in (channel.record, *channel.guests.values())
        }
        self.tables = {
            table: app.table(
                Topic(table.topic),
                app.avro(table.record, Topic(table.topic)),
                heartbeats=table.heartbeats,
                live=Topic(table.live) if table.live else None,
                sweep=self._expire,
            )
            for table in agent.tables
        }
        if agent.sink:
            app.outbox(Topic(agent.sink.topic), self.codecs[agent.sink, agent.sink.record], self._drain)
        app.agent(app.source, name=agent.name)(self._fold)
        if app.role is Loop.SLOW:
            metrics.start_counters()
            app.timer(1.0)(self._report_outages)

    def _start(self, partition: engine.Partition) -> Folder:
        return self._agent.start(_Partition(self, partition))

    async def _fold(self, stream: AsyncIterable[Any]) -> None:
        async for partition, records in self._app.batches(stream):
            with partition.folding(records):
                folder = partition.local(self._start)
                folder.fold(self._intake.read(partition, records))
                folder.end_batch()
                if isinstance(folder, SlowAgent):
                    metrics.take_counts(folder)

    def _drain(self, partition: engine.Partition) -> Iterable[tuple[str, Record]]:
        return partition.local(self._start).drain()

    def _expire(self, partition: engine.Partition, key: str, row: Record) -> None:
        partition.local(self._start).expire(key, row, _now(), partition.version_base + partition.position - 1)

    async def _report_outages(self, *_app: App) -> None:
        folders = [partition.local(self._start) for partition in self._app.held]
        metrics.report_outages([each for each in folders if isinstance(each, SlowAgent)], _now())


class _Partition:
    """The engine's partition, which deals in bytes, as an agent's `Partition`, which deals in records."""

    def __init__(self, binder: Binder, partition: engine.Partition) -> None:
        self.number = partition.number
        self.count = partition.count
        self._binder = binder
        self._partition = partition

    def rows(self, table: StoredTable[R]) -> Table[R]:
        return self._partition.rows(self._binder.tables[table])

    def home(self, key: str) -> int:
        return partition_of(key, self.count)

    def pack(self, value: Record) -> bytes:
        packed = self._encode(self._binder.source, value)
        try:
            check_size(packed)
        except TooLarge as error:
            raise BadRecord(str(error)) from None
        return packed

    def forward(self, cause: Message[Any], keys: list[str], packed: bytes) -> None:
        self._partition.forward(cause.stored, keys, packed)

    def broadcast(self, key: str, value: Record) -> None:
        self._partition.broadcast(key, self.pack(value))

    def send(self, channel: Channel, number: int, key: str, value: Record) -> None:
        self._partition.send(self._binder.topic_names[channel], number, key, self._encode(channel, value))

    def dead_letter(self, message: Message[Any], reason: str, value: Record | None = None) -> None:
        packed = None if value is None else self._encode(self._binder.source, value)
        self._partition.dead_letter(message.stored, reason, packed)

    def _encode(self, channel: Channel, value: Record) -> bytes:
        return self._binder.codecs[channel, type(value)].encode(value)


def _now() -> Time:
    return Time(time.time_ns() // 1000)
