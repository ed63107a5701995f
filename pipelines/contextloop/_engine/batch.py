"""What the fetcher hands over: a stretch of one partition, with no holes."""

from typing import NamedTuple, Protocol


class Record(Protocol):
    """A Kafka record, as aiokafka's decoder gives it."""

    offset: int
    timestamp: int
    """When the record was appended, in milliseconds."""
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Unreadable(NamedTuple):
    """A `Record` that belongs in the dead letters."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    reason: str


class Batch(NamedTuple):
    """The committed records from offset `start` up to `end`. There may be none: markers use up offsets."""

    start: int
    end: int
    records: list[Record]

    def split(self, count: int) -> tuple["Batch", "Batch | None"]:
        """The first `count` records, and the rest if there are any."""
        if len(self.records) <= count:
            return self, None
        middle = self.records[count].offset
        return Batch(self.start, middle, self.records[:count]), Batch(middle, self.end, self.records[count:])


class LogEnd(NamedTuple):
    """Where a partition ended at a moment."""

    readable: int
    """The first offset that an open transaction holds back, or else `written`."""
    written: int
    time: float
