"""The generated readers for other releases' schemas agree with fastavro, and are the ones in use."""

import io
import json
import random
import re

import fastavro
import pytest
from fastavro.utils import generate_many

from contextloop._events.types import Event
from contextloop._memory.episodic.records import Snapshot
from contextloop._wire import codec, framing, resolution, schema
from contextloop._wire.catalog import RECORDS
from contextloop._wire.codec import BadRecord
from contextloop._wire.evolution import reader_from
from contextloop._wire.store import Reader

NEW_TYPES = [
    "long",
    ["null", "string"],
    {"type": "array", "items": "double"},
    {"type": "map", "values": ["null", "bytes"]},
]


def evolved(cls, rng):
    """The class's schema as another release might have it, at every depth."""
    definition = schema.definition(cls, logical_types=False)
    types = [definition]
    for each in types:
        if isinstance(each, list):
            if not shares_a_record(each):
                rng.shuffle(each)
            types += each
        elif isinstance(each, dict) and each["type"] == "record":
            types += [field["type"] for field in each["fields"]]
            if each is definition or rng.random() < 0.5:
                change_fields(each, rng)
        elif isinstance(each, dict):
            types.append(each.get("items") or each["values"])
    return schema.parse(json.dumps(definition))


def shares_a_record(union):
    """Whether a branch refers to a record that an earlier one defines, so that their order must stay."""
    texts = [json.dumps(branch) for branch in union]
    return any(
        f'{name}"' in later
        for index, text in enumerate(texts)
        for name in re.findall(r'"type": "record", "name": "([\w.]+)"', text)
        for later in texts[index + 1 :]
    )


def change_fields(record, rng):
    """A field that defines a record stays, and in its place, since later fields refer to it."""
    fields = [
        {"name": field["name"], "type": field["type"]}
        for field in record["fields"]
        if "default" not in field or "fields" in json.dumps(field) or rng.random() < 0.8
    ]
    part = {"type": "record", "name": f"{record['name']}Part", "fields": [{"name": "on", "type": "boolean"}]}
    for number, kind in enumerate([rng.choice(NEW_TYPES), {"type": "array", "items": part}]):
        fields.insert(rng.randint(0, len(fields)), {"name": f"added{number}", "type": kind})
    record["fields"] = fields


def written_with(writer, count):
    parsed = fastavro.parse_schema(json.loads(writer.canonical))
    for data in generate_many(parsed, count):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, data)
        yield framing.by_fingerprint(writer.fingerprint) + body.getvalue()


@pytest.mark.parametrize("cls", dict.fromkeys(RECORDS.values()), ids=lambda cls: cls.__name__)
@pytest.mark.parametrize("seed", range(3))
def test_a_generated_reader_gives_what_fastavro_resolves(cls, seed):
    random.seed(seed)
    writer = evolved(cls, random.Random(seed))
    read, resolve = reader_from(cls, writer), resolution.resolver(cls, writer)
    for value in written_with(writer, 2):
        record, end = read(value, 10)
        # The bytes are compared, since a sealed part must not keep those of the other schema.
        assert (end, codec.encode(record).replace(b"\x06{ }", b"\x04{}")) == (
            len(value),
            codec.encode(resolve(value, 10)).replace(b"\x06{ }", b"\x04{}"),
        )


def with_a_field(cls, kind, place):
    definition = schema.definition(cls, logical_types=False)
    definition["fields"].insert(place, {"name": "added", "type": kind})
    return schema.parse(json.dumps(definition))


@pytest.mark.parametrize("place", [0, 99])
def test_a_version_is_read_from_another_releases_record_without_the_rest(place, monkeypatch):
    writer = with_a_field(Snapshot, ["null", "string"], place)
    (value,) = written_with(writer, 1)
    version = resolution.resolver(Snapshot, writer)(value, 10).version
    monkeypatch.setattr(fastavro, "schemaless_reader", None)
    reader = Reader(Snapshot, lambda _: writer)
    assert reader.decode(value).version == version
    assert reader.leading("version")(value[:60]) == (version,)
    with pytest.raises(BadRecord):
        reader.decode(value[:60])
    with pytest.raises(BadRecord):
        reader.decode(value + b"\0")


@pytest.mark.parametrize("kind", ["int", {"type": "enum", "name": "Colour", "symbols": ["red"]}])
def test_a_type_that_no_release_uses_is_still_resolved(kind):
    writer = with_a_field(Event, kind, 0)
    (value,) = written_with(writer, 1)
    assert reader_from(Event, writer) is None
    reader = Reader(Event, lambda _: writer)
    assert reader.leading("subject")(value) == (reader.decode(value).subject,) != ("",)
