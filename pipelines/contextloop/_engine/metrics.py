"""The engine's metrics. No label takes its values from records."""

from enum import StrEnum

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]


class State(StrEnum):
    """A loop's state, by the name that probes, logs and metrics all use."""

    STARTING = "starting"
    RESTORING = "restoring"
    RUNNING = "running"
    STOPPING = "stopping"


def _counter(name: str, meaning: str) -> Counter:
    return Counter(f"contextloop_{name}", meaning, ["loop"])


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"contextloop_{name}", meaning, ["loop", *labels])


def _histogram(name: str, meaning: str, *buckets: float) -> Histogram:
    return Histogram(f"contextloop_{name}", meaning, ["loop"], buckets=buckets)


RECORDS = _counter("records", "Records read from the loop's source, forwarded copies included.")
FORWARDED = _counter("forwarded", "Records sent on to a partition of the source.")
DUPLICATES = _counter("duplicates", "Forwarded records dropped because they had been seen before.")
DEAD_LETTERS = _counter("dead_letters", "Records that could not be used.")
LIVE_RECORDS = _counter("live_records", "Rows published ahead of their checkpoint.")
RESTORED_RECORDS = _counter("restored_records", "Changelog records applied by recovery and by standbys.")
STORE_WIPES = _counter("store_wipes", "Stores wiped because they no longer matched their changelog.")
REBALANCES = _counter("rebalances", "Assignments of partitions received from the group.")

CHECKPOINT_SECONDS = _histogram(
    "checkpoint_seconds", "Time that a checkpoint took.", 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30
)
RECOVERY_SECONDS = _histogram(
    "recovery_seconds", "Time from an assignment until all of it was restored.", 0.5, 1, 3, 10, 30, 120, 600
)

LAG = _gauge("lag_records", "Offsets of the source that are not folded yet.")
CONTEXT_AGE = _gauge("context_age_seconds", "Time since the stalest partition's context was complete.")
RESTORE_REMAINING = _gauge("restore_remaining_records", "Changelog offsets left for recovery and standbys.")
CACHE_BYTES = _gauge("cache_bytes", "Encoded size of the rows in the cache.")
PINNED_BYTES = _gauge("pinned_bytes", "Encoded size of what waits for a checkpoint.")
STORE_BYTES = _gauge("store_bytes", "Size of the open RocksDB stores.")
PARTITIONS = _gauge("partitions", "Partitions that this worker holds.", "role")
STATE = _gauge("state", "1 for the state that the loop is in.", "state")


class LoopMetrics:
    """The counters and histograms of one loop, with the label bound once."""

    def __init__(self, loop: str) -> None:
        self.records = RECORDS.labels(loop)
        self.forwarded = FORWARDED.labels(loop)
        self.duplicates = DUPLICATES.labels(loop)
        self.dead_letters = DEAD_LETTERS.labels(loop)
        self.live_records = LIVE_RECORDS.labels(loop)
        self.restored_records = RESTORED_RECORDS.labels(loop)
        self.store_wipes = STORE_WIPES.labels(loop)
        self.rebalances = REBALANCES.labels(loop)
        self.checkpoint_seconds = CHECKPOINT_SECONDS.labels(loop)
        self.recovery_seconds = RECOVERY_SECONDS.labels(loop)
