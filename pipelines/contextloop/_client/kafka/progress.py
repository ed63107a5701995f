"""Waiting until every stored event has been through both loops."""

from collections.abc import Callable, Sequence
from functools import partial

from confluent_kafka.admin import OffsetSpec

from contextloop._client.kafka.mirror import Mirror
from contextloop._errors import Unavailable
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

OnProgress = Callable[[int], object]

_REACH_SECONDS = 10.0
_ROUNDS = 4
"""Folding an event may write more events: copies for its `about` subjects, or a `forget` for those owned."""


def wait_until_processed(
    settings: Settings, mirror: Mirror, patience: float, on_progress: OnProgress = lambda _: None
) -> None:
    """Return once the mirror's heartbeats have passed all that is stored now, and what follows from it.

    `on_progress` is told how many records are left. Raises `Unavailable` if the loops do not move for
    `patience` seconds.
    """
    admin = TopicAdmin(settings, max(patience, _REACH_SECONDS))
    partitions = admin.require([Topic.EVENTS])[Topic.EVENTS].partitions

    def wait(loop: str, ends: dict[int, int], outputs: Sequence[Topic]) -> None:
        def remaining() -> int:
            return sum(
                max(0, end - min(mirror.position(out, p) for out in outputs)) for p, end in ends.items()
            )

        def is_below(number: int) -> bool:
            return remaining() < number

        left = remaining()
        while left:
            on_progress(left)
            if not mirror.wait(partial(is_below, left), patience):
                raise Unavailable(
                    f"the events are stored, but the {loop} loop has not moved in {patience:g} s, "
                    f"with {left:,} records to go. Is `contextloop worker {loop}` running? "
                    "`contextloop doctor` can tell"
                )
            left = remaining()

    passed = None
    with mirror.demand.every_partition():
        for _ in range(_ROUNDS):
            ends = admin.offsets(Topic.EVENTS, partitions, OffsetSpec.latest())
            if ends == passed:
                break
            wait("fast", ends, [Topic.EPISODIC])
            passed = ends
    outputs = [Topic.SEMANTIC, Topic.PROCEDURAL, Topic.STATS]
    # The second round takes in the events that an app regrouped to other partitions in the first.
    for _ in range(2):
        wait("slow", admin.offsets(Topic.OBSERVATIONS, partitions, OffsetSpec.latest()), outputs)
    on_progress(0)
