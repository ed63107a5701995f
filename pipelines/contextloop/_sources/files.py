"""The reader behind `import` and `backtest`: a file in any format that we know, as a stream of events."""

import contextlib
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from contextloop._errors import InvalidEvent
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._sources.documents import VALUE_CHARS, documents
from contextloop._sources.formats import Batch, Formats
from contextloop._sources.tally import Tally

_HEAD_BYTES = 512
_LENGTH_BYTES = 4
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh": "compressed with bzip2",
    b"Obj\x01": "an Avro container",
    b"PAR1": "Parquet",
    b"SQLite format 3": "a SQLite database",
}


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
    path: str, advance: Callable[[int], None] = lambda _: None, validator: Validator | None = None
) -> Iterator[Event | Problem]:
    """Each event in the file, validated, or the problem that stands in its place. "-" is standard input.

    `advance` is told the number of bytes each time that more of the file, as stored, has been read.
    """
    return read_log([path], Tally(), advance, validator)


def read_log(
    paths: Sequence[str],
    tally: Tally,
    advance: Callable[[int], None] = lambda _: None,
    validator: Validator | None = None,
) -> Generator[Event | Problem, None, None]:
    """As `read_file`, for a log that may be spread over several files. `tally` is kept up to date."""
    formats, validate = Formats(tally), (validator or Validator()).validate
    for path in paths:
        for batch in _batches_at(path, formats, advance):
            yield from _validated(batch, path, validate)
    # What was read before a file broke off still counts.
    for batch in formats.close():
        yield from _validated(batch, paths[-1], validate)
    if tally.not_understood:
        kinds = ", ".join(f"{count:,} of type {kind}" for kind, count in tally.not_understood.most_common())
        yield Problem(name_of(paths[-1]), 0, "", f"has tool calls that were not understood: {kinds}")


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


def _validated(batch: Batch, path: str, validate: Callable[[Event], Event]) -> Iterator[Event | Problem]:
    line, found = batch
    for event in [found] if isinstance(found, InvalidEvent) else found:
        try:
            result = validate(event) if isinstance(event, Event) else event
        except InvalidEvent as error:
            result = error
        yield (
            result if isinstance(result, Event) else Problem(name_of(path), line, result.field, result.reason)
        )


def _batches_at(path: str, formats: Formats, advance: Callable[[int], None]) -> Iterator[Batch]:
    line = 0
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            for line, found in _batches(_Peeked(file, advance), formats):
                yield line, found
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        formats.tally.has_broken_json = True
        yield line, InvalidEvent(f"the rest of the file is damaged or cut short: {error}")
    except OSError as error:
        formats.tally.is_unreadable = True
        yield line, InvalidEvent(f"cannot be read: {error.strerror or error}")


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


def _batches(raw: _Peeked, formats: Formats) -> Iterator[Batch]:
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
        yield from formats.read_protobuf(stream.read(VALUE_CHARS))
    elif b"\x12" in head and head[_LENGTH_BYTES : _LENGTH_BYTES + 1] == b"\n" and head[0] < 0x10:
        for request in _length_prefixed(stream):
            yield from formats.read_protobuf(request)
    else:
        text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="surrogateescape")
        for item in documents(text):
            yield from formats.read(item)


def _length_prefixed(stream: BinaryIO) -> Iterator[bytes]:
    """The Collector's file exporter puts a big-endian length before each request."""
    while prefix := stream.read(_LENGTH_BYTES):
        size = int.from_bytes(prefix)
        if size > VALUE_CHARS or len(request := stream.read(size)) < size:
            raise EOFError(f"a request of {size:,} bytes is announced and does not follow")
        yield request
