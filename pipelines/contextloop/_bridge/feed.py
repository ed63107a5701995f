"""What the bridge asks of a system that it reads."""

from typing import NamedTuple, Protocol

from contextloop._bridge.config import Source
from contextloop._record import Time

BATCH_RECORDS = 1000
BATCH_BYTES = 8 << 20
WAIT_SECONDS = 0.25
LAG_SECONDS = 2.0
"""How often a feed measures its lag."""


class Item(NamedTuple):
    """A record of a topic, or an entry of a stream."""

    source: Source
    origin: str | None
    """Names the sequence in which `offset` rises; None if the item has no place in one."""
    partition: int
    offset: int
    time: Time | None
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    fault: str | None = None
    """Why it is a dead letter, where the feed knows that already."""


class Feed(Protocol):
    name: str

    def read(self) -> list[Item]:
        """The next items, waiting briefly for one. Raises `Unavailable` if it may work later.

        Within a partition, an item comes only after every earlier one has been returned by this feed or
        acknowledged by any. Dropping repeats rests on that.
        """

    def acknowledge(self) -> None:
        """Everything that was read has been stored, and need not be read again."""

    def close(self) -> None: ...
