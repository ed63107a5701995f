"""Against the test data of the Apache Avro project."""

import json
import re
from pathlib import Path

import fastavro
import pytest

from contextloop._record import Record
from contextloop._wire import codec, framing, schema
from contextloop._wire.store import Reader

DATA = Path(__file__).parents[3] / "shared" / "data" / "avro" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="Apache Avro's test data is not in ../shared")


def test_canonical_forms_and_fingerprints():
    pattern = r"\n<<INPUT\s(.*?)\n(?:INPUT\n)?<<canonical ([^\n]*)(?:\n<<fingerprint (-?\d+))?"
    cases = re.findall(pattern, (DATA / "schema-tests.txt").read_text(), re.DOTALL)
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

    message = (DATA / "messageV1" / "test_message.bin").read_bytes()
    writer = schema.parse((DATA / "messageV1" / "test_schema.avsc").read_text())
    prefix = framing.by_fingerprint(writer.fingerprint)
    expected = TestMessage(42, "Bill", ["dog_lover", "cat_hater"])
    assert codec.encode(expected, prefix) == message
    assert Reader(TestMessage, {prefix: writer}.__getitem__).decode(message) == expected


def test_the_bytes_of_the_weather_file():
    class Weather(Record):
        station: str
        time: int
        temp: int

    readings = [Weather(**json.loads(line)) for line in (DATA / "weather.json").read_text().splitlines()]
    with (DATA / "weather.avro").open("rb") as file:
        stored = b"".join(block.bytes_.getvalue() for block in fastavro.block_reader(file))
    assert b"".join(map(codec.encode, readings)) == stored
