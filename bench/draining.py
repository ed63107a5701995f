"""Timing a system as it works through a backlog, by the positions that it commits."""

import statistics
import time
from typing import NamedTuple

import psutil
from confluent_kafka import KafkaException, TopicPartition

from bench.rig import require_running
from contextloop._engine.progress import ProgressCodec
from contextloop._wire import clients
from contextloop._wire.topics import Topic

_PATIENCE = 120.0
_WARM_SHARE = 0.3


class Drain(NamedTuple):
    events_per_second: float
    cpu_us_per_event: float
    peak_mib: float


def our_position(rig):
    """A function for the events committed so far, from the fast loop's `progress` table."""
    reader = clients.consumer(rig.settings, {"fetch.wait.max.ms": 50})
    topic, positions = rig.settings.name(Topic.FAST_PROGRESS), {}
    reader.assign([TopicPartition(topic, number, 0) for number in range(rig.partitions)])

    def position():
        for message in reader.consume(1000, 0):
            if not message.error():
                positions[message.partition()] = ProgressCodec().decode(message.value()).position
        return sum(positions.values())

    return position


def group_position(rig):
    """The same for a peer, from its consumer group."""
    group = {"group.id": rig.settings.namespace, "isolation.level": "read_uncommitted"}
    reader = clients.consumer(rig.settings, group)
    places = [TopicPartition(rig.settings.name(Topic.EVENTS), number) for number in range(rig.partitions)]

    def position():
        try:
            return sum(max(0, place.offset) for place in reader.committed(places, 5))
        except KafkaException:
            return 0

    return position


def drain(children, position, total):
    """Wait until all is committed. The rate is a line fitted to the commits, less warm-up and the last."""
    processes = [psutil.Process(child.pid) for child in children]
    samples, peak, done, moved = [], 0, 0, time.monotonic()
    while done < total:
        require_running(*children)
        if time.monotonic() - moved > _PATIENCE:
            raise SystemExit(f"stuck at {done:,} of {total:,} events:\n{children[0].last_words(30)}")
        time.sleep(0.05)
        if (now_done := position()) > done:
            done, moved = now_done, time.monotonic()
            peak = max(peak, *(process.memory_info().rss for process in processes))
            if _WARM_SHARE * total <= done < total:
                samples.append((done, moved, sum(sum(process.cpu_times()[:2]) for process in processes)))
    if len(samples) < 2:
        raise SystemExit(f"{total:,} events were too few to time; raise --scale")
    events, times, cpu = zip(*samples, strict=True)
    seconds_each, cpu_each = (statistics.linear_regression(events, series).slope for series in (times, cpu))
    return Drain(1 / seconds_each, cpu_each * 1e6, peak / 2**20)
