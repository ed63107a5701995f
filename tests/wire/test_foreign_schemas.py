"""Events that another program wrote with Apache's library, in a schema of its own."""

import io
import json
from datetime import UTC, datetime

import avro.io
import avro.schema
import pytest

from contextloop._events.types import Event, Fact, Forget, ToolCall
from contextloop._wire import framing, schema
from contextloop._wire.store import Reader
from tests.wire.records import as_avro

AT = datetime(2026, 7, 1, tzinfo=UTC)
MICROSECONDS = int(AT.timestamp()) * 10**6


def read(definition, data):
    """The event, and its time when that is read alone. The bytes are written with no logical types."""
    writer, body = schema.parse(json.dumps(definition)), io.BytesIO()
    avro.io.DatumWriter(avro.schema.parse(writer.canonical)).write(data, avro.io.BinaryEncoder(body))
    reader, value = Reader(Event, lambda _: writer), framing.by_id(7) + body.getvalue()
    event = reader.decode(value)
    assert reader.leading("timestamp")(value) == (event.timestamp,)
    return event


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


@pytest.mark.parametrize(
    ("kind", "data", "payload"),
    [
        (
            record("ToolCall", tool="string", ok="boolean"),
            {"tool": "t", "ok": False},
            ToolCall(tool="t", ok=False, arguments="{ }"),
        ),
        ({"type": "record", "name": "Forget"}, {}, Forget()),
        (record("shop.Fact", name="string", value="string"), {"name": "n", "value": "1"}, Fact("n", "1")),
    ],
)
def test_a_plain_record_matches_its_branch_of_the_payload(kind, data, payload):
    fields, event = {"type": "string", "subject": "string"}, {"type": "a", "subject": "b", "payload": data}
    assert read(record("Event", **fields, payload=kind), event).payload == payload


@pytest.mark.parametrize(
    ("unit", "number"),
    [("millis", MICROSECONDS // 1000), ("micros", MICROSECONDS), ("nanos", MICROSECONDS * 1000)],
)
@pytest.mark.parametrize("form", ["ours", "ours with another field", "plain"])
def test_a_time_is_read_in_its_writers_unit(unit, number, form):
    definition = json.loads(schema.schema_of(Event).text.replace("timestamp-micros", f"timestamp-{unit}"))
    data = as_avro(Event("fact", "a", Fact("n", "1"))) | {"timestamp": number}
    if form == "ours with another field":
        definition["fields"].append({"name": "added", "type": "null"})
        data["added"] = None
    elif form == "plain":
        (field,) = (each for each in definition["fields"] if each["name"] == "timestamp")
        field["type"] = field["type"][1]
        del field["default"]
    assert read(definition, data).timestamp == MICROSECONDS
