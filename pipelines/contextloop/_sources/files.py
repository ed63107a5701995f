"""The reader behind `import` and `backtest`: a file in any format that we know, as a stream of events."""

import contextlib
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from contextloop._errors import InvalidEvent
from contextloop._events.admission import Admission
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._sources import alertmanager, cdevents, cloudevents, jaeger, otlp, transcripts
from contextloop._sources.claude_code import SessionLog
from contextloop._sources.documents import VALUE_CHARS, ArrayEnd, Document, Unreadable, documents

_HEAD_BYTES = 512
_LENGTH_BYTES = 4
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh": "compressed with bzip2",
    b"Obj\x01": "an Avro container",
    b"PAR1": "Parquet",
}

_Batch = tuple[int, list[Event] | InvalidEvent]


class Problem(NamedTuple):
    """Something in a file that gave no event. `line` is 0 where the file has no lines to count."""

    file: str
    line: int
    field: str
    reason: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(part for part in (place, self.field, self.reason) if part)


def read_file(
    path: str, advance: Callable[[int], None] = lambda _: None, admission: Admission | None = None
) -> Iterator[Event | Problem]:
    """Each event in the file, admitted, or the problem that stands in its place. "-" is standard input.

    `advance` is told the number of bytes each time that more of the file, as stored, has been read.
    """
    name = "<stdin>" if path == "-" else path
    admit = (admission or Admission()).admit
    line = 0
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            for line, batch in _batches(_Peeked(file, advance)):
                for event in [batch] if isinstance(batch, InvalidEvent) else batch:
                    result = _attempt(admit, event) if isinstance(event, Event) else event
                    yield (
                        result
                        if isinstance(result, Event)
                        else Problem(name, line, result.field, result.reason)
                    )
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        yield Problem(name, line, "", f"the rest of the file is damaged or cut short: {error}")
    except OSError as error:
        yield Problem(name, line, "", f"cannot be read: {error.strerror or error}")


class _Peeked(io.RawIOBase):
    """A stream whose first bytes can be looked at, even on a pipe, and whose reads are counted."""

    def __init__(self, stream: Any, advance: Callable[[int], None] = lambda _: None) -> None:
        self._stream, self._advance = stream, advance
        self.head: bytes = stream.read(_HEAD_BYTES)
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unread.readinto(buffer) or self._stream.readinto1(buffer)
        self._advance(count)
        return count


def _batches(raw: _Peeked) -> Iterator[_Batch]:
    if raw.head.startswith(b"\x1f\x8b"):
        raw = _Peeked(gzip.GzipFile(fileobj=io.BufferedReader(raw)))
    head, stream = raw.head, io.BufferedReader(raw, 64 * 1024)
    other = next((name for magic, name in _OTHER_FORMATS.items() if head.startswith(magic)), None)
    if other or head[257:262] == b"ustar":
        yield (
            0,
            InvalidEvent(f"is {other or 'a tar archive'}; expected JSON or OTLP protobuf, gzipped or not"),
        )
    # A request opens with the tag 0x0a and soon has the tag 0x12, which JSON text never holds.
    elif b"\x12" in head and head[:1] == b"\n":
        yield 0, _attempt(_from_protobuf, stream.read(VALUE_CHARS))
    elif b"\x12" in head and head[_LENGTH_BYTES : _LENGTH_BYTES + 1] == b"\n" and head[0] < 0x10:
        yield from _length_prefixed(stream)
    else:
        text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="surrogateescape")
        yield from _json_batches(documents(text))


def _length_prefixed(stream: BinaryIO) -> Iterator[_Batch]:
    """The Collector's file exporter puts a big-endian length before each request."""
    while prefix := stream.read(_LENGTH_BYTES):
        size = int.from_bytes(prefix)
        if size > VALUE_CHARS or len(request := stream.read(size)) < size:
            raise EOFError(f"a request of {size:,} bytes is announced and does not follow")
        yield 0, _attempt(_from_protobuf, request)


def _from_protobuf(request: bytes) -> list[Event]:
    return otlp.from_otlp(request, protobuf=True)


def _json_batches(items: Iterator[Document | Unreadable | ArrayEnd]) -> Iterator[_Batch]:
    """Messages that stand alone, one an item or one a line, make one transcript up to the array's end."""
    log = SessionLog()
    messages: list[Any] = []
    first = 0
    for item in items:
        if isinstance(item, Unreadable):
            yield item.line, InvalidEvent(item.reason)
        elif isinstance(item, ArrayEnd):
            yield first, _attempt(transcripts.from_transcript, messages)
            messages = []
        elif transcripts.is_message(item.value) or (messages and _is_other_item(item.value)):
            first = first if messages else item.line
            messages.append(item.value)
        else:
            yield item.line, _attempt(_from_value, item.value, log)
    yield first, _attempt(transcripts.from_transcript, messages)


def _is_other_item(value: object) -> bool:
    """The Responses API has many kinds of item beside those that we read."""
    return isinstance(value, dict) and "type" in value and "subject" not in value and "payload" not in value


def _from_value(value: Any, log: SessionLog) -> list[Event]:
    if isinstance(value, dict):
        if "specversion" in value or cdevents.is_cdevent(value):
            return [cloudevents.from_structured(value)]
        if "subject" in value and "type" in value:
            return [parse_event(value)]
        if otlp.is_otlp(value):
            return otlp.from_otlp_json(value)
        if jaeger.is_jaeger(value):
            return jaeger.from_jaeger(value)
        if "alerts" in value and "receiver" in value:
            return alertmanager.from_notification(value)
        if log.claims(value):
            return log.read(value)
    if transcripts.is_transcript(value):
        return transcripts.from_transcript(value)
    if isinstance(value, dict) and not {"type", "subject"} & {name.strip().lower() for name in value}:
        found = ", ".join(name[:30] for name in list(value)[:6]) or "none"
        reason = (
            f"is required, and this is no transcript, Claude Code log or OTLP trace either (fields: {found})"
        )
        raise InvalidEvent(reason, "type")
    return [parse_event(value)]


def _attempt(read: Callable[..., Any], *arguments: object) -> Any:
    """What `read` returns, or the `InvalidEvent` that it raises."""
    try:
        return read(*arguments)
    except InvalidEvent as error:
        return error
