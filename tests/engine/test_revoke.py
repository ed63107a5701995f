"""A revoke that falls in the very turn of the event loop in which something else happens."""

import asyncio
from unittest.mock import AsyncMock, MagicMock

import pytest
from aiokafka import TopicPartition

from contextloop._engine import assignment
from contextloop._engine.batch import LogEnd
from contextloop._engine.options import Options
from contextloop._engine.pace import for_live_records
from contextloop._engine.partition import Partition
from contextloop._engine.progress import Progress

TURNS = range(5)


async def turn(times):
    for _ in range(times):
        await asyncio.sleep(0)


@pytest.fixture
def app(tmp_path):
    options = Options(data=tmp_path, heartbeat_interval=600)
    return MagicMock(
        options=options, pace=for_live_records(options), source_name="events", spawn=asyncio.create_task
    )


@pytest.mark.parametrize("turns", TURNS)
def test_a_change_does_not_swallow_the_cancellation_of_checkpoints(app, turns):
    async def revoke():
        progress = Progress(position=0, partitions=1, topic_ids={"events": "id"})
        partition = Partition(app, 0, None, [MagicMock(table=app.progress)], progress)
        partition.checkpoint = AsyncMock()
        partition.saw_end(LogEnd(0, 0, 0.0))
        partition.rows(app.progress).end_batch.return_value = set()
        checkpointing = asyncio.create_task(partition.keep_checkpointing())
        await turn(10)
        partition._changed.set()
        await turn(turns)
        checkpointing.cancel()
        await turn(20)
        return checkpointing.cancelled()

    assert asyncio.run(revoke())


@pytest.mark.parametrize("turns", TURNS)
def test_a_recovery_that_ends_during_a_revoke_fails_nothing_and_leaves_nothing_open(app, monkeypatch, turns):
    restored, opened = asyncio.Event(), []

    class Recovering(assignment.Assignment):
        """Without Kafka and RocksDB."""

        _fence = _resume = AsyncMock()

        async def _open_stores(self):
            self.stores[0] = {app.progress: MagicMock(topic="progress")}
            self.restorers[TopicPartition("progress", 0)] = MagicMock(restored=restored)
            self._fetcher.readers.update(self.restorers)
            self._writers[0] = AsyncMock()
            stores_opened.set()

    def open_partition(*_):
        opened.append(AsyncMock(keep_checkpointing=asyncio.Event().wait))
        return opened[-1]

    async def revoke():
        held = Recovering(app, {0}, set())
        await stores_opened.wait()
        await turn(10)
        restored.set()
        await turn(turns)
        await held.close()
        return held._task

    stores_opened = asyncio.Event()
    app.describe_topics.return_value = {}, 1
    monkeypatch.setattr(assignment, "Fetcher", lambda *_: AsyncMock(readers={}))
    monkeypatch.setattr(assignment, "Rows", MagicMock())
    monkeypatch.setattr(assignment, "Partition", open_partition)
    assert asyncio.run(revoke()).cancelled()
    assert [partition.close.await_count for partition in opened] == [1]
