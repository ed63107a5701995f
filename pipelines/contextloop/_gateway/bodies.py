"""A request's body, within the limit, and the events in it."""

import asyncio
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from contextloop._errors import InvalidEvent
from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._gateway.refusals import Refusal
from contextloop._sources.documents import Document, Unreadable, documents

Item = TypeVar("Item")

MAX_EVENTS = 50_000
MAX_VALUES = 2_000_000
"""JSON values and keys. Once decoded, each takes up to a hundred bytes, however few it was written in."""

_VALUE = re.compile(rb'"[^"]*"|[\[{]|[^\s"\[\]{},:]+')


async def read_body(request: Request, limit: int, *, is_json: bool = True) -> bytes:
    """The body, decompressed. No more than `limit` bytes are ever read or unpacked."""
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip"):
        raise Refusal(415, f"the Content-Encoding is {encoding[:40]!r}; send gzip, or no encoding")
    _check_size(int(request.headers.get("content-length", 0)), limit, "the body")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body), limit, "the body")
    except ClientDisconnect:
        raise Refusal(400, "the connection closed before the body ended") from None
    plain = _gunzip(body, limit) if encoding == "gzip" else bytes(body)
    if is_json and len(plain) > MAX_VALUES:
        await asyncio.to_thread(_check_values, plain, max(MAX_VALUES, limit // 16))
    return plain


def _check_values(body: bytes, most: int) -> None:
    values = _VALUE.finditer(body.replace(b"\\\\", b"").replace(b'\\"', b""))
    if next(itertools.islice(values, most, None), None):
        raise Refusal(413, f"the body has over {most:,} JSON values and keys; send less at a time")


def _gunzip(body: bytearray, limit: int) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, f"the body is not gzip, though its Content-Encoding says so: {error}") from None
    _check_size(len(plain), limit, "once decompressed, the body")
    return plain


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise Refusal(413, f"{what} is over {limit:,} bytes; send less at a time, or raise --max-body-mb")


def events_in(body: bytes) -> list[Event]:
    """The events in one JSON object, an array, or JSON Lines."""
    if not body.strip():
        raise Refusal(400, "the body is empty; send an event, an array of events, or JSON Lines")
    return numbered(parse_event, _values(body))


def _values(body: bytes) -> Iterator[object]:
    count = 0
    for item in documents(io.StringIO(body.decode(errors="surrogateescape"), newline=None)):
        if isinstance(item, Unreadable):
            reason = item.reason.partition("; ")[0]
            raise Refusal(400, f"event {count + 1}, line {item.line}: {reason}", event=count + 1)
        if isinstance(item, Document):
            count += 1
            yield item.value


def check_count(events: int) -> None:
    if events > MAX_EVENTS:
        raise Refusal(413, f"the request has over {MAX_EVENTS:,} events; send fewer at a time")


def numbered(read: Callable[[Item], Event], items: Iterable[Item]) -> list[Event]:
    """Each item through `read`, or a refusal that names the first bad one and its field."""
    events = []
    for number, item in enumerate(items, 1):
        check_count(number)
        try:
            events.append(read(item))
        except InvalidEvent as error:
            raise Refusal(422, f"event {number}: {error}", event=number, field=error.field or None) from None
    return events
