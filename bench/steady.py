"""Both loops in steady state, beside the release: their CPU for an event, and their highest rate."""

import itertools
import sys
import time

from bench.draining import wait_until_folded
from bench.pacing import Traffic, Watcher
from bench.release import side_by_side
from bench.rig import Rig, cpu_seconds, quantile, require_running, wait_until_ready
from bench.systems import agents

RATE = 400
P99_MS = 100
_SECONDS = 10
_STEP_SECONDS = 4
_RATES = [round(RATE * 2 ** (step / 3), -1) for step in range(-2, 25)]
"""Each is 26% above the last, so a ratio of two is known no better than that."""
_AGENTS, _AGENT_PAUSE = 3, 0.5


def steady_round(brokers, workload, scale):
    """There is no reader. The cost includes what the workers spend on waiting."""

    def measure(checkout):
        with Rig(brokers, checkout=checkout) as rig:
            workers, traffic = rig.start_loops(), Traffic(rig, workload)
            warm_up(rig, traffic, scale)
            ready = traffic.ready(round(RATE * _SECONDS * scale) + RATE)
            traffic.send(ready[:RATE], RATE)
            before = {loop: cpu_seconds(worker) for loop, worker in workers.items()}
            traffic.send(ready[RATE:], RATE)
            spent = {loop: cpu_seconds(worker) - before[loop] for loop, worker in workers.items()}
            wait_until_folded(rig, patience=5)
        figures = {f"steady_{loop}_cpu_us": each * 1e6 / (len(ready) - RATE) for loop, each in spent.items()}
        return figures | {"steady_cpu_us": sum(figures.values())}

    return side_by_side(measure, "steady_cpu_us")


def rate_round(brokers, workload, scale):
    """There are four readers, each a process with a client on Kafka.

    One is a default client that watches one run in seven, and stops the clock. Three are agents with
    `subjects=[]`, which work on their own runs at two steps a second, and must not be told `stale`.
    The rate rises until it has failed twice in a row.
    """

    def measure(checkout):
        with Rig(brokers, checkout=checkout) as rig:
            workers, traffic, watcher = rig.start_loops(), Traffic(rig, workload), Watcher(rig)
            command = [sys.executable, "-m", "bench.systems.agents", 1, _AGENT_PAUSE]
            wait_until_ready(*(working := [rig.start(*command) for _ in range(_AGENTS)]))
            watcher.delays_ms(warm_up(rig, traffic, scale))
            figures, passed = {}, []
            for rate in _RATES:
                began = time.monotonic()
                delays = watcher.delays_ms(traffic.run(rate, _STEP_SECONDS * scale))
                require_running(*workers.values(), *working)
                statuses = {status for each in working for status, _ in agents.reads(each, began)}
                p99 = figures[f"rate_{rate:.0f}_p99_ms"] = quantile(delays, 0.99)
                passed.append(p99 < P99_MS and "stale" not in statuses)
                if passed[-2:] == [False, False]:
                    break
        return figures | {"highest_rate": max(itertools.compress(_RATES, passed), default=0)}

    return side_by_side(measure, "highest_rate")


def warm_up(rig, traffic, scale):
    """Open all the runs, and fill the snapshots of the busy subjects. Returns the events that are timed."""
    timed = traffic.run(1500, 3 * scale)
    wait_until_folded(rig)
    return timed
