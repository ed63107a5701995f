"""What gateways spend on each event of the fleet, and on each agent that reads through them.

Every gateway follows all events, and serves only its own agents. So the two costs are measured apart:
with the fleet's events at two rates, and then at the lower one with the agents too. Two cores cannot carry
both the agents and the higher rate.
"""

import sys
import time

import psutil

from bench.pacing import Traffic, Watcher
from bench.release import side_by_side
from bench.rig import Rig, cpu_seconds, quantile, require_running, wait_until_ready
from bench.steady import RATE, warm_up
from bench.systems import agents

READERS = 200
GATEWAYS = 2
STEP_SECONDS = 10
"""An agent reads its context and makes a guarded call this often, about as a model would."""
QUIET_RATE = 50
_SECONDS = 10


def gateways_round(brokers, workload, scale):
    """Each reader is a Python client with a gateway's URL. Figures of CPU and memory are one gateway's."""

    def measure(checkout):
        with Rig(brokers, checkout=checkout) as rig:
            return {f"gateway_{name}": value for name, value in _measure(rig, workload, scale).items()}

    return side_by_side(measure, "gateway_cpu_us_per_event", "gateway_cpu_ms_per_step")


def _measure(rig, workload, scale):
    workers, traffic, seconds = rig.start_loops(), Traffic(rig, workload), _SECONDS * scale
    gateways, urls = zip(*(rig.start_gateway() for _ in range(GATEWAYS)), strict=True)
    warm_up(rig, traffic, scale)
    traffic.run(RATE, seconds / 2)
    busy = _busy_share(gateways, traffic, RATE, seconds)
    traffic.run(QUIET_RATE, seconds)  # The console's index catches up.
    following = _busy_share(gateways, traffic, QUIET_RATE, seconds)
    alone_mib = _mib(gateways)

    each = max(1, round(READERS * min(scale, 1) / GATEWAYS))
    command = [sys.executable, "-m", "bench.systems.agents", each, STEP_SECONDS]
    wait_until_ready(*(crowds := [rig.start(*command, address=url) for url in urls]))
    traffic.run(QUIET_RATE, 2 * STEP_SECONDS)
    began = time.monotonic()
    serving = _busy_share(gateways, traffic, QUIET_RATE, seconds)
    reads = [read for crowd in crowds for read in agents.reads(crowd, began)]
    if not reads:
        raise SystemExit(f"the agents made no read in {seconds:g} s:\n{crowds[0].last_words(30)}")
    steps_a_second = len(reads) / GATEWAYS / (time.monotonic() - began)
    busy_mib = _mib(gateways)

    # The watcher comes last, so that what it costs a gateway is in no other figure.
    watcher = Watcher(rig, address=urls[0])
    delays = watcher.delays_ms(traffic.run(QUIET_RATE, seconds))
    require_running(*workers.values(), *crowds)
    return {
        "cpu_us_per_event": busy / RATE * 1e6,
        "cpu_ms_per_step": (serving - following) / steps_a_second * 1000,
        "cpu_percent_per_reader": (serving - following) / each * 100,
        "steps_per_second": steps_a_second,
        "stale_reads_percent": sum(status == "stale" for status, _ in reads) / len(reads) * 100,
        "read_p50_ms": quantile([took for _, took in reads], 0.5),
        "read_p99_ms": quantile([took for _, took in reads], 0.99),
        "latency_p50_ms": quantile(delays, 0.5),
        "latency_p99_ms": quantile(delays, 0.99),
        "mib": alone_mib,
        "with_readers_mib": busy_mib,
    }


def _busy_share(gateways, traffic, rate, seconds):
    """The share of a core that a gateway takes while the fleet sends at this rate."""
    ready = traffic.ready(round(rate * seconds))
    before, began = cpu_seconds(*gateways), time.monotonic()
    traffic.send(ready, rate)
    return (cpu_seconds(*gateways) - before) / (time.monotonic() - began) / len(gateways)


def _mib(gateways):
    return sum(psutil.Process(each.pid).memory_info().rss for each in gateways) / len(gateways) / 2**20
