import dataclasses
import json
import socket

import msgspec
import pytest

from contextloop._errors import Unavailable
from contextloop._record import Immutable, Record
from contextloop._wire import codec, framing, schema, store
from contextloop._wire.codec import BadRecord
from contextloop._wire.records import Heartbeat
from contextloop._wire.store import Reader, SchemaStore
from contextloop._wire.topics import Topic
from tests.support.kafka import produce, read_topic
from tests.wire.records import sample

BEAT = sample(Heartbeat)


def version(name, fields, base=Record):
    return msgspec.defstruct(name, fields, bases=(base,))


OldEntry = version("Entry", [("text", str)], Immutable)
NewEntry = version("Entry", [("text", str), ("raw", bytes, b"\xff"), ("note", str | None, None)], Immutable)
Old = version("Note", [("key", str), ("entries", list[OldEntry])])
New = version("Note", [("key", str), ("entries", list[NewEntry]), ("tags", dict[str, int], {})])


@pytest.fixture
def schemas(settings):
    with SchemaStore(settings) as schemas:
        yield schemas


def test_a_writer_publishes_its_schema_first_and_only_once(settings, schemas):
    writer = schemas.writer(Heartbeat, Topic.EPISODIC)
    SchemaStore(settings).writer(Heartbeat, Topic.SEMANTIC)
    (published,) = read_topic(settings, Topic.SCHEMAS)
    assert writer.encode(BEAT)[:10] == b"\xc3\x01" + bytes.fromhex(published.key().decode())
    assert json.loads(published.value()) == schema.definition(Heartbeat)


def test_an_old_reader_finds_a_schema_published_after_it_last_looked(settings, schemas):
    schemas.load()
    value = SchemaStore(settings).writer(New, Topic.EVENTS).encode(New("k", [NewEntry("a", b"x")], {"t": 1}))
    reader = schemas.reader(Old)
    assert reader.decode(value) == Old("k", [OldEntry("a")])
    assert reader.leading("key")(value) == ("k",)


def test_old_entries_are_encoded_again_before_they_join_new_ones(schemas):
    value = schemas.writer(Old, Topic.EVENTS).encode(Old("k", [OldEntry("a")]))
    note = schemas.reader(New).decode(value)
    note.entries.append(NewEntry("b"))
    assert codec.decode(New, codec.encode(note)) == New("k", [NewEntry("a", b"\xff"), NewEntry("b")])


def test_leading_fields_are_read_without_the_rest():
    prefix = framing.by_fingerprint(schema.schema_of(Old).fingerprint)
    value = codec.encode(Old("k", [OldEntry("a")]), prefix)
    peek = Reader(Old, {}.__getitem__).leading("key")
    assert peek(value) == peek(value[:-3]) == ("k",)
    with pytest.raises(BadRecord):
        peek(value[:11])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"\xc3\x01" + bytes(12), "schema 0000000000000000 is not in the schemas topic"),
        (b"\x00\x00\x00\x00\x07body", "ids/7.*CONTEXTLOOP_REGISTRY_URL"),
        (b"\xc3\x02" + bytes(12), "starts with c3 02"),
        (b"\xc3\x01abc", "starts with c3 01"),
        (b"", "starts with nothing"),
    ],
)
def test_a_record_that_names_no_known_schema_is_bad(schemas, value, message):
    with pytest.raises(BadRecord, match=message):
        schemas.reader(Heartbeat).decode(value)


def test_a_record_of_another_kind_is_bad(schemas):
    with pytest.raises(BadRecord, match="as Heartbeat"):
        schemas.reader(Heartbeat).decode(schemas.writer(Old, Topic.EVENTS).encode(Old("k", [])))


def holding(kind):
    return json.dumps({"type": "record", "name": "contextloop.Note", "fields": [{"name": "x", "type": kind}]})


def doubling(depth):
    """A record of 2 ** depth nulls."""
    if not depth:
        return {"type": "record", "name": "R0", "fields": [{"name": "a", "type": "null"}]}
    fields = [{"name": "a", "type": doubling(depth - 1)}, {"name": "b", "type": f"R{depth - 1}"}]
    return {"type": "record", "name": f"R{depth}", "fields": fields}


def test_a_hostile_schema_makes_a_bad_record_and_not_a_hang(settings, schemas):
    hostile = [
        (holding({"type": "array", "items": "null"}), "no bytes"),
        (holding({"type": "array", "items": {"type": "fixed", "name": "F", "size": 0}}), "no bytes"),
        (holding(["null", "contextloop.Note"]), "recursive"),
        (holding(doubling(30)), "too large"),
        (holding("no-such-type"), "not an Avro schema"),
        ("[" * 100_000, "not an Avro schema"),
    ]
    for number, (text, message) in enumerate(hostile):
        fingerprint = bytes([number]) * 8
        produce(settings, Topic.SCHEMAS, [text], key=fingerprint.hex())
        with pytest.raises(BadRecord, match=message):
            schemas.reader(Old).decode(framing.by_fingerprint(fingerprint) + b"\xfe" * 8 + b"\x02" * 100)


def test_kafka_being_away_is_not_the_records_fault_and_our_own_schema_needs_no_kafka(
    settings, schemas, monkeypatch
):
    ours = schemas.writer(Old, Topic.EVENTS).encode(Old("k", []))
    newer = schemas.writer(New, Topic.EVENTS).encode(New("k", []))
    monkeypatch.setattr(store, "TIMEOUT", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = dataclasses.replace(settings, brokers=f"127.0.0.1:{closed.getsockname()[1]}")
        reader = SchemaStore(away).reader(Old)
        assert reader.decode(ours) == Old("k", [])
        with pytest.raises(Unavailable):
            reader.decode(newer)


def test_json_is_not_taken_for_avro():
    assert not any(map(framing.is_avro, [b'{"type": "x"}', b"\xef\xbb\xbf{}", b" [", b""]))
    assert framing.is_avro(b"{", [(framing.SCHEMA_HEADER, b"\x01" + bytes(16))])
