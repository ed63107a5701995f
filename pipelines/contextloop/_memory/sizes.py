"""Caps, and bounds in bytes. A cap on items is no such bound: a name of 128 characters can take 512 bytes."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

T = TypeVar("T")

RECORD_BYTES = 512 << 10
"""What a row or an observation is cut down to. It is a quarter of what their topics take."""

_encode = msgspec.msgpack.Encoder().encode


class Cap(NamedTuple):
    """The most rows of one kind. Every mirror holds them all, so they must be bounded."""

    scope: int
    namespace: int


def size(value: object) -> int:
    """At least the bytes that the value takes as Avro, which has no field names, and far quicker to find."""
    return len(_encode(value))


def pieces(items: list[T]) -> Iterator[list[T]]:
    """The items in order, in lists that each fit a record."""
    if len(items) < 2 or size(items) <= RECORD_BYTES:
        yield items
    else:
        yield from pieces(items[: len(items) // 2])
        yield from pieces(items[len(items) // 2 :])


def keep_last(items: list[Any]) -> None:
    """Drop items from the start until the rest fit a record."""
    excess = size(items) - RECORD_BYTES
    while excess > 0 and len(items) > 1:
        excess -= size(items.pop(0))
