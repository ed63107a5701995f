"""Timing a system as it works through a backlog, by the positions that it commits."""

import statistics
import time
from typing import NamedTuple

import psutil
from confluent_kafka import KafkaException, TopicPartition

from bench.rig import cpu_seconds, require_running
from contextloop._engine.progress import ProgressCodec
from contextloop._wire import clients
from contextloop._wire.topics import Topic
from tests.support.workers import end_offsets

_PATIENCE = 120.0
_WARM_SHARE = 0.3


class Drain(NamedTuple):
    catch_up_events_per_second: float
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


def wait_until_folded(rig, patience=_PATIENCE):
    """Until the fast loop has committed all that is in `events` now."""
    position, total, deadline = our_position(rig), _records(rig), time.monotonic() + patience
    while (done := position()) < total:
        if time.monotonic() > deadline:
            raise SystemExit(f"the fast loop did not keep up: it is at {done:,} of {total:,} records")
        time.sleep(0.1)


def drain(rig, children, position, events):
    """Wait until all is committed. The rate is a line fitted to the commits, less warm-up and the last.

    Positions count the copies for other subjects too, so they are scaled to the number of `events`.
    """
    processes = [psutil.Process(child.pid) for child in children]
    samples, peak, done, total, moved = [], 0, 0, events, time.monotonic()
    while done < total or done < (total := _records(rig)):
        require_running(*children)
        if time.monotonic() - moved > _PATIENCE:
            raise SystemExit(f"stuck at {done:,} of {total:,} records:\n{children[0].last_words(30)}")
        time.sleep(0.05)
        if (now_done := position()) > done:
            done, moved = now_done, time.monotonic()
            peak = max(peak, *(process.memory_info().rss for process in processes))
            samples.append((done, moved, cpu_seconds(*children)))
    samples = [
        (done * events / total, *rest) for done, *rest in samples if _WARM_SHARE * total <= done < total
    ]
    if len(samples) < 2:
        raise SystemExit(f"{events:,} events were too few to time; raise --scale")
    folded, times, cpu = zip(*samples, strict=True)
    seconds_each, cpu_each = (statistics.linear_regression(folded, series).slope for series in (times, cpu))
    return Drain(1 / seconds_each, cpu_each * 1e6, peak / 2**20)


def _records(rig):
    return sum(end_offsets(rig.settings, Topic.EVENTS).values())
