"""Reading past a record whose header name is not UTF-8. Kafka stores it, and aiokafka raises on it."""

from typing import Any, NamedTuple

from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from aiokafka.record.util import decode_varint

REASON = "a header's name is not UTF-8; its other bytes are shown as U+FFFD"


class Unreadable(NamedTuple):
    """A `Record` that belongs in the dead letters."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class LenientRecords(_MemoryRecordsPy):  # type: ignore[misc]
    """Slower than aiokafka's compiled decoder, so it is only for a fetch on which that has failed."""

    def next_batch(self) -> Any:
        data = self._next_slice
        batch = super().next_batch()
        return _Batch(data) if data[self.MAGIC_OFFSET] >= 2 else batch


class _Batch(_DefaultRecordBatchPy):  # type: ignore[misc]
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
            return Unreadable(self.base_offset + further, time, key, value, headers)

    def _number(self) -> int:
        number, self._pos = decode_varint(self._buffer, self._pos)
        return int(number)

    def _bytes(self) -> bytes | None:
        if (length := self._number()) < 0:
            return None
        self._pos += length
        return bytes(self._buffer[self._pos - length : self._pos])
