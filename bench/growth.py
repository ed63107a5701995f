"""How one fast worker's cost grows with subjects, events and partitions; recovery; and idle CPU."""

import shutil
import sys
import time

import psutil

from bench.draining import drain, our_position
from bench.framing import framed
from bench.rig import PARTITIONS, Rig, wait_until_ready
from bench.workload import OPEN_RUNS
from contextloop._events.types import Event, Fact

_EVENTS = 60_000
_KEYS = 150_000
_IDLE_SECONDS = 6
_IDLE_CLIENT = """
import contextloop, time
client = contextloop.connect()
print('"ready"', flush=True)
time.sleep(600)
"""


def growth_round(brokers, workload, scale):
    def rate(events=_EVENTS, open_runs=OPEN_RUNS, partitions=PARTITIONS):
        with Rig(brokers, partitions) as rig:
            count = rig.load(framed(workload.events(int(events * scale), open_runs)))
            return drain(rig, [rig.start_worker("fast")], our_position(rig), count)

    base = rate()
    grown = {
        "subjects": rate(2 * _EVENTS, open_runs=10 * OPEN_RUNS),
        "events": rate(10 * _EVENTS),
        "partitions": rate(partitions=10 * PARTITIONS),
        "two_workers": _two_workers(brokers, workload, int(3 * _EVENTS * scale)),
    }
    figures = {"growth_base_peak_mib": base.peak_mib}
    for name, result in grown.items():
        figures[f"growth_{name}_rate_ratio"] = (
            result.catch_up_events_per_second / base.catch_up_events_per_second
        )
        figures[f"growth_{name}_cpu_ratio"] = result.cpu_us_per_event / base.cpu_us_per_event
        figures[f"growth_{name}_peak_mib"] = result.peak_mib
    return figures | _recovery(brokers, int(_KEYS * scale)) | _idle(brokers)


def _two_workers(brokers, workload, count):
    with Rig(brokers) as rig:
        rig.load(framed(workload.events(count)))
        return drain(rig, [rig.start_worker("fast", disk) for disk in "ab"], our_position(rig), count)


def _recovery(brokers, keys):
    """Seconds from the start of a process to its `ready` line, with no keys, with its disk, and without."""
    with Rig(brokers) as rig:
        empty = _start_and_stop(rig)
        rig.load(
            framed(Event("fact", f"item/{number}", Fact("state", '"in stock"')) for number in range(keys))
        )
        worker = rig.start_worker("fast")
        drain(rig, [worker], our_position(rig), keys)
        worker.terminate()
        worker.wait(60)
        kept = _start_and_stop(rig)
        shutil.rmtree(rig.directory / "disk")
        wiped = _start_and_stop(rig)
    return {
        "start_empty_s": empty,
        "start_with_disk_s": kept,
        "recovery_s_per_million_keys": (wiped - kept) * 1e6 / keys,
    }


def _start_and_stop(rig):
    start, worker = time.monotonic(), rig.start_worker("fast")
    wait_until_ready(worker)
    seconds = time.monotonic() - start
    worker.terminate()
    worker.wait(60)
    return seconds


def _idle(brokers):
    with Rig(brokers) as rig:
        children = {loop: rig.start_worker(loop) for loop in ("fast", "slow")}
        children["client"] = rig.start(sys.executable, "-c", _IDLE_CLIENT)
        wait_until_ready(*children.values())
        processes = {name: psutil.Process(child.pid) for name, child in children.items()}
        time.sleep(2)
        for process in processes.values():
            process.cpu_percent()
        time.sleep(_IDLE_SECONDS)
        return {f"idle_{name}_cpu_percent": process.cpu_percent() for name, process in processes.items()}
