"""The private half of `App`, on which our own memories run: agents that fold a whole batch at a time.

A user's agent gets a copy of each event and can be undone after any one, which is too slow for every event
of a fleet. Nothing here does I/O. A host, on Kafka or in memory, gives each agent its `Partition`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from contextloop._memory.table import Table
from contextloop._record import Record, Time

V = TypeVar("V")
R = TypeVar("R", bound=Record)

Route = Literal["direct", "forward", "broadcast"]
"""How a message came to its partition. Unless it is `direct`, another partition of the agent sent it."""


@dataclass(frozen=True, eq=False)
class Channel:
    """A topic that an agent reads. A key that starts with a prefix in `guests` has that class of value."""

    topic: str
    record: type[Record]
    guests: dict[str, type[Record]]


@dataclass(frozen=True, eq=False)
class StoredTable(Generic[R]):
    """A table whose changelog is `topic`. `live` is a topic that gets each change ahead of its commit."""

    topic: str
    record: type[R]
    heartbeats: bool
    live: str | None


class Message(msgspec.Struct, Generic[V], gc=False):
    """A value from a channel. `appended` is when it was stored there, and `version` rises with its offset."""

    value: V
    appended: Time
    version: int
    route: Route = "direct"
    key: bytes | None = None
    stored: Any = None
    """The host's own form of the message, from which it makes a dead letter."""


class Partition(Protocol):
    """What a host offers to one partition of an agent."""

    number: int
    count: int

    def rows(self, table: StoredTable[R]) -> Table[R]: ...

    def home(self, key: str) -> int:
        """The number of the partition that holds the key."""

    def pack(self, value: Record) -> bytes:
        """The value as `forward` takes it. Raises `BadRecord` if it is too large."""

    def forward(self, cause: Message[Any], keys: list[str], packed: bytes) -> None:
        """Send a copy to each key's partition of the agent's own source, at once and exactly once."""

    def broadcast(self, key: str, value: Record) -> None:
        """Have every other partition of the source get the value at least once. This one may get it too."""

    def send(self, channel: Channel, number: int, key: str, value: Record) -> None:
        """Send a value to a partition of the channel, in the same commit as the changes to the tables."""

    def dead_letter(self, message: Message[Any], reason: str, value: Record | None = None) -> None:
        """`value` takes the place of the message's, if only a part of its work is to be tried again."""


class Folder(Protocol):
    """One partition of an agent. A host makes a new one whenever it has undone or moved the partition."""

    def fold(self, batch: list[Message[Any]]) -> None: ...

    def end_batch(self) -> None:
        """Finish the rows that were changed. It comes before the tables are next written out."""

    def drain(self) -> Iterable[tuple[str, Record]]:
        """Give up what has gathered for the agent's sink, with the key of each value."""

    def expire(self, key: str, row: Any, now: Time, version: int) -> None:
        """Drop the row if its time has come. Every row of the agent's tables is offered now and then."""


@dataclass(frozen=True, eq=False)
class BatchAgent:
    name: str
    source: Channel
    tables: tuple[StoredTable[Any], ...]
    sink: Channel | None
    start: Callable[[Partition], Folder]
