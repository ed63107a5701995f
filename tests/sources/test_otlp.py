import base64
import gzip
import json

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from contextloop._errors import InvalidEvent
from contextloop._sources.files import read_file
from contextloop._sources.otlp import from_otlp, from_otlp_json
from contextloop._sources.spans import Span, from_spans
from tests.sources.samples import RECORDED

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
AGENT = {"gen_ai.operation.name": "invoke_agent"}
MCP = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "search"}


def recorded(name):
    return json.loads((RECORDED / f"{name}.json").read_text())


def protobuf(request):
    return ParseDict(request, TracesData()).SerializeToString()


def calls(events):
    return [event.payload for event in events if event.type == "tool_call"]


def span(id_, parent, attributes, **fields):
    return Span("t", id_, parent, "name", 10**18, 10**18 + 10**6, attributes, **fields)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("pydantic_ai_raises", "order 7 not found"),
        ("pydantic_ai_retry", "order 7 not found"),
        ("pydantic_ai_mcp", "Error executing tool get_order: order 7 not found"),
        ("mcp_alone", "tool_error"),
        ("openinference_langchain_raises", "order 7 not found"),
        ("openinference_langchain_handled", "order 7 not found"),
        ("openinference_openai_agents", "An error occurred while running the tool."),
    ],
)
def test_real_instrumentations_give_one_success_and_one_failure(name, error):
    events = from_otlp_json(recorded(name))
    worked, failed = calls(events)
    assert (worked.tool, worked.ok, failed.tool, failed.ok) == ("get_order", True, "get_order", False)
    assert failed.error == error
    if name != "mcp_alone":
        assert (worked.result, failed.arguments) == ("shipped", '{"order_id":7}')
    assert from_otlp(protobuf(recorded(name)), protobuf=True) == events


def test_an_agent_span_opens_and_closes_the_run_of_its_calls():
    events = from_otlp_json(recorded("pydantic_ai_raises"))
    assert [event.type for event in events] == ["run_started", "tool_call", "tool_call", "run_ended"]
    assert (events[0].payload.intent, events[-1].payload.ok) == ("support", False)
    assert len({event.subject for event in events}) == 1


def test_a_call_with_four_spans_counts_once_even_when_they_are_sent_one_by_one():
    (resource,) = recorded("pydantic_ai_mcp")["resourceSpans"]
    spans = [each for scope in resource["scopeSpans"] for each in scope["spans"]]
    assert sum("get_order" in each["name"] for each in spans) == 8
    requests = [{"resourceSpans": [{"scopeSpans": [{"spans": [each]}]}]} for each in spans]
    assert [call.ok for request in requests for call in calls(from_otlp_json(request))] == [True, False]


def test_an_inner_span_tells_of_a_failure_that_the_outer_one_hides():
    inner = span(
        "b", "a", {**MCP, "error.type": "tool_error", "server.address": "docs"}, status_message="no index"
    )
    (call,) = calls(from_spans([inner, span("a", "", {**TOOL, "gen_ai.tool.call.arguments": {"q": 1}})]))
    assert (call.ok, call.error, call.arguments, call.dependency) == (False, "no index", '{"q":1}', "docs")


def test_a_tool_that_calls_another_is_two_calls():
    assert len(from_spans([span("a", "", {**TOOL, "gen_ai.tool.name": "plan"}), span("b", "a", TOOL)])) == 2


@pytest.mark.parametrize(
    ("attributes", "fields", "ok"),
    [
        ({}, {}, True),
        ({"error.type": "TimeoutError"}, {}, False),
        ({"gen_ai.tool.call.result": '{"error": "down"}'}, {}, False),
        ({}, {"exception": {"exception.message": "down"}}, False),
        ({"gen_ai.tool.call.result": "found"}, {"exception": {"exception.message": "handled"}}, True),
    ],
)
def test_failure_with_the_status_unset(attributes, fields, ok):
    assert calls(from_spans([span("a", "", {**TOOL, **attributes}, **fields)]))[0].ok is ok


def test_a_sub_agent_does_not_end_the_run():
    assert from_spans([span("b", "a", AGENT)]) == []
    assert len(from_spans([span("b", "a", AGENT), span("a", "", AGENT)])) == 2


def test_attributes_choose_the_envelope():
    ours = {"contextloop.subject": "ticket/42", "contextloop.about": ["doc/a"], "user.id": "ann"}
    (event,) = from_spans([span("a", "", {**TOOL, **ours}, resource={"contextloop.scope": "prod"})])
    assert (event.subject, event.about, event.scope, event.owner) == (
        "ticket/42",
        ["doc/a"],
        "prod",
        "user/ann",
    )
    assert from_spans([span("a", "", TOOL)])[0].subject == "run/t"


def test_hex_ids_and_numeric_enums_give_the_same_events():
    request = recorded("pydantic_ai_raises")
    for each in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in each.keys() & {"traceId", "spanId", "parentSpanId"}:
            each[name] = base64.b64decode(each[name]).hex().upper()
        each["status"] = {**each.get("status", {}), "code": 2 if each.get("status", {}).get("code") else 0}
    assert from_otlp(json.dumps(request).encode(), protobuf=False) == from_otlp_json(
        recorded("pydantic_ai_raises")
    )


def test_protobuf_files_are_recognised(tmp_path):
    one, two = protobuf(recorded("pydantic_ai_retry")), protobuf(recorded("mcp_alone"))
    framed = b"".join(len(request).to_bytes(4) + request for request in (one, two))
    for content in (one + two, gzip.compress(one + two), framed):
        (tmp_path / "in").write_bytes(content)
        assert len(calls(read_file(str(tmp_path / "in")))) == 4
    (tmp_path / "in").write_bytes(framed[:-1])
    assert "cut short" in list(read_file(str(tmp_path / "in")))[-1].reason


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({"resourceLogs": []}, "resourceSpans"),
        (
            {"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]},
            "resourceSpans[0].scopeSpans[0].spans[0].traceId",
        ),
    ],
)
def test_a_bad_request_names_the_field(request_, field):
    with pytest.raises(InvalidEvent) as caught:
        from_otlp_json(request_)
    assert caught.value.field == field
