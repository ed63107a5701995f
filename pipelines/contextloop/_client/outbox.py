"""Events and receipts that are not stored yet."""

from collections.abc import Callable
from typing import NamedTuple

from contextloop._errors import Unavailable

BUFFER_EVENTS = 50_000
BUFFER_BYTES = 64 << 20


class Position(NamedTuple):
    """Where an event is stored in `events`."""

    partition: int
    offset: int


Done = Callable[[Position | Unavailable], object]


def events_were(count: int) -> str:
    return "1 event was" if count == 1 else f"{count:,} events were"
