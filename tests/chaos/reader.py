"""What any Kafka client sees of the context: committed records, decoded by fastavro from `schemas/`."""

import io
import json
import threading
import time
from pathlib import Path

import fastavro
from confluent_kafka import TopicPartition
from fastavro.schema import fingerprint, to_parsing_canonical_form

from contextloop._wire import clients
from contextloop._wire.topics import Topic

SCHEMAS = {
    Topic.EPISODIC: "snapshot",
    Topic.SEMANTIC: "semantic",
    Topic.PROCEDURAL: "playbook",
    Topic.STATS: "stat",
}

_SINGLE_OBJECT_HEADER = 10


def decoder(name, last_field=None, release=None):
    """With `last_field`, it reads no further, which is much cheaper. It also reads what `release` wrote."""
    ours, theirs = _schema(Path(__file__).parents[2], name), release and _schema(release, name)
    if last_field:
        del ours["fields"][[each["name"] for each in ours["fields"]].index(last_field) + 1 :]
    parsed, older = fastavro.parse_schema(ours), {}
    if theirs:
        mark = fingerprint(to_parsing_canonical_form(theirs), "CRC-64-AVRO")
        older[bytes.fromhex(mark)] = fastavro.parse_schema(theirs)
    return lambda value: fastavro.schemaless_reader(
        io.BytesIO(value[_SINGLE_OBJECT_HEADER:]), older.get(value[2:_SINGLE_OBJECT_HEADER], parsed)
    )


def _schema(checkout, name):
    path = checkout / "schemas" / f"{name}.avsc"
    return json.loads(path.read_text()) if path.exists() else None


class Observer:
    """Follows the context topics from their first record, so it sees what compaction later removes."""

    def __init__(self, settings, partitions, has_stats=True):
        self.rows = {topic: {} for topic in SCHEMAS}
        topics = [topic for topic in SCHEMAS if has_stats or topic is not Topic.STATS]
        self.places = [(topic, number) for topic in topics for number in range(partitions)]
        self.heartbeats = {}
        self.first_heartbeats = {}
        """Their offsets."""
        self.setbacks = []
        self.records = 0
        self.longest_pause = 0.0
        """Seconds between two heartbeats of one partition. Its reader may reset it."""
        self._heard = {}
        self._highest = {}
        self._topics = {settings.name(topic): topic for topic in SCHEMAS}
        self._read_version = {topic: decoder(name, "version") for topic, name in SCHEMAS.items()}
        self._read_heartbeat = decoder("heartbeat")
        self._consumer = clients.consumer(settings, {"fetch.wait.max.ms": 100, "fetch.error.backoff.ms": 100})
        self._consumer.assign([TopicPartition(settings.name(topic), n, 0) for topic, n in self.places])
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()
        self._consumer.close()

    def _run(self):
        while not self._stopping.is_set():
            for message in self._consumer.consume(1000, 0.05):
                if not message.error():
                    self._take(self._topics[message.topic()], message)

    def _take(self, topic, message):
        key, value = message.key().decode(), message.value()
        self.records += 1
        if key.startswith("_"):
            heartbeat = self._read_heartbeat(value)
            self._require_rise(topic, key, heartbeat["position"])
            self.first_heartbeats.setdefault((topic, message.partition()), message.offset())
            self.heartbeats[topic, message.partition()] = heartbeat
            now, place = time.monotonic(), (topic, message.partition())
            self.longest_pause = max(self.longest_pause, now - self._heard.get(place, now))
            self._heard[place] = now
        else:
            self._require_rise(topic, key, self._read_version[topic](value)["version"])
            self.rows[topic][key] = value

    def _require_rise(self, topic, key, version):
        previous = self._highest.get((topic, key), version)
        if version < previous:
            self.setbacks.append(f"{key} of {topic} went from {previous} back to {version}")
        self._highest[topic, key] = max(previous, version)
