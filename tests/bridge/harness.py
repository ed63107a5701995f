"""Bridge processes, and the topics that they read."""

import json
import sys
import uuid
from contextlib import ExitStack

import yaml

from contextloop._local.process import free_ports
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire.admin import TopicAdmin
from contextloop._wire.dead_letters import DeadLetters
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import PATIENCE, create_topic, delete_topics, wait_until
from tests.support.workers import Worker, records, wait_folded


class Bridge(Worker):
    """It logs, answers probes and stops as a worker does."""

    def __init__(self, settings, file, environment, module):
        self.settings, self._log = settings, file.with_suffix(f".{uuid.uuid4().hex}.log")
        (self.port,) = free_ports(1)
        command = [sys.executable, "-m", module, "bridge", "--config", file]
        self._launch([*command, "--health-port", str(self.port)], environment)

    def wait_read(self, count):
        wait_until(
            lambda: self.metric("bridge_records_total") >= count, f"the bridge to read {count} records"
        )


class Scene(ExitStack):
    """One test's topics and bridges, in a namespace whose loops are running."""

    def __init__(self, settings, directory):
        super().__init__()
        self.settings, self._directory = settings, directory
        self._admin = TopicAdmin(settings, PATIENCE)
        self.name = uuid.uuid4().hex[:8]

    def topic(self, name, partitions=1):
        """Creates it, and returns its name without the namespace, as `produce` takes it."""
        name = f"{name}-{self.name}"
        create_topic(self._admin, name, partitions)
        self.callback(self.delete, name)
        return name

    def delete(self, topic):
        delete_topics(self._admin, [topic])

    def bridge(self, *sources, module="contextloop", **environment):
        named = [
            {**each, "topic": self.settings.name(each["topic"])} if "topic" in each else each
            for each in sources
        ]
        file = self._directory / "bridge.yaml"
        file.write_text(yaml.safe_dump({"name": self.name, "sources": named}))
        return self.enter_context(Bridge(self.settings, file, environment, module))

    def snapshots(self):
        wait_folded(self.settings)
        return records(self.settings, Topic.EPISODIC, Snapshot)

    def wait_events(self, subject, count):
        """The subject's snapshot, once it has taken at least `count` events and all else is folded too."""
        wait_until(
            lambda: self.snapshots().get(subject, Snapshot("")).events >= count, f"{count} on {subject}"
        )
        return self.snapshots()[subject]

    def dead_letters(self):
        with SchemaStore(self.settings) as store:
            return [each for each in DeadLetters(self._admin, store).waiting() if self.name in each.topic]


def encoded(*values):
    return [json.dumps(value).encode() for value in values]
