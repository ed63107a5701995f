"""Brings a loop's status and gauges up to date. It stands apart so that `status` needs no Faust."""

import time

from contextloop._engine import metrics
from contextloop._engine.assignment import Assignment
from contextloop._engine.metrics import State
from contextloop._engine.status import Status
from contextloop._engine.table import Cache
from contextloop._record import SECOND


def update(status: Status, assignment: Assignment | None, cache: Cache) -> None:
    status.turned_at = time.monotonic()
    if assignment is None:
        return
    status.moved_at = assignment.moved_at
    partitions = assignment.partitions.values()
    if assignment.is_restored:
        if status.state is State.RESTORING:
            status.enter(
                State.RUNNING, active=sorted(assignment.actives), standby=sorted(assignment.standbys)
            )
        oldest = min((p.committed_caught_up / SECOND for p in partitions), default=time.time())
        status.caught_up = oldest or status.caught_up
    stores = [store for of_partition in assignment.stores.values() for store in of_partition.values()]
    metrics.LAG.labels(status.loop).set(sum(partition.lag for partition in partitions))
    metrics.RESTORE_REMAINING.labels(status.loop).set(sum(r.remaining for r in assignment.restorers.values()))
    metrics.CACHE_BYTES.labels(status.loop).set(cache.weight)
    metrics.PINNED_BYTES.labels(status.loop).set(sum(partition.pinned_weight for partition in partitions))
    metrics.STORE_BYTES.labels(status.loop).set(sum(store.size() for store in stores))
    metrics.PARTITIONS.labels(status.loop, "active").set(len(assignment.actives))
    metrics.PARTITIONS.labels(status.loop, "standby").set(len(assignment.standbys))
