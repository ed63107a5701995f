"""Version 11 of Kafka's fetch, packed with `struct`.

A loop sends a fetch for nearly every event, and aiokafka's general codec takes as long over one as the fold
does. These classes stand in for its own, and give the same bytes and the same values.
"""

import struct
from io import BytesIO
from typing import Any, NamedTuple

from aiokafka.protocol.fetch import FetchRequest, FetchRequest_v11, FetchRequestStruct

_KEY, _VERSION = 1, 11
_SHORT, _INT = struct.Struct(">h"), struct.Struct(">i")
_HEADER = struct.Struct(">hhi")
_LIMITS = struct.Struct(">iiiibiii")
_WANTED = struct.Struct(">iiqqi")
_ANSWER = struct.Struct(">ihi")
_PARTITION = struct.Struct(">ihqqqi")
_ABORTED = struct.Struct(">qq")
_RECORDS = struct.Struct(">ii")
_NO_FORGOTTEN_TOPICS_OR_RACK = bytes(6)


class Fetch(FetchRequest):  # type: ignore[misc]
    """An older broker still gets aiokafka's own encoding."""

    __orig_bases__ = FetchRequest.__orig_bases__  # aiokafka reads a request's versions from this.

    def build(self, request_struct_class: type[FetchRequestStruct]) -> Any:
        if request_struct_class is not FetchRequest_v11:
            return super().build(request_struct_class)
        limits = (self._max_wait_ms, self._min_bytes, self._max_bytes, self._isolation_level)
        # The fetch is from no replica, and opens no session.
        parts = [_LIMITS.pack(-1, *limits, 0, -1, len(self.topics))]
        for topic, wanted in self.topics:
            parts += _string(topic), _INT.pack(len(wanted))
            parts += [_WANTED.pack(number, -1, offset, -1, most) for number, offset, most in wanted]
        return _Request(b"".join(parts) + _NO_FORGOTTEN_TOPICS_OR_RACK)


class Answer(NamedTuple):
    topics: list[tuple[str, list[tuple[Any, ...]]]]
    API_VERSION: int = _VERSION

    @classmethod
    def decode(cls, data: BytesIO) -> "Answer":
        _take(_ANSWER, data)
        topics = []
        for _ in range(*_take(_INT, data)):
            name = data.read(*_take(_SHORT, data)).decode()
            topics.append((name, [_partition(data) for _ in range(*_take(_INT, data))]))
        return cls(topics)


class _Encoded(NamedTuple):
    data: bytes

    def encode(self) -> bytes:
        return self.data


class _AnswerHeader(NamedTuple):
    correlation_id: int


class _Request(_Encoded):
    RESPONSE_TYPE = Answer

    def build_request_header(self, correlation_id: int, client_id: str) -> _Encoded:
        return _Encoded(_HEADER.pack(_KEY, _VERSION, correlation_id) + _string(client_id))

    def parse_response_header(self, data: BytesIO) -> _AnswerHeader:
        return _AnswerHeader(*_take(_INT, data))


def _partition(data: BytesIO) -> tuple[Any, ...]:
    """A count or a size of -1 stands for null."""
    *start, count = _take(_PARTITION, data)
    aborted = None if count < 0 else [_take(_ABORTED, data) for _ in range(count)]
    replica, size = _take(_RECORDS, data)
    return *start, aborted, replica, None if size < 0 else data.read(size)


def _take(layout: struct.Struct, data: BytesIO) -> tuple[Any, ...]:
    return layout.unpack(data.read(layout.size))


def _string(text: str) -> bytes:
    data = text.encode()
    return _SHORT.pack(len(data)) + data
