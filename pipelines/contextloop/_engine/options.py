"""How a worker runs, apart from how it reaches Kafka."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    """Durations are in seconds."""

    data: Path
    instance_id: str | None = None
    session_timeout: float = 6.0
    standbys: int = 0
    cache_bytes: int = 32 << 20
    """The encoded size of the rows that each loop caches. Decoded, they take several times as much."""
    accept_gap_until: float = 0.0
    """Gaps are accepted until this Unix time, so that a flag left in place does not hide the next one."""
    health_host: str = "127.0.0.1"
    health_port: int | None = None

    checkpoint_interval: float = 0.35
    """The least time between checkpoints. News of a failed call passes one in each loop, and should reach
    other agents within a second. A shorter interval takes time from the live records."""
    heartbeat_interval: float = 1.0
    """The time between an idle loop's heartbeats, and the longest between checkpoints under a backlog."""
    checkpoint_timeout: float = 45.0
    stall_timeout: float = 120.0
    sweep_period: float = 3600.0
    """The time that one pass over a table's rows takes."""
