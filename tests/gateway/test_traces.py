"""`/v1/traces` answers as OTLP says."""

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from contextloop._errors import InvalidEvent
from contextloop._gateway import otlp_replies, otlp_size
from contextloop._gateway.refusals import Refusal
from contextloop._sources.spans import OddSpans
from tests.gateway.test_events import stored
from tests.sources.samples import otlp_request, otlp_span, otlp_tool_span
from tests.sources.test_otlp import protobuf

PROTOBUF = {"content-type": "application/x-protobuf"}


def test_an_odd_span_gives_a_partial_success(http, loops, name):
    response = http.post("/v1/traces", json=otlp_request({"traceId": 7}, otlp_tool_span(name), []))
    partial = response.json()["partialSuccess"]
    assert (response.status_code, partial["rejectedSpans"]) == (200, 2)
    assert "spans[0].traceId" in partial["errorMessage"]
    assert len(stored(loops, f"run/{name}")) == 1
    assert http.post("/v1/traces", json=otlp_request(otlp_tool_span(name))).json() == {}


def test_a_partial_success_in_protobuf():
    reply = otlp_replies.accepted(PROTOBUF, OddSpans(InvalidEvent("is odd"), 3, []))
    partial = ExportTraceServiceResponse.FromString(reply.body).partial_success
    assert (partial.rejected_spans, partial.error_message) == (3, "is odd")


def test_a_refusal_is_a_status_in_the_encoding_of_the_request(gateway, http):
    response = http.post("/v1/traces", content=b"\xff", headers=PROTOBUF)
    assert (response.status_code, response.headers["content-type"]) == (400, PROTOBUF["content-type"])
    assert "not an OTLP trace request" in Status.FromString(response.content).message
    with gateway.http(None) as stranger:
        response = stranger.post("/v1/traces", headers=PROTOBUF)
    assert (response.status_code, "token" in Status.FromString(response.content).message) == (401, True)
    response = http.post("/v1/traces", json=otlp_request({}))
    assert (response.status_code, "traceId" in response.json()["message"]) == (400, True)


def test_protobuf_of_very_many_empty_parts_is_refused_before_it_is_decoded(http, monkeypatch):
    def request(spans, *attributes):
        data = TracesData()
        scope = data.resource_spans.add().scope_spans.add()
        scope.MergeFromString(b"\x12\x00" * spans)
        scope.spans[0].attributes.extend(attributes)
        return data.SerializeToString()

    response = http.post("/v1/traces", content=request(otlp_size.MAX_SPANS + 1), headers=PROTOBUF)
    assert (response.status_code, "100,000 spans" in Status.FromString(response.content).message) == (
        413,
        True,
    )

    monkeypatch.setattr(otlp_size, "MAX_SPANS", 100)
    monkeypatch.setattr(otlp_size, "MAX_VALUES", 1000)
    otlp_size.check_size(request(100, KeyValue(key="\x12\x00" * 5000)))
    otlp_size.check_size(request(100)[:-1])
    with pytest.raises(Refusal):
        otlp_size.check_size(request(1, *[KeyValue()] * 1000))


def test_an_sdks_whole_batch_of_long_prompts_fits(replica, loops, name):
    chats = [otlp_span(number, prompt="word " * 8000) for number in range(2, 513)]
    request = otlp_request(otlp_tool_span(name), *chats)
    with replica.http() as http:
        assert http.post("/v1/traces", json=request).status_code == 200
        assert http.post("/v1/traces", content=protobuf(request), headers=PROTOBUF).status_code == 200
    assert len(stored(loops, f"run/{name}")) == 2
