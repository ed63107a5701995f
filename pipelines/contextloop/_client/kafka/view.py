"""What a Kafka client reads from: its mirror, with its own writes over the snapshots."""

from functools import partial

from contextloop._client.kafka.mirror import Mirror
from contextloop._client.own_writes import OwnWrites
from contextloop._wire.topics import Topic


class MirrorView:
    """A `View`. A write is dropped once its partition's heartbeat has passed it."""

    def __init__(self, mirror: Mirror) -> None:
        self.own_writes = OwnWrites(mirror.snapshots.get, partial(mirror.position, Topic.EPISODIC))
        mirror.on_position = self.own_writes.drop_folded
        mirror.demand.unconfirmed = self.own_writes.subjects
        self.snapshot = self.own_writes.snapshot
        self.semantic, self.playbook = mirror.semantic, mirror.playbook
        self.failing, self.stats = mirror.failing, mirror.stats
