"""The whole pipeline, as its users meet it."""

import collections
import io
import json
import os
import subprocess
import sys

import avro.io
import avro.schema
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from contextloop._wire.topics import Topic
from examples.demo import story
from tests.support.commands import run_json
from tests.support.fleet import connect, settle
from tests.support.kafka import PATIENCE, wait_until
from tests.support.shared import AGENT_SETS, agent_events
from tests.support.workers import Worker, heartbeats


def read_plainly(brokers, topic):
    """The last value of each key, by a consumer that is told nothing of us."""
    config = {"bootstrap.servers": brokers, "group.id": "plain", "enable.auto.commit": False}
    consumer = Consumer(config | {"enable.partition.eof": True, "auto.offset.reset": "earliest"})
    unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, 0) for partition in unread])
    values = {}
    while unread:
        message = consumer.poll(PATIENCE)
        if message.error():
            assert message.error().code() == KafkaError._PARTITION_EOF
            unread.discard(message.partition())
        else:
            values[message.key().decode()] = message.value()
    consumer.close()
    return values


def test_plain_producers_in_and_a_plain_consumer_with_apache_avro_out(loops):
    producer = Producer({"bootstrap.servers": loops.brokers})
    for number in range(8):
        subject = f"run/plain-{number}"
        for key in (None, subject, f"any key {number}", None):
            payload = {"tool": "plain", "arguments": {"key": key}, "ok": False, "error": "no such order"}
            event = {"type": "tool_call", "subject": subject, "payload": payload}
            producer.produce(f"{loops.namespace}.events", json.dumps(event), key)
    assert producer.flush(PATIENCE) == 0
    with connect(loops) as client:
        settle(client)

    published = read_plainly(loops.brokers, f"{loops.namespace}.schemas")
    schemas = {bytes.fromhex(key): avro.schema.parse(text) for key, text in published.items()}

    def decode(value):
        assert value[:2] == b"\xc3\x01"
        return avro.io.DatumReader(schemas[value[2:10]]).read(avro.io.BinaryDecoder(io.BytesIO(value[10:])))

    def read(memory):
        values = read_plainly(loops.brokers, f"{loops.namespace}.context.{memory}")
        return {key: decode(value) for key, value in values.items()}

    episodic, semantic, procedural = read("episodic"), read("semantic"), read("procedural")
    assert [episodic[f"run/plain-{number}"]["events"] for number in range(8)] == [4] * 8
    assert episodic["_heartbeat/0"]["position"] > 0
    assert "32 of the last 32" in semantic["tool/plain"]["summary"]
    assert [record["occurrences"] for record in procedural.values() if record.get("name") == "plain"] == [32]


def test_the_demo_tells_its_story(loops, tmp_path, monkeypatch, capfd):
    for name, value in loops.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(story, "SAMPLES", 3)
    story.tell(tmp_path)
    told = capfd.readouterr().out
    for line in (
        'create_invoice(customer="c-410", due="10.03.2027")',
        "ben  create_invoice('c-77', '21.04.2027')  ok",
        "ben's context has ana's failure",
        "list_columns then change query (1/1)",
        "ben  sql('SELECT email_address FROM customers')  ok",
        "DOWN payments",
        "ana  charge(7)  ok: paid",
        "3 times: median",
    ):
        assert line in told


def test_real_logs_import_with_exact_counts_though_the_worker_is_killed(settings, tmp_path):
    files = [agent_events(name) for name in AGENT_SETS]
    events, calls, failures = 0, collections.Counter(), collections.Counter()
    for file in files:
        for event in map(json.loads, file.read_bytes().splitlines()):
            events += 1
            if event["type"] == "tool_call":
                tool = event["payload"]["tool"], event.get("scope")
                calls[tool] += 1
                failures[tool] += not event["payload"]["ok"]
    assert calls.total() > 40_000

    def folded():
        return sum(heartbeat.position for heartbeat in heartbeats(settings, Topic.EPISODIC).values())

    command = [sys.executable, "-m", "contextloop", "import", "--json", *files]
    with Worker(settings, tmp_path / "worker", "all") as worker:
        worker.wait_ready()
        environment = {**os.environ, **settings.environment()}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as importing:
            wait_until(lambda: worker.metric("records_total", loop="slow") > 0, "both loops to be at work")
            worker.kill()
            assert 0 < folded() < events
            worker.start()
            summary = json.loads(importing.stdout.read())
        assert (importing.returncode, summary["events"]) == (0, events)
        rows = run_json(settings, "tools")
    found = {(row["tool"], row["scope"]): (row["calls"], row["failures"]) for row in rows}
    assert found == {tool: (calls[tool], failures[tool]) for tool in calls}
