"""The fast loop: events in; snapshots, forwarded copies and observations out."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from faust import StreamT
from msgspec.structs import replace

from contextloop import pipeline
from contextloop._engine.app import App
from contextloop._engine.batch import Record
from contextloop._engine.dedup import Route, route_of
from contextloop._engine.forwarder import TooLarge, check_size
from contextloop._engine.partition import Partition
from contextloop._errors import InvalidEvent
from contextloop._events.json_form import decode_event
from contextloop._events.types import Event, Forget
from contextloop._events.validation import Validator
from contextloop._loops.apps import AppFeed
from contextloop._memory.calls.call import Call
from contextloop._memory.episodic.fold import event_time
from contextloop._memory.episodic.records import Ownership, Snapshot
from contextloop._memory.fast import FastMemory, read_calls, targets
from contextloop._memory.observations import Observation
from contextloop._record import MILLISECOND, Time
from contextloop._wire.codec import BadRecord
from contextloop._wire.framing import is_avro
from contextloop._wire.topics import Topic

_REFUSALS = (BadRecord, InvalidEvent, TooLarge)
_MOST_PARTS = 1 << 20
"""Each JSON value costs time, and only a compressed event can hold more of them than this."""
_DIRECT = Route.DIRECT  # Looking up an enum's member is slow.

T = TypeVar("T")


class FastLoop:
    def __init__(
        self,
        app: App,
        redact: Sequence[str] = (),
        shared_arguments: Sequence[str] = (),
        user_app: pipeline.App | None = None,
    ) -> None:
        self._app = app
        self._feed = AppFeed(app, user_app)
        self._shared_arguments = frozenset(shared_arguments)
        self._validate = Validator(redact).validate
        self._decode = app.schemas.reader(Event).decode
        self._encode = app.avro(Event, Topic.EVENTS).encode
        self._snapshots = app.table(
            Topic.EPISODIC,
            app.avro(Snapshot, Topic.EPISODIC),
            heartbeats=True,
            live=Topic.LIVE,
            sweep=self._expire,
        )
        self._owners = app.table(
            Topic.OWNERS, app.avro(Ownership, Topic.OWNERS), sweep=self._expire_ownership
        )
        app.outbox(Topic.OBSERVATIONS, app.avro(Observation, Topic.OBSERVATIONS), self._observations)
        app.agent(app.source, name="fast")(self._agent)

    async def _agent(self, stream: StreamT[Any]) -> None:
        async for partition, records in self._app.batches(stream):
            with partition.folding(records):
                self._fold(partition, records)

    def _fold(self, partition: Partition, records: list[Record]) -> None:
        """A stage at a time over the whole batch, which keeps each stage's code in the processor's cache."""
        memory = partition.local(self._memory)
        decoded = _sift(partition, self._read, zip(records, records, strict=True))
        validated = _sift(partition, self._validate, decoded)
        calls = read_calls([event for _, event in validated])
        for (record, event), call in zip(validated, calls, strict=True):
            try:
                self._route(partition, memory, record, event, call)
            except _REFUSALS as error:
                partition.dead_letter(record, str(error))

    def _read(self, record: Record) -> Event:
        value, headers = record.value, record.headers or None
        if not value:
            raise BadRecord("the record has no value; expected an event as Avro or JSON")
        if len(value) > _MOST_PARTS and sum(map(value.count, (b",", b"[", b"{"))) > _MOST_PARTS:
            raise BadRecord(f"it has over {_MOST_PARTS:,} commas and brackets; send a reference instead")
        return self._decode(value, headers) if is_avro(value, headers) else decode_event(value)

    def _route(
        self, partition: Partition, memory: FastMemory, record: Record, event: Event, call: Call | None
    ) -> None:
        """Apply the event to its targets here, and forward it to the rest. A refusal changes nothing."""
        # The end of the broker's millisecond, so that it does not round down a producer's finer timestamp.
        appended = Time((record.timestamp + 1) * MILLISECOND - 1)
        version = partition.version_base + record.offset
        route = route_of(record) if record.headers else _DIRECT
        if isinstance(event.payload, Forget):
            self._forget(partition, memory, event, appended, version, is_broadcast=route is Route.BROADCAST)
        elif route is not _DIRECT:
            subject = _target_of_copy(partition, record, event)
            self._apply(partition, memory, event, subject, appended, version, call)
        elif not event.about and partition.is_home(event.subject):
            self._apply(partition, memory, event, event.subject, appended, version, call)
        else:
            subjects, copy = targets(event), memory.as_copied(event)
            away = [subject for subject in subjects if not partition.is_home(subject)]
            value = self._encode(replace(copy, timestamp=event_time(event, appended))) if away else b""
            check_size(value)
            for subject in subjects:
                if subject not in away:
                    sent = event if subject == event.subject else copy
                    self._apply(partition, memory, sent, subject, appended, version, call)
            if away:  # This comes last, since a copy cannot be taken back if the fold fails.
                partition.forward(record, away, value)

    def _apply(
        self,
        partition: Partition,
        memory: FastMemory,
        event: Event,
        subject: str,
        appended: Time,
        version: int,
        call: Call | None,
    ) -> None:
        """The app gets an event once: when its own subject takes it, and not if it is a repeat."""
        snapshot = memory.apply(event, subject, appended, version, call)
        if event.type in self._feed.types and snapshot is not None and subject == event.subject:
            self._feed.send(partition, event, snapshot, appended)

    def _forget(
        self,
        partition: Partition,
        memory: FastMemory,
        event: Event,
        appended: Time,
        version: int,
        is_broadcast: bool,
    ) -> None:
        """Erase here at once, so that the subject's next event is kept, and have every partition follow."""
        first = Event(event.type, event.subject, event.payload, timestamp=event_time(event, appended))
        if not is_broadcast:
            first = memory.as_timed(first, appended)
        queue = deque([first])
        while queue:
            event = queue.popleft()
            if event is not first or not is_broadcast:
                partition.broadcast(event.subject, self._encode(event))
                self._feed.broadcast(partition, event, appended)
            else:
                # The worker that began it may be of a release that tells no app. A repeat is harmless.
                self._feed.send(partition, event, None, appended)
            queue += memory.forget(event, appended, version)[1]

    def _memory(self, partition: Partition) -> FastMemory:
        return FastMemory(
            partition.rows(self._snapshots), partition.rows(self._owners), self._shared_arguments
        )

    def _observations(self, partition: Partition) -> Iterator[tuple[str, Observation]]:
        return ((each.key, each) for each in partition.local(self._memory).observations.drain())

    def _expire(self, partition: Partition, subject: str, snapshot: Snapshot) -> None:
        now = Time(time.time_ns() // 1000)
        if snapshot.expires is not None and snapshot.expires <= now:
            partition.local(self._memory).expire(
                subject, now, partition.version_base + partition.position - 1
            )

    def _expire_ownership(self, partition: Partition, row: str, _ownership: Ownership) -> None:
        partition.local(self._memory).expire_ownership(row, Time(time.time_ns() // 1000))


def _sift(
    partition: Partition, stage: Callable[[T], Event], items: Iterable[tuple[Record, T]]
) -> list[tuple[Record, Event]]:
    """The records that pass a stage, each with its event. The rest become dead letters."""
    passed = []
    for record, item in items:
        try:
            passed.append((record, stage(item)))
        except _REFUSALS as error:
            partition.dead_letter(record, str(error))
    return passed


def _target_of_copy(partition: Partition, record: Record, event: Event) -> str:
    for subject in targets(event):
        if subject.encode() == record.key and partition.is_home(subject):
            return subject
    raise BadRecord("it is marked as a forwarded copy, but its key is not a target of it on this partition")
