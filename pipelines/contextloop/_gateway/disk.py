"""The mirror's snapshots in RocksDB, and the indexes behind `/v1/subjects` and `/v1/incidents`.

It is scratch space: each start reads the topic again, so nothing that was erased meanwhile can survive.
"""

import fcntl
import heapq
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import rocksdict

from contextloop._errors import InvalidSetting
from contextloop._gateway import reports
from contextloop._gateway.subject_reports import instant
from contextloop._memory.episodic.records import IncidentState, Snapshot
from contextloop._wire.store import Reader

LATEST = 1_000
_CACHE_BYTES = 32 << 20
_WRITE_BUFFER_BYTES = 16 << 20
_PAGE = 256
_SNAPSHOTS, _INCIDENTS = b"s", b"i"


class Disk:
    """An empty database in `directory`, which one gateway may use at a time."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "mirror"
        try:
            directory.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = os.open(directory / "gateway.lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._path.exists():
                rocksdict.Rdict.destroy(str(self._path), _options())
            self._path.mkdir(mode=0o700, exist_ok=True)
        except BlockingIOError:
            raise InvalidSetting(f"another gateway is using {directory}; give each its own --data") from None
        except OSError as error:
            raise InvalidSetting(
                f"could not use {directory}: {error.strerror}; choose another --data"
            ) from None
        self._db = rocksdict.Rdict(str(self._path), _options())
        unlogged = rocksdict.WriteOptions()
        unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
        self._db.set_write_options(unlogged)
        self.console = self._path / "console.sqlite"
        """Where the console keeps its index. Only this user can enter that directory."""
        self.snapshots = DiskRows(self._db, _SNAPSHOTS)
        self.with_incidents = DiskRows(self._db, _INCIDENTS)

    def size(self) -> int:
        properties = ("rocksdb.total-sst-files-size", "rocksdb.size-all-mem-tables")
        return sum(self._db.property_int_value(name) or 0 for name in properties)

    def close(self) -> None:
        self._db.close()
        rocksdict.Rdict.destroy(str(self._path), _options())
        os.close(self._lock)


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(rocksdict.Cache(_CACHE_BYTES))
    blocks.set_cache_index_and_filter_blocks(True)
    blocks.set_bloom_filter(10, False)
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(_WRITE_BUFFER_BYTES)
    options.set_target_file_size_base(_WRITE_BUFFER_BYTES)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_max_open_files(256)
    options.set_keep_log_file_num(1)
    return options


class DiskRows:
    """The rows of the database whose keys start with one byte. It fits the mirror's `Rows`."""

    def __init__(self, db: rocksdict.Rdict, tag: bytes) -> None:
        self._db = db
        self._tag = tag

    def get(self, key: str, /) -> bytes | None:
        return cast(bytes | None, self._db.get(self._tag + key.encode()))

    def __setitem__(self, key: str, value: bytes, /) -> None:
        self._db[self._tag + key.encode()] = value

    def pop(self, key: str, default: None, /) -> None:
        if self.get(key) is not None:
            del self._db[self._tag + key.encode()]

    def __iter__(self) -> Iterator[str]:
        return self.starting_with("")

    def starting_with(self, prefix: str) -> Iterator[str]:
        """The keys come in order. An open iterator pins old files, so each page of keys has its own."""
        start = wanted = self._tag + prefix.encode()
        while page := list(itertools.islice(cast(Iterator[bytes], self._db.keys(from_key=start)), _PAGE)):
            for key in page:
                if not key.startswith(wanted):
                    return
                yield key[1:].decode()
            start = page[-1] + b"\0"

    def clear(self) -> None:
        self._db.delete_range(self._tag, self._tag + b"\xff")


class SubjectIndex:
    """The subjects that changed last, and those with incidents. Only the mirror's thread calls `changed`."""

    def __init__(self, disk: Disk, reader: Reader[Snapshot]) -> None:
        self._disk = disk
        self._leading = reader.leading("erased", "updated", "events", "incidents")
        self._latest: dict[str, int] = {}

    def changed(self, subject: str) -> bool:
        """Returns whether it has incidents or was erased, which a console should hear of first."""
        erased, updated, _, incidents = self._peek(subject)
        if any(incident.origin is None for incident in incidents):
            self._disk.with_incidents[subject] = b""
        else:
            self._disk.with_incidents.pop(subject, None)
        if erased:
            self._latest.pop(subject, None)
        else:
            self._latest[subject] = updated or 0
        if len(self._latest) > 2 * LATEST:
            self._latest = {each: self._latest[each] for each in self._newest(LATEST)}
        return erased or bool(incidents)

    def subjects(self, prefix: str, limit: int) -> list[reports.Subject]:
        """Those with the prefix, by name; with none, the latest to change."""
        names = self._disk.snapshots.starting_with(prefix) if prefix else self._newest(limit)
        peeked = ((name, *self._peek(name)) for name in names)
        held = (
            reports.Subject(name, events, instant(updated))
            for name, erased, updated, events, _ in peeked
            if not erased
        )
        return list(itertools.islice(held, limit))

    def incidents(self) -> Iterator[tuple[str, list[IncidentState]]]:
        return ((subject, self._peek(subject)[3]) for subject in self._disk.with_incidents)

    def _newest(self, limit: int) -> list[str]:
        latest = self._latest.copy()
        return heapq.nlargest(limit, latest, key=latest.__getitem__)

    def _peek(self, subject: str) -> tuple[bool, int | None, int, list[IncidentState]]:
        value = self._disk.snapshots.get(subject)
        return (True, None, 0, []) if value is None else self._leading(value)
