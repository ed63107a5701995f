"""A turn: one agent's work on one event. Its writes reach the tables together at its end, or not at all."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from contextloop._memory.stats.app_records import AppEvent
from contextloop.pipeline._storage import Place, Storage, Stored

active: ContextVar["Turn | None"] = ContextVar("turn", default=None)


def current() -> "Turn":
    if (turn := active.get()) is None:
        raise RuntimeError("a table can be used only inside an agent's `async for`")
    return turn


class Turn:
    """`time` is the event's, and `now` is when Kafka stored it. No stored record is changed in place."""

    def __init__(self, storage: Storage, key: str, item: AppEvent, version: int) -> None:
        self.key = key
        self.owner = item.event.owner
        self.scope = item.event.scope
        self.time = item.time
        self.now = item.appended
        self.version = version
        self.values: dict[Place, Any] = {}
        """Decoded values that the agent holds, and may be changing."""
        self.savers: list[Callable[[], None]] = []
        """Each writes one of those back, if it has changed."""
        self.skipped: Counter[str] = Counter()
        self.store_failure: Exception | None = None
        """This is the worker's fault and not the event's, even if the agent has caught it."""
        self._storage = storage
        self._writes: dict[Place, Stored | None] = {}
        self._new: set[Place] = set()
        self._is_over_cap = False

    def read(self, place: Place) -> Any:
        if place in self._writes:
            return self._writes[place]
        record = self._stored(place)
        return None if record is None or record.expires <= self.now else record

    def has_room(self, place: Place, max_rows: int) -> bool:
        if place in self._new or self._stored(place) is not None:
            return True
        return self._storage.has_room(place, max_rows, self._new)

    def write(self, place: Place, record: Stored | None, max_rows: int) -> None:
        """None deletes the row. A row that finds no room voids the whole turn."""
        if record is not None and place not in self._new and self._stored(place) is None:
            self._is_over_cap |= not self.has_room(place, max_rows)
            self._new.add(place)
        self._writes[place] = record

    def save(self) -> None:
        """Raises if one of the agent's values cannot be stored."""
        for saver in self.savers:
            saver()

    def commit(self) -> None:
        if self._is_over_cap:
            self.skipped["over_cap"] += 1
            return
        for place, record in self._writes.items():
            if record is None:
                self._storage.delete(place.row)
            else:
                self._storage.put(place, record)

    def _stored(self, place: Place) -> Any:
        try:
            return self._storage.get(place.row)
        except Exception as error:
            self.store_failure = error
            raise
