"""`python -m bench.gaps`: the longest time that a partition's context stands still when workers stop."""

import itertools
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import click
from confluent_kafka import TopicPartition

from bench.rig import Rig, wait_until_ready
from contextloop._local.kafka import LocalKafka
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire import clients
from contextloop._wire.records import is_heartbeat
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import wait_until

_SUBJECTS = 1000
_EVENTS_PER_SECOND = 200
_SETTLE_SECONDS = 2
_STATIC_SESSION_SECONDS = 45


class Traffic:
    """Sends steady events, and times each partition's news: a version higher than any seen on it."""

    def __init__(self, rig):
        self._rig = rig
        self._news = defaultdict(list)
        self._versions = defaultdict(lambda: -1)
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._send, self._read)]
        for thread in self._threads:
            thread.start()

    def close(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def settle(self):
        """Wait for committed news on every partition, and then for any late rebalance."""
        for pause in (_SETTLE_SECONDS, 0):
            self._wait_for_news(time.monotonic())
            time.sleep(pause)

    def longest_gap(self, reader, since):
        series = (
            [since, *(t for t in self._news[reader, n] if t > since)] for n in range(self._rig.partitions)
        )
        return max(later - earlier for times in series for earlier, later in itertools.pairwise(times))

    def _wait_for_news(self, since):
        series = [self._news["committed", number] for number in range(self._rig.partitions)]
        wait_until(lambda: all(times and times[-1] > since for times in series), "news on every partition")

    def _send(self):
        producer, topic = clients.producer(self._rig.settings), self._rig.settings.name(Topic.EVENTS)
        for number in itertools.count():
            subject = f"item/{number % _SUBJECTS}"
            producer.produce(topic, f'{{"type": "step", "subject": "{subject}"}}', subject)
            producer.poll(0)
            if self._stopping.wait(1 / _EVENTS_PER_SECOND):
                return

    def _read(self):
        settings = self._rig.settings
        readers = {
            settings.name(Topic.LIVE): ["client"],
            settings.name(Topic.EPISODIC): ["client", "committed"],
        }
        consumer = clients.consumer(settings, {"fetch.wait.max.ms": 100})
        with closing(consumer), SchemaStore(settings) as schemas:
            peek = schemas.reader(Snapshot).leading("version")
            consumer.assign([TopicPartition(t, n, 0) for t in readers for n in range(self._rig.partitions)])
            while not self._stopping.is_set():
                message = consumer.poll(0.1)
                if message is None or message.error() or is_heartbeat(message.key()):
                    continue
                (version,) = peek(message.value())
                for place in ((reader, message.partition()) for reader in readers[message.topic()]):
                    if version > self._versions[place]:
                        self._versions[place] = version
                        self._news[place].append(time.monotonic())


class Pair:
    """Two workers that each run both loops."""

    def __init__(self, rig, traffic, static):
        self._rig, self._traffic, self._static = rig, traffic, static
        self._workers = {name: self._start(name) for name in "ab"}
        wait_until_ready(*self._workers.values())
        traffic.settle()

    def rolling_restart(self):
        for name, worker in self._workers.items():
            worker.terminate()
            worker.wait(60)
            assert worker.exit_code == 0, worker.last_words()
            self._restart(name)

    def kill_and_restart(self):
        self._workers["a"].kill()
        self._restart("a")

    def kill_for_good(self):
        self._workers["a"].kill()
        self._traffic.settle()

    def _restart(self, name):
        self._workers[name] = self._start(name)
        wait_until_ready(self._workers[name])
        self._traffic.settle()

    def _start(self, name):
        static = ("--instance-id", name, "--session-timeout", _STATIC_SESSION_SECONDS) if self._static else ()
        data = ("--data", self._rig.directory / name)
        return self._rig.start(sys.executable, "-m", "contextloop", "worker", "all", *data, *static)


_SCENARIOS = {
    False: {
        "rolling restart": Pair.rolling_restart,
        "kill -9, restarted": Pair.kill_and_restart,
        "kill -9, not restarted": Pair.kill_for_good,
    },
    True: {
        "rolling restart, with --instance-id": Pair.rolling_restart,
        "kill -9, restarted, with --instance-id": Pair.kill_and_restart,
    },
}


@click.command(context_settings={"show_default": True})
@click.option("--brokers", default=1, type=click.Choice([1, 3]))
def main(brokers):
    """Print each scenario's longest gap, for a client and for a reader of committed snapshots only."""
    click.echo(f"{'':40} {'client':>8} {'committed':>10}")
    with tempfile.TemporaryDirectory() as directory, LocalKafka(Path(directory), nodes=brokers) as kafka:
        for static, scenarios in _SCENARIOS.items():
            with Rig(kafka.brokers) as rig, closing(Traffic(rig)) as traffic:
                pair = Pair(rig, traffic, static)
                for name, scenario in scenarios.items():
                    began = time.monotonic()
                    scenario(pair)
                    client, committed = (traffic.longest_gap(r, began) for r in ("client", "committed"))
                    click.echo(f"{name:40} {client:6.1f} s {committed:8.1f} s")


if __name__ == "__main__":
    main()
