"""What every measurement needs: namespaces on one broker, processes, and figures with their spread."""

import contextlib
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil

from bench.framing import framed
from contextloop._events.json_form import format_event
from contextloop._events.text import to_json
from contextloop._local.kafka import FAST_JVM, LocalKafka
from contextloop._local.process import LOOPBACK, Child, free_ports
from contextloop._wire import clients
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.catalog import publish_schemas
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path.home() / ".cache" / "contextloop-bench"
PARTITIONS = 4


class Rig:
    """A fresh namespace and a directory. On exit its processes are killed and its topics deleted.

    Its processes run the version of contextloop that is in `checkout`.
    """

    def __init__(self, brokers, partitions=PARTITIONS, checkout=ROOT):
        self.checkout = checkout
        self.settings = Settings(brokers=brokers, namespace=f"bench-{uuid.uuid4().hex[:8]}")
        self.partitions = partitions
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        self.directory = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="contextloop-")))
        TopicAdmin(self.settings).create(self.partitions)
        self._cleanup.callback(self._delete_topics)
        publish_schemas(self.settings)
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def environment(self, address=None):
        """The variables of a process. `address` is a gateway's URL, to use in place of the brokers."""
        source = os.pathsep.join([str(ROOT), str(self.checkout / "pipelines")])
        ours = {"PYTHONPATH": source, "PYTHONDONTWRITEBYTECODE": ""}
        ours["CONTEXTLOOP_BROKERS"] = address or self.settings.brokers
        return {**os.environ, **self.settings.environment(), **ours}

    def start(self, *command, address=None):
        log = self.directory / f"{uuid.uuid4().hex}.log"
        child = Child(list(map(str, command)), log, self.environment(address))
        self._cleanup.callback(child.kill)
        return child

    def start_system(self, *command):
        return self.start(*command, self.settings.brokers, self.settings.namespace, self.directory)

    def start_worker(self, loop, disk="disk"):
        return self.start(
            sys.executable, "-m", "contextloop", "worker", loop, "--data", self.directory / disk
        )

    def start_loops(self):
        """A ready worker for each loop, by its name."""
        workers = {loop: self.start_worker(loop) for loop in ("fast", "slow")}
        wait_until_ready(*workers.values())
        return workers

    def start_gateway(self):
        """A ready gateway with no recall, and its URL."""
        (port,) = free_ports(1)
        options = ["--port", port, "--data", self.directory / f"gateway-{port}", "--no-recall"]
        wait_until_ready(gateway := self.start(sys.executable, "-m", "contextloop", "serve", *options))
        return gateway, f"http://{LOOPBACK}:{port}"

    def framed(self, events):
        """The events as this version's client writes them. A worker is slower to read another's schema."""
        if self.checkout == ROOT:
            return list(framed(events))
        lines = "\n".join(to_json(format_event(event)) for event in events).encode()
        command = [sys.executable, "-m", "bench.framing"]
        return pickle.loads(subprocess.check_output(command, input=lines, env=self.environment()))

    def load(self, records):
        """Put (subject, value) pairs on `events`, and return how many."""
        producer = clients.producer(self.settings, {"linger.ms": 20, "compression.type": "lz4"})
        topic, count = self.settings.name(Topic.EVENTS), 0
        for count, (subject, value) in enumerate(records, 1):
            producer.produce(topic, value, subject)
            if count % 20_000 == 0:
                producer.flush()
        producer.flush()
        return count

    def topics(self):
        names = clients.reach(self.settings).list_topics().topics
        return [name for name in names if self.settings.namespace in name]

    def _delete_topics(self):
        admin = clients.reach(self.settings)
        for deleted in admin.delete_topics(self.topics()).values():
            deleted.result()


def start_kafka(cleanup):
    """The address of a new broker, which lasts until the `ExitStack` closes."""
    directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="contextloop-")))
    return cleanup.enter_context(LocalKafka(directory, jvm=FAST_JVM)).brokers


def require_running(*children):
    for child in children:
        if child.exit_code is not None:
            raise SystemExit(f"a measured process exited with {child.exit_code}:\n{child.last_words(30)}")


def wait_until_ready(*children):
    """Until each has logged `"ready"`."""
    while not all(b'"ready"' in child.log.read_bytes() for child in children):
        require_running(*children)
        time.sleep(0.02)


def cpu_seconds(*children):
    require_running(*children)
    return sum(sum(psutil.Process(child.pid).cpu_times()[:2]) for child in children)


def spread(values):
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def quantile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
