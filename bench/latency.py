"""From `emit` in one process to `context()` in another, with both loops, beside two bare Kafka hops."""

import sys
import time

import psutil

import contextloop
from bench.pacing import Traffic, Watcher
from bench.rig import Rig, quantile, require_running
from bench.steady import warm_up
from bench.systems.relay import QUICK_PRODUCER
from bench.systems.watcher import PROBE
from contextloop._client.kafka.transport import KafkaTransport
from contextloop._client.subjects import Subjects
from contextloop._events.json_form import format_event
from contextloop._memory import keys

_SECONDS = {500: 10, 50: 6}
"""How long each rate lasts. The ratios are for the first."""
_SHARES = {"p50": 0.5, "p99": 0.99}
_PROBES, _EVENTS_A_PROBE = 100, 25


def latency_round(brokers, workload, scale):
    figures = {}
    for name, measure in (("floor", _floor), ("latency", _product)):
        with Rig(brokers) as rig:
            figures |= {f"{name}_{label}": value for label, value in measure(rig, workload, scale).items()}
    for suffix in _SHARES:
        ours, floor = (figures[f"{name}_500_{suffix}_ms"] for name in ("latency", "floor"))
        figures[f"latency_{suffix}_vs_floor"] = ours / floor
    return figures


def _floor(rig, workload, scale):
    rig.start_system(sys.executable, "-m", "bench.systems.relay")
    traffic, watcher = Traffic(rig, workload, properties=QUICK_PRODUCER), Watcher(rig, "bare")
    watcher.delays_ms(traffic.run(1500, 3 * scale))
    return _at_each_rate(traffic, watcher, scale)


def _product(rig, workload, scale):
    workers, watcher = rig.start_loops(), Watcher(rig)
    # The sender follows no topic, so that the cores hold one reader, as they do for the floor.
    with contextloop.Client(KafkaTransport(rig.settings, Subjects([]))) as client:
        traffic = Traffic(
            rig,
            workload,
            prepare=lambda events: map(format_event, events),
            send=lambda form: client.emit(**form),
        )
        watcher.delays_ms(warm_up(rig, traffic, scale))
        figures = _at_each_rate(traffic, watcher, scale)
        watcher.child.kill()
        figures |= _quantiles("fleet", _fleet_delays(rig, client, traffic, scale))
    require_running(*workers.values())
    return figures


def _at_each_rate(traffic, watcher, scale):
    figures = {}
    for rate, seconds in _SECONDS.items():
        ready = traffic.ready(round(rate * seconds * scale))
        time.sleep(1)
        psutil.cpu_percent()
        timed = traffic.send(ready, rate)
        figures[f"{rate}_busy_percent"] = psutil.cpu_percent()
        figures |= _quantiles(rate, watcher.delays_ms(timed))
    return figures


def _fleet_delays(rig, client, traffic, scale):
    """From a new tool's failure until another client has its fleet-wide record, at 500 events a second."""
    watcher, probes = Watcher(rig, "fleet"), []
    for number in range(round(_PROBES * scale)):
        tool = f"{PROBE}{number}"
        probes.append((keys.tool_key(tool, None).encode().hex(), 1, time.monotonic()))
        client.emit("tool_call", "run/prober", {"tool": tool, "ok": False, "error": "no"})
        traffic.send(traffic.ready(_EVENTS_A_PROBE), 500)
    return watcher.delays_ms(probes)


def _quantiles(label, milliseconds):
    return {f"{label}_{suffix}_ms": quantile(milliseconds, share) for suffix, share in _SHARES.items()}
