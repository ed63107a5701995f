"""The topics of a namespace, and their settings. `Settings.name(topic)` is a topic's full name."""

from enum import StrEnum

_MINUTE_MS = 60_000
_HOUR_MS = 60 * _MINUTE_MS
_DAY_MS = 24 * _HOUR_MS

MAX_EVENT_BYTES = 1_048_588
"""The largest batch that `events` takes, which is Kafka's default."""

MAX_RECORD_BYTES = 2 << 20
"""The largest batch that the other topics take: a dead letter holds a whole event and more."""

TOMBSTONE_RETENTION_MS = 2 * _DAY_MS
"""A store or mirror that is further behind than half of this may have missed a deletion."""

REBUILD_SECONDS = TOMBSTONE_RETENTION_MS / 2 / 1000
"""A mirror does not go on from a bookmark or a bundle that is older than this."""


class Topic(StrEnum):
    EVENTS = "events"
    EPISODIC = "context.episodic"
    LIVE = "context.live"
    SEMANTIC = "context.semantic"
    PROCEDURAL = "context.procedural"
    STATS = "context.stats"
    RECEIPTS = "receipts"
    DEAD_LETTERS = "dead-letters"
    SCHEMAS = "schemas"
    # The rest are private: only our own code reads them.
    BUNDLES = "context.bundles"
    OBSERVATIONS = "observations"
    OWNERS = "owners"
    APP_TABLES = "app.tables"
    FAST_PROGRESS = "fast.progress"
    SLOW_PROGRESS = "slow.progress"


class Loop(StrEnum):
    """`Settings.name(loop)` is the loop's consumer group."""

    FAST = "fast"
    SLOW = "slow"


SOURCES = {Loop.FAST: Topic.EVENTS, Loop.SLOW: Topic.OBSERVATIONS}
PROGRESS = {Loop.FAST: Topic.FAST_PROGRESS, Loop.SLOW: Topic.SLOW_PROGRESS}

CONTEXT_TOPICS = (Topic.EPISODIC, Topic.SEMANTIC, Topic.PROCEDURAL)
"""The three memories, which readers mirror. The heartbeats on their partitions give the context's age."""

BUNDLED = (Topic.SEMANTIC, Topic.PROCEDURAL)
"""The tables whose rows the slow loop also copies to `Topic.BUNDLES`."""

ADDED_TOPICS = frozenset({Topic.STATS, Topic.BUNDLES, Topic.APP_TABLES})
"""A namespace of release 0.1.0 lacks these. Readers do without them, and a worker creates them if it may."""

SINGLE_PARTITION = frozenset({Topic.DEAD_LETTERS, Topic.SCHEMAS})
"""Every other topic has as many partitions as `events`, so that a key has the same partition in each."""


def transactional_id(namespace: str, loop: str, partition: int) -> str:
    return f"{namespace}.{loop}-{partition}"


# Kafka drops only whole, closed segments, and by default closes one after 7 days. Append time keeps a
# producer's clock from holding a segment back.
def _expiring(retention_ms: int, segment_ms: int, max_bytes: int = MAX_RECORD_BYTES) -> dict[str, str]:
    return {
        "cleanup.policy": "delete",
        "message.timestamp.type": "LogAppendTime",
        "max.message.bytes": str(max_bytes),
        "retention.ms": str(retention_ms),
        "segment.ms": str(segment_ms),
    }


# Small segments also keep short the uncompacted tail, which every mirror and recovery has to read.
_COMPACTED = {
    "cleanup.policy": "compact",
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": str(MAX_RECORD_BYTES),
    "segment.ms": str(_HOUR_MS),
    "segment.bytes": str(64 << 20),
    "max.compaction.lag.ms": str(6 * _HOUR_MS),
    "delete.retention.ms": str(TOMBSTONE_RETENTION_MS),
}

CONFIGS = {
    Topic.EVENTS: _expiring(7 * _DAY_MS, 12 * _HOUR_MS, MAX_EVENT_BYTES),
    Topic.EPISODIC: _COMPACTED,
    Topic.LIVE: _expiring(10 * _MINUTE_MS, 10 * _MINUTE_MS),
    Topic.SEMANTIC: _COMPACTED,
    Topic.PROCEDURAL: _COMPACTED,
    Topic.STATS: _COMPACTED,
    Topic.BUNDLES: _expiring(_HOUR_MS, _HOUR_MS),
    Topic.RECEIPTS: _expiring(7 * _DAY_MS, 12 * _HOUR_MS),
    Topic.DEAD_LETTERS: _expiring(7 * _DAY_MS, 12 * _HOUR_MS),
    Topic.SCHEMAS: _COMPACTED,
    Topic.OBSERVATIONS: _expiring(7 * _DAY_MS, 12 * _HOUR_MS),
    Topic.OWNERS: _COMPACTED,
    Topic.APP_TABLES: _COMPACTED,
    Topic.FAST_PROGRESS: _COMPACTED,
    Topic.SLOW_PROGRESS: _COMPACTED,
}
