import contextlib
import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from contextloop._errors import InvalidEvent
from contextloop._sources import flat_spans
from contextloop._sources.flat_spans import FlatSpans
from contextloop._sources.otlp import from_otlp
from tests.sources import samples
from tests.sources.test_malformed import JAEGER, mutants, stored

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
START = 1_780_000_000 * 10**9
ADOT = {
    "traceId": "ab" * 16,
    "spanId": "01" * 8,
    "parentSpanId": "02" * 8,
    "kind": "INTERNAL",
    "startTimeUnixNano": START,
    "endTimeUnixNano": START + 5 * 10**8,
    "resource": {"attributes": {"service.name": "shop"}},
    "attributes": {**TOOL, "session.id": "s1"},
    "status": {"code": "ERROR"},
}
ADOT_LOG = {
    "traceId": "ab" * 16,
    "spanId": "01" * 8,
    "timeUnixNano": START,
    "attributes": {"event.name": "strands.telemetry.tracer", "session.id": "s1"},
    "body": {
        "input": {"messages": [{"role": "tool", "content": {"content": '{"order": 7}', "id": "c1"}}]},
        "output": {"messages": [{"role": "assistant", "content": {"message": '[{"text": "expired"}]'}}]},
    },
}
PHOENIX = {
    "name": "refund",
    "span_kind": "TOOL",
    "parent_id": None,
    "status_code": "ERROR",
    "status_message": "expired",
}
PHOENIX_API = PHOENIX | {
    "id": "U3Bhbjox",
    "context": {"trace_id": "ab" * 16, "span_id": "01" * 8},
    "start_time": "2026-05-28T20:26:40+00:00",
    "end_time": "2026-05-28T20:26:40.500000+00:00",
    "attributes": {"input.value": '{"order": 7}', "session.id": "s1"},
}
PHOENIX_ROW = PHOENIX | {
    "context.trace_id": "ab" * 16,
    "context.span_id": "01" * 8,
    "start_time": START // 10**6,
    "end_time": "2026-05-28T20:26:40.500",
    "attributes.input.value": '{"order": 7}',
    "attributes.output.value": None,
    "attributes.session": {"id": "s1"},
}
JAVASCRIPT = {
    "traceId": "ab" * 16,
    "id": "01" * 8,
    "timestamp": START // 1000,
    "duration": 500_000.0,
    "attributes": {**TOOL, "gen_ai.tool.call.arguments": '{"order": 7}', "session.id": "s1"},
    "status": {"code": 2, "message": "expired"},
}


def read_flat(*values):
    reader = FlatSpans()
    assert all(map(reader.claims, values))
    return [event for value in values for event in reader.read(value)] + reader.finish()


def test_the_python_sdks_own_json_gives_the_events_that_its_otlp_gives():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    start = provider.get_tracer("t").start_as_current_span
    agent = {"openinference.span.kind": "AGENT", "input.value": "Refund order 7", "user.id": "ann"}
    with contextlib.suppress(LookupError), start("agent", attributes=agent), start("tool", attributes=TOOL):
        raise LookupError("no order 7")
    spans = exporter.get_finished_spans()

    def facts(events):
        return [
            (event.id, event.subject, event.owner, event.type, event.timestamp // 10**7) for event in events
        ]

    started, call, ended = events = read_flat(*(json.loads(span.to_json()) for span in spans))
    assert facts(events) == facts(from_otlp(encode_spans(spans).SerializeToString(), protobuf=True))
    assert (started.payload.goal, call.payload.error, ended.payload.ok) == (
        "Refund order 7",
        "no order 7",
        False,
    )


@pytest.mark.parametrize(
    "values",
    [
        [ADOT, ADOT_LOG],
        [ADOT_LOG, ADOT],
        [{"data": [PHOENIX_API], "next_cursor": None}],
        [PHOENIX_API | {"attributes": {"input": {"value": '{"order": 7}'}, "session": {"id": "s1"}}}],
        [PHOENIX_ROW],
        [JAVASCRIPT],
        [{"session_id": "s1", "spans": [PHOENIX_API | {"attributes": {"input.value": '{"order": 7}'}}]}],
    ],
)
def test_each_dialect_gives_the_same_failed_call(values):
    (event,) = read_flat(*values)
    call = event.payload
    assert (call.tool, call.arguments, call.ok, call.error) == ("refund", '{"order":7}', False, "expired")
    assert (event.subject, event.timestamp, call.duration_ms) == ("run/s1", START // 1000 + 500_000, 500)
    assert event.id == read_flat(ADOT)[0].id


@pytest.mark.parametrize(
    "value",
    [
        JAEGER,
        samples.CLOUDEVENT,
        {"id": "o1", "traceId": "t1", "type": "TOOL", "input": {}},
        {"data": [1]},
        [ADOT],
    ],
)
def test_other_formats_are_not_claimed(value):
    assert not FlatSpans.claims(value)


def test_a_bad_span_is_named_and_its_neighbours_are_kept():
    reader = FlatSpans()
    with pytest.raises(InvalidEvent, match=r"spans\[0\]\.start_time: cannot read 'noon'"):
        reader.read({"spans": [PHOENIX_API | {"start_time": "noon"}, ADOT]})
    assert [event.source for event in reader.finish()] == ["shop"]


def test_old_traces_make_room_and_none_is_split(monkeypatch):
    monkeypatch.setattr(flat_spans, "HELD_BYTES", 10_000)
    reader, events = FlatSpans(), []
    for number in range(100):
        trace = {"traceId": f"{number + 1:032x}"}
        agent = {
            "spanId": "02" * 8,
            "attributes": {"gen_ai.operation.name": "invoke_agent", "session.id": number + 1},
        }
        events += reader.read(ADOT | trace | {"attributes": TOOL}) + reader.read(
            ADOT | trace | agent | {"parentSpanId": ""}
        )
    assert len(events) > 250
    events += reader.finish()
    assert sorted(event.subject for event in events) == sorted(
        [f"run/{number + 1}" for number in range(100)] * 3
    )


@pytest.mark.parametrize("sample", [ADOT, ADOT_LOG, PHOENIX_ROW, JAVASCRIPT, {"spans": [PHOENIX_API]}])
def test_a_malformed_span_is_read_or_refused(sample):
    values = filter(FlatSpans.claims, mutants(sample))
    assert {stored(read_flat, value) is None for value in values} == {True, False}
