"""Brings a store level with its changelog: to a fixed end in recovery, and for ever on a standby."""

import asyncio
import time

from contextloop._engine.batch import Batch, LogEnd
from contextloop._engine.metrics import LoopMetrics
from contextloop._engine.store import Store


class Restorer:
    """It finishes by position and not by its last record, since markers use up offsets."""

    def __init__(self, store: Store, end: int, metrics: LoopMetrics) -> None:
        self.store = store
        self.fetch_from = store.position
        self.moved_at = time.monotonic()
        self.restored = asyncio.Event()
        self._end = LogEnd(end, end, time.time())
        self._target = end
        self._metrics = metrics
        self._apply([], store.position)

    @property
    def remaining(self) -> int:
        return max(0, self._end.written - self.store.position)

    def saw_end(self, end: LogEnd) -> None:
        self._end = end

    async def receive(self, batch: Batch) -> None:
        rows = [(r.key, r.value) for r in batch.records if r.key and not r.key.startswith(b"_")]
        self._apply(rows, batch.end)
        self._metrics.restored_records.inc(len(rows))

    def _apply(self, rows: list[tuple[bytes, bytes | None]], position: int) -> None:
        self.store.write(rows, position, caught_up=self._end.time if position >= self._end.readable else 0)
        self.moved_at = time.monotonic()
        if position >= self._target:
            self.restored.set()
