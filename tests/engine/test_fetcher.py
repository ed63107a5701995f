import asyncio
import contextlib
import struct
import time
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from contextloop._engine import fetcher
from contextloop._engine.batch import Unreadable
from contextloop._engine.hooks import records
from contextloop._engine.pace import Pace

PLACE = TopicPartition("topic", 0)
PRODUCER = 7
TRANSACTIONAL_CONTROL = 0x30


def batch(base, count):
    builder = DefaultRecordBatchBuilder(2, 0, True, PRODUCER, 0, 0, 1 << 20)
    for number in range(count):
        builder.append(number, 0, b"key", b"%d" % (base + number), [])
    return struct.pack(">q", base) + bytes(builder.build())[8:]


def emptied_marker(offset):
    """What compaction leaves of a producer's last transaction marker: a control batch with no record."""
    body = struct.pack(">hiqqqhii", TRANSACTIONAL_CONTROL, 0, 0, 0, PRODUCER, 0, -1, 0)
    return struct.pack(">qiibI", offset, len(body) + 9, 0, 2, calc_crc32c(body)) + body


def spans(start, data, aborted=None):
    return [(b.start, b.end, len(b.records)) for b in fetcher.read_batches(PLACE, start, data, aborted)]


def test_batches_are_bounded_and_join_up():
    assert spans(100, batch(0, 2200)) == [(100, 1100, 1000), (1100, 2100, 1000), (2100, 2200, 100)]


def test_a_marker_that_compaction_emptied_is_passed():
    assert spans(0, batch(0, 2) + emptied_marker(2) + batch(3, 1)) == [(0, 4, 3)]


def test_markers_and_aborted_records_move_the_position():
    assert spans(5, emptied_marker(5)) == [(5, 6, 0)]
    assert spans(0, batch(0, 3), aborted=[(PRODUCER, 0)]) == [(0, 3, 0)]


def test_a_batch_that_the_size_limit_cut_is_left_for_the_next_fetch():
    assert spans(0, batch(0, 2) + batch(2, 2)[:-3]) == [(0, 2, 2)]


def test_a_damaged_batch_is_not_folded():
    with pytest.raises(KafkaError, match="CRC"):
        spans(0, batch(0, 2)[:-2] + b"!\0")


def turns_taken(monkeypatch, seconds_per_batch):
    """The broker's answer has room for two partitions, of two batches each."""
    received = []
    clock = SimpleNamespace(time=time.time, monotonic=lambda: 1 + len(received) * seconds_per_batch)
    monkeypatch.setattr(fetcher, "time", clock)

    class Reader:
        def __init__(self, number):
            self.number, self.fetch_from = number, 0

        def saw_end(self, end):
            assert end.written == 10_000

        async def receive(self, _batch):
            received.append(self.number)
            if len(received) == 12:
                raise EOFError

    async def send(_broker, request):
        ((topic, wanted),) = request.topics
        answers = [
            (
                number,
                0,
                10_000,
                10_000,
                0,
                None,
                -1,
                batch(offset, 2 * fetcher.BATCH_RECORDS) if rank < 2 else b"",
            )
            for rank, (number, offset, _) in enumerate(wanted)
        ]
        return SimpleNamespace(API_VERSION=11, topics=[(topic, answers)])

    client = SimpleNamespace(send=send, cluster=SimpleNamespace(leader_for_partition=lambda _: 1))
    reading = fetcher.Fetcher(
        SimpleNamespace(_client=client, _fetch_max_bytes=1, _max_partition_fetch_bytes=1), Pace(1, 1, 1)
    )
    reading.readers.update({TopicPartition("topic", number): Reader(number) for number in range(5)})
    with contextlib.suppress(ExceptionGroup):
        asyncio.run(reading.run())
    return received


def test_partitions_with_a_backlog_take_turns(monkeypatch):
    assert turns_taken(monkeypatch, 0.001) == [0, 1, 0, 1, 2, 3, 2, 3, 4, 0, 4, 0]


def test_an_answer_that_is_slow_to_fold_does_not_hold_up_the_other_partitions(monkeypatch):
    assert turns_taken(monkeypatch, fetcher.HAND_OVER_SECONDS / 2) == [0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1]


def test_a_batch_ends_at_its_size_once_decompressed():
    builder = DefaultRecordBatchBuilder(2, 1, False, -1, -1, -1, 1 << 30)
    for number in range(5):
        builder.append(number, 0, None, bytes(fetcher.BATCH_BYTES // 2), [])
    assert spans(0, bytes(builder.build())) == [(0, 2, 2), (2, 4, 2), (4, 5, 1)]


@pytest.mark.parametrize("codec", [1, 3, 4])
@pytest.mark.parametrize("is_over", [False, True])
def test_a_batch_that_decompresses_past_the_limit_is_one_unreadable_record(monkeypatch, codec, is_over):
    monkeypatch.setattr(records, "MAX_BATCH_BYTES", 300_000)
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for number in range(2):
        builder.append(number, 0, None, bytes(151_000 if is_over else 149_000), [])
    (read,) = fetcher.read_batches(PLACE, 0, bytes(builder.build()) + batch(2, 1), None)
    found = [(record.offset, isinstance(record, Unreadable)) for record in read.records]
    assert found == ([(0, True), (2, False)] if is_over else [(0, False), (1, False), (2, False)])
