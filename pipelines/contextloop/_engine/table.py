"""Typed tables: decoded rows in a bounded write-back cache, in front of each partition's store.

A changed row is pinned in the cache, a deletion too, until a checkpoint has put it in the store. Other rows
are evicted between batches, so a value from `get` may be changed and `put` back only within its batch.
"""

import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from contextloop._engine.failure import Failure
from contextloop._engine.hooks.tables import FaustTable
from contextloop._engine.producers import LiveTopic
from contextloop._engine.store import Store
from contextloop._errors import Unavailable
from contextloop._wire.topics import MAX_RECORD_BYTES

V = TypeVar("V")

# A row weighs its last encoding, plus this for its key and its empty containers.
_ROW_OVERHEAD = 256
_UNENCODED_WEIGHT = 1024
_FRAMING_BYTES = 16 << 10  # For the key, and for data that compression makes larger.


def fitting(data: bytes) -> bytes:
    """Raises `ValueError` for a value that Kafka would refuse, while its cause can still be undone."""
    if len(data) > MAX_RECORD_BYTES - _FRAMING_BYTES:
        raise ValueError(f"it makes a record of {len(data):,} bytes, which is more than a topic takes")
    return data


class Codec(Protocol[V]):
    def encode(self, value: V, /) -> bytes: ...

    def decode(self, data: bytes, /) -> V: ...


@dataclass(frozen=True, eq=False)
class Table(Generic[V]):
    """Keys are strings that do not start with an underscore."""

    faust: FaustTable
    codec: Codec[V]
    live: LiveTopic | None = None
    sweep: Callable[[Any, str, V], None] | None = None
    """Called with the partition and each of its rows about once a sweep period, between batches."""


@dataclass(frozen=True, eq=False)
class Outbox(Generic[V]):
    """Each checkpoint sends what `drain` gives for its partition, every value to its key's home partition."""

    topic: str
    codec: Codec[V]
    drain: Callable[[Any], Iterable[tuple[str, V]]]


class Cache:
    """The budget that the rows of all of a loop's tables and partitions share."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.members: list[Rows[Any]] = []

    @property
    def weight(self) -> int:
        return sum([rows.weight for rows in self.members])

    def clear(self) -> None:
        while self.members:
            self.members.pop().evict_to(0)

    def trim(self) -> None:
        """Take the same share from every member, so that the rows of an idle one fade away."""
        weight = self.weight
        if weight > self.limit:
            for rows in self.members:
                rows.evict_to(rows.weight * 0.9 * self.limit / weight)


class Rows(Generic[V]):
    """One partition of a table."""

    def __init__(self, table: Table[V], store: Store) -> None:
        self.table = table
        self.store = store
        self.weight = 0
        self._values: dict[str, V | None] = {}
        self._weights: dict[str, int] = {}  # The row longest unwritten comes first.
        self._touched: set[str] = set()
        self._changed_in_batch: set[str] = set()
        self._dirty: set[str] = set()
        self._in_flight: set[str] = set()
        self._encodings: dict[str, bytes] = {}  # Of dirty rows that have not changed since `encode`.
        self._pinned_in_order: list[str] | None = None  # Kept only from a scan to the next release.
        self._dirty_weight = 0
        self._in_flight_weight = 0
        self._sweep_credit = 0.0

    def get(self, key: str) -> V | None:
        try:
            return self._values[key]
        except KeyError:
            raw_key = key.encode()
            try:
                data = self.store.get(raw_key)
            except Exception as error:  # RocksDB's errors have no class, and no record is to blame.
                raise Failure(f"the store of {self.store.topic} cannot be read: {error}") from error
            value = self._values[key] = self._decode(data)
            self._weigh(key, _UNENCODED_WEIGHT if data is None else len(data))
            return value

    def put(self, key: str, value: V) -> None:
        """A value that was changed in place must be put again too."""
        self._values[key] = value
        self._touched.add(key)

    def delete(self, key: str) -> None:
        self._values[key] = None
        self._touched.add(key)

    def scan(self, prefix: str) -> list[str]:
        """The keys that start with `prefix`, in order."""
        self._pin()
        if self._pinned_in_order is None:
            self._pinned_in_order = sorted(self._dirty | self._in_flight)
        pinned = self._pinned_in_order
        first = bisect.bisect_left(pinned, prefix)
        end = bisect.bisect_right(pinned, prefix, first, key=lambda key: key[: len(prefix)])
        keys = {key.decode() for key in self.store.keys(prefix.encode())}.difference(pinned[first:end])
        return sorted(keys.union(key for key in pinned[first:end] if self._values[key] is not None))

    def sweep(self, share: float) -> Iterator[tuple[str, V]]:
        """The next `share` of the stored rows, without pushing busy rows out of the cache."""
        count, self._sweep_credit = divmod(self._sweep_credit + share * self.store.estimate_rows(), 1)
        for raw_key in self.store.next_keys(int(count)) if count else ():
            key = raw_key.decode()
            value = self._values[key] if key in self._values else self._decode(self.store.get(raw_key))
            if value is not None:
                yield key, value

    def encode(self, key: str) -> bytes | None:
        """The row's bytes, between batches. Its checkpoint uses them again."""
        value = self.get(key)
        if value is None:
            return None
        data = fitting(self.table.codec.encode(value))
        if key in self._dirty:
            self._encodings[key] = data
        return data

    @property
    def pinned_weight(self) -> int:
        return self._dirty_weight + self._in_flight_weight

    def end_batch(self) -> set[str]:
        """Pin the rows that changed since the last call, and return their keys."""
        self._pin()
        changed, self._changed_in_batch = self._changed_in_batch, set()
        return changed

    def _pin(self) -> None:
        if not self._touched:
            return
        for key in self._encodings.keys() & self._touched:
            del self._encodings[key]
        for key in self._touched - self._dirty:
            if key.startswith("_"):
                raise ValueError("a table's key cannot start with an underscore")
            if key not in self._weights:
                self._weigh(key, _UNENCODED_WEIGHT)
            if self._pinned_in_order is not None:
                bisect.insort(self._pinned_in_order, key)
            self._dirty_weight += self._weights[key]
        self._dirty |= self._touched
        self._changed_in_batch |= self._touched
        self._touched.clear()

    def take_dirty(self) -> list[tuple[bytes, bytes | None]]:
        """Encode the changed rows for a checkpoint. They stay pinned until `release`."""
        self._pin()
        encode, known, self._encodings = self.table.codec.encode, self._encodings, {}
        encoded = []
        for key in self._dirty:
            value = self._values[key]
            data = None if value is None else known.get(key) or fitting(encode(value))
            self._in_flight_weight += self._weigh(key, len(data or b""))
            encoded.append((key.encode(), data))
        self._in_flight, self._dirty, self._dirty_weight = self._dirty, set(), 0
        return encoded

    def release(self) -> None:
        self._in_flight, self._in_flight_weight, self._pinned_in_order = set(), 0, None

    def discard(self) -> None:
        """Forget all but what is in the store. No checkpoint may be under way."""
        for held in (self._values, self._weights, self._encodings):
            held.clear()
        self._touched, self._changed_in_batch, self._dirty = set(), set(), set()
        self.weight = self._dirty_weight = 0
        self.release()

    def evict_to(self, weight: float) -> None:
        self._pin()
        evicted = []
        for key, row_weight in self._weights.items():
            if self.weight <= weight:
                break
            if key not in self._dirty and key not in self._in_flight:
                self.weight -= row_weight
                evicted.append(key)
        for key in evicted:
            del self._values[key], self._weights[key]

    def _weigh(self, key: str, size: int) -> int:
        weight = size + _ROW_OVERHEAD
        self.weight += weight - self._weights.pop(key, 0)
        self._weights[key] = weight
        return weight

    def _decode(self, data: bytes | None) -> V | None:
        try:
            return None if data is None else self.table.codec.decode(data)
        except Unavailable:
            raise
        except Exception as error:
            # Starting the row afresh would overwrite it for every reader.
            raise Failure(
                f"a row in partition {self.store.partition} of {self.store.topic} cannot be read: {error}. "
                "Run the release that wrote it; only the loop may write to that topic"
            ) from error
