"""One partition of a loop, while this worker owns it.

A batch is folded without awaiting, so a checkpoint never sees half of one.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from contextloop._engine import dedup
from contextloop._engine.batch import Batch, LogEnd, Record, Unreadable
from contextloop._engine.beats import Beats
from contextloop._engine.bundler import Bundler
from contextloop._engine.checkpoint import Change, Checkpoint, Output, Writer
from contextloop._engine.dedup import Route
from contextloop._engine.failure import Failure
from contextloop._engine.forwarder import Sent, check_size
from contextloop._engine.live import LivePublisher
from contextloop._engine.progress import PROGRESS_KEY, Progress
from contextloop._engine.quarantine import Quarantine
from contextloop._engine.shared import Shared
from contextloop._engine.table import Rows, Table, fitting
from contextloop._errors import Unavailable
from contextloop._record import MILLISECOND, SECOND, Time
from contextloop._wire.codec import BadRecord
from contextloop._wire.partitioner import partition_of
from contextloop._wire.records import Heartbeat, dead_letter, is_heartbeat
from contextloop._wire.topics import Topic

V = TypeVar("V")

BACKLOG_RECORDS = 1000
"""Further behind than this, live records would be old news, and checkpoints are spaced out."""

_NOT_A_RECORDS_FAULT = (Failure, Unavailable, MemoryError, OSError)

# After a quiet spell, a checkpoint waits this long, so that the live record reaches its readers first.
_LIVE_HEAD_START = 0.01
# How many turns of the event loop to wait for a batch's fold. Faust may drop the batch, so the wait must end.
_TURNS_TO_FOLD = 4


class Partition:
    def __init__(
        self, app: Shared, number: int, writer: Writer, tables: list[Rows[Any]], progress: Progress
    ) -> None:
        self.number = number
        self.count = progress.partitions
        self.version_base = progress.version_base
        self.fetch_from = progress.position
        self.committed = progress.position
        self.committed_caught_up = 0
        self.moved_at = time.monotonic()
        self._app = app
        self._writer = writer
        self._progress = progress
        self._tables = {rows.table: rows for rows in tables}
        self._live = {
            rows.table: LivePublisher(rows.table.live, rows, app.metrics)
            for rows in tables
            if rows.table.live
        }
        self._bundler = Bundler(app, tables, progress.topic_ids)
        self._locals: dict[object, Any] = {}
        self._outputs: list[Output] = []
        self._output_size = 0
        # The origin is the topic's id, so copies from a source that was created again are not repeats.
        self._origin = progress.topic_ids[app.source_name]
        self._forwards = Sent()
        self._end = LogEnd(0, 0, 0.0)
        self._caught_up = 0
        self._fetched = asyncio.Event()
        self._changed = asyncio.Event()
        self._checkpointing = asyncio.Lock()
        self._checkpointed_at = -math.inf
        self._beats = Beats(
            app, number, [rows.store.topic for rows in tables if rows.table is not app.progress]
        )
        self._closed = False
        self._quarantine = Quarantine(f"partition {number} of {app.source_name}")
        self._saved = app.progress.codec.encode(progress), 0
        self._is_spoiled = False
        self.is_checkpoint_due = False
        self.rows(app.progress).put(PROGRESS_KEY, progress)

    # For the loop's agent.

    @property
    def position(self) -> int:
        """The next offset of the source, after the batch in hand."""
        return self._progress.position

    def rows(self, table: Table[V]) -> Rows[V]:
        return self._tables[table]

    def local(self, make: "Callable[[Partition], V]") -> V:
        """What `make` gave on the first call for this partition. It is dropped at the next rebalance."""
        if make not in self._locals:
            self._locals[make] = make(self)
        return cast(V, self._locals[make])

    @contextlib.contextmanager
    def folding(self, records: list[Record]) -> Iterator[None]:
        """Goes around the fold of a batch. An unexpected error in it undoes all since the last checkpoint."""
        is_alone = len(records) == 1 and records[0].offset < self._quarantine.until
        try:
            yield
            if is_alone:  # Encode its work now, while an error can only be this record's.
                self._encode_changes()
        except _NOT_A_RECORDS_FAULT:
            raise
        except Exception as error:
            self._quarantine.note(error, records[0] if is_alone else None, self.position)
            self._spoil()

    def is_home(self, key: str) -> bool:
        return partition_of(key, self.count) == self.number

    def forward(self, cause: Record, keys: list[str], value: bytes) -> None:
        """Send a copy to each key's home partition, exactly once. Raises `TooLarge`, having sent none.

        Call it once for a record, and with the same keys if that record is folded again.
        """
        check_size(value)
        for copy, key in enumerate(keys):
            origin = dedup.origin_header(self._origin, self.number, cause.offset, copy)
            headers = [origin, (dedup.ROUTE_HEADER, Route.FORWARD.value)]
            self._app.forwarder.send(self._forwards, partition_of(key, self.count), key, value, headers)
        self._app.metrics.forwarded.inc(len(keys))

    def broadcast(self, key: str, value: bytes) -> None:
        """Send a record to every partition, this one too, at least once. Raises `TooLarge`."""
        check_size(value)
        headers = [(dedup.ROUTE_HEADER, Route.BROADCAST.value)]
        for partition in range(self.count):
            self._app.forwarder.send(self._forwards, partition, key, value, headers)
        self._app.metrics.forwarded.inc(self.count)

    def send(self, topic: str, partition: int, key: str, value: bytes) -> None:
        """Send a record in the next checkpoint's transaction. It is slower than `forward`, but the same
        input need not give the same records when it is folded again.
        """
        self._outputs.append(Output(topic, fitting(value), key.encode(), partition))
        self._output_size += len(value)

    def dead_letter(self, record: Record, reason: str, value: bytes | None = None) -> None:
        """`value` takes the place of the record's, if only a part of its work is to be tried again."""
        letter = dead_letter(
            topic=self._app.source_name,
            partition=self.number,
            offset=record.offset,
            time=Time(record.timestamp * MILLISECOND),
            reason=reason,
            key=record.key,
            value=value or record.value,
            headers=record.headers,
        )
        topic = self._app.settings.name(Topic.DEAD_LETTERS)
        self.send(topic, 0, letter.origin, self._app.dead_letter_codec.encode(letter))
        self._app.metrics.dead_letters.inc()

    # For the fetcher and the app.

    @property
    def lag(self) -> int:
        return max(0, self._end.written - self.position)

    @property
    def is_careful(self) -> bool:
        """Whether records are to be folded one at a time."""
        return self.position < self._quarantine.until

    @property
    def pinned_weight(self) -> int:
        rows = sum([rows.pinned_weight for rows in self._tables.values()])
        return rows + self._output_size + self._forwards.size

    def saw_end(self, end: LogEnd) -> None:
        self._end = end
        self._fetched.set()
        if self.position == self.fetch_from:  # It has nothing to read, or is waiting its turn.
            self.moved_at = time.monotonic()
        if self.position >= end.written:
            self._caught_up = max(self._caught_up, int(end.time * SECOND))

    async def receive(self, batch: Batch) -> None:
        """Queue the batch for the agent, and wait for its fold if it is the last that the source has.

        The next fetch then brings, in one batch, all the records that came during the fold.
        """
        await self._app.deliver(self, batch)
        for _ in range(_TURNS_TO_FOLD if batch.end >= self._end.readable else 0):
            if self.position >= batch.end:
                break
            await asyncio.sleep(0)

    def begin_batch(self, batch: Batch) -> list[Record] | None:
        """The records to fold, or None if the batch is not the next one."""
        if self._closed or self._is_spoiled or batch.start != self.position:
            if batch.start > self.position:  # Faust dropped a batch.
                self.fetch_from = self.position
            return None
        self._progress.position = batch.end
        self.rows(self._app.progress).put(PROGRESS_KEY, self._progress)
        self.moved_at = time.monotonic()
        records = batch.records
        if records:
            # All that was appended before this record has been read, however much may follow it.
            appended = min(records[-1].timestamp * MILLISECOND, int(self._end.time * SECOND))
            self._caught_up = max(self._caught_up, appended)
        self.saw_end(self._end)
        if self._app.has_upstream:
            records = [record for record in records if not self._take_heartbeat(record)]
        self._app.metrics.records.inc(len(records))
        self._quarantine.taken += len(records)
        records = [
            record for record in records if (record.value and not record.headers) or self._is_new(record)
        ]
        if self._quarantine.reasons:
            records = [record for record in records if not self._take_quarantined(record)]
        return records

    def end_batch(self) -> None:
        if self._is_spoiled:
            return
        for table, rows in self._tables.items():
            if touched := rows.end_batch():
                self._changed.set()
                if table in self._live and self.lag <= BACKLOG_RECORDS:
                    self._live[table].publish(touched)

    def sweep(self, share: float) -> None:
        """Offer a share of the rows for expiry, but not under a backlog, which may hold records for them."""
        if self._closed or self._is_spoiled or not self._fetched.is_set() or self.lag > BACKLOG_RECORDS:
            return
        for table, rows in self._tables.items():
            if not table.sweep:
                continue
            for key, value in rows.sweep(share):
                try:
                    if (rows.store.topic, key) not in self._quarantine.unswept:
                        table.sweep(self, key, value)
                        self._encode_changes()
                except _NOT_A_RECORDS_FAULT:
                    raise
                except Exception as error:
                    self._quarantine.note_row(error, rows.store.topic, key)
                    self._spoil()
                    return

    def _take_heartbeat(self, record: Record) -> bool:
        if not is_heartbeat(record.key):
            return False
        try:
            self._progress.upstream_caught_up = self._app.heartbeat_reader.decode(
                record.value or b""
            ).caught_up
        except BadRecord as error:
            self.dead_letter(record, str(error))
        return True

    def _take_quarantined(self, record: Record) -> bool:
        reason = self._quarantine.reasons.get(record.offset)
        if reason is not None:
            self.dead_letter(record, reason)
            self.is_checkpoint_due = True  # The next error then goes back no further than here.
        return reason is not None

    def _is_new(self, record: Record) -> bool:
        if isinstance(record, Unreadable):
            self.dead_letter(record, record.reason)
            return False
        if not record.headers:
            return True
        try:
            is_new = dedup.advance(self._progress.highest, record)
        except dedup.BadOrigin as error:
            self.dead_letter(record, str(error))
            return False
        if not is_new:
            self._app.metrics.duplicates.inc()
        return is_new

    def _encode_changes(self) -> None:
        changes = [(rows, key) for rows in self._tables.values() for key in rows.end_batch()]
        for rows, key in changes:
            rows.encode(key)
        if changes:
            self._drain_outboxes()
            self._changed.set()

    def _spoil(self) -> None:
        """Nothing more is folded or published until the next checkpoint, which goes back instead."""
        self._is_spoiled = self.is_checkpoint_due = True
        for publisher in self._live.values():
            publisher.discard()

    def _go_back(self) -> None:
        """Copies that were forwarded since will be sent again, and dropped as repeats."""
        progress, self._quarantine.taken = self._saved
        self._progress = self._app.progress.codec.decode(progress)
        for rows in self._tables.values():
            rows.discard()
        self.rows(self._app.progress).put(PROGRESS_KEY, self._progress)
        self._locals.clear()
        self._outputs, self._output_size, self._is_spoiled = [], 0, False
        self.fetch_from, self._caught_up = self.position, self.committed_caught_up

    # Checkpoints.

    async def keep_checkpointing(self) -> None:
        options, interval = self._app.options, self._app.pace.checkpoint_interval
        # Upstream heartbeats set the pace of an idle loop that has them.
        idle = options.heartbeat_interval * (2 if self._app.has_upstream else 1)
        # Until then, a heartbeat could only say that the source has never been read.
        await self._fetched.wait()
        self.end_batch()
        while True:
            # Not `wait_for`, which in Python 3.11 swallows a cancellation that meets a set event.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(idle):
                    await self._changed.wait()
            await asyncio.sleep(max(_LIVE_HEAD_START, interval - self._since_checkpoint()))
            while self.lag > BACKLOG_RECORDS and self._since_checkpoint() < options.heartbeat_interval:
                await asyncio.sleep(interval)
            # A transaction must run to its end even if the partition is revoked.
            await asyncio.shield(self._app.spawn(self.checkpoint()))

    def _since_checkpoint(self) -> float:
        return time.monotonic() - self._checkpointed_at

    async def checkpoint(self) -> None:
        async with self._checkpointing:
            if not self._closed:
                await self._checkpoint()

    async def close(self) -> None:
        """Fold nothing more, and commit what has been folded."""
        self._closed = True
        for publisher in self._live.values():
            publisher.close()
        async with self._checkpointing:
            if self._changed.is_set():
                await self._checkpoint()

    async def _checkpoint(self) -> None:
        self.is_checkpoint_due = False
        if self._is_spoiled:
            self._go_back()
            return
        self._checkpointed_at = time.monotonic()
        caught_up = self._caught_up
        if self._app.has_upstream:
            caught_up = min(caught_up, self._progress.upstream_caught_up)
        heartbeat = Heartbeat(
            partition=self.number,
            position=self.position,
            time=Time(time.time_ns() // 1000),
            caught_up=Time(caught_up),
        )
        try:
            checkpoint = self._collect(heartbeat)
        except _NOT_A_RECORDS_FAULT:
            raise
        except Exception as error:
            if self.position == self.committed:
                raise
            self._quarantine.note(error, None, self.position)
            self._spoil()
            self._go_back()
            return
        self._saved = self._app.progress.codec.encode(self._progress), self._quarantine.taken
        self._quarantine.passed(self.position)
        checkpoint.outputs += self._bundler.outputs(checkpoint.changes)
        await checkpoint.run()
        self.committed, self.committed_caught_up = heartbeat.position, caught_up
        self._app.metrics.checkpoint_seconds.observe(self._since_checkpoint())

    def _drain_outboxes(self) -> None:
        for outbox in self._app.outboxes:
            for key, value in outbox.drain(self):
                self.send(outbox.topic, partition_of(key, self.count), key, outbox.codec.encode(value))

    def _collect(self, heartbeat: Heartbeat) -> Checkpoint:
        beats = self._beats.by_topic(heartbeat)
        self.end_batch()
        self._changed.clear()
        changes = [
            Change(rows, rows.take_dirty(), beats.get(rows.store.topic), rows.store.position)
            for rows in self._tables.values()
        ]
        self._drain_outboxes()
        outputs, self._outputs, self._output_size = self._outputs, [], 0
        # One heartbeat, to the partition of the same number, is enough: readers take the oldest of all.
        outputs += [beats[outbox.topic] for outbox in self._app.outboxes]
        forwards, self._forwards = self._forwards, Sent()
        return Checkpoint(self._writer, self._app.forwarder, forwards, changes, outputs)
