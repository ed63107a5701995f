"""The records that the engine itself writes: heartbeats, bundles and dead letters."""

from collections.abc import Iterable
from typing import Annotated

from contextloop._record import Record, Time

STALE_SECONDS = 5.0
"""Context whose heartbeats are further behind than this is stale."""

ORIGIN_HEADER = "contextloop-origin"
"""On a forwarded or bridged record: where it came from, so that a repeat can be dropped."""

# What fits in a record of the dead-letters topic. Only a compressed event can be larger.
_MAX_VALUE_BYTES = 1_500_000
_MAX_EXTRA_BYTES = 64_000
_MAX_REASON_LENGTH = 2_000


class Heartbeat(Record, kw_only=True):
    """Says how fresh one partition of a context topic is. Its key starts with an underscore."""

    shares_topic = True

    partition: Annotated[int, "The partition that this heartbeat speaks for."]
    position: Annotated[int, "The next offset of the loop's source: everything before it is in the context."]
    time: Annotated[Time, "When this heartbeat was written."]
    caught_up: Annotated[
        Time,
        "When the source was last read to its end, or 0 if never. For the slow loop it is no later than "
        "the oldest such time among the fast loop's partitions.",
    ]


def heartbeat_key(partition: int) -> bytes:
    return b"_heartbeat/%d" % partition


def is_heartbeat(key: bytes | None) -> bool:
    return key is not None and key.startswith(b"_")


class Bundle(Record):
    """One part of a copy of a partition's rows. All the parts of a copy are written in one transaction."""

    index: Annotated[int, "How many parts of the same copy come before this one."]
    table: Annotated[str, "The topic that the rows are from, without the namespace."]
    topic_id: Annotated[str, "That topic's id."]
    position: Annotated[int, "Reading that topic from this offset brings the copy up to date."]
    rows: Annotated[dict[str, bytes], "The values as that topic has them, by key."]


class Header(Record):
    """A header of a Kafka record."""

    name: Annotated[str, "The header's name."]
    value: Annotated[bytes | None, "The header's value."] = None


class DeadLetter(Record, kw_only=True):
    """A record that could not be used, with where it came from and why."""

    topic: Annotated[str, "The topic that held the record."]
    partition: Annotated[int, "Its partition there."]
    offset: Annotated[int, "Its offset there."]
    time: Annotated[Time, "Its Kafka timestamp."]
    reason: Annotated[str, "What is wrong with it."]
    key: Annotated[bytes | None, "Its original key."] = None
    value: Annotated[bytes | None, "Its original value."] = None
    headers: Annotated[list[Header], "Its original headers."] = []
    cut: Annotated[bool, "The record was too large to keep whole; read it at its origin."] = False
    resent: Annotated[bool, "This is only a note that the dead letter of this origin was sent again."] = False

    @property
    def origin(self) -> str:
        """Where the record was read, which is also the dead letter's key."""
        return f"{self.topic}/{self.partition}/{self.offset}"


def dead_letter(
    *,
    topic: str,
    partition: int,
    offset: int,
    time: Time,
    reason: str,
    key: bytes | None,
    value: bytes | None,
    headers: Iterable[tuple[str, bytes | None]] | None = None,
) -> DeadLetter:
    """A dead letter that is sure to fit its topic, whatever the record held."""
    original = [Header(name, data) for name, data in headers or ()]
    fits = sum(len(header.name) + len(header.value or b"") + 8 for header in original) <= _MAX_EXTRA_BYTES
    return DeadLetter(
        topic=topic,
        partition=partition,
        offset=offset,
        time=time,
        reason=reason[:_MAX_REASON_LENGTH],
        key=key and key[:_MAX_EXTRA_BYTES],
        value=value and value[:_MAX_VALUE_BYTES],
        headers=original if fits else [],
        cut=not fits or len(key or b"") > _MAX_EXTRA_BYTES or len(value or b"") > _MAX_VALUE_BYTES,
    )
