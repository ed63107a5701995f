"""The generated Avro codec against fastavro, on the same records: `python -m bench.codec`."""

import io
import time
import timeit
from collections.abc import Callable

import fastavro

from contextloop._events.json_form import parse_event
from contextloop._events.types import Event
from contextloop._events.validation import Validator
from contextloop._record import SECOND, Record, Time
from contextloop._topology.in_memory import Pipeline
from contextloop._wire import codec
from contextloop._wire.schema import definition


def tool_call(number: int) -> Event:
    payload = {"tool": "sql", "arguments": {"query": f"SELECT * FROM orders WHERE id = {number}"}, "ok": True}
    event = parse_event({"type": "tool_call", "subject": "run/1", "id": f"{number:032x}", "payload": payload})
    return Validator(()).validate(event)


def full_snapshot() -> Record:
    pipeline, now = Pipeline(), int(time.time()) * SECOND
    for number in range(200):
        pipeline.apply(tool_call(number), Time(now + number))
    snapshot = pipeline.snapshot("run/1")
    assert snapshot is not None
    return snapshot


def microseconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=200, repeat=5)) / 200 * SECOND


def compare(record: Record) -> None:
    cls, body = type(record), codec.encode(record)
    schema = fastavro.parse_schema(definition(cls, logical_types=False))
    data = fastavro.schemaless_reader(io.BytesIO(body), schema, None, True)
    cases = {
        "encode": (
            lambda: codec.encode(record),
            lambda: fastavro.schemaless_writer(io.BytesIO(), schema, data),
        ),
        "decode": (
            lambda: codec.decode(cls, body),
            lambda: fastavro.schemaless_reader(io.BytesIO(body), schema),
        ),
    }
    for action, pair in cases.items():
        ours, theirs = map(microseconds, pair)
        what = f"{action} {cls.__name__} ({len(body):,} bytes)"
        print(f"{what:34} ours {ours:7.1f} µs, fastavro {theirs:7.1f} µs: {theirs / ours:5.1f} times as fast")


if __name__ == "__main__":
    compare(tool_call(0))
    # Its entries are already encoded, as they are at every checkpoint after their first.
    compare(full_snapshot())
