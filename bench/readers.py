"""What the rest of the fleet costs one agent: CPU while others work, and time and memory to connect.

Each release's clients read their own release's workers, since 0.1.0 is slow to read newer records.
"""

import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import time
from functools import partial

import click

from bench.release import side_by_side
from bench.rig import Rig, wait_until_ready
from contextloop._client.kafka.loader import Loader
from contextloop._events.json_form import format_event
from contextloop._events.text import from_json, to_json
from contextloop._events.types import ToolCall
from contextloop._wire import clients
from contextloop._wire.topics import Topic

RATE = 400
FINISHED_RUNS = 500
KINDS = ("lean", "integration", "default")
"""A client with `subjects=[]`, a default one that an integration uses, and a default one used directly."""

_SECONDS = 15
_WARM_UP_SECONDS = 4
_CONNECTIONS = 3
_PATIENCE = 120
_AGENT = [sys.executable, "-m", "bench.systems.reader"]


def readers_round(brokers, workload):
    """CPU is in milliseconds a second, and a growth is a ratio."""
    return side_by_side(partial(_measure, brokers, workload), *(f"{kind}_cpu_ms" for kind in KINDS))


def _measure(brokers, workload, checkout):
    with Rig(brokers, checkout=checkout) as rig:
        fleet = Fleet(rig, workload)
        fleet.finish_runs(FINISHED_RUNS)
        seconds, memory = fleet.connect()
        fleet.finish_runs(9 * FINISHED_RUNS)
        later_seconds, later_memory = fleet.connect()
        with fleet.agents(KINDS) as agents:
            usual = fleet.cpu_ms(agents, RATE, open_runs=1000)
            few = fleet.cpu_ms(agents, RATE, open_runs=100)
            quiet = fleet.cpu_ms(agents, RATE // 4, open_runs=1000)
    return {
        **{f"{kind}_cpu_ms": usual[kind] for kind in KINDS},
        "lean_cpu_growth_10x_open_runs": usual["lean"] / few["lean"],
        "lean_cpu_growth_4x_rate": usual["lean"] / quiet["lean"],
        "lean_connect_ms": later_seconds * 1000,
        "lean_connect_mib": later_memory / 2**20,
        "lean_connect_time_growth_10x_runs": later_seconds / seconds,
        "lean_connect_memory_growth_10x_runs": later_memory / memory,
    }


class Fleet:
    """One release's workers, the other agents' events, and the agents that are measured."""

    def __init__(self, rig, workload):
        self._rig, self._workload = rig, workload
        self._environment = rig.environment()
        self._producer = clients.producer(rig.settings, {"linger.ms": 0})
        self._phases = itertools.count()
        wait_until_ready(rig.start_worker("all"))

    def finish_runs(self, count):
        runs = itertools.islice(itertools.cycle(self._workload.runs), count)
        self._rig.load(self._records(sum(map(len, runs)), open_runs=1))
        with Loader(self._rig.settings, _PATIENCE) as loader:
            loader.wait_until_processed()

    def connect(self):
        """The median seconds and bytes of memory that a new process takes to connect with `subjects=[]`."""
        command = [*_AGENT, "lean"]
        lines = [subprocess.check_output(command, env=self._environment) for _ in range(_CONNECTIONS)]
        return [statistics.median(map(float, each)) for each in zip(*map(bytes.split, lines), strict=True)]

    @contextlib.contextmanager
    def agents(self, kinds):
        runs_file = self._rig.directory / "runs.json"
        runs_file.write_text(json.dumps([_calls(run) for run in self._workload.runs[:100]]))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with contextlib.ExitStack() as cleanup:
            agents = {}
            for kind in kinds:
                agent = subprocess.Popen([*_AGENT, kind, runs_file], env=self._environment, **pipes)
                agents[kind] = cleanup.enter_context(agent)
                cleanup.callback(agent.kill)
                agent.stdout.readline()
            yield agents

    def cpu_ms(self, agents, rate, open_runs):
        """Each agent's CPU while the others send evenly spaced events."""
        records = iter(list(self._records(rate * (_WARM_UP_SECONDS + _SECONDS), open_runs)))
        self._send(itertools.islice(records, rate * _WARM_UP_SECONDS), rate)
        before, began = _cpu_seconds(agents), time.monotonic()
        self._send(records, rate)
        after, seconds = _cpu_seconds(agents), time.monotonic() - began
        return {kind: (after[kind] - before[kind]) * 1000 / seconds for kind in agents}

    def _records(self, count, open_runs):
        """Events as JSON, which either release reads at full speed, of runs that no earlier call has used."""
        phase = next(self._phases)
        for event in self._workload.events(count, open_runs):
            event.subject = f"{event.subject}-{phase}"
            yield event.subject, to_json(format_event(event))

    def _send(self, records, rate):
        topic, began = self._rig.settings.name(Topic.EVENTS), time.monotonic()
        for index, (subject, value) in enumerate(records):
            time.sleep(max(0, began + index / rate - time.monotonic()))
            self._producer.produce(topic, value, subject)
        self._producer.flush()


def _calls(run):
    calls = [event.payload for event in run if isinstance(event.payload, ToolCall)]
    return [
        (call.tool, from_json(call.arguments), None if call.ok else call.error or "failed") for call in calls
    ]


def _cpu_seconds(agents):
    for agent in agents.values():
        print(file=agent.stdin, flush=True)
    answers = {kind: agent.stdout.readline().split() for kind, agent in agents.items()}
    if stale := [kind for kind, (_, reads) in answers.items() if int(reads)]:
        click.echo(f"Warning: the machine is too busy, as these agents read stale context: {stale}", err=True)
    return {kind: float(seconds) for kind, (seconds, _) in answers.items()}
