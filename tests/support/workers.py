"""Real worker processes, and what a reader of their topics sees."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec, ResourceType
from prometheus_client.parser import text_string_to_metric_families

from contextloop._local.process import free_ports
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.records import Heartbeat, is_heartbeat
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, read_topic, wait_until

_ROOT = Path(__file__).parents[2]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Worker:
    """A process that takes the options of `contextloop worker`. Leaving its block kills it."""

    def __init__(self, settings, data, *arguments, module=("contextloop", "worker")):
        self.settings, self.data = settings, Path(data)
        self._command = [sys.executable, "-m", *module, "--data", str(data)]
        self._log = self.data.with_suffix(".log")
        self._arguments = arguments
        self.start()

    def start(self):
        (self.port,) = free_ports(1)
        return self._launch([*self._command, "--health-port", str(self.port), *self._arguments])

    def _launch(self, command, env=None):
        with self._log.open("w") as log:
            env = {**os.environ, **self.settings.environment(), **(env or {})}
            self.process = subprocess.Popen(command, env=env, cwd=_ROOT, stderr=log)
        return self

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.kill()
        if kind:
            print(self._log.read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0

    def log(self):
        """Fails if any whole line is not JSON."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def wait_ready(self):
        def is_ready():
            assert self.process.poll() is None, self._log.read_text()
            return self.get("/readyz")[0] == 200

        wait_until(is_ready, "the worker to be ready")
        return self

    def failure(self):
        """Wait for the worker to fail, and return its last words."""
        assert self.process.wait(PATIENCE) == 1
        last = [entry for entry in self.log() if entry["level"] == "critical"][-1]
        return last["message"] + last.get("exception", "")

    def get(self, path):
        try:
            with _DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=PATIENCE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"contextloop_{name}" and labels.items() <= sample.labels.items()
        )


def latest(settings, topic, decode):
    """The committed rows of a compacted topic, by key."""
    values = {m.key(): m.value() for m in read_topic(settings, topic) if not is_heartbeat(m.key())}
    return {key.decode(): decode(value) for key, value in values.items() if value is not None}


def records(settings, topic, cls):
    with SchemaStore(settings) as schemas:
        return latest(settings, topic, schemas.reader(cls).decode)


def heartbeats(settings, topic):
    """The last committed heartbeat of each partition."""
    values = {m.partition(): m.value() for m in read_topic(settings, topic) if is_heartbeat(m.key())}
    with SchemaStore(settings) as schemas:
        return {partition: schemas.reader(Heartbeat).decode(value) for partition, value in values.items()}


def end_offsets(settings, topic):
    admin = TopicAdmin(settings, PATIENCE)
    return admin.offsets(topic, admin.require([topic])[topic].partitions, OffsetSpec.latest())


def wait_folded(settings, source=Topic.EVENTS, context=Topic.EPISODIC, rounds=3):
    """Wait until all that is in the source is committed. Each round covers one more hop of forwarding."""
    passed = None
    for _ in range(rounds):
        ends = end_offsets(settings, source)
        if ends == passed:
            return

        def is_passed(ends=ends):
            beats = heartbeats(settings, context)
            return all(n in beats and beats[n].position >= end for n, end in ends.items())

        wait_until(is_passed, f"{context} to pass {ends}", interval=0.1)
        passed = ends


def produce_keyed(settings, pairs, topic=Topic.EVENTS):
    """Store (key, value) pairs, each on its key's home partition."""
    producer = clients.producer(settings, {"queue.buffering.max.messages": 0})
    producer.list_topics(settings.name(topic), PATIENCE)
    for key, value in pairs:
        producer.produce(settings.name(topic), value, key)
    assert producer.flush(PATIENCE) == 0


def set_topic_config(settings, topic, config):
    """Returns once the broker reports the new values."""
    admin = TopicAdmin(settings, PATIENCE).client
    changes = [ConfigEntry(*pair, incremental_operation=AlterConfigOpType.SET) for pair in config.items()]
    resource = ConfigResource(ResourceType.TOPIC, settings.name(topic), incremental_configs=changes)
    admin.incremental_alter_configs([resource])[resource].result()

    def is_applied():
        found = admin.describe_configs([resource])[resource].result()
        return all(found[name].value == value for name, value in config.items())

    wait_until(is_applied, "the new settings")
