"""One partition of a table, in RocksDB. It holds only what its changelog has committed."""

import itertools
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import rocksdict

from contextloop._engine.failure import Failure
from contextloop._engine.hooks.tables import OFFSET_KEY, FaustTable, close_db, open_db
from contextloop._wire.topics import TOMBSTONE_RETENTION_MS

STALE_SECONDS = TOMBSTONE_RETENTION_MS / 1000 / 2
_STAMP_SECONDS = 60

# Keys of rows never start with an underscore, so the store's own keys can.
_STAMP_KEY = b"_stamp"

_log = logging.getLogger(__name__)


class _Stamp(msgspec.Struct):
    topic_id: str
    caught_up: float
    """Every deletion from before this time has been applied."""
    swept_to: bytes = b""


class Store:
    def __init__(self, table: FaustTable, partition: int) -> None:
        self.topic: str = table.changelog_topic_name
        self.partition = partition
        self._table = table
        self._path = table.partition_path(partition)
        self._open()

    def _open(self) -> None:
        try:
            self._db: Any = open_db(self._table, self.partition)
        except Exception as error:  # rocksdict raises nothing more exact
            raise Failure(
                f"could not open {self._path}: {error}. If it is damaged, delete it: Kafka has its rows"
            ) from None
        offset, stamp = self._db.get(OFFSET_KEY), self._db.get(_STAMP_KEY)
        self.position = int(offset) + 1 if offset else 0
        self._stamp = msgspec.json.decode(stamp, type=_Stamp) if stamp else _Stamp("", 0.0)

    def close(self) -> None:
        """Release the lock now, rather than whenever the handle is collected."""
        close_db(self._table, self.partition)

    def align(self, topic_id: str, start: int, end: int) -> bool:
        """Make sure that reading the changelog from `position` gives its rows. Returns whether it wiped."""
        if self._stamp.topic_id != topic_id:
            reason = "it was filled from another topic of that name"
        elif not start <= self.position <= end:
            reason = f"it is at offset {self.position} and the changelog has {start} to {end}"
        elif self._is_stale():
            reason = "it is so old that it may have missed deletions"
        else:
            return False
        used = bool(self._stamp.topic_id)
        if used:
            _log.warning("wiping partition %d of %s: %s", self.partition, self.topic, reason)
            self.close()
            # A crash half way through must not leave part of a store under the real name.
            doomed = self._path.with_suffix(".wiped")
            shutil.rmtree(doomed, ignore_errors=True)
            shutil.rmtree(self._path.rename(doomed))
            self._open()
        self._stamp = _Stamp(topic_id, time.time())
        self.write((), start)
        return used

    def _is_stale(self) -> bool:
        return time.time() - self._stamp.caught_up > STALE_SECONDS

    def write(self, rows: Iterable[tuple[bytes, bytes | None]], position: int, caught_up: float = 0) -> None:
        """Apply rows and the changelog position after them, all or nothing."""
        if not self._is_stale():
            self._stamp.caught_up = max(self._stamp.caught_up, caught_up)
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in rows:
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        batch.put(OFFSET_KEY, b"%d" % (position - 1))
        batch.put(_STAMP_KEY, msgspec.json.encode(self._stamp))
        self._db.write(batch)
        self.position = position

    def is_level_with(self, position: int) -> bool:
        """Whether a write of no rows would only refresh a stamp that is still fresh."""
        return position == self.position and time.time() - self._stamp.caught_up < _STAMP_SECONDS

    def get(self, key: bytes) -> bytes | None:
        data: bytes | None = self._db.get(key)
        return data

    def keys(self, prefix: bytes = b"") -> Iterator[bytes]:
        return itertools.takewhile(lambda key: key.startswith(prefix), self._keys_from(prefix))

    def items_from(self, first: bytes) -> Iterator[tuple[bytes, bytes]]:
        return (item for item in self._db.items(from_key=first) if not item[0].startswith(b"_"))

    def next_keys(self, count: int) -> list[bytes]:
        """The next keys of an endless round, whose place survives a restart."""
        keys = list(itertools.islice(self._keys_from(self._stamp.swept_to), count))
        self._stamp.swept_to = keys[-1] + b"\0" if len(keys) == count else b""
        return keys

    def _keys_from(self, first: bytes) -> Iterator[bytes]:
        return (key for key in self._db.keys(from_key=first) if not key.startswith(b"_"))

    def estimate_rows(self) -> int:
        return self._property("estimate-num-keys")

    def size(self) -> int:
        return self._property("total-sst-files-size") + self._property("cur-size-all-mem-tables")

    def _property(self, name: str) -> int:
        return self._db.property_int_value(f"rocksdb.{name}") or 0
