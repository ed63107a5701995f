"""An exporter never sends a refused batch again, so what is wrong with one span must cost only that span."""

import json

import pytest

from contextloop._events.validation import Validator
from contextloop._sources import otlp
from tests.sources.samples import otlp_request, otlp_span, otlp_tool_span
from tests.sources.test_malformed import mutants
from tests.sources.test_otlp import protobuf, recorded

GOOD = otlp_tool_span("good")


def read(request):
    is_protobuf = isinstance(request, bytes)
    body = request if is_protobuf else json.dumps(request).encode()
    events, odd = otlp.validated(lambda: otlp.from_otlp(body, protobuf=is_protobuf), Validator().validate)
    return [event.payload for event in events if event.subject == "run/good"], odd


def test_whatever_is_wrong_with_a_span_or_its_resource_the_others_are_kept():
    (group,) = recorded("openinference_langchain_raises")["resourceSpans"]
    span, resource = group["scopeSpans"][0]["spans"][0], group["resource"]
    groups = [{"scopeSpans": [{"spans": [mutant]}]} for mutant in mutants(span)]
    groups += [{"resource": mutant, "scopeSpans": [{"spans": [span]}]} for mutant in mutants(resource)]
    results = [read({"resourceSpans": [each, *otlp_request(GOOD)["resourceSpans"]]}) for each in groups]
    assert {(len(calls), odd and odd.count) for calls, odd in results} == {(1, None), (1, 1)}


def test_half_a_character_is_replaced_in_either_encoding():
    span = otlp_tool_span("good")
    span["attributes"] += otlp_span(1, **{"output.value": "ok \ud83d"})["attributes"]
    (call,), odd = read(otlp_request(span, otlp_span(2, prompt="hi \ud83d")))
    assert (call.result, odd) == ("ok ?", None)

    span["attributes"][-1]["value"]["stringValue"] = "ok XX"
    (call,), odd = read(protobuf(otlp_request(span)).replace(b"XX", "😀".encode()[:2]))
    assert (call.result, odd) == ("ok \N{REPLACEMENT CHARACTER}", None)


@pytest.mark.parametrize(
    "fields",
    [
        {"attributes": [{"key": "a", "value": {"arrayValue": {"values": None}}}]},
        {"attributes": [{"key": "a", "value": {"kvlistValue": {"values": None}}}]},
        {"attributes": [{"key": "a", "value": {"doubleValue": "NaN"}}, {"key": "b", "value": None}]},
        {"name": None, "kind": None, "events": None, "status": {"code": None, "message": None}},
    ],
)
def test_what_protobufs_json_form_allows_is_no_fault(fields):
    calls, odd = read(otlp_request(GOOD, otlp_span(2) | fields))
    assert (len(calls), odd) == (1, None)
