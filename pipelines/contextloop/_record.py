"""The base of everything that is stored in Kafka.

A record class is the one definition of its Avro schema. Its docstring is the schema's `doc`, and each
field is written `Annotated[type, "its doc"]`. A field's type is `str`, `bytes`, `bool`, `int` (a long),
`float` (a double), `Time`, a `Literal` of strings (a string, so that values can be added), another record,
a `list` or `dict[str, ...]` of these, `X | None`, or a union of records.
"""

from typing import NewType

import msgspec

Time = NewType("Time", int)
"""Microseconds since the Unix epoch: Avro's `timestamp-micros`."""

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Record(msgspec.Struct, gc=False):
    """An Avro record. Records form trees, so the garbage collector need not follow them."""

    shares_topic = False
    """The class is a guest in another's topic, so a schema registry knows it by a subject of its own."""


class _EncodingSlot:
    __slots__ = ("_encoding",)
    _encoding: bytes | None


class Immutable(Record, _EncodingSlot):
    """A record that is replaced and never changed, so the codec may keep its encoding on it."""

    def __post_init__(self) -> None:
        self._encoding = None
