"""From an event's scheduled send to its arrival in another process's client, beside two bare Kafka hops.

Timing from the schedule, not from the send, charges a sender that falls behind for its delay.
"""

import bisect
import contextlib
import gc
import itertools
import multiprocessing
import sys
import time
from collections import defaultdict
from typing import NamedTuple

import psutil

import contextloop
from bench.draining import our_position
from bench.rig import Rig, quantile, require_running
from bench.systems.relay import QUICK_PRODUCER, quick_consumer
from bench.throughput import framed
from contextloop._client.kafka.transport import KafkaTransport
from contextloop._client.subjects import Subjects
from contextloop._events.json_form import format_event
from contextloop._memory import keys
from contextloop._wire import clients
from contextloop._wire.topics import Topic
from tests.support.kafka import wait_until
from tests.support.workers import end_offsets

_PROBE_EVERY = 25


class Phase(NamedTuple):
    label: str | None
    """Names its figures; None if it has none."""
    rate: int
    seconds: int = 6


_PROBING = Phase(None, 500)
# The highest rate comes last, since it may leave a backlog.
PHASES = (
    Phase(None, 1000, 4),
    Phase("50", 50),
    Phase("500", 500),
    _PROBING,
    Phase("2000", 2000, 4),
    Phase("5000", 5000, 4),
)


def latency_round(brokers, workload):
    figures = {}
    events = list(workload.events(sum(phase.rate * phase.seconds for phase in PHASES)))
    for name, measure in (("floor", _floor), ("latency", _product)):
        with Rig(brokers) as rig:
            delays, busy = measure(rig, events)
        figures |= {f"{name}_{label}_busy_percent": percent for label, percent in busy.items() if label}
        for label, milliseconds in delays.items():
            for share, suffix in ((0.5, "p50"), (0.99, "p99")):
                figures[f"{name}_{label}_{suffix}_ms"] = quantile(milliseconds, share)
    for suffix in ("p50", "p99"):
        ours, floor = (figures[f"{name}_500_{suffix}_ms"] for name in ("latency", "floor"))
        figures[f"latency_{suffix}_vs_floor"] = ours / floor
    return figures


def _floor(rig, events):
    relay = rig.start_system(sys.executable, "-m", "bench.systems.relay")
    producer, topic = clients.producer(rig.settings, QUICK_PRODUCER), rig.settings.name(Topic.EVENTS)

    def send(record, _phase):
        producer.produce(topic, record[1], record[0])
        producer.poll(0)
        return record[0]

    with _reader(_read_bare, rig.settings) as arrivals:
        schedule, busy = _send_phases(iter(list(framed(events))), send)
        producer.flush()
        _wait_until_drained(lambda: sum(end_offsets(rig.settings, Topic.LIVE).values()), len(events))
    require_running(relay)
    return _delays(rig, schedule, arrivals), busy


def _product(rig, events):
    workers = [rig.start_worker("fast"), rig.start_worker("slow")]
    # The sender follows no topic, so that the cores hold one reader, as they do for the floor.
    client = contextloop.Client(KafkaTransport(rig.settings, Subjects([])))
    forms, probes = iter([format_event(event) for event in events]), {}
    counter = itertools.count()

    def send(form, phase):
        if phase is _PROBING and (number := next(counter)) % _PROBE_EVERY == 0:
            probes[keys.tool_key(f"probe{number}", None)] = time.monotonic()
            client.emit("tool_call", "run/probe", {"tool": f"probe{number}", "ok": False, "error": "no"})
        client.emit(**form)
        return form["subject"]

    with _reader(_read_client, rig.settings) as arrivals, client:
        schedule, busy = _send_phases(forms, send)
        client.flush()
        _wait_until_drained(our_position(rig), len(events) + len(probes))
    require_running(*workers)
    fleet = [(arrivals[key][0][1] - sent) * 1000 for key, sent in probes.items()]
    return {**_delays(rig, schedule, arrivals), "fleet": fleet}, busy


def _send_phases(items, send):
    """Returns each subject's events in order, as (phase, scheduled time), and how busy each phase was."""
    schedule, busy = defaultdict(list), {}
    gc.collect()
    gc.freeze()
    for phase in PHASES:
        time.sleep(2)
        psutil.cpu_percent()
        start = time.monotonic()
        for index, item in enumerate(itertools.islice(items, phase.rate * phase.seconds)):
            due = start + index / phase.rate
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            schedule[send(item, phase)].append((phase.label, due))
        busy[phase.label] = psutil.cpu_percent()
    return schedule, busy


def _wait_until_drained(position, total):
    wait_until(lambda: position() >= total, "the last events", interval=0.5)
    time.sleep(1)


def _delays(rig, schedule, arrivals):
    """An event has arrived with the first record of its subject whose version has reached its offset."""
    offsets, delays = defaultdict(list), defaultdict(list)
    for message in clients.read_topic(rig.settings, Topic.EVENTS, 30):
        offsets[message.key().decode()].append(message.offset())
    for subject, sends in schedule.items():
        for (label, due), offset in zip(sends, offsets[subject], strict=False):
            index = bisect.bisect_left(arrivals[subject], (offset, 0))
            if label is not None:
                delays[label].append((arrivals[subject][index][1] - due) * 1000)
    return delays


@contextlib.contextmanager
def _reader(read, settings):
    """Run `read` in a process. On exit, the dict that was yielded holds each key's (version, time) pairs."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=read, args=(settings, theirs), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    arrivals = defaultdict(list)
    try:
        yield arrivals
        ours.send("stop")
        for key, version, when in ours.recv():
            arrivals[key].append((version, when))
    finally:
        process.kill()


def _read_bare(settings, pipe):
    reader, seen = quick_consumer(settings, Topic.LIVE), []
    pipe.send("ready")
    while (message := reader.poll(0.1)) is not None or not pipe.poll():
        if message is not None and not message.error():
            seen.append((message.key().decode(), int(message.value()), time.monotonic()))
    pipe.send(seen)


def _read_client(settings, pipe):
    client, seen = contextloop.connect(settings.brokers, namespace=settings.namespace), []
    snapshots = client._transport.mirror.snapshots

    def note(topic, key):
        now = time.monotonic()
        seen.append((key, snapshots.version(snapshots.rows.get(key)), now))

    client._transport.listen(note)
    while client.context("any").status == "stale":
        time.sleep(0.1)
    pipe.send("ready")
    pipe.recv()
    pipe.send(seen)
