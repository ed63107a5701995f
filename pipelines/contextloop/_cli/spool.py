"""Puts a log's events in order of time on disk, so that a backtest need not hold them all."""

import sqlite3
from collections.abc import Iterable, Iterator

from contextloop._events.types import Event
from contextloop._record import Time
from contextloop._wire import codec


class Spool:
    """Events of one time keep their order. SQLite deletes the temporary file when the spool is closed."""

    def __init__(self, events: Iterable[tuple[Time, Event]]) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE events (time INTEGER, event BLOB)")
        rows = ((time, codec.encode(event)) for time, event in events)
        self._database.executemany("INSERT INTO events VALUES (?, ?)", rows)
        self._database.execute("CREATE INDEX by_time ON events (time)")
        self.count, self.end = self._database.execute("SELECT count(*), max(time) FROM events").fetchone()

    def __iter__(self) -> Iterator[tuple[Time, Event]]:
        for time, event in self._database.execute("SELECT time, event FROM events ORDER BY time, rowid"):
            yield time, codec.decode(Event, event)

    def close(self) -> None:
        self._database.close()
