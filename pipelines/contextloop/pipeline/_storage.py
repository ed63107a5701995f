"""One partition of an app's rows, with their caps and their erasure.

Every table of an app lives in one of two changelogs: statistics and lines in the one that readers mirror,
and the rest in a private one. A row's key is its table, stream key, owner, scope and part, with tabs between
them. The private changelog also holds this module's own rows, whose keys start with `@`:

    @sizes                      how many rows each table has
    @owned TAB owner TAB row    lets `forget` find an owner's rows
    @forgotten TAB subject      when it was forgotten, so that an event still on its way is ignored
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from msgspec import msgpack

from contextloop._memory.episodic.erasure import MARKER_LIFE
from contextloop._memory.stats.app_records import AppRow
from contextloop._memory.stats.records import OTHERS, Stat
from contextloop._memory.table import Table
from contextloop._record import Time

ROWS_PER_KEY = 256
"""The most rows of one table under a key, over all owners, scopes and parts. A reader may merge them all."""
POOLED_PER_KEY = 32
"""More room, for the rows that pool the owners past that cap."""
PRIVATE = "table/"
"""How the id of a table that is not published starts. An id is `<kind>/<name>/<digest>`."""

_SIZES = "@sizes"
_OWNED = "@owned\t"
_FORGOTTEN = "@forgotten\t"

Stored = AppRow | Stat


class Place(NamedTuple):
    table: str
    key: str
    owner: str
    """Empty for nobody."""
    scope: str
    part: str

    @property
    def row(self) -> str:
        return "\t".join(self)


class Storage:
    def __init__(self, private: Table[AppRow], published: Table[Stat], partitions: int) -> None:
        self._private = private
        self._published = published
        self._partitions = partitions
        saved = private.get(_SIZES)
        self._sizes: dict[str, int] = msgpack.decode(saved.value) if saved else {}

    def get(self, row: str) -> Any:
        return self._changelog(row).get(row)

    def has_room(self, place: Place, max_rows: int, others: Collection[Place]) -> bool:
        """Whether a new row fits, beside the `others` that are about to be added."""
        added = [other for other in others if other.table == place.table]
        if (self._sizes.get(place.table, 0) + len(added)) * self._partitions >= max_rows:
            return False
        if not (place.owner or place.scope or place.part):
            return True
        stored = list(self._changelog(place.table).scan(f"{place.table}\t{place.key}\t"))
        return len(stored) + len(added) < ROWS_PER_KEY + (POOLED_PER_KEY if place.owner == OTHERS else 0)

    def put(self, place: Place, record: Stored) -> None:
        row, changelog = place.row, self._changelog(place.table)
        if changelog.get(row) is None:
            self._resize(place.table, 1)
            if place.owner:
                self._private.put(f"{_OWNED}{place.owner}\t{row}", AppRow(None))
        changelog.put(row, record)

    def delete(self, row: str) -> None:
        changelog = self._changelog(row)
        if changelog.get(row) is not None:
            changelog.delete(row)
            if not row.startswith("@"):
                table, _, owner, _ = row.split("\t", 3)
                self._resize(table, -1)
                if owner:
                    self._private.delete(f"{_OWNED}{owner}\t{row}")

    def forget(self, subject: str, time: Time, now: Time) -> None:
        """Delete the rows under this key and those of this owner. A repeat deletes nothing newer."""
        if self.is_forgotten(subject, time):
            return
        self._private.put(_FORGOTTEN + subject, AppRow(Time(now + MARKER_LIFE), msgpack.encode(time)))
        prefix = f"{_OWNED}{subject}\t"
        rows = [entry.removeprefix(prefix) for entry in self._private.scan(prefix)]
        for table in self._sizes:
            rows += self._changelog(table).scan(f"{table}\t{subject}\t")
        for row in rows:
            self.delete(row)

    def is_forgotten(self, subject: str, time: int) -> bool:
        marker = self._private.get(_FORGOTTEN + subject)
        return marker is not None and bool(time <= msgpack.decode(marker.value))

    def retire(self, current: Collection[str], limit: int) -> None:
        """Delete up to `limit` rows of the tables that the `current` ones have replaced or left out.

        A private table that is only left out stays until its rows expire, in case that was a mistake.
        """
        for table in self._sizes.keys() - current:
            name = table.rpartition("/")[0] + "/"
            if not table.startswith(PRIVATE) or any(each.startswith(name) for each in current):
                for row in list(self._changelog(table).scan(table + "\t"))[:limit]:
                    self.delete(row)
                    limit -= 1

    def _changelog(self, row: str) -> Table[Any]:
        return self._private if row.startswith((PRIVATE, "@")) else self._published

    def _resize(self, table: str, change: int) -> None:
        self._sizes[table] = self._sizes.get(table, 0) + change
        if self._sizes[table] <= 0:
            del self._sizes[table]
        self._private.put(_SIZES, AppRow(None, msgpack.encode(self._sizes)))
