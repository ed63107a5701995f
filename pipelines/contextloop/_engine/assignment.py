"""The partitions that a worker holds from one rebalance to the next.

For each active partition, in this order: fence the last owner; ask where the changelogs end, which now
cannot move; restore the stores to there; check for gaps; fold. Safety rests on the fence, not on the group.
"""

import asyncio
import contextlib
import logging
import shutil
import time
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from contextloop._engine.checkpoint import Writer
from contextloop._engine.failure import Failure
from contextloop._engine.fetcher import Fetcher
from contextloop._engine.partition import Partition
from contextloop._engine.progress import PROGRESS_KEY, Progress, Source, gap_failure, resume
from contextloop._engine.restorer import Restorer
from contextloop._engine.shared import Shared
from contextloop._engine.store import Store
from contextloop._engine.table import Rows, Table
from contextloop._errors import Unavailable
from contextloop._wire.topics import transactional_id

SWEEP_SECONDS = 0.5
GROUP_OFFSET_SECONDS = 2.0
TOPIC_CHECK_SECONDS = 10.0
# A partition that moved away in a rolling restart comes back within this time.
UNUSED_STORE_SECONDS = 3600.0

_Offsets = dict[TopicPartition, int]

_log = logging.getLogger(__name__)


class Assignment:
    def __init__(self, app: Shared, actives: set[int], standbys: set[int]) -> None:
        self.actives = actives
        self.standbys = standbys
        self.partitions: dict[int, Partition] = {}
        self.restorers: dict[TopicPartition, Restorer] = {}
        self.stores: dict[int, dict[Table[Any], Store]] = {}
        self._app = app
        self._kafka = app.member.kafka
        self._fetcher = Fetcher(self._kafka, app.pace)
        self._writers: dict[int, Writer] = {}
        self._began_at = time.monotonic()
        self._is_open = False
        self._task = app.spawn(self._run())

    @property
    def is_restored(self) -> bool:
        return self._is_open and len(self.partitions) == len(self.actives)

    @property
    def moved_at(self) -> float:
        """When the partition that has waited longest last moved, or was given nothing to read."""
        if not self._is_open:
            return self._began_at
        restoring = [r for p, r in self.restorers.items() if p.partition in self.actives and r.remaining]
        times = [partition.moved_at for partition in self.partitions.values()]
        return min(times + [restorer.moved_at for restorer in restoring], default=time.monotonic())

    async def close(self) -> None:
        """Commit what has been folded, and keep no producer, row or handle."""
        self._task.cancel()
        self._fetcher.readers.clear()
        # Until the cancellation has reached it, a recovery may still add its partition.
        await asyncio.wait([self._task])
        await asyncio.gather(*(partition.close() for partition in self.partitions.values()))
        await asyncio.gather(*(writer.close() for writer in self._writers.values()))
        self._app.cache_budget.clear()
        stores, self.stores = self.stores, {}
        for of_partition in stores.values():
            for store in of_partition.values():
                store.close()

    async def _run(self) -> None:
        await self._fence()
        self._topic_ids, self._count = await asyncio.to_thread(self._app.describe_topics)
        await self._open_stores()
        async with asyncio.TaskGroup() as group:
            for number in self.actives:
                group.create_task(self._restore_and_fold(number))
            for work in (
                self._fetcher.run,
                self._sweep,
                self._report_offsets,
                self._watch_topics,
                self._prune,
            ):
                group.create_task(work())

    async def _fence(self) -> None:
        app = self._app
        for number in self.actives:
            name = transactional_id(app.settings.namespace, app.role, number)
            self._writers[number] = Writer(app.settings, name, app.options.checkpoint_timeout)
        await asyncio.gather(*(writer.fence(app.written_topics) for writer in self._writers.values()))

    async def _open_stores(self) -> None:
        app = self._app
        held = self.actives | self.standbys
        places = [TopicPartition(t.faust.changelog_topic_name, n) for t in app.typed_tables for n in held]
        # These are high watermarks, so someone else's open transaction cannot hide committed rows.
        starts, ends = await self._bounds(places)
        for number in held:
            stores = self.stores[number] = {}
            for table in app.typed_tables:
                store = stores[table] = Store(table.faust, number)
                place = TopicPartition(store.topic, number)
                if store.align(self._topic_ids[store.topic], starts[place], ends[place]):
                    app.metrics.store_wipes.inc()
                self.restorers[place] = Restorer(store, ends[place], app.metrics)
                await asyncio.sleep(0)
        self._fetcher.readers.update(self.restorers)
        self._is_open = True

    async def _bounds(self, places: list[TopicPartition]) -> tuple[_Offsets, _Offsets]:
        return await asyncio.gather(self._kafka.beginning_offsets(places), self._kafka.end_offsets(places))

    async def _restore_and_fold(self, number: int) -> None:
        app = self._app
        for store in self.stores[number].values():
            place = TopicPartition(store.topic, number)
            await self.restorers[place].restored.wait()
            del self.restorers[place]
            self._fetcher.readers.pop(place, None)
        tables = {table: Rows(table, store) for table, store in self.stores[number].items()}
        progress = await self._resume(number, tables[app.progress].get(PROGRESS_KEY))
        app.cache_budget.members.extend(tables.values())
        partition = Partition(app, number, self._writers[number], list(tables.values()), progress)
        self.partitions[number] = self._fetcher.readers[TopicPartition(app.source_name, number)] = partition
        if self.is_restored:
            app.metrics.recovery_seconds.observe(time.monotonic() - self._began_at)
        await partition.keep_checkpointing()

    async def _resume(self, number: int, saved: Progress | None) -> Progress:
        place = TopicPartition(self._app.source_name, number)
        # The source's end is asked for after recovery. A worker that froze during recovery restores a newer
        # owner's position, which an earlier answer would make look like a gap.
        starts, ends = await self._bounds([place])
        source = Source(place.topic, starts[place], ends[place], self._count, self._topic_ids)
        has_rows = any(next(store.keys(), None) for store in self.stores[number].values())
        progress, gaps = resume(saved, source, has_rows=has_rows)
        if gaps and time.time() > self._app.options.accept_gap_until:
            raise gap_failure(number, gaps)
        if gaps:
            _log.warning("accepted a gap in partition %d: %s", number, "; ".join(gaps))
        return progress

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for partition in list(self.partitions.values()):
                partition.sweep(SWEEP_SECONDS / self._app.options.sweep_period)
                self._app.cache_budget.trim()
                await asyncio.sleep(0)

    async def _report_offsets(self) -> None:
        """Commit the group's offsets, which only lag tools and autoscalers read.

        They are not part of the transaction, where this request can hang past any time-out.
        """
        while True:
            await asyncio.sleep(GROUP_OFFSET_SECONDS)
            source = self._app.source_name
            if offsets := {TopicPartition(source, n): p.committed for n, p in self.partitions.items()}:
                with contextlib.suppress(KafkaError):
                    await self._kafka.commit(offsets)

    async def _watch_topics(self) -> None:
        """Fetches go by name, so they would miss that a topic was created again and refilled."""
        while True:
            await asyncio.sleep(TOPIC_CHECK_SECONDS)
            with contextlib.suppress(Unavailable):
                if await asyncio.to_thread(self._app.describe_topics) != (self._topic_ids, self._count):
                    raise Failure(
                        "a topic of the loop was created again; the next start will say what was lost"
                    )

    async def _prune(self) -> None:
        """Remove the stores of partitions that moved away, since no deletion reaches them any more."""
        await asyncio.sleep(UNUSED_STORE_SECONDS)
        for number in set(range(self._count)) - self.actives - self.standbys:
            for table in self._app.typed_tables:
                shutil.rmtree(table.faust.partition_path(number), ignore_errors=True)
