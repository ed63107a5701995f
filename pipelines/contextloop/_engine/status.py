"""What the outside may know of a loop. The event loop writes it, and the threads of `health` read it."""

import logging
import time
from typing import TYPE_CHECKING

from contextloop._engine import metrics
from contextloop._engine.metrics import State
from contextloop._record import SECOND

if TYPE_CHECKING:
    from contextloop._engine.assignment import Assignment
    from contextloop._engine.table import Cache

_log = logging.getLogger(__name__)


class Status:
    def __init__(self, loop: str) -> None:
        self.loop = loop
        self.turned_at = self.moved_at = time.monotonic()
        self.is_ready = False
        """It stays so through rebalances, which would otherwise use up a disruption budget."""
        self._caught_up = time.time()
        metrics.CONTEXT_AGE.labels(loop).set_function(lambda: max(0.0, time.time() - self._caught_up))
        self.enter(State.STARTING)

    def enter(self, state: State, **fields: object) -> None:
        self.state = state
        self.is_ready = state is State.RUNNING or (self.is_ready and state is State.RESTORING)
        for each in State:
            metrics.STATE.labels(self.loop, each).set(each is state)
        _log.info("%s", state, extra={"fields": {"loop": self.loop, **fields}})

    def update(self, assignment: "Assignment | None", cache: "Cache") -> None:
        self.turned_at = time.monotonic()
        if assignment is None:
            return
        self.moved_at = assignment.moved_at
        partitions = assignment.partitions.values()
        if assignment.is_restored:
            if self.state is State.RESTORING:
                self.enter(
                    State.RUNNING, active=sorted(assignment.actives), standby=sorted(assignment.standbys)
                )
            oldest = min((p.committed_caught_up / SECOND for p in partitions), default=time.time())
            self._caught_up = oldest or self._caught_up
        stores = [store for of_partition in assignment.stores.values() for store in of_partition.values()]
        metrics.LAG.labels(self.loop).set(sum(partition.lag for partition in partitions))
        metrics.RESTORE_REMAINING.labels(self.loop).set(
            sum(r.remaining for r in assignment.restorers.values())
        )
        metrics.CACHE_BYTES.labels(self.loop).set(cache.weight)
        metrics.PINNED_BYTES.labels(self.loop).set(sum(partition.pinned_weight for partition in partitions))
        metrics.STORE_BYTES.labels(self.loop).set(sum(store.size() for store in stores))
        metrics.PARTITIONS.labels(self.loop, "active").set(len(assignment.actives))
        metrics.PARTITIONS.labels(self.loop, "standby").set(len(assignment.standbys))
