"""A loop: a Faust app whose agent folds whole batches into tables, exactly once.

Faust runs the agent, and assigns active and standby partitions. Fetching, rows, changelogs and recovery are
the engine's own, since Faust's lose or repeat records after a crash.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, NamedTuple, TypeVar, cast

from contextloop._engine import disk, failure, pace, reporting
from contextloop._engine.assignment import Assignment
from contextloop._engine.batch import Batch, Record
from contextloop._engine.fetcher import BATCH_RECORDS
from contextloop._engine.forwarder import Forwarder
from contextloop._engine.hooks.app import HookedApp
from contextloop._engine.hooks.tables import FaustTable
from contextloop._engine.metrics import LoopMetrics, State
from contextloop._engine.options import Options
from contextloop._engine.partition import Partition
from contextloop._engine.producers import LiveTopic
from contextloop._engine.progress import ProgressCodec
from contextloop._engine.status import Status
from contextloop._engine.table import Cache, Codec, Outbox, Table
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.aiokafka_options import consumer_options
from contextloop._wire.codec import R
from contextloop._wire.records import Bundle, DeadLetter, Heartbeat
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import ADDED_TOPICS, PROGRESS, SOURCES, Loop, Topic

V = TypeVar("V")

PINNED_SHARE = 0.75
"""Folding, and so fetching, waits for a checkpoint once this much of the cache is pinned."""

_STATUS_SECONDS = 0.25
_QUEUED_BATCHES = 8
# The event loop answers probes and sends the group's heartbeats, so it must turn this often.
_TURN_SECONDS = 0.1
_FEWEST_AT_ONCE = 50
# The cache cannot grow much in this time, and weighing it costs as much as a small event.
_WEIGH_SECONDS = 0.01


class _Avro(NamedTuple):
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]


class App(HookedApp):
    def __init__(self, role: Loop, admin: TopicAdmin, schemas: SchemaStore, options: Options) -> None:
        self.role = role
        self.settings: Settings = admin.settings
        self.options = options
        self.source_name = self.settings.name(SOURCES[role])
        self.has_upstream = SOURCES[role] is not Topic.EVENTS
        self.pace = (pace.for_checkpoints if self.has_upstream else pace.for_live_records)(options)
        self.metrics = LoopMetrics(role)
        self.status = Status(role)
        self.cache_budget = Cache(options.cache_bytes)
        self.typed_tables: list[Table[Any]] = []
        self.outboxes: list[Outbox[Any]] = []
        self.assignment: Assignment | None = None
        self.heartbeat_codecs: dict[str, Codec[Heartbeat]] = {}
        self.schemas = schemas
        self._admin = admin
        self._folding = (0, 0, 0)
        self._at_once = _FEWEST_AT_ONCE
        self._weighed_at = 0.0
        self._topics = [SOURCES[role]]
        self._handing_over = asyncio.Lock()
        self._running: set[asyncio.Task[None]] = set()
        directory = options.data / self.settings.name(role)
        disk_name = disk.claim(directory)
        super().__init__(
            self.settings.name(role),
            consumer_options(self.settings),
            loop=asyncio.get_running_loop(),
            # Faust expands braces in a path.
            datadir=str(directory.absolute()).replace("{", "{{").replace("}", "}}"),
            store="rocksdb://",
            key_serializer="raw",
            value_serializer="raw",
            table_standby_replicas=options.standbys,
            consumer_group_instance_id=options.instance_id or disk_name,
            broker_session_timeout=options.session_timeout,
            broker_request_timeout=max(options.checkpoint_timeout, options.session_timeout) + 20,
            broker_rebalance_timeout=max(options.checkpoint_timeout, options.session_timeout) + 10,
            # A static member is handed its last assignment, which Faust checks against this.
            canonical_url="http://worker",
            stream_buffer_maxsize=_QUEUED_BATCHES,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        # Every release must ask the group for the same topics. A static member is handed its last
        # assignment, and after a rollback it would crash on a topic that it does not know.
        self.topics_outside_group = set(map(self.settings.name, ADDED_TOPICS))
        self.source = self.topic(self.source_name, acks=False)
        self.progress = self.table(PROGRESS[role], ProgressCodec())
        self.forwarder = Forwarder(self.settings, self.source_name)
        self.heartbeat_reader = schemas.reader(Heartbeat)
        self.dead_letter_codec = self.avro(DeadLetter, Topic.DEAD_LETTERS)
        self.bundle_codec = self.avro(Bundle, Topic.BUNDLES)
        self.on_partitions_revoked.connect(self._release_partitions)

    # For the loop's wiring.

    def avro(self, cls: type[R], topic: Topic) -> Codec[R]:
        """Blocks until readers of the topic can find the schema."""
        return _Avro(self.schemas.writer(cls, topic).encode, self.schemas.reader(cls).decode)

    def table(
        self,
        changelog: Topic,
        codec: Codec[V],
        *,
        heartbeats: bool = False,
        live: Topic | None = None,
        sweep: Callable[[Partition, str, V], None] | None = None,
    ) -> Table[V]:
        topic = self.topic(self.settings.name(changelog), key_type=bytes, value_type=bytes, acks=False)
        backing = self.Table(changelog.value, key_type=bytes, value_type=bytes, changelog_topic=topic)
        table = Table(
            cast(FaustTable, backing), codec, LiveTopic(self.settings, live) if live else None, sweep
        )
        self.typed_tables.append(table)
        self._topics.append(changelog)
        if heartbeats:
            self._beat_on(changelog)
        return table

    def outbox(
        self, topic: Topic, codec: Codec[V], drain: Callable[[Partition], Iterable[tuple[str, V]]]
    ) -> None:
        """Feed the next loop's source, with a heartbeat after each checkpoint's records."""
        self.outboxes.append(Outbox(self.settings.name(topic), codec, drain))
        self._beat_on(topic)

    def _beat_on(self, topic: Topic) -> None:
        self.heartbeat_codecs[self.settings.name(topic)] = self.avro(Heartbeat, topic)

    @property
    def held(self) -> list[Partition]:
        """The partitions that are being folded."""
        return list(self.assignment.partitions.values()) if self.assignment else []

    async def batches(self, stream: AsyncIterable[Any]) -> AsyncIterator[tuple[Partition, list[Record]]]:
        """The source's records, each exactly once. The agent must not await while it holds a batch."""
        self.feed(stream)
        turned = time.monotonic()
        async for partition, rest in stream:
            while rest:
                batch, rest = rest.split(1 if partition.is_careful else self._at_once)
                records = partition.begin_batch(batch)
                if records is None:
                    break
                self._folding, began = (partition.number, batch.start, batch.end - 1), time.monotonic()
                yield partition, records
                partition.end_batch()
                self._size_slices(len(records), (now := time.monotonic()) - began)
                if partition.is_checkpoint_due:
                    await asyncio.shield(self.spawn(partition.checkpoint()))
                if now - self._weighed_at > _WEIGH_SECONDS:
                    await self._make_room()
                if now - turned > _TURN_SECONDS and (rest or now - began > _TURN_SECONDS or partition.lag):
                    await asyncio.sleep(0.001)
                    turned = time.monotonic()

    def _size_slices(self, records: int, seconds: float) -> None:
        """Fold as many records at once as take about one turn."""
        if seconds > _TURN_SECONDS:
            self._at_once = max(_FEWEST_AT_ONCE, self._at_once // 2)
        elif records >= self._at_once // 2:
            self._at_once = min(BATCH_RECORDS, self._at_once * 2)

    async def _make_room(self) -> None:
        self._weighed_at = time.monotonic()
        self.cache_budget.trim()
        held = self.held
        if sum([each.pinned_weight for each in held]) > PINNED_SHARE * self.cache_budget.limit:
            await asyncio.gather(*(each.checkpoint() for each in held))

    # For the rest of the engine.

    @property
    def written_topics(self) -> list[str]:
        outboxes = [outbox.topic for outbox in self.outboxes]
        bundles = [self.settings.name(Topic.BUNDLES)] if self.role is Loop.SLOW else []
        return [*self.tables.changelog_topics, *outboxes, *bundles, self.source_name]

    def describe_topics(self) -> tuple[dict[str, str], int]:
        """The ids of the source and the changelogs by name, and their one count of partitions."""
        states = self._admin.require(self._topics)
        counts = {self.settings.name(topic): state.partitions for topic, state in states.items()}
        for name, count in counts.items():
            if count != counts[self.source_name]:
                raise failure.Failure(
                    f"topic {self.source_name} has {counts[self.source_name]} partitions but {name} has "
                    f"{count}; the count places every key, so it cannot change. Use a new namespace"
                )
        return {self.settings.name(topic): state.id for topic, state in states.items()}, counts[
            self.source_name
        ]

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = failure.spawn(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def deliver(self, partition: Partition, batch: Batch) -> None:
        """Queue a whole batch for the agent as one value of its stream, and wait while its queue is full."""
        await self.enqueue((partition, batch))

    def work_in_hand(self) -> str:
        number, first, last = self._folding
        return f"while folding offsets {first} to {last} of partition {number} of {self.source_name}"

    # The life cycle.

    async def on_started(self) -> None:
        self.spawn(self._keep_status())
        await super().on_started()

    async def _keep_status(self) -> None:
        while self.status.state is not State.STOPPING:
            self.member.raise_group_error()
            reporting.update(self.status, self.assignment, self.cache_budget)
            await asyncio.sleep(_STATUS_SECONDS)

    def take_partitions(self) -> None:
        if self.status.state is State.STOPPING:
            return
        topics = (self.source_name, self.progress.faust.changelog_topic_name)
        self.metrics.rebalances.inc()
        self.resume_queues()
        self.assignment = Assignment(self, *self.assigned(topics))

    async def _release_partitions(self, *_args: Any, **_kwargs: Any) -> None:
        async with self._handing_over:
            assignment, self.assignment = self.assignment, None
            if self.status.state in (State.STARTING, State.RUNNING):
                self.status.enter(State.RESTORING)
            # The group may wait out a dead member's session, which is no stall.
            self.status.moved_at = time.monotonic() + self.options.session_timeout
            if assignment:
                await assignment.close()

    async def finish(self) -> None:
        """Commit what has been folded. A worker with an instance id keeps its place for its successor."""
        self.status.enter(State.STOPPING)
        await self._release_partitions()
        if not self.options.instance_id:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.member.leave(), self.options.session_timeout)
