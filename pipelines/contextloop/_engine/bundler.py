"""Copies a partition's rows of the `BUNDLED` tables to their own topic, so that a new reader can start there.

Kafka compacts a changelog late, and until then a reader from its start gets every version of every row.
"""

import time
from collections.abc import Iterator
from typing import Any

from contextloop._engine.checkpoint import Change, Output
from contextloop._engine.shared import Shared
from contextloop._engine.store import Store
from contextloop._engine.table import Rows
from contextloop._wire.records import Bundle
from contextloop._wire.topics import BUNDLED, Topic

PART_BYTES = 256 << 10
"""About this much is copied at one checkpoint, which bounds the pause. Bundles are no closer than this."""
MOST_PARTS = 32
"""A bundle waits in memory until it is whole, so a larger one is given up."""
REFRESH_SECONDS = 1800.0
"""This is half of the topic's retention, so that it always holds a bundle."""

# A reader spends about as long on a record as on this many bytes.
_RECORD_WEIGHT = 512


class Bundler:
    """Makes a new bundle once the changelogs have grown by the weight of the last one.

    The copying may take several checkpoints, so some rows are newer than the bundle's position. That does no
    harm, because a reader goes on to read every change from that position.
    """

    def __init__(self, app: Shared, tables: list[Rows[Any]], topic_ids: dict[str, str]) -> None:
        self._topic = app.settings.name(Topic.BUNDLES)
        self._codec = app.bundle_codec
        self._topic_ids = topic_ids
        bundled = {app.settings.name(topic): topic for topic in BUNDLED}
        stores = [rows.store for rows in tables]
        self._stores = {store: bundled[store.topic] for store in stores if store.topic in bundled}
        self._uncopied: Iterator[tuple[Store, int, dict[str, bytes]]] | None = None
        self._parts: list[Output] = []
        self._credit = 0
        """The weight that may be written before the next bundle is due."""
        self._due = 0.0

    def outputs(self, changes: list[Change]) -> list[Output]:
        """Call it for each checkpoint, before that runs. It returns either nothing or a whole bundle."""
        if not self._stores:
            return []
        if self._uncopied is None and (self._credit <= 0 or time.monotonic() >= self._due):
            self._uncopied = _parts({store: store.position for store in self._stores})
            self._credit, self._due = PART_BYTES, time.monotonic() + REFRESH_SECONDS
        for change in changes:
            if change.rows.store in self._stores:
                self._credit -= _RECORD_WEIGHT + _weight([value or b"" for _, value in change.encoded])
        return [] if self._uncopied is None else self._copy(self._uncopied)

    def _copy(self, uncopied: Iterator[tuple[Store, int, dict[str, bytes]]]) -> list[Output]:
        copied = 0
        for store, position, rows in uncopied:
            table, index = self._stores[store].value, len(self._parts)
            part = Bundle(index, table, self._topic_ids[store.topic], position, rows)
            self._parts.append(Output(self._topic, self._codec.encode(part), b"%d" % index, store.partition))
            self._credit += _weight(list(rows.values()))
            copied += len(self._parts[-1].value or b"")
            if len(self._parts) > MOST_PARTS:
                break
            if copied >= PART_BYTES:
                return []
        parts, self._parts, self._uncopied = self._parts, [], None
        return parts if len(parts) <= MOST_PARTS else []


def _weight(values: list[bytes]) -> int:
    return sum(map(len, values)) + _RECORD_WEIGHT * len(values)


def _parts(positions: dict[Store, int]) -> Iterator[tuple[Store, int, dict[str, bytes]]]:
    for store, position in positions.items():
        first: bytes | None = b""
        while first is not None:
            rows, first = _rows_from(store, first)
            yield store, position, rows


def _rows_from(store: Store, first: bytes) -> tuple[dict[str, bytes], bytes | None]:
    """The rows of one part, and the key after them. No iterator is left open, as it would lock the store."""
    rows: dict[str, bytes] = {}
    size = 0
    for key, value in store.items_from(first):
        size += len(key) + len(value)
        if rows and size > PART_BYTES:
            return rows, key
        rows[key.decode()] = value
    return rows, None
