"""A rolling upgrade from a release and back, under load, with a client of each version reading throughout.

python -m bench.upgrade --brokers localhost:9092
"""

import contextlib
import itertools
import os
import subprocess
import sys
import time

import click

from bench import release
from bench.rig import ROOT, Rig, cpu_seconds, wait_until_ready
from bench.workload import Workload
from contextloop._events.json_form import format_event
from contextloop._events.text import to_json
from contextloop._events.types import Event
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.dead_letters import DeadLetters
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic

PATIENCE = 120
STAGES = (
    (["released"], "JSON"),
    (["released"], "Avro"),
    (["released", "new"], "Avro"),
    (["new"], "Avro"),
    (["released", "new"], "Avro"),
    (["released"], "Avro"),
)
"""The workers that share the partitions, and the form of the events."""
_TICKS_PER_SECOND = 20

# For each line that it is sent, it catches up, and prints the CPU time that it has used since it last
# printed, and the events in its runs.
_READER = f"""
import sys, time, contextloop
transport = contextloop.connect(timeout={PATIENCE})._transport
catch_up = getattr(transport, "wait_until_processed", None) or transport.settle  # The name in 0.1.0.
since = time.process_time()
for _ in sys.stdin:
    catch_up({PATIENCE})
    used = time.process_time() - since
    runs = [each for each in transport.mirror.snapshots.values() if each.subject.startswith("run/")]
    print(used, sum(each.events for each in runs), flush=True)
    since = time.process_time()
"""


class Trial:
    def __init__(self, rig, checkouts, cleanup):
        self._rig, self._checkouts = rig, checkouts
        self._events = Workload([]).events(10**9)
        self._producer = clients.producer(rig.settings)
        self._avro = cleanup.enter_context(SchemaStore(rig.settings)).writer(Event, Topic.EVENTS).encode
        self._sent = 0
        self._readers = {}
        for name, checkout in checkouts.items():
            environment = {**os.environ, **rig.settings.environment(), "PYTHONPATH": f"{checkout}/pipelines"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            reader = subprocess.Popen([sys.executable, "-c", _READER], env=environment, **pipes)
            self._readers[name] = cleanup.enter_context(reader)
            cleanup.callback(reader.kill)

    def start_worker(self, name):
        path = f"PYTHONPATH={self._checkouts[name]}/pipelines"
        data = self._rig.directory / name
        worker = self._rig.start(
            "env",
            path,
            sys.executable,
            "-m",
            "contextloop",
            "worker",
            "all",
            "--data",
            data,
            "--standbys",
            "1",
        )
        wait_until_ready(worker)
        return worker

    def send(self, rate, seconds, form):
        """`form` is `JSON`, or `Avro` as a new client writes it."""
        encode = self._avro if form == "Avro" else lambda event: to_json(format_event(event))
        topic, start = self._rig.settings.name(Topic.EVENTS), time.monotonic()
        for tick in range(seconds * _TICKS_PER_SECOND):
            time.sleep(max(0, start + tick / _TICKS_PER_SECOND - time.monotonic()))
            for event in itertools.islice(self._events, rate // _TICKS_PER_SECOND):
                self._producer.produce(topic, encode(event), event.subject)
                self._sent += 1
        self._producer.flush()

    def cpu_seconds(self):
        """Of each client since the last call. Each must have every event exactly once."""
        for reader in self._readers.values():
            print(file=reader.stdin, flush=True)
        answers = {name: reader.stdout.readline().split() for name, reader in self._readers.items()}
        if wrong := {name: each for name, each in answers.items() if each[1:] != [str(self._sent)]}:
            raise click.ClickException(f"{self._sent} events were sent, but the clients answer {wrong}")
        return {name: float(each[0]) for name, each in answers.items()}


@click.command(context_settings={"show_default": True})
@click.option("--brokers", default="localhost:9092")
@click.option("--rate", default=300, type=click.IntRange(_TICKS_PER_SECOND), help="Events a second.")
@click.option("--seconds", default=15, type=click.IntRange(1), help="Of each stage.")
def main(brokers, rate, seconds):
    """Print the CPU time for an event, of each client and of the workers."""
    with Rig(brokers) as rig, contextlib.ExitStack() as cleanup:
        trial, workers = Trial(rig, {"released": release.checkout(), "new": ROOT}, cleanup), {}
        for stage, form in STAGES:
            for name in workers.keys() - stage:
                (leaving := workers.pop(name)).terminate()
                leaving.wait(PATIENCE)
            workers |= {name: trial.start_worker(name) for name in stage if name not in workers}
            trial.cpu_seconds()
            before = cpu_seconds(*workers.values())
            trial.send(rate, seconds, form)
            used = {f"{name} client": each for name, each in trial.cpu_seconds().items()}
            used["workers"] = cpu_seconds(*workers.values()) - before
            costs = (f"{name} {1e6 * each / rate / seconds:5.0f} µs" for name, each in used.items())
            click.echo(f"{' and '.join(stage):17} workers, {form}:  {'   '.join(costs)}")
        with SchemaStore(rig.settings) as store:
            reasons = [letter.reason for letter in DeadLetters(TopicAdmin(rig.settings), store).waiting()]
        click.echo(f"Every event counted once. Dead letters: {len(reasons)} {sorted(set(reasons))[:3]}")


if __name__ == "__main__":
    main()
