"""aiokafka's decoding of a fetch, made to read past what Kafka stores and aiokafka cannot take.

aiokafka raises on a header name that is not UTF-8, and decompresses a batch whole, whatever its size.
"""

import mmap
from collections.abc import Iterator
from typing import Any

import cramjam
from aiokafka import TopicPartition, errors
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from aiokafka.record.util import decode_varint

from contextloop._engine.batch import Record, Unreadable

MAX_BATCH_BYTES = 64 << 20
"""The most that one of a producer's batches may take, once decompressed."""

_ATTRIBUTES = 22  # Where a batch's header has the byte that names its codec.
_CODECS: dict[int, tuple[Any, int]] = {
    1: (cramjam.gzip, 1_032),
    3: (cramjam.lz4, 255),
    4: (cramjam.zstd, 32_768),
}
"""Each codec by Kafka's number, with the most that it can expand. Snappy cannot reach the limit."""


class StoredBatches(_MemoryRecordsPy):  # type: ignore[misc]
    """`lenient` is slower than aiokafka's compiled decoder, so it is for a fetch on which that has failed."""

    def __init__(self, data: bytes, *, lenient: bool) -> None:
        super().__init__(data)
        self._lenient = lenient

    def next_batch(self) -> Any:
        data = self._next_slice
        batch = super().next_batch()
        if data[self.MAGIC_OFFSET] < 2:
            return batch
        if _is_oversize(data):
            return _Oversize(data)
        return _Lenient(data) if self._lenient else batch


def _is_oversize(batch: memoryview) -> bool:
    codec, ratio = _CODECS.get(batch[_ATTRIBUTES] & 7, (None, 0))
    if len(batch) * ratio <= MAX_BATCH_BYTES:
        return False
    with mmap.mmap(-1, MAX_BATCH_BYTES) as room:  # Only the pages that are written take memory.
        try:
            codec.decompress_into(bytes(batch[_DefaultRecordBatchPy.HEADER_STRUCT.size :]), room)
        except cramjam.DecompressionError:
            return True
    return False


class _Oversize(_DefaultRecordBatchPy):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Unreadable]:
        reason = (
            f"offsets {self.base_offset} to {self.next_offset - 1} are one batch that does not decompress "
            f"within {MAX_BATCH_BYTES:,} bytes; read them at their origin, and send smaller batches"
        )
        yield Unreadable(self.base_offset, self.max_timestamp, None, None, [], reason)


class _Lenient(_DefaultRecordBatchPy):  # type: ignore[misc]
    _pos: int

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:  # The position is still that of the record's start.
            _length, _attributes, later, further = (self._number() for _ in range(4))
            key, value = self._bytes(), self._bytes()
            headers = [
                ((self._bytes() or b"").decode(errors="replace"), self._bytes())
                for _ in range(self._number())
            ]
            is_appended = self.timestamp_type == self.LOG_APPEND_TIME
            time = self.max_timestamp if is_appended else self.first_timestamp + later
            reason = "a header's name is not UTF-8; its other bytes are shown as U+FFFD"
            return Unreadable(self.base_offset + further, time, key, value, headers, reason)

    def _number(self) -> int:
        number, self._pos = decode_varint(self._buffer, self._pos)
        return int(number)

    def _bytes(self) -> bytes | None:
        if (length := self._number()) < 0:
            return None
        self._pos += length
        return bytes(self._buffer[self._pos - length : self._pos])


class CommittedRecords(PartitionRecords):  # type: ignore[misc]
    """`next_fetch_offset` follows the records that have been taken, and the markers among them."""

    def __init__(self, place: TopicPartition, start: int, stored: StoredBatches, aborted: Any) -> None:
        super().__init__(place, stored, aborted, start, None, None, True, READ_COMMITTED)
        self.records: Iterator[Record] = self._records_iterator

    def _consumer_record(self, _place: TopicPartition, record: Record) -> Record:
        return record

    def _contains_abort_marker(self, batch: Any) -> bool:
        try:
            return bool(super()._contains_abort_marker(batch))
        except errors.KafkaError:
            # Compaction keeps a producer's last marker as an empty batch, which aiokafka takes for damage.
            return False
