"""The bridge between a real Kafka or Redis and the real loops."""

import io
import json
import signal
from datetime import UTC, datetime

import fastavro
import pytest
import redis

from contextloop._local.kafka import LocalKafka
from contextloop._local.process import free_ports
from contextloop._wire.diagnosis import diagnose
from contextloop._wire.framing import by_id
from contextloop._wire.settings import Settings
from tests.bridge import crashing
from tests.bridge.harness import Scene, encoded
from tests.bridge.old_broker import without_topic_ids
from tests.sources.samples import CLOUDEVENT, otlp_request, otlp_tool_span
from tests.support.kafka import PATIENCE, fresh_namespace, produce, wait_until
from tests.support.programs import server
from tests.support.stand_in import stand_in
from tests.support.workers import Worker

PRICES = {"type": "fact", "subject": "product/{sku}", "payload": {"name": "price", "value": "{price}"}}


def notes(subject, numbers):
    return [
        {"type": "note", "subject": subject, "id": f"n{n}", "about": [f"{subject}/copy"]} for n in numbers
    ]


def facts(snapshot):
    return {fact.name: fact.value for fact in snapshot.facts}


class Redis:
    def __init__(self, directory):
        (self._port,), self._directory = free_ports(1), directory
        self.url = f"redis://127.0.0.1:{self._port}"
        self.client = redis.Redis.from_url(self.url)

    def running(self):
        durable = ["--appendonly", "yes", "--dir", self._directory]
        return server(
            "redis-server",
            ["--bind", "127.0.0.1", "--port", self._port, *durable],
            self._port,
            self._directory,
        )

    def add(self, stream, events):
        with self.client.pipeline() as pipeline:
            for value in encoded(*events):
                pipeline.xadd(stream, {"data": value})
            pipeline.execute()


@pytest.fixture
def streams(tmp_path):
    streams = Redis(tmp_path)
    with streams.running() as streams.server, streams.client:
        yield streams


def test_topics_become_events_and_bad_records_dead_letters(scene):
    prices, cloud, late = scene.topic("prices", 2), scene.topic("cloud"), scene.topic("late")
    rows = [{"sku": "a", "price": 5}, {"price": 6}, {"sku": "b", "draft": True}, {"sku": "a", "price": 7}]
    produce(scene.settings, prices, [*encoded(*rows), b"\xff{", None], key="a")
    binary = {f"ce_{name}": value for name, value in CLOUDEVENT.items() if name != "data"}
    produce(scene.settings, cloud, encoded(CLOUDEVENT["data"]), headers=binary)
    produce(scene.settings, cloud, encoded({**CLOUDEVENT, "id": "2", "data": {"name": "free", "value": 0}}))
    produce(scene.settings, late, encoded(*notes("doc/late", range(3))))
    sources = [
        {"topic": prices, "map": [{"when": "!draft", **PRICES}]},
        {"topic": cloud, "format": "cloudevents"},
        {"topic": late, "start": "latest"},
    ]
    bridge = scene.bridge(*sources).wait_ready()
    bridge.wait_read(8)
    outcomes = [
        bridge.metric("bridge_records_total", outcome=name) for name in ("sent", "skipped", "dead_letter")
    ]
    assert (outcomes, bridge.get("/healthz")[0]) == ([4, 2, 2], 200)
    bridge.stop()
    assert "ready" in [entry["message"] for entry in bridge.log()]

    snapshots = scene.snapshots()
    assert facts(snapshots["product/a"]) == {"price": "7"}
    assert facts(snapshots["doc/pricing plans"]) == {"pro": "49", "free": "0"}
    missing, undecodable = scene.dead_letters()
    assert (missing.offset, missing.reason) == (1, "subject: the record has no value for `product/{sku}`")
    assert (undecodable.offset, undecodable.key, undecodable.value) == (4, b"a", b"\xff{")

    produce(scene.settings, late, encoded(*notes("doc/late", [3])))
    again = scene.bridge(*sources)
    assert scene.wait_events("doc/late", 1).events == 1
    assert again.metric("bridge_records_total") == 1


def test_avro_waits_out_the_registry_and_refuses_only_bad_records(scene):
    time = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}
    fields = [{"name": "sku", "type": "string"}, {"name": "price", "type": ["null", "long"]}, time]
    schema, at = {"type": "record", "name": "Price", "fields": fields}, datetime(2026, 7, 1, tzinfo=UTC)
    fastavro.schemaless_writer(body := io.BytesIO(), schema, {"sku": "avro", "price": 9, "at": at})
    outage = [503, 503]

    def registry(path, *_):
        if path.startswith("/subjects/"):
            return 200, {"id": 1 if "events" in path else 2}
        if outage:
            return outage.pop(), {}
        return (
            (200, {"schema": json.dumps(schema)})
            if path == "/schemas/ids/7"
            else (404, {"error_code": 40403})
        )

    topic, good = scene.topic("avro"), by_id(7) + body.getvalue()
    produce(scene.settings, topic, [good, good[:7], by_id(8) + body.getvalue(), b"{}"])
    produce(scene.settings, topic, [body.getvalue()], headers={"__value_schema_id": by_id(7)})
    with stand_in(registry) as url:
        source = {"topic": topic, "format": "avro", "map": {**PRICES, "timestamp": "{at}"}}
        bridge = scene.bridge(source, CONTEXTLOOP_REGISTRY_URL=url)
        snapshot = scene.wait_events("product/avro", 2)
    assert (facts(snapshot), snapshot.earliest) == ({"price": "9"}, at.timestamp() * 10**6)
    assert bridge.metric("bridge_retries_total") >= 2
    bridge.stop()  # Which waits for its dead letters to be stored.
    assert [letter.offset for letter in scene.dead_letters()] == [1, 2, 3]


def test_a_topic_that_is_made_anew_is_not_taken_for_repeats(scene):
    for first in (0, 3):
        topic = scene.topic("again")
        produce(scene.settings, topic, encoded(*notes("doc/again", range(first, first + 3))))
        bridge = scene.bridge({"topic": topic})
        assert scene.wait_events("doc/again", first + 3).events == first + 3
        bridge.stop()
        scene.delete(topic)


def test_an_odd_span_is_a_dead_letter_and_the_rest_of_its_batch_is_kept(scene):
    topic = scene.topic("spans")
    produce(scene.settings, topic, encoded(otlp_request({"traceId": 7}, otlp_tool_span(scene.name))))
    bridge = scene.bridge({"topic": topic, "format": "otlp"})
    assert scene.wait_events(f"run/{scene.name}", 1).events == 1
    bridge.stop()
    (letter,) = scene.dead_letters()
    assert "spans[0].traceId" in letter.reason


def test_topics_are_told_apart_on_a_broker_that_gives_them_no_ids(scene):
    topics = [scene.topic("one"), scene.topic("two")]
    for first, topic in zip((0, 5), topics, strict=True):
        produce(scene.settings, topic, encoded(*notes("doc/old", range(first, first + 5))))
    with without_topic_ids(scene.settings.brokers) as proxy:
        findings = diagnose(Settings(brokers=proxy, namespace=scene.settings.namespace), PATIENCE)
        assert any("give topics no ids" in finding.found for finding in findings)
        bridge = scene.bridge(*({"topic": topic} for topic in topics), CONTEXTLOOP_BROKERS=proxy)
        bridge.wait_read(10)
        bridge.stop()
    assert scene.snapshots()["doc/old"].events == 10


@pytest.mark.parametrize("system", ["kafka", "redis"])
def test_a_crash_loses_and_doubles_nothing(scene, loops, request, system):
    subject, count = f"doc/{system}", 1500
    events = [*notes(subject, range(5)), {"type": "note"}, *notes(subject, range(5, count))]
    if system == "kafka":
        source = {"topic": scene.topic("notes")}
        environment = {"CONTEXTLOOP_KAFKA_PROPERTIES": "session.timeout.ms=6000"}
        produce(scene.settings, source["topic"], encoded(*events))
    else:
        streams = request.getfixturevalue("streams")
        source, environment = {"stream": scene.name, "field": "data"}, {"CONTEXTLOOP_REDIS_URL": streams.url}
        streams.add(scene.name, events)
    repeats = loops.metric("duplicates_total")

    assert (
        scene.bridge(source, module=crashing.__name__, **environment).process.wait(PATIENCE)
        == -signal.SIGKILL
    )
    assert crashing.STORED - 1 <= scene.snapshots()[subject].events < count
    scene.bridge(source, **environment).wait_read(len(events))

    assert scene.wait_events(subject, count).events == scene.snapshots()[f"{subject}/copy"].events == count
    assert loops.metric("duplicates_total") - repeats >= crashing.STORED - 1
    assert len(scene.dead_letters()) == 1


def test_two_replicas_read_a_stream_exactly_through_a_kill_and_an_outage(scene, streams):
    source = {"stream": scene.name, "field": "data"}
    both = [scene.bridge(source, CONTEXTLOOP_REDIS_URL=streams.url) for _ in range(2)]
    for bridge in both:
        bridge.wait_ready()
    streams.add(scene.name, notes("doc/both", range(3000)))
    first, *_ = wait_until(lambda: [each for each in both if each.metric("bridge_records_total")], "a read")
    (second,) = set(both) - {first}
    first.kill()
    streams.server.kill()
    wait_until(lambda: second.metric("bridge_retries_total"), "the bridge to miss Redis")
    assert second.get("/healthz")[0] == 200
    with streams.running():
        assert second.process.poll() is None
        wait_until(lambda: is_serving(streams.client), "Redis to load its data")
        streams.add(scene.name, notes("doc/both", range(3000, 3100)))
        assert scene.wait_events("doc/both", 3100).events == 3100
        second.stop()
        assert streams.client.xinfo_groups(scene.name)[0]["pending"] == 0


def test_an_outage_of_kafka_loses_and_doubles_nothing(streams, tmp_path):
    # A killed broker may not register again until its last session has run out.
    brief = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
    with (
        LocalKafka(tmp_path / "kafka", properties=brief) as kafka,
        fresh_namespace(kafka.brokers) as settings,
        Scene(settings, tmp_path) as scene,
    ):
        bridge = scene.bridge({"stream": scene.name, "field": "data"}, CONTEXTLOOP_REDIS_URL=streams.url)
        streams.add(scene.name, notes("doc/outage", range(1000)))
        bridge.wait_read(1)
        kafka.kill()
        streams.add(scene.name, notes("doc/outage", range(1000, 2000)))
        wait_until(lambda: bridge.metric("bridge_retries_total"), "the bridge to miss Kafka")
        assert bridge.get("/healthz")[0] == 200
        kafka.start()
        bridge.wait_read(2000)
        with Worker(settings, tmp_path / "worker", "fast"):
            assert scene.wait_events("doc/outage", 2000).events == 2000


def is_serving(client):
    try:
        return client.ping()
    except redis.ConnectionError:
        return False


def test_a_streams_fields_are_the_record(scene, streams):
    add, other = streams.client.xadd, f"{scene.name}:other"
    add(scene.name, {"type": "fact", "subject": "doc/fields", "payload": '{"name": "a", "value": 1}'}, "1-1")
    add(
        scene.name,
        {"type": "fact", "subject": "doc/fields", "payload": '{"name": "b", "value": 2}'},
        "1-999999",
    )
    entry = add(other, {"body": "{}"})
    sources = {"stream": scene.name}, {"stream": other, "field": "data"}
    scene.bridge(*sources, CONTEXTLOOP_REDIS_URL=streams.url)
    assert facts(scene.wait_events("doc/fields", 2)) == {"a": "1", "b": "2"}
    (letter,) = wait_until(scene.dead_letters)
    assert (letter.key, letter.value, letter.reason) == (
        entry,
        b'{"body":{}}',
        "the entry has no field `data`",
    )

    streams.client.delete(scene.name)
    add(scene.name, {"type": "note", "subject": "doc/fields"})
    assert scene.wait_events("doc/fields", 3).events == 3
