"""Against a real Apicurio, and Confluent's own serializers."""

import dataclasses
import json
import uuid
from datetime import UTC, datetime

import httpx
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.serialization import MessageField, SerializationContext

import contextloop
from contextloop._bridge.config import Source
from contextloop._bridge.feed import Item
from contextloop._bridge.translator import Translator
from contextloop._errors import InvalidSetting, Unavailable
from contextloop._events.types import Event, Fact
from contextloop._events.validation import Validator
from contextloop._local.process import free_ports
from contextloop._local.stack import LocalStack
from contextloop._sources.mapping import Rule
from contextloop._wire import codec, framing
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import Heartbeat
from contextloop._wire.registry import Registry
from contextloop._wire.schema import definition, schema_of
from contextloop._wire.settings import Settings
from contextloop._wire.store import SchemaStore
from contextloop._wire.topics import Topic
from tests.support.commands import run, run_json
from tests.support.kafka import PATIENCE, produce, read_topic, wait_until
from tests.support.programs import server
from tests.support.stand_in import stand_in
from tests.wire.records import sample

BEAT = sample(Heartbeat)


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    port, spare = free_ports(2)
    options = [
        "-Dquarkus.http.host=127.0.0.1",
        f"-Dquarkus.http.port={port}",
        f"-DCoreEnvironmentBean.socketProcessIdPort={spare}",
        "-Dregistry.enable.sentry=false",
    ]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    with server("apicurio", options, port, tmp_path_factory.mktemp("apicurio")):
        rule = {"compatibility": "FULL"}
        wait_until(lambda: httpx.put(f"{url}/config", json=rule, timeout=PATIENCE).is_success, "Apicurio")
        yield url


@pytest.fixture
def registered(settings, apicurio):
    return dataclasses.replace(settings, registry_url=apicurio)


def fact(subject, value):
    payload = ("contextloop.Fact", {"name": "plan", "value": json.dumps(value)})
    return {"type": "fact", "subject": subject, "timestamp": datetime.now(UTC), "payload": payload}


def newer_event_schema():
    newer = definition(Event)
    newer["fields"].insert(0, {"name": "region", "type": "string", "default": "eu"})
    return json.dumps(newer)


def test_confluents_serializers_work_with_the_loops_and_recovery_needs_no_registry(registered, tmp_path):
    confluent = SchemaRegistryClient({"url": registered.registry_url})
    events = registered.name(Topic.EVENTS)
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    in_header = {"schema.id.serializer": id_in_header, **by_topic}
    serializers = {
        "doc/latest": AvroSerializer(
            confluent, None, conf={"auto.register.schemas": False, "use.latest.version": True, **by_topic}
        ),
        "doc/newer": AvroSerializer(confluent, newer_event_schema(), conf=by_topic),
        "doc/header": AvroSerializer(confluent, schema_of(Event).text, conf=in_header),
    }
    with LocalStack(tmp_path / "first", registered, own_kafka=False):
        for subject, serialize in serializers.items():
            context = SerializationContext(events, MessageField.VALUE, [])
            value = serialize(fact(subject, "pro"), context)
            produce(registered, Topic.EVENTS, [value], headers=context.headers)
        produce(registered, Topic.EVENTS, [framing.by_id(999_999) + b"body"])
        with contextloop.connect(**vars(registered)) as client:
            client.emit("fact", "doc/ours", {"name": "plan", "value": "pro"})
            client.emit("tool_call", "run/1", {"tool": "sql", "ok": False, "error": "no such table"})
            wait_until(lambda: all("pro" in client.context(subject).text for subject in serializers))
        wait_until(lambda: any(m.key()[:1] != b"_" for m in read_topic(registered, Topic.SEMANTIC)))
        (letter,) = wait_until(lambda: run_json(registered, "dead-letters"))
    assert "no schema ids/999999" in letter["reason"]

    deserialize = AvroDeserializer(confluent, conf=by_topic)

    def read(topic):
        messages = [m for m in read_topic(registered, topic) if not m.value().endswith(b"body")]
        return [
            deserialize(m.value(), SerializationContext(m.topic(), MessageField.VALUE, m.headers()))
            for m in messages
            if not m.headers()
        ]

    assert "doc/ours" in {event["subject"] for event in read(Topic.EVENTS)}
    assert {*serializers, "doc/ours"} <= {record.get("subject") for record in read(Topic.EPISODIC)}
    assert any("caught_up" in record for record in read(Topic.EPISODIC))
    assert any("sql" in record.get("key", "") for record in read(Topic.SEMANTIC))

    with stand_in(lambda *_: (503, {})) as broken:
        down = dataclasses.replace(registered, registry_url=broken)
        with (
            LocalStack(tmp_path / "empty", down, own_kafka=False),
            contextloop.connect(**vars(down)) as client,
        ):
            produce(down, Topic.EVENTS, [b'{"type": "note", "subject": "doc/newer", "payload": "later"}'])
            wait_until(lambda: "later" in client.context("doc/newer").text)
            assert "pro" in client.context("doc/newer").text


def id_in_header(payload, context, schema_id):
    """Confluent's header form with an id: its own function needs a GUID, which this Apicurio lacks."""
    context.headers.append((framing.SCHEMA_HEADER, schema_id.id_to_bytes()))
    return payload


def test_the_bridge_reads_what_confluents_serializer_wrote(apicurio):
    fields = [{"name": "sku", "type": "string"}, {"name": "price", "type": ["null", "long"]}]
    schema = json.dumps({"type": "record", "name": "Price", "fields": fields})
    confluent = SchemaRegistryClient({"url": apicurio})
    serialize = AvroSerializer(confluent, schema, conf={"subject.name.strategy.type": "TOPIC"})
    value = serialize({"sku": "a", "price": 9}, SerializationContext("prices", MessageField.VALUE))
    rule = {"type": "fact", "subject": "product/{sku}", "payload": {"name": "price", "value": "{price}"}}
    source = Source("prices", "avro", True, "", [Rule(rule, "map")])
    item = Item(source, "origin", 0, 0, None, None, value, [])
    translator = Translator(Settings(registry_url=apicurio), Validator())

    (event,), _ = translator.events(item)
    assert (event.subject, event.payload) == ("product/a", Fact("price", "9"))
    with pytest.raises(BadRecord, match="no schema ids/999999"):
        translator.events(item._replace(value=framing.by_id(999_999) + value[5:]))


def test_a_subject_that_holds_something_incompatible_is_a_setting_error(registered):
    other = {"type": "record", "name": "Order", "fields": [{"name": "total", "type": "int"}]}
    confluent = SchemaRegistryClient({"url": registered.registry_url})
    confluent.register_schema(registered.name("events-value"), Schema(json.dumps(other)))
    with pytest.raises(InvalidSetting, match=r"refused our schema for \w+\.events-value"):
        SchemaStore(registered).writer(Event, Topic.EVENTS)


def test_a_url_without_its_path_is_an_outage_and_not_a_bad_record(registered):
    wrong = dataclasses.replace(
        registered, registry_url=registered.registry_url.partition("/apis")[0] + "/apis"
    )
    with pytest.raises(Unavailable, match="with its path"):
        Registry(wrong).fetch("ids/1", PATIENCE)
    assert "with its path" in run(wrong, "doctor", "--timeout", "0.1", status=1).stdout
    with pytest.raises(BadRecord):
        Registry(registered).fetch("ids/999999", PATIENCE)


def test_both_framings_are_read_with_or_without_a_registry(settings, registered):
    writers = [SchemaStore(each).writer(Heartbeat, Topic.EPISODIC) for each in (settings, registered)]
    assert [writer.prefix[0] for writer in writers] == [0xC3, 0]
    for each in settings, registered:
        reader = SchemaStore(each).reader(Heartbeat)
        assert [reader.decode(writer.encode(BEAT)) for writer in writers * 2] == [BEAT] * 4


def test_a_guid_in_confluents_header_is_looked_up_with_our_credentials_once_the_outage_ends(settings):
    guid, statuses = uuid.uuid4(), [500, 401, 200]
    beat = Heartbeat(partition=0, position=1, time=2, caught_up=3)
    context = SerializationContext("any", MessageField.VALUE, [])
    value = header_schema_id_serializer(codec.encode(beat), context, SchemaId("AVRO", guid=str(guid)))
    assert value.startswith(framing.REGISTRY_ID)

    def answer(path, headers, _body):
        assert (path, headers["Authorization"]) == (f"/schemas/guids/{guid}", "Bearer hush")
        return statuses.pop(0), {"schema": schema_of(Heartbeat).text}

    with stand_in(answer) as url:
        reader = SchemaStore(dataclasses.replace(settings, registry_url=url, registry_token="hush")).reader(
            Heartbeat
        )
        for cause in "answered 500", "credentials":
            with pytest.raises(Unavailable, match=cause):
                reader.decode(value, context.headers)
        assert reader.decode(value, context.headers) == reader.decode(value, context.headers) == beat
