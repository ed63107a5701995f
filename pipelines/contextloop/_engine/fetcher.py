"""Reads partitions from the offsets that their readers ask for, and from nowhere else.

It takes the place of aiokafka's fetcher, which keeps positions of its own, resets them in silence,
prefetches for paused partitions and wraps every record. aiokafka still does the I/O and the decoding.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from contextloop._engine.batch import Batch, LogEnd
from contextloop._engine.failure import Failure
from contextloop._engine.hooks.fetching import FetchClient
from contextloop._engine.hooks.records import CommittedRecords, StoredBatches
from contextloop._engine.pace import Pace

# The event loop also sends the group's heartbeats, so it must turn between batches.
BATCH_RECORDS = 1000
BATCH_BYTES = 512 << 10
"""The size of a batch's values, once decompressed. The record that passes this ends its batch."""
# A partition that becomes wanted waits for the request in flight, so this is short.
_POLL_MS = 100
_RETRY_SECONDS = 0.1
_SHORTEST_REST = 0.001  # The event loop's timers are no finer.
# A compressed answer can hold minutes of work, and the partitions that are not in it wait for the next.
HAND_OVER_SECONDS = 2.0

_log = logging.getLogger(__name__)


class Reader(Protocol):
    fetch_from: int
    """The fetcher moves this past each batch. A reader may move it back."""

    def saw_end(self, end: LogEnd) -> None: ...

    async def receive(self, batch: Batch) -> None:
        """Fetching from this partition's broker waits until this returns."""


class Fetcher:
    """Keeps one request in flight to each broker that leads a partition in `readers`."""

    def __init__(self, consumer: AIOKafkaConsumer, pace: Pace) -> None:
        self.readers: dict[TopicPartition, Reader] = {}
        self._served_at: dict[TopicPartition, float] = {}
        self._client = FetchClient(consumer)
        self._pace = pace

    async def run(self) -> None:
        polls: dict[int, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                for leader in {self._client.leader(place) for place in self.readers}:
                    if leader is None or leader < 0:
                        self._client.refresh_leaders()
                    elif leader not in polls or polls[leader].done():
                        polls[leader] = group.create_task(self._poll(leader))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _poll(self, broker: int) -> None:
        leader_of = self._client.leader
        while wanted := {
            p: reader.fetch_from for p, reader in self.readers.items() if leader_of(p) == broker
        }:
            try:
                await self._fetch(broker, wanted)
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
                _log.info("fetching from broker %d failed and will be retried: %s", broker, error)
                self._client.refresh_leaders()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _fetch(self, broker: int, wanted: dict[TopicPartition, int]) -> None:
        asked_at = time.time()
        # A broker fills its answer in order, so whichever has waited longest comes first.
        places = sorted(wanted, key=lambda place: self._served_at.get(place, 0.0))
        response = await self._client.fetch(broker, {place: wanted[place] for place in places}, _POLL_MS)
        began, trouble = time.monotonic(), None
        ends: list[tuple[Reader, int]] = []
        turns: deque[tuple[TopicPartition, Reader, Iterator[Batch]]] = deque()
        for topic, partitions in response.topics:
            for number, code, written, readable, *rest in partitions:
                place = TopicPartition(topic, number)
                reader, offset = self.readers.get(place), wanted[place]
                if reader is None or reader.fetch_from != offset:
                    continue
                if code:
                    trouble = _retriable_error(code, place, offset)
                    continue
                reader.saw_end(LogEnd(readable, written, asked_at))
                if data := rest[-1]:
                    aborted = rest[-3] if response.API_VERSION >= 11 else rest[-2]
                    turns.append((place, reader, read_batches(place, offset, data, aborted)))
                ends.append((reader, readable))
        await self._hand_over(turns)
        if trouble:
            raise trouble
        pause = self._pace.rest(time.monotonic() - began)
        if pause >= _SHORTEST_REST and all(reader.fetch_from >= end for reader, end in ends):
            await asyncio.sleep(pause)

    async def _hand_over(self, turns: deque[tuple[TopicPartition, Reader, Iterator[Batch]]]) -> None:
        """One batch of each partition in turn, so that a quiet one does not wait behind a backlog.

        What is left when the time is up is fetched again.
        """
        deadline = time.monotonic() + HAND_OVER_SECONDS
        while turns and time.monotonic() < deadline:
            place, reader, batches = turn = turns.popleft()
            batch = next(batches, None)
            if batch and self.readers.get(place) is reader and reader.fetch_from == batch.start:
                reader.fetch_from = batch.end
                self._served_at[place] = time.monotonic()
                await reader.receive(batch)
                turns.append(turn)


def _retriable_error(code: int, place: TopicPartition, offset: int) -> errors.KafkaError:
    """The error behind a partition's code, or a raised `Failure` if asking again cannot help."""
    error = errors.for_code(code)()
    if isinstance(error, errors.OffsetOutOfRangeError):
        raise Failure(
            f"partition {place.partition} of {place.topic} no longer has offset {offset}; "
            "the next start will say whether anything was lost"
        )
    if not error.retriable:
        raise Failure(f"Kafka refused a read of {place.topic}: {error}; check this user's ACLs")
    return error


def read_batches(place: TopicPartition, start: int, data: bytes, aborted: Any) -> Iterator[Batch]:
    """Split one partition's part of a fetch response, leaving out markers and aborted transactions."""
    try:
        for batch in _split(place, start, StoredBatches(data, lenient=False), aborted):
            start = batch.end
            yield batch
    except (UnicodeDecodeError, errors.CorruptRecordException):
        yield from _split(place, start, StoredBatches(data, lenient=True), aborted)


def _split(place: TopicPartition, start: int, stored: StoredBatches, aborted: Any) -> Iterator[Batch]:
    fetched = CommittedRecords(place, start, stored, aborted)
    while True:
        records, size = [], 0
        for record in fetched.records:
            records.append(record)
            size += len(record.value or b"")
            if size >= BATCH_BYTES or len(records) == BATCH_RECORDS:
                break
        if fetched.next_fetch_offset <= start:
            return
        yield Batch(start, fetched.next_fetch_offset, records)
        start = fetched.next_fetch_offset
