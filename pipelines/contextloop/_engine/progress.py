"""How far a partition has come, and whether Kafka still holds what it needs to go on from there."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from contextloop._engine.dedup import Highest
from contextloop._engine.failure import Failure

PROGRESS_KEY = "progress"


class Progress(msgspec.Struct, kw_only=True):
    """The one row of a partition's `progress` table. It is written in every checkpoint's transaction."""

    position: int
    """The next offset of the source."""
    partitions: int
    topic_ids: dict[str, str]
    version_base: int = 0
    """Added to an offset to make a version, so that versions rise even if the source is created again."""
    upstream_caught_up: int = 0
    highest: Highest = msgspec.field(default_factory=dict, name="marks")
    """It is stored under the name that release 0.1.0 gave it."""


class ProgressCodec:
    """JSON, so that an operator can read it and recovery needs no schema."""

    def encode(self, value: Progress) -> bytes:
        return msgspec.json.encode(value)

    def decode(self, data: bytes) -> Progress:
        return msgspec.json.decode(data, type=Progress)


class Source(NamedTuple):
    """What Kafka holds now, for one partition of a loop."""

    topic: str
    start: int
    end: int
    partitions: int
    topic_ids: dict[str, str]
    """The ids of the source and the changelogs, by name."""


def resume(saved: Progress | None, source: Source, *, has_rows: bool) -> tuple[Progress, list[str]]:
    """Where to go on from, and the gaps that an operator must accept first."""
    if saved is None:
        # Folding the source from its start onto existing rows would count it twice.
        position = source.end if has_rows else source.start
        first = Progress(position=position, partitions=source.partitions, topic_ids=source.topic_ids)
        lost = f"its tables have rows but its progress is gone, so it would skip to the end of {source.topic}"
        return first, [lost] if has_rows else []
    if saved.partitions != source.partitions:
        raise Failure(
            f"{source.topic} has {source.partitions} partitions but had {saved.partitions} when its state "
            "was written, so keys would miss their rows. Use a new namespace"
        )
    replaced = [name for name, known in saved.topic_ids.items() if source.topic_ids.get(name, known) != known]
    gaps = [f"topic {name} was deleted and created again" for name in replaced]
    resumed = msgspec.structs.replace(saved, topic_ids=source.topic_ids)
    if source.topic in replaced:
        _restart_at(resumed, source.start)
    elif saved.position > source.end:
        gaps.append(f"{source.topic} ends at offset {source.end} but was read up to {saved.position}")
        _restart_at(resumed, source.end)
        resumed.highest = {}
    elif saved.position < source.start:
        gaps.append(f"offsets {saved.position} to {source.start - 1} of {source.topic} were deleted unread")
        resumed.position = source.start
    return resumed, gaps


def _restart_at(progress: Progress, position: int) -> None:
    progress.version_base += progress.position
    progress.position = position


def gap_failure(partition: int, gaps: list[str]) -> Failure:
    until = datetime.fromtimestamp(time.time() + 3600, UTC)
    return Failure(
        f"partition {partition} has a gap: {'; '.join(gaps)}. What was lost cannot reach the context. "
        f"To go on without it, start the workers with --accept-gap-until {until:%Y-%m-%dT%H:%M:%SZ}"
    )
