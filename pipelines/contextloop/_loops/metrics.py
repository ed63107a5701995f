"""The slow loop's own metrics. Only the label `tool` takes its values from events, and it is capped."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge

from contextloop._memory.room import CAPS
from contextloop._record import Time
from contextloop._topology.slow import SlowAgent
from contextloop.pipeline._runtime import SKIP_REASONS

MAX_TOOL_LABELS = 20
TOOLS_DOWN = Gauge("contextloop_tools_down", "Tools and dependencies that this worker sees as down.")
TOOL_DOWN = Gauge("contextloop_tool_down", f"1 for each of the first {MAX_TOOL_LABELS} of those.", ["tool"])
OVER_CAP = Counter("contextloop_over_cap", "Rows evicted, and rules refused, at the cap of a kind.", ["kind"])
APP_SKIPPED = Counter("contextloop_app_skipped", "Events that a statistic or an agent left out.", ["reason"])


def start_counters() -> None:
    """An alert on a counter's increase misses the first one, unless the counter began at 0."""
    for kind in CAPS:
        OVER_CAP.labels(kind)
    for reason in SKIP_REASONS:
        APP_SKIPPED.labels(reason)


def take_counts(agent: SlowAgent) -> None:
    for counter, counts in ((OVER_CAP, agent.memory.over_cap), (APP_SKIPPED, agent.runtime.skipped)):
        while counts:
            label, count = counts.popitem()
            counter.labels(label).inc(count)


def report_outages(agents: Iterable[SlowAgent], now: Time) -> None:
    names = {name for agent in agents for name in agent.memory.outages.down(now)}
    TOOLS_DOWN.set(len(names))
    TOOL_DOWN.clear()
    for name in sorted(names)[:MAX_TOOL_LABELS]:
        TOOL_DOWN.labels(name).set(1)
