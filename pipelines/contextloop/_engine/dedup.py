"""Dropping repeats, which makes at-least-once forwarding exact.

A forwarded record names its origin: a partition, an offset, and which copy of that record it is. A sender
that restarts sends the same sequence again from an earlier point, so the receiver need only keep the highest
(offset, copy) that it has seen from each origin partition. This holds only if the sender leaves no gaps.
"""

import re
from enum import Enum

from contextloop._engine.batch import Record
from contextloop._wire.records import ORIGIN_HEADER

ROUTE_HEADER = "contextloop-route"

MAX_ORIGINS = 4000
"""There is a cap because a partition keeps what it has seen of all origins in one record."""

_ORIGIN = re.compile(rb"([\w.@+/=-]{1,300}:\d{1,9}):(\d{1,18}):(\d{1,9})")

Highest = dict[str, tuple[int, int]]
"""The highest offset and copy that have come from each origin."""


class Route(Enum):
    """How a record came to its partition. The loop sent it there itself, unless it is `DIRECT`."""

    DIRECT = None
    FORWARD = b"forward"
    BROADCAST = b"broadcast"


class BadOrigin(ValueError):
    """The record belongs in the dead letters."""


def origin_header(name: str, partition: int, offset: int, copy: int) -> tuple[str, bytes]:
    return ORIGIN_HEADER, f"{name}:{partition}:{offset}:{copy}".encode()


def route_of(record: Record) -> Route:
    for name, value in record.headers:
        if name == ROUTE_HEADER:
            return Route(value)
    return Route.DIRECT


def advance(highest: Highest, record: Record) -> bool:
    """Note the record as seen, or return False if it was seen before. Raises `BadOrigin`."""
    headers = dict(record.headers)
    try:
        route_of(record)
    except ValueError:
        raise BadOrigin(f"header {ROUTE_HEADER} is the loop's own; leave it out") from None
    if ORIGIN_HEADER not in headers:
        return True
    match = _ORIGIN.fullmatch(headers[ORIGIN_HEADER] or b"")
    if not match:
        raise BadOrigin(f"header {ORIGIN_HEADER} is malformed; expected name:partition:offset:copy")
    origin, place = match[1].decode(), (int(match[2]), int(match[3]))
    last = highest.get(origin)
    if last is None and len(highest) >= MAX_ORIGINS:
        raise BadOrigin(f"header {ORIGIN_HEADER} names a new origin, and there are {MAX_ORIGINS} already")
    if last is not None and place <= last:
        return False
    highest[origin] = place
    return True
