"""`python -m bench.soak`: peak memory under extreme loads, and memory over time under a steady one."""

import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import replace

from bench.draining import drain, our_position
from bench.framing import framed
from bench.rig import Rig, require_running, wait_until_ready
from bench.workload import Workload
from contextloop._events.types import Event, Fact, ToolCall
from contextloop._local.kafka import LocalKafka
from contextloop._wire import clients
from contextloop._wire.topics import Topic
from tests.support.workers import end_offsets, heartbeats, latest

PARTS = ("runs", "million", "hot", "tools", "soak")

_EVENTS_PER_RUN = 4
_SOAK_EVENTS_PER_SECOND = 200
# At this rate the default caches would still be filling in the second half.
_SOAK_CACHE_MB = {"fast": 4, "slow": 1}
_SOAK_COLUMNS = 10
_AGENT = """
import contextloop, itertools, time
with contextloop.connect(subjects=["ticket/*"]) as client:
    print('"ready"', flush=True)
    for number in itertools.count():
        with client.run(intent="refund", about=[f"ticket/{number % 50}"]) as run:
            run.context()
            for step in range(4):
                run.check("get_order", {"id": number})
                run.record("get_order", {"id": number}, ok=step > 0, error=None if step else "timed out")
                time.sleep(0.05)
"""
_READER = """
import contextloop, time
with contextloop.connect():
    print('"ready"', flush=True)
    time.sleep(10**6)
"""


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--minutes", default=20.0, type=click.FloatRange(0.5), help="The length of the soak.")
@click.option("--brokers", help="A Kafka to use, in place of one started for the run.")
def main(parts, minutes, brokers):
    """Run these parts, or all. Figures are resident MiB. Needs Linux."""
    workload = Workload(())
    click.echo(f"events: {workload.name}")
    measures = {
        "runs": lambda rig: many_subjects(rig, _short_runs(workload, 100_000)),
        "million": lambda rig: many_subjects(rig, _facts(1_000_000)),
        "hot": lambda rig: both_loops(
            rig, (replace(e, subject="run/hot", about=[]) for e in workload.events(200_000))
        ),
        "tools": lambda rig: both_loops(rig, _distinct_tools(100_000)),
        "soak": lambda rig: soak(rig, workload, minutes * 60),
    }
    # On a busy machine a short session can lapse, and the rebalance would empty the caches.
    os.environ["CONTEXTLOOP_SESSION_TIMEOUT"] = "120"
    with ExitStack() as stack:
        if not brokers:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            brokers = stack.enter_context(LocalKafka(directory)).brokers
        for part in parts or PARTS:
            with Rig(brokers) as rig:
                for name, figure in measures[part](rig).items():
                    click.echo(f"{part}: {name}: {figure}")


def many_subjects(rig, events):
    count, worker = rig.load(framed(events)), rig.start_worker("fast")
    drain(rig, [worker], our_position(rig), count)
    folding = _peak(worker)
    worker.terminate()
    worker.wait(60)
    successor = rig.start_worker("fast", "empty-disk")
    wait_until_ready(successor)
    return {"events": count, "peak while folding": folding, "peak while restoring": _peak(successor)}


def both_loops(rig, events):
    count, fast, slow = rig.load(framed(events)), rig.start_worker("fast"), rig.start_worker("slow")
    drain(rig, [fast, slow], our_position(rig), count)
    _wait_for_slow_loop(rig, slow)
    return {
        "events": count,
        "peak of the fast worker": _peak(fast),
        "peak of the slow worker": _peak(slow),
        "bytes of the largest snapshot": max(latest(rig.settings, Topic.EPISODIC, len).values()),
        "semantic records": len(latest(rig.settings, Topic.SEMANTIC, len)),
    }


def soak(rig, workload, seconds):
    """Subjects are new throughout, so only a mirror that keeps them all should grow."""
    worker = (sys.executable, "-m", "contextloop", "worker", "--data", rig.directory / "disk")
    children = {
        f"{loop} worker": rig.start(*worker, loop, "--cache-mb", size)
        for loop, size in _SOAK_CACHE_MB.items()
    }
    children["agent"] = rig.start(sys.executable, "-c", _AGENT)
    children["client that keeps every subject"] = rig.start(sys.executable, "-c", _READER)
    wait_until_ready(*children.values())
    position = our_position(rig)
    producer, topic = clients.producer(rig.settings), rig.settings.name(Topic.EVENTS)
    records, samples, began, sent = framed(workload.events(sys.maxsize)), [], time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < seconds:
        require_running(*children.values())
        due = int(elapsed * _SOAK_EVENTS_PER_SECOND)
        for subject, value in itertools.islice(records, due - sent):
            producer.produce(topic, value, subject)
        sent = due
        producer.poll(0)
        position()
        samples.append((elapsed, [_heap(child) for child in children.values()]))
        time.sleep(0.25)
    fleet = [latest(rig.settings, topic, len).values() for topic in (Topic.SEMANTIC, Topic.PROCEDURAL)]
    figures = {
        "records of `events` folded": position(),
        "MiB of fleet records, which every mirror holds": round(sum(map(sum, fleet)) / 2**20, 1),
    }
    for index, name in enumerate(children):
        figures[name] = _trend([(at, sizes[index]) for at, sizes in samples], seconds)
    return figures


def _trend(samples, seconds):
    tenths = itertools.groupby(samples, lambda sample: int(sample[0] / seconds * _SOAK_COLUMNS))
    medians = " ".join(f"{statistics.median(size for _, size in tenth):.0f}" for _, tenth in tenths)
    late = [sample for sample in samples if sample[0] > seconds / 2]
    slope = statistics.linear_regression(*zip(*late, strict=True)).slope
    return f"{medians}; {slope * 60:+.2f} a minute in the second half"


def _short_runs(workload, count):
    for number, run in zip(range(count), itertools.cycle(workload.runs)):
        yield from (replace(event, subject=f"run/{number}") for event in run[:_EVENTS_PER_RUN])


def _facts(count):
    return (Event("fact", f"item/{number}", Fact("state", '"in stock"')) for number in range(count))


def _distinct_tools(count):
    """Each call fails, so each name also brings an error class."""
    for number in range(count):
        call = ToolCall(tool=f"tool_{number}", arguments="{}", ok=False, error="no such order")
        yield Event("tool_call", f"run/{number // 10}", call)


def _wait_for_slow_loop(rig, slow):
    ends = end_offsets(rig.settings, Topic.OBSERVATIONS)
    while True:
        require_running(slow)
        beats = heartbeats(rig.settings, Topic.SEMANTIC)
        if all(number in beats and beats[number].position >= end for number, end in ends.items()):
            return
        time.sleep(2)


def _peak(child):
    """The kernel's own high-water mark, which no sampling can miss."""
    return int(_mib(child, "VmHWM"))


def _heap(child):
    """Without the pages of program files, which the kernel drops and reads again as it likes."""
    return _mib(child, "RssAnon")


def _mib(child, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[1]) / 1024


if __name__ == "__main__":
    main()
