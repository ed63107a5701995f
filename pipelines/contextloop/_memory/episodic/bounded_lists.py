"""What all the bounded lists of a snapshot, which are called its parts, do alike."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from contextloop._events.types import Event
from contextloop._memory import sizes
from contextloop._memory.episodic.caps import CAPS
from contextloop._memory.episodic.records import Item, Snapshot
from contextloop._record import Time

ItemT = TypeVar("ItemT", bound=Item)

FIT_EVERY = 32
"""A snapshot is measured once in this many events, which cannot add what its topic has to spare."""


class Arrival(msgspec.Struct, gc=False):
    """An event as one subject receives it, with the scope and owner that it inherits filled in."""

    event: Event
    time: Time
    origin: str | None
    owner: str | None
    scope: str | None

    @property
    def stamp(self) -> tuple[Time, str | None, str | None]:
        """The leading fields of any `Item` made from the event."""
        return self.time, self.origin, self.owner


def append(snapshot: Snapshot, part: str, item: Item, cap: int | None = None) -> None:
    """Add the item to the end of a part, dropping the first if the part is full."""
    items = getattr(snapshot, part)
    items.append(item)
    while len(items) > (cap or CAPS[part]):
        drop(snapshot, part, 0)


def drop(snapshot: Snapshot, part: str, index: int) -> None:
    del getattr(snapshot, part)[index]
    snapshot.dropped[part] = snapshot.dropped.get(part, 0) + 1


def fit(snapshot: Snapshot) -> None:
    """Drop the oldest items of the largest parts until they fit a record. Written rules stay."""
    parts = {part: getattr(snapshot, part) for part in CAPS if part != "rules"}
    if sizes.size(parts) <= sizes.RECORD_BYTES:
        return
    weights = {part: sum(map(sizes.size, items)) for part, items in parts.items()}
    while sum(weights.values()) > sizes.RECORD_BYTES:
        part = max(weights, key=weights.__getitem__)
        # A resolved incident goes before an open one.
        index = next((n for n, item in enumerate(parts[part]) if getattr(item, "resolved", True)), 0)
        weights[part] -= sizes.size(parts[part][index])
        drop(snapshot, part, index)


def take(items: list[ItemT], matches: Callable[[ItemT], bool]) -> ItemT | None:
    """Remove and return the last item that matches."""
    for index in range(len(items) - 1, -1, -1):
        if matches(items[index]):
            return items.pop(index)
    return None


def make_room(
    snapshot: Snapshot,
    part: str,
    spent: Callable[[Any], bool],
    worth: Callable[[Any], Any] = lambda item: item.time,
) -> None:
    """Remove one item: the first that is `spent`, which is no loss, or else the one of least `worth`."""
    items = getattr(snapshot, part)
    for index, item in enumerate(items):
        if spent(item):
            del items[index]
            return
    drop(snapshot, part, items.index(min(items, key=worth)))
