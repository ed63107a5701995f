"""What all the partitions of a loop share. `App` provides it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Protocol

from contextloop._engine.batch import Batch
from contextloop._engine.forwarder import Forwarder
from contextloop._engine.hooks.member import Member
from contextloop._engine.metrics import LoopMetrics
from contextloop._engine.options import Options
from contextloop._engine.pace import Pace
from contextloop._engine.progress import Progress
from contextloop._engine.table import Cache, Codec, Outbox, Table
from contextloop._wire.records import Bundle, DeadLetter, Heartbeat
from contextloop._wire.settings import Settings
from contextloop._wire.store import Reader
from contextloop._wire.topics import Loop


class Shared(Protocol):
    role: Loop
    settings: Settings
    options: Options
    pace: Pace
    source_name: str
    has_upstream: bool
    """Whether another loop writes the source, with heartbeats among its records."""
    metrics: LoopMetrics
    cache_budget: Cache
    typed_tables: list[Table[Any]]
    progress: Table[Progress]
    outboxes: list[Outbox[Any]]
    forwarder: Forwarder
    heartbeat_codecs: dict[str, Codec[Heartbeat]]
    heartbeat_reader: Reader[Heartbeat]
    dead_letter_codec: Codec[DeadLetter]
    bundle_codec: Codec[Bundle]

    @property
    def member(self) -> Member: ...

    @property
    def written_topics(self) -> list[str]: ...

    def describe_topics(self) -> tuple[dict[str, str], int]: ...

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...

    async def deliver(self, partition: Any, batch: Batch) -> None: ...
