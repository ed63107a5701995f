"""From a send in one process to `context()` in another, beside the release and two bare Kafka hops."""

import sys
import time

import psutil

from bench.pacing import Traffic, Watcher
from bench.release import side_by_side
from bench.rig import ROOT, Rig, quantile, require_running
from bench.steady import warm_up
from bench.systems.relay import QUICK_PRODUCER
from bench.systems.watcher import PROBE
from contextloop._events.text import to_json
from contextloop._memory import keys

_SECONDS = {500: 10, 50: 6}
"""How long each rate lasts. The ratios are for the first."""
_SHARES = {"p50": 0.5, "p99": 0.99}
_PROBES, _EVENTS_A_PROBE = 100, 25


def latency_round(brokers, workload, scale):
    def measure(checkout, name="latency", system=_product):
        with Rig(brokers, checkout=checkout) as rig:
            return {f"{name}_{label}": value for label, value in system(rig, workload, scale).items()}

    figures = measure(ROOT, "floor", _floor) | side_by_side(measure)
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
    traffic = Traffic(rig, workload, properties=QUICK_PRODUCER)
    watcher.delays_ms(warm_up(rig, traffic, scale))
    figures = _at_each_rate(traffic, watcher, scale)
    watcher.child.kill()
    figures |= _quantiles("fleet", _fleet_delays(rig, traffic, scale))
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


def _fleet_delays(rig, traffic, scale):
    """From a new tool's failure until another client has its fleet-wide record, at 500 events a second."""
    watcher, probes = Watcher(rig, "fleet"), []
    for number in range(round(_PROBES * scale)):
        tool = f"{PROBE}{number}"
        probes.append((keys.tool_key(tool, None).encode().hex(), 1, time.monotonic()))
        failure = {"tool": tool, "ok": False, "error": "no"}
        traffic.produce(
            "run/prober", to_json({"type": "tool_call", "subject": "run/prober", "payload": failure})
        )
        traffic.send(traffic.ready(_EVENTS_A_PROBE), 500)
    return watcher.delays_ms(probes)


def _quantiles(label, milliseconds):
    return {f"{label}_{suffix}_ms": quantile(milliseconds, share) for suffix, share in _SHARES.items()}
