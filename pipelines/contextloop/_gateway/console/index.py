"""Keeps the console's long lists in step with the mirror.

An event costs only a note of its subject. A thread takes the noted subjects in by batches, each once however
often it has changed, and rests in between.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from contextloop._gateway.console.paging import Page, Wanted
from contextloop._gateway.console.tables import Condition, Database, Table
from contextloop._memory.episodic.records import Snapshot
from contextloop._memory.view import View

BATCH = 500
_WATCHED_SECONDS = 30.0
_RESTS = {True: 0.5, False: 4.0}
"""The rest after a batch, as a multiple of its CPU time, by whether a console is in use."""
_GATHER_SECONDS = {True: 0.25, False: 2.0}

_log = logging.getLogger("contextloop.gateway")


class Entry(NamedTuple):
    """A row of a list: what its table holds, and how to make what the console is sent."""

    key: str
    text: str
    columns: dict[str, Any]
    row: Callable[[], object]


@dataclass(frozen=True)
class Listing:
    """`entries` gives a subject's rows at a time. `sorts` gives the column of each sort."""

    table: Table
    entries: Callable[[View, Snapshot, int], Iterable[Entry]]
    sorts: Mapping[str, str]


class Index:
    """Any thread may use it. `view` must not hold writes that the mirror lacks, for nothing notes those."""

    def __init__(self, path: Path, listings: Sequence[Listing], view: View, now: Callable[[], int]) -> None:
        self._database = Database(path, [listing.table for listing in listings])
        self._listings, self._view, self._now = listings, view, now
        self._urgent: dict[str, None] = {}
        self._changed: dict[str, None] = {}
        self._lock = threading.Lock()
        self._used = -_WATCHED_SECONDS
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="console index", daemon=True)
        self._thread.start()

    def note(self, subject: str, *, urgent: bool = False) -> None:
        """The urgent are taken in first, and then the latest."""
        (self._urgent if urgent else self._changed)[subject] = None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        with self._lock:
            self._database.close()

    def counts(self, columns: Iterable[tuple[Listing, str]]) -> tuple[list[dict[Any, int]], int]:
        """How many rows have each value in each column, and how many subjects are not counted yet."""
        with self._lock:
            behind = self._catch_up()
            return [self._database.counts(listing.table, column) for listing, column in columns], behind

    def page(self, listing: Listing, conditions: Sequence[Condition], wanted: Wanted) -> Page:
        """Rows are made from the mirror, so what has been forgotten is neither shown nor found."""
        with self._lock:
            behind = self._catch_up()
            found = self._database.find(listing.table, conditions, wanted, listing.sorts[wanted.column])
        now, subjects = self._now(), {subject for _, subject in found.rows}
        entries = {
            entry.key: entry
            for snapshot in map(self._snapshot, subjects)
            for entry in listing.entries(self._view, snapshot, now)
            if wanted.matches(entry.text)
        }
        places = [place for place, _ in found.rows]
        rows = [entries[key].row() for _, key in places if key in entries]
        page = wanted.page(rows, places, found.total, found.earlier)
        page.indexing = behind
        return page

    def _catch_up(self) -> int:
        """A request takes in what is left if that is one batch, and otherwise says how much it is."""
        self._used = time.monotonic()
        if (behind := len(self._urgent) + len(self._changed)) > BATCH:
            return behind
        self._take_batch()
        return 0

    def _keep_up(self) -> None:
        pause = _GATHER_SECONDS[True]
        while not self._closing.wait(pause):
            began, is_watched = time.thread_time(), time.monotonic() - self._used < _WATCHED_SECONDS
            try:
                with self._lock:
                    is_behind = self._take_batch() == BATCH
            except Exception:
                _log.exception("could not update the console's index")
                is_behind = is_watched = False
            rest = (time.thread_time() - began) * _RESTS[is_watched]
            pause = rest if is_behind else max(rest, _GATHER_SECONDS[is_watched])

    def _take_batch(self) -> int:
        subjects: list[str] = []
        for noted in (self._urgent, self._changed):
            while noted and len(subjects) < BATCH:
                subjects.append(noted.popitem()[0])
        try:
            snapshots, now = list(map(self._snapshot, subjects)), self._now()
            for listing in self._listings if subjects else ():
                self._database.replace(listing.table, subjects, list(self._rows(listing, snapshots, now)))
        except Exception:
            self._changed.update(dict.fromkeys(subjects))
            raise
        return len(subjects)

    def _rows(self, listing: Listing, snapshots: list[Snapshot], now: int) -> Iterator[dict[str, Any]]:
        for snapshot in snapshots:
            for entry in listing.entries(self._view, snapshot, now):
                yield {"key": entry.key, "subject": snapshot.subject, "text": entry.text, **entry.columns}

    def _snapshot(self, subject: str) -> Snapshot:
        """A subject may have statistics and no snapshot."""
        return self._view.snapshot(subject) or Snapshot(subject)
