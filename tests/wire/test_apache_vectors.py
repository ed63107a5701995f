"""Against the test data of the Apache Avro project."""

import json
import re

import fastavro

from contextloop._record import Record
from contextloop._wire import codec, framing, schema
from contextloop._wire.store import Reader
from tests.support.shared import shared_data


def test_canonical_forms_and_fingerprints():
    pattern = r"\n<<INPUT\s(.*?)\n(?:INPUT\n)?<<canonical ([^\n]*)(?:\n<<fingerprint (-?\d+))?"
    cases = re.findall(pattern, shared_data("avro/data/schema-tests.txt").read_text(), re.DOTALL)
    assert len(cases) > 30
    for text, canonical, fingerprint in cases:
        parsed = schema.parse(text)
        assert parsed.canonical == canonical
        if fingerprint:
            assert int.from_bytes(parsed.fingerprint, "little", signed=True) == int(fingerprint)


def test_the_single_object_message():
    class TestMessage(Record):
        id: int
        name: str
        tags: list[str]

    message = shared_data("avro/data/messageV1/test_message.bin").read_bytes()
    writer = schema.parse(shared_data("avro/data/messageV1/test_schema.avsc").read_text())
    prefix = framing.by_fingerprint(writer.fingerprint)
    expected = TestMessage(42, "Bill", ["dog_lover", "cat_hater"])
    assert codec.encode(expected, prefix) == message
    assert Reader(TestMessage, {prefix: writer}.__getitem__).decode(message) == expected


def test_the_bytes_of_the_weather_file():
    class Weather(Record):
        station: str
        time: int
        temp: int

    lines = shared_data("avro/data/weather.json").read_text().splitlines()
    readings = [Weather(**json.loads(line)) for line in lines]
    with shared_data("avro/data/weather.avro").open("rb") as file:
        stored = b"".join(block.bytes_.getvalue() for block in fastavro.block_reader(file))
    assert b"".join(map(codec.encode, readings)) == stored
